/* Whether strided arrays share memory. Comparing their extents would not do: the members of an
 * array of structs interleave without overlapping. */
#ifndef BSVD_API_OVERLAP_H
#define BSVD_API_OVERLAP_H

#include <stdbool.h>

#include "bsvd.h"

enum { MAX_AXES = BSVD_MAX_BATCH_DIMS + 2 };

/* No array may span more bytes than this, which keeps sums of extents within 64 bits. */
#define MAX_EXTENT (INT64_C(1) << 60)

typedef struct axis {
    int64_t step; /* in bytes, 0 or more */
    int64_t last; /* the highest index, 1 or more */
} axis;

/* The elements of `width` bytes at low + the sum of index * step, all within `extent` bytes. */
typedef struct footprint {
    const char *low;
    int64_t extent;
    int width;
    bool nests; /* each axis steps past all those before it, so no element repeats */
    int axis_count;
    axis axes[MAX_AXES];
} footprint;

/* The question is NP-hard, so the search gives up on strides contrived enough. */
typedef enum overlap { OVERLAP_NONE, OVERLAP_FOUND, OVERLAP_UNDECIDED } overlap;

overlap bsvd_overlaps_itself(const footprint *x);
overlap bsvd_overlaps(const footprint *x, const footprint *y);

#endif
