// A user's C++ program. It prints two singular values, and whether subnormal numbers still work
// with the library loaded.
#include <bsvd.h>

#include <array>
#include <cstdio>
#include <limits>

int main() {
    const std::array<double, 6> a{{1, 3, 5, 2, 4, 6}};
    std::array<double, 2> s{};
    const bsvd_batch A = bsvd_row_major(a.data(), BSVD_FLOAT64, 1, 2, 3);
    const bsvd_batch S = bsvd_vectors(s.data(), A.dtype, 1, 2);
    const bsvd_context context = bsvd_cpu_context(1);
    bsvd_options options = bsvd_default_options();
    options.flags = BSVD_TIE_RTOL_SET | BSVD_NO_NOISE_RULE;
    if (bsvd_svd(&context, &A, nullptr, &S, nullptr, nullptr, &options) != BSVD_OK) {
        std::fprintf(stderr, "%s\n", bsvd_last_error());
        return 1;
    }
    volatile double smallest = std::numeric_limits<double>::denorm_min();
    std::printf("%.4f %.4f, subnormals %s\n", s[0], s[1], smallest * 2 > 0 ? "kept" : "flushed");
    return 0;
}
