#include "batch/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { REASON_SIZE = 400, NAME_SIZE = 48 };

static _Thread_local char message[NAME_SIZE + REASON_SIZE];

bsvd_code bsvd_fail(bsvd_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, REASON_SIZE, format, arguments);
    va_end(arguments);
    return code;
}

bsvd_code bsvd_report(const char *function, const char *suffix, bsvd_code code) {
    if (code != BSVD_OK) {
        char reason[REASON_SIZE];
        memcpy(reason, message, sizeof reason);
        (void)snprintf(message, sizeof message, "%s%s: %.*s", function, suffix, REASON_SIZE - 1,
                       reason);
    }
    return code;
}

const char *bsvd_last_error(void) { return message; }
