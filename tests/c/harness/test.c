#include "test.h"

#include "support/matrices.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bsvd_context tested = {.size = sizeof tested, .threads = 1};
bsvd_context baseline = {.size = sizeof baseline, .threads = 1, .isa = BSVD_ISA_PORTABLE};
bsvd_dtype precision = BSVD_FLOAT64;

typedef struct kept {
    struct kept *next;
    void *memory;
} kept;

static kept *kept_list;
static char case_text[200], detail_text[200];

double eps(void) { return dtype_eps(precision); }

void describe(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(case_text, sizeof case_text, format, values);
    va_end(values);
    detail_text[0] = '\0';
}

void detail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(detail_text, sizeof detail_text, format, values);
    va_end(values);
}

void fail_at(const char *file, int line, const char *format, ...) {
    char cause[800];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    ck_abort_msg("[%s%s%s] %s (%s:%d)", case_text, *case_text && *detail_text ? ", " : "",
                 detail_text, cause, file, line);
    abort();
}

void skip_aloud(const char *reason) {
    printf("SKIPPED: %s\n", reason);
    fflush(stdout);
}

void *keep(void *memory) {
    kept *entry = checked_alloc(1, sizeof *entry);
    *entry = (kept){kept_list, memory};
    kept_list = entry;
    return memory;
}

void end_test(void) {
    while (kept_list) {
        kept *entry = kept_list;
        kept_list = entry->next;
        free(entry->memory);
        free(entry);
    }
    case_text[0] = detail_text[0] = '\0';
}
