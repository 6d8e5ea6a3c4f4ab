/* A back end's memory, where any failure fails the test. */
#ifndef BSVD_TESTS_TRANSFER_H
#define BSVD_TESTS_TRANSFER_H

#include "test.h"

/* Unless `exact`, a GPU block may be larger than asked for and is used again: allocating each
 * argument of each call would take longer than the tests themselves. */
void *memory_take(const bsvd_context *context, size_t bytes, bool exact);
void memory_give(const bsvd_context *context, void *memory);

/* Each is queued on the context's stream and waited for. */
void upload(const bsvd_context *context, void *to, const void *host, size_t bytes);
void upload_repeated(const bsvd_context *context, void *to, const void *host, size_t bytes,
                     size_t times);
void download(const bsvd_context *context, void *host, const void *from, size_t bytes);

#endif
