#include "eigen.h"

#include <Eigen/Eigenvalues>
#include <Eigen/SVD>
#include <new>

namespace {

/* A square matrix is never preconditioned, and saying so spares the compiler the QR code. */
template <typename Real, int N>
using FixedJacobi = Eigen::JacobiSVD<Eigen::Matrix<Real, N, N>, Eigen::NoQRPreconditioner>;

/* One solver serves the batch, so a dynamic one keeps its memory. */
template <typename Solver>
void decompose(const bsvd_batch &a, void *u, void *s, void *v) {
    using Matrix = typename Solver::MatrixType;
    using Real = typename Matrix::Scalar;
    const unsigned factors = Matrix::SizeAtCompileTime == Eigen::Dynamic
                                 ? Eigen::ComputeThinU | Eigen::ComputeThinV
                                 : Eigen::ComputeFullU | Eigen::ComputeFullV;
    const Eigen::Index m = a.rows, n = a.cols, k = std::min(m, n);
    Solver svd(m, n, factors);
    Matrix copy;
    for (int64_t b = 0; b < a.batch_size[0]; b++) {
        copy = Matrix::Map(static_cast<const Real *>(a.data) + b * m * n, m, n);
        svd.compute(copy);
        Matrix::Map(static_cast<Real *>(u) + b * m * k, m, k) = svd.matrixU();
        Matrix::Map(static_cast<Real *>(v) + b * n * k, n, k) = svd.matrixV();
        Solver::SingularValuesType::Map(static_cast<Real *>(s) + b * k, k) = svd.singularValues();
    }
}

template <typename Real, int N, bool direct = false>
void diagonalise(const bsvd_batch &a, void *v, void *w, void * /* unused */) {
    using Matrix = Eigen::Matrix<Real, N, N>;
    const Eigen::Index n = a.rows;
    Eigen::SelfAdjointEigenSolver<Matrix> eigh(n);
    for (int64_t b = 0; b < a.batch_size[0]; b++) {
        const auto matrix = Matrix::Map(static_cast<const Real *>(a.data) + b * n * n, n, n);
        if constexpr (direct)
            eigh.computeDirect(matrix);
        else
            eigh.compute(matrix);
        Matrix::Map(static_cast<Real *>(v) + b * n * n, n, n) = eigh.eigenvectors();
        Eigen::Matrix<Real, N, 1>::Map(static_cast<Real *>(w) + b * n, n) = eigh.eigenvalues();
    }
}

template <typename Real>
auto choose(eigen_solver solver, const bsvd_batch &a) {
    using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic>;
    const int64_t side = a.rows == a.cols ? a.rows : 0;
    if (solver == DIRECT)
        return side == 2 ? diagonalise<Real, 2, true> : diagonalise<Real, 3, true>;
    if (solver == SELF_ADJOINT)
        return side == 2   ? diagonalise<Real, 2>
               : side == 3 ? diagonalise<Real, 3>
               : side == 4 ? diagonalise<Real, 4>
                           : diagonalise<Real, Eigen::Dynamic>;
    return solver == BDCSVD ? decompose<Eigen::BDCSVD<Matrix>>
           : side == 2      ? decompose<FixedJacobi<Real, 2>>
           : side == 3      ? decompose<FixedJacobi<Real, 3>>
           : side == 4      ? decompose<FixedJacobi<Real, 4>>
                            : decompose<Eigen::JacobiSVD<Matrix>>;
}

} // namespace

bool eigen_decompose(eigen_solver solver, const bsvd_batch *a, void *u, void *s, void *v) {
    try {
        (a->dtype == BSVD_FLOAT32 ? choose<float> : choose<double>)(solver, *a)(*a, u, s, v);
        return true;
    } catch (const std::bad_alloc &) {
        return false;
    }
}

const char *eigen_instructions(void) { return Eigen::SimdInstructionSetsInUse(); }
