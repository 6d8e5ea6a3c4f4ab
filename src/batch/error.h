/* The message behind bsvd_last_error. */
#ifndef BSVD_BATCH_ERROR_H
#define BSVD_BATCH_ERROR_H

#include "bsvd.h"

/* Records this thread's message, and returns `code`. */
__attribute__((format(printf, 2, 3), cold)) bsvd_code bsvd_fail(bsvd_code code, const char *format,
                                                                ...);

/* Returns `code`. If it is a failure, first puts the function's name and the suffix before the
 * message. */
bsvd_code bsvd_report(const char *function, const char *suffix, bsvd_code code);

/* Passes a failure on to the caller. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const bsvd_code failure_ = (call);                                                         \
        if (failure_ != BSVD_OK)                                                                   \
            return failure_;                                                                       \
    } while (0)

#endif
