/* Turns a fuzzer's bytes into a request: a valid one, of any size and layout, with a few faults put
 * in afterwards. Bytes that are missing count as zeros, which make the plainest choice. */
#ifndef BSVD_FUZZ_DRAW_H
#define BSVD_FUZZ_DRAW_H

#include "request.h"

typedef struct source {
    const uint8_t *next;
    size_t left;
} source;

/* 0 to limit - 1, for a limit of up to 256. */
int draw_below(source *from, int limit);

/* Its back end is never BSVD_CUDA. */
request draw_request(source *from);

/* Fills the offsets and indices of a small request that lies in the arena and has accepted shapes.
 * From none to all of them are faulty. */
void draw_selection(source *from, const request *r);

/* Gives the context a workspace, mostly a good one, for a call that needs so many bytes. */
void draw_workspace(source *from, bsvd_context *context, size_t needed);

#endif
