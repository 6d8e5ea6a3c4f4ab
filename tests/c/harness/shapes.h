/* Which shapes a test can pay for. */
#ifndef BSVD_TESTS_SHAPES_H
#define BSVD_TESTS_SHAPES_H

#include "test.h"

static inline shape turned(shape size) { return (shape){size.cols, size.rows}; }
static inline int short_side(shape size) { return (int)smaller(size.rows, size.cols); }
static inline int long_side(shape size) { return (int)larger(size.rows, size.cols); }

/* Whether a matrix takes the portable back end more than a few milliseconds. */
bool is_costly(shape size);

/* Whether checking the full factors, which takes the cube of the long side, is quick. */
bool full_is_cheap(shape size);

/* How many shapes of a list to run, where the costly ones come last: the portable back end stops
 * before those. The hashes and the suite `large_shapes` tie it to the others there. */
#define AFFORDABLE(shapes) count_affordable(shapes, LENGTH(shapes))
int count_affordable(const shape *shapes, int count);

#endif
