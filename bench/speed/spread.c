#include "spread.h"

#include <stdlib.h>

static int ascending(const void *left, const void *right) {
    const double x = *(const double *)left, y = *(const double *)right;
    return (x > y) - (x < y);
}

static double quartile(const double *sorted, int count, int which) {
    const int below = (count - 1) * which / 4, quarters = (count - 1) * which % 4;
    return sorted[below] + (quarters ? (sorted[below + 1] - sorted[below]) * quarters / 4 : 0);
}

spread spread_of(double *times, int count) {
    qsort(times, (size_t)count, sizeof *times, ascending);
    return (spread){quartile(times, count, 1), quartile(times, count, 2),
                    quartile(times, count, 3)};
}
