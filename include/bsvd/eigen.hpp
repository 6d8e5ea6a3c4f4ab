// bsvd for Eigen's types, in either storage order.
//
// One 2x2, 3x3 or 4x4 matrix, or an expression of that size, goes to bsvd/inline.h, also in a CUDA
// kernel. Those functions need no library:
//
//     const auto [u, s, vh, status] = bsvd::svd(a);
//
// bsvd::batch describes many matrices where they lie, for any call of bsvd.h:
//
//     std::vector<Eigen::Matrix3f> a(count), r(count);
//     bsvd_nearest_rotation(nullptr, bsvd::batch(a), bsvd::batch(r), nullptr, nullptr);
//
// SPDX-License-Identifier: MIT
#ifndef BSVD_EIGEN_HPP
#define BSVD_EIGEN_HPP

#include <Eigen/Core>
#include <bsvd/inline.h>
#include <type_traits>
#include <vector>

namespace bsvd {

// ---- One matrix ----

template <typename Real, int N>
struct svd_result {
    Eigen::Matrix<Real, N, N> u;
    Eigen::Matrix<Real, N, 1> s;
    Eigen::Matrix<Real, N, N> vh;
    int32_t status;
};

template <typename Real, int N>
struct eigh_result {
    Eigen::Matrix<Real, N, 1> w;
    Eigen::Matrix<Real, N, N> v;
    int32_t status;
};

template <typename Real, int N>
struct polar_result {
    Eigen::Matrix<Real, N, N> q, p;
    int32_t status;
};

template <typename Real, int N>
struct rotation_result {
    Eigen::Matrix<Real, N, N> r;
    int32_t status;
};

namespace detail {

template <typename Derived>
struct square {
    using real = typename Derived::Scalar;
    static constexpr int side = Derived::RowsAtCompileTime;
    static_assert(std::is_same_v<real, float> || std::is_same_v<real, double>,
                  "bsvd takes matrices of float or double");
    static_assert(side >= 2 && side <= 4 && Derived::ColsAtCompileTime == side,
                  "bsvd takes a fixed size of 2x2, 3x3 or 4x4 here: for others use bsvd::batch");
    using rows = Eigen::Matrix<real, side, side, Eigen::RowMajor>;
    using vector = Eigen::Matrix<real, side, 1>;
};

template <int Index, auto First, auto... Rest, typename... Arguments>
EIGEN_DEVICE_FUNC int32_t call_nth(Arguments... arguments) {
    if constexpr (Index == 0)
        return First(arguments...);
    else
        return call_nth<Index - 1, Rest...>(arguments...);
}

} // namespace detail

#define BSVD_EIGEN_CALL(name, Square)                                                              \
    detail::call_nth<2 * (Square::side - 2) + (sizeof(typename Square::real) == sizeof(double)),   \
                     name##2f, name##2d, name##3f, name##3d, name##4f, name##4d>

template <typename Derived, typename Square = detail::square<Derived>>
EIGEN_DEVICE_FUNC auto svd(const Eigen::MatrixBase<Derived> &a, uint32_t flags = 0) {
    typename Square::rows u = a, vh;
    typename Square::vector s;
    const int32_t status =
        BSVD_EIGEN_CALL(bsvd_svd, Square)(u.data(), u.data(), s.data(), vh.data(), flags);
    return svd_result<typename Square::real, Square::side>{u, s, vh, status};
}

// Only the lower triangle is read.
template <typename Derived, typename Square = detail::square<Derived>>
EIGEN_DEVICE_FUNC auto eigh(const Eigen::MatrixBase<Derived> &a) {
    typename Square::rows v = a;
    typename Square::vector w;
    const int32_t status = BSVD_EIGEN_CALL(bsvd_eigh, Square)(v.data(), w.data(), v.data());
    return eigh_result<typename Square::real, Square::side>{w, v, status};
}

template <typename Derived, typename Square = detail::square<Derived>>
EIGEN_DEVICE_FUNC auto polar(const Eigen::MatrixBase<Derived> &a) {
    typename Square::rows q = a, p;
    const int32_t status = BSVD_EIGEN_CALL(bsvd_polar, Square)(q.data(), q.data(), p.data());
    return polar_result<typename Square::real, Square::side>{q, p, status};
}

template <typename Derived, typename Square = detail::square<Derived>>
EIGEN_DEVICE_FUNC auto nearest_rotation(const Eigen::MatrixBase<Derived> &a) {
    typename Square::rows r = a;
    const int32_t status = BSVD_EIGEN_CALL(bsvd_nearest_rotation, Square)(r.data(), r.data());
    return rotation_result<typename Square::real, Square::side>{r, status};
}

#undef BSVD_EIGEN_CALL

// ---- Batches ----

// Stands for a pointer to its bsvd_batch, so that it can be an argument as it is made.
struct batch_view : bsvd_batch {
    operator const bsvd_batch *() const { return this; }
};

// One matrix of any size and strides: a Matrix, a Map, a Ref or a block of one.
template <typename Derived>
batch_view batch(const Eigen::DenseBase<Derived> &one) {
    using real = typename Derived::Scalar;
    static_assert(std::is_same_v<real, float> || std::is_same_v<real, double>,
                  "bsvd takes matrices of float or double");
    static_assert((Derived::Flags & Eigen::DirectAccessBit) != 0,
                  "bsvd::batch needs a matrix in memory, not an expression");
    const Derived &x = one.derived();
    const bsvd_dtype type = std::is_same_v<real, float> ? BSVD_FLOAT32 : BSVD_FLOAT64;
    return {{const_cast<real *>(x.data()),
             type,
             1,
             x.rows(),
             x.cols(),
             x.rowStride(),
             x.colStride(),
             {1},
             {0}}};
}

// Matrices or vectors of a fixed size.
template <typename Matrix, typename Allocator>
batch_view batch(const std::vector<Matrix, Allocator> &all) {
    static_assert(std::is_base_of_v<Eigen::PlainObjectBase<Matrix>, Matrix> &&
                      Matrix::SizeAtCompileTime != Eigen::Dynamic,
                  "bsvd::batch needs matrices of a fixed size, which lie within the vector");
    using real = typename Matrix::Scalar;
    batch_view view = batch(Eigen::Map<const Matrix>(all.empty() ? nullptr : all[0].data()));
    view.batch_size[0] = static_cast<int64_t>(all.size());
    view.batch_stride[0] = sizeof(Matrix) / sizeof(real);
    return view;
}

// Matrices of `cols` columns each, as the 3 x 3n rotations of libigl are. If `cols` does not divide
// the columns, a call refuses the batch.
template <typename Derived>
batch_view side_by_side(const Eigen::DenseBase<Derived> &all, Eigen::Index cols) {
    batch_view view = batch(all);
    view.batch_size[0] = cols > 0 && view.cols % cols == 0 ? view.cols / cols : -1;
    view.batch_stride[0] = cols * view.col_stride;
    view.cols = cols;
    return view;
}

// The same for matrices one above the other.
template <typename Derived>
batch_view stacked(const Eigen::DenseBase<Derived> &all, Eigen::Index rows) {
    return {bsvd_transposed(side_by_side(all.transpose(), rows))};
}

} // namespace bsvd

#endif
