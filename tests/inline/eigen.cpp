// bsvd/eigen.hpp against the batched calls on row-major arrays, for
// tests/python/test_inline_eigen.py.
#include <bsvd/eigen.hpp>
#include <cstdio>

namespace {

int failures = 0;

#define EXPECT(condition)                                                                          \
    (void)((condition) || (printf("%d: %s\n", __LINE__, #condition), failures++))

template <typename Real, int N, int ORDER>
void check_one() {
    using Matrix = Eigen::Matrix<Real, N, N, ORDER>;
    using Rows = Eigen::Matrix<Real, N, N, Eigen::RowMajor>;
    const Matrix a = Matrix::Random();
    const Rows rows = 2 * a;
    Rows x, y;
    Eigen::Matrix<Real, N, 1> values;
    const bsvd_dtype type = sizeof(Real) == 4 ? BSVD_FLOAT32 : BSVD_FLOAT64;
    const auto plain = [&](const Rows &m) { return bsvd_row_major(m.data(), type, 1, N, N); };
    const bsvd_batch A = plain(rows), X = plain(x), Y = plain(y),
                     S = bsvd_vectors(values.data(), type, 1, N);
    bsvd_options options = bsvd_default_options();
    options.flags = BSVD_SIGNED;

    EXPECT(bsvd_svd(nullptr, &A, &X, &S, &Y, nullptr, &options) == BSVD_OK);
    const auto [u, s, vh, status] = bsvd::svd(a + a, BSVD_SIGNED);
    EXPECT(u == x && s == values && vh == y && status == 0);
    EXPECT(bsvd_eigh(nullptr, &A, &S, &X, nullptr, nullptr) == BSVD_OK);
    EXPECT(bsvd::eigh(a + a).w == values && bsvd::eigh(rows).v == x);
    EXPECT(bsvd_polar(nullptr, &A, &X, &Y, nullptr, nullptr) == BSVD_OK);
    EXPECT(bsvd::polar(a + a).q == x && bsvd::polar(rows).p == y);
    EXPECT(bsvd_nearest_rotation(nullptr, &A, &X, nullptr, nullptr) == BSVD_OK);
    EXPECT(bsvd::nearest_rotation(a + a).r == x);
    EXPECT(bsvd::nearest_rotation(Matrix::Zero()).status == BSVD_STATUS_NOT_UNIQUE);
}

// A product shows any entry that is out of place. Whole numbers make it exact.
template <int ORDER>
void check_batches() {
    using Tall = Eigen::Matrix<float, 5, 3, ORDER>;
    using Any = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, ORDER>;
    const auto whole = [](int rows, int cols) -> Any {
        return (9 * Any::Random(rows, cols)).array().round();
    };
    const auto multiply = [](const bsvd_batch *a, const bsvd_batch *b, const bsvd_batch *c) {
        return bsvd_matmul(nullptr, a, b, c);
    };
    const Any table = whole(22, 9), vectors = whole(3, 4);
    std::vector<Tall> matrices;
    for (Eigen::Index i = 0; i < 4; i++)
        matrices.emplace_back(table.block(1 + 5 * i, 2, 5, 3));
    const Eigen::Map<const Any> map(vectors.data(), 3, 4);
    EXPECT(bsvd::batch(matrices).data == matrices[0].data() &&
           bsvd::batch(map).data == vectors.data());

    std::vector<Eigen::Matrix<float, 5, 1>> products(4);
    Any columns(5, 4), one(5, 4);
    EXPECT(multiply(bsvd::batch(matrices), bsvd::side_by_side(map, 1), bsvd::batch(products)) ==
           BSVD_OK);
    EXPECT(multiply(bsvd::stacked(table.block(1, 2, 20, 3), 5), bsvd::side_by_side(map, 1),
                    bsvd::side_by_side(columns, 1)) == BSVD_OK);
    for (size_t i = 0; i < 4; i++) {
        const auto j = static_cast<Eigen::Index>(i);
        EXPECT(products[i] == matrices[i] * vectors.col(j) && columns.col(j) == products[i]);
    }
    const Eigen::Map<const Any, 0, Eigen::Stride<7, 2>> strided(table.data(), 5, 3);
    EXPECT(multiply(bsvd::batch(strided), bsvd::batch(map), bsvd::batch(one)) == BSVD_OK);
    EXPECT(one == Any(strided) * vectors);

    EXPECT(multiply(bsvd::stacked(table.leftCols(3), 5), bsvd::batch(map), bsvd::batch(one)) !=
           BSVD_OK);
    const std::vector<Tall> none;
    EXPECT(bsvd_polar(nullptr, bsvd::batch(none), nullptr, nullptr, nullptr, nullptr) == BSVD_OK);
}

} // namespace

int main() {
    check_one<float, 3, Eigen::ColMajor>();
    check_one<float, 3, Eigen::RowMajor>();
    check_one<double, 2, Eigen::ColMajor>();
    check_one<double, 4, Eigen::ColMajor>();
    check_batches<Eigen::ColMajor>();
    check_batches<Eigen::RowMajor>();
    return failures;
}
