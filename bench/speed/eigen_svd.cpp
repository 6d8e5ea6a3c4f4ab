#include "eigen_svd.h"

#include <Eigen/SVD>
#include <new>

namespace {

/* One solver serves the batch, so a dynamic one allocates only once. A square matrix is never
 * preconditioned, and saying so spares the compiler the QR code of each fixed size. */
template <typename Real, int N>
void decompose(const bsvd_batch &a, Real *u, Real *s, Real *v) {
    using Matrix = Eigen::Matrix<Real, N, N>;
    constexpr bool fixed = N != Eigen::Dynamic;
    constexpr int qr = fixed ? Eigen::NoQRPreconditioner : Eigen::ColPivHouseholderQRPreconditioner;
    const unsigned factors = fixed ? Eigen::ComputeFullU | Eigen::ComputeFullV
                                   : Eigen::ComputeThinU | Eigen::ComputeThinV;
    const Eigen::Index m = a.rows, n = a.cols, k = std::min(m, n);
    Eigen::JacobiSVD<Matrix, qr> svd(m, n, factors);
    Matrix copy;
    for (int64_t b = 0; b < a.batch_size[0]; b++) {
        copy = Matrix::Map(static_cast<const Real *>(a.data) + b * m * n, m, n);
        svd.compute(copy);
        Matrix::Map(u + b * m * k, m, k) = svd.matrixU();
        Matrix::Map(v + b * n * k, n, k) = svd.matrixV();
        Eigen::Matrix<Real, N, 1>::Map(s + b * k, k) = svd.singularValues();
    }
}

template <typename Real>
void choose_size(const bsvd_batch &a, void *u, void *s, void *v) {
    const int64_t side = a.rows == a.cols ? a.rows : 0;
    const auto sized = side == 2   ? decompose<Real, 2>
                       : side == 3 ? decompose<Real, 3>
                       : side == 4 ? decompose<Real, 4>
                                   : decompose<Real, Eigen::Dynamic>;
    sized(a, static_cast<Real *>(u), static_cast<Real *>(s), static_cast<Real *>(v));
}

} // namespace

bool eigen_svd(const bsvd_batch *a, void *u, void *s, void *v) {
    try {
        (a->dtype == BSVD_FLOAT32 ? choose_size<float> : choose_size<double>)(*a, u, s, v);
        return true;
    } catch (const std::bad_alloc &) {
        return false;
    }
}
