/* bsvd/inline.h as its users call it: in a plain loop, or a plain kernel with a thread for each
 * matrix. All operands are dense and row-major. */
#ifndef BSVD_SPEED_INLINE_H
#define BSVD_SPEED_INLINE_H

#include <bsvd/inline.h>

typedef struct inline_svds {
    void *a, *u, *s, *vh;
    int32_t *status;
    int64_t count;
} inline_svds;

#define INLINE_SVD(function, type)                                                                 \
    function((type *)x.a + 9 * i, (type *)x.u + 9 * i, (type *)x.s + 3 * i, (type *)x.vh + 9 * i, 0)

BSVD_INLINE void inline_svd(inline_svds x, int64_t i, bool is_double) {
    x.status[i] = is_double ? INLINE_SVD(bsvd_svd3d, double) : INLINE_SVD(bsvd_svd3f, float);
}

#ifdef __cplusplus
extern "C"
#endif
    bool
    launch_inline_svds(inline_svds x, bool is_double, void *stream);

#endif
