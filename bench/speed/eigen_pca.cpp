/* What a user of Eigen writes in place of bsvd_pca, for sets.py: one pass of sums about a set's
 * first point, and the closed form for a 3x3 covariance. */
#include <Eigen/Eigenvalues>
#include <cstdint>

namespace {

template <typename Real>
void pca(const Real *points, const int32_t *offsets, const int32_t *indices, int64_t count,
         Real *results) {
    using Vector = Eigen::Matrix<Real, 3, 1>;
    using Matrix = Eigen::Matrix<Real, 3, 3>;
    for (int64_t b = 0; b < count; b++, results += 15) {
        const Real *first = points + 3 * int64_t{indices ? indices[offsets[b]] : offsets[b]};
        Real sx = 0, sy = 0, sz = 0, xx = 0, xy = 0, xz = 0, yy = 0, yz = 0, zz = 0;
        for (int64_t i = offsets[b] + 1; i < offsets[b + 1]; i++) {
            const Real *p = points + 3 * (indices ? indices[i] : i);
            const Real x = p[0] - first[0], y = p[1] - first[1], z = p[2] - first[2];
            sx += x, sy += y, sz += z;
            xx += x * x, xy += x * y, xz += x * z, yy += y * y, yz += y * z, zz += z * z;
        }
        const Real share = 1 / static_cast<Real>(offsets[b + 1] - offsets[b]);
        const Vector mean = share * Vector(sx, sy, sz);
        const Real squares[] = {xx, xy, xz, xy, yy, yz, xz, yz, zz};
        Eigen::SelfAdjointEigenSolver<Matrix> solver;
        solver.computeDirect(share * Matrix::Map(squares) - mean * mean.transpose());
        Matrix::Map(results) = solver.eigenvectors();
        Vector::Map(results + 9) = solver.eigenvalues();
        Vector::Map(results + 12) = mean + Vector::Map(first);
    }
}

} // namespace

/* Each set gets 15 reals of `bytes` each: the axes and their variances, ascending, and the mean.
 * `indices` may be NULL. */
extern "C" void eigen_pca(int bytes, const void *points, const int32_t *offsets,
                          const int32_t *indices, int count, void *results) {
    if (bytes == sizeof(float))
        pca(static_cast<const float *>(points), offsets, indices, count,
            static_cast<float *>(results));
    else
        pca(static_cast<const double *>(points), offsets, indices, count,
            static_cast<double *>(results));
}
