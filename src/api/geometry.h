/* Checks and runs a geometry operation on matrices, from a description of its parameters. */
#ifndef BSVD_API_GEOMETRY_H
#define BSVD_API_GEOMETRY_H

#include "api/call.h"

/* The shape of a parameter, where A is m x n. */
typedef enum shape_rule {
    IS_A,
    IS_U,
    IS_VH,
    LIKE_A,
    LIKE_INVERSE, /* n x m */
    LIKE_S,
    SLOPES,       /* as that, or k x k */
    RIGHT_SQUARE, /* n x n */
    RIGHT_VECTOR  /* n */
} shape_rule;

typedef struct parameter {
    const char *name; /* NULL after the last */
    unsigned role;
    shape_rule shape;
} parameter;

/* The inputs come first, in the order of the operation's recipe. */
typedef struct signature {
    geometry_kind kind;
    bool backward;
    parameter parameters[MAX_ARGUMENTS];
} signature;

bsvd_code bsvd_run_geometry(const signature *of, const bsvd_context *context,
                            const bsvd_batch *const *given, int32_t *status,
                            const bsvd_options *options);
bsvd_code bsvd_query_geometry(const signature *of, const bsvd_context *context,
                              const bsvd_batch *const *given, const bsvd_options *options,
                              size_t *bytes);

/* Fills in a job whose form and operands are set, from an opened call. */
void bsvd_complete_geometry_job(const call *c, geometry_job *job);

#endif
