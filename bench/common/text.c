#include "text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

const char *short_name(const char *input) {
    const char *slash = strrchr(input, '/');
    return slash && slash[1] ? slash + 1 : input;
}

void print_machine(const machine *m, const choices *o) {
    printf("bsvd %s on", bsvd_version());
    for (int d = 0; d < m->count; d++)
        printf("%s %s (%s)", d ? "," : "", m->devices[d].name, m->devices[d].description);
    if (o->family_count > 0)
        printf("; seed %" PRId64, o->seed);
    putchar('\n');
    if (m->no_gpu[0])
        printf("No GPU: %s\n", m->no_gpu);
}

void print_tally(const int64_t tally[OUTCOME_COUNT], const char *things) {
    int64_t total = 0;
    for (int o = 0; o < OUTCOME_COUNT; o++)
        total += tally[o];
    printf("\n%" PRId64 " of %" PRId64 " %s passed", tally[PASSED], total, things);
    for (int o = OUTCOME_COUNT - 1; o > PASSED; o--)
        if (tally[o] > 0)
            printf(", %" PRId64 " %s", tally[o], outcome_name((outcome)o));
    puts(".");
}

void print_number(int width, double x) {
    if (isnan(x))
        printf("%*s", width, "-");
    else if (x >= 1e6)
        printf("%*.1e", width, x);
    else
        printf("%*.*f", width,
               x >= 99.95     ? 0
               : x >= 9.995   ? 1
               : x >= 0.9995  ? 2
               : x >= 0.09995 ? 3
                              : 4,
               x);
}
