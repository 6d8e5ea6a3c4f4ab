/* The files and the generated batches that the options ask for, one after another. */
#ifndef BSVD_COMMON_INPUTS_H
#define BSVD_COMMON_INPUTS_H

#include "options.h"

typedef struct input {
    const char *name;            /* a file's path or a family's name */
    const scaled_family *family; /* NULL for a file */
    /* A file's matrices; no type if it could not be read. For a family only the type and the shape
     * are set, and the visitor generates as many as it needs. */
    matrices a;
    const char *problem; /* why it cannot be used; or NULL */
} input;

/* Visits each file in each type, and then each type, family and shape, in that order. */
typedef void input_visitor(void *state, const input *in);
void inputs_visit(const common_options *o, input_visitor *visit, void *state);

/* New matrices of the input's family. Square ones are symmetric if that is asked for, or if the
 * family has no others. */
matrices input_generate(const input *in, bool symmetric, int64_t count, int64_t seed);

/* How many visits that makes if every file can be read. */
double inputs_count(const common_options *o);

#endif
