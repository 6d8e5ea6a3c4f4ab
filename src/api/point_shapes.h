/* The arguments of an operation on points, and the checks of their shapes. */
#ifndef BSVD_API_POINT_SHAPES_H
#define BSVD_API_POINT_SHAPES_H

#include "api/call.h"

static inline summary_kind summary_kind_of(const call *c) {
    return c->op->kind == KIND_FIT ? COVARIANCE_SUMMARY : QR_SUMMARY;
}

/* The last axis is the one result of its operation, and the others have three. */
static inline int result_count(const call *c) { return c->op->kind == KIND_LAST_AXIS ? 1 : 3; }

/* The number of the first result, or in a backward of its cotangent. */
static inline int first_result(const call *c) {
    return c->count - result_count(c) - (c->op->backward ? parts_of(summary_kind_of(c)) : 0);
}

/* Checks the shapes, and counts the sets. */
bsvd_code bsvd_expect_points(call *c);

/* For a checked call, the job of its first sum, without any memory of the library's own. It has the
 * batch's shape only once the call is open, and until then just its count. */
points_job bsvd_points_job(const call *c, bool is_open);

#endif
