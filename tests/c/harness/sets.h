/* Problems whose sets of rows are picked by offsets and indices. */
#ifndef BSVD_TESTS_SETS_H
#define BSVD_TESTS_SETS_H

#include "geometry.h"

/* Rows are summed a span at a time. */
enum { SPAN_ROWS = 256 };

/* The forwards that take a selection. */
enum { SET_OPERATIONS = 3 };
static inline operation set_operation(int number) {
    return FIRST_OF_SETS + 2 * (number % SET_OPERATIONS);
}

typedef enum selector { BY_INDICES, BY_OFFSETS, BY_BOTH, SELECTORS } selector;

typedef struct set_sizes {
    const int *of;
    int count;
} set_sizes;

#define SET_SIZES(...)                                                                             \
    ((set_sizes){(const int[]){__VA_ARGS__}, LENGTH(((const int[]){__VA_ARGS__}))})

/* Those up to `longest` on both sides of each change in how many threads or spans a set takes, in a
 * mixed order. */
set_sizes boundary_sizes(int longest);

/* `count` times the lengths of `some` in turn. */
set_sizes cycled_sizes(set_sizes some, int count);

enum grouping_style {
    WIDE_INTEGERS = 1,
    HOLES = 2, /* -1 stands anywhere in a list of indices, and not only at its end */
    UNWEIGHTED = 4,
    ONE_SELECTION = 8, /* which is broadcast to the tables, as are the weights and `y` */
    ASSORTED = 16      /* the tables are assorted(), and not Gaussian */
};

typedef struct grouping {
    operation op;
    uint32_t flags;
    int dims;
    selector by;
    int style;
    int tables;      /* 0 stands for 1 */
    int shared_rows; /* indices are drawn from so many rows; with 0, no row is picked twice */
} grouping;

/* The backward, unsolved, with sets of these lengths in each table. It becomes the case that
 * failures name. Without shared rows, some rows are in no set. Those, and the weights of no row,
 * are NaN in a Gaussian table with a selection of its own. */
problem sets_of(grouping g, set_sizes sizes);

/* A backward of the same tables with another selection, of which a member may be ABSENT, and with
 * new weights and cotangents. */
problem with_selection(problem p, matrices offsets, matrices indices);

/* Batches of integers. `at` counts the entries of a matrix row by row, and one matrix stands for
 * all. An integer that is too wide for its type is clamped. */
matrices integers(bsvd_dtype dtype, int64_t count, int64_t rows, int64_t cols); /* all -1 */
int64_t get_integer(matrices m, int64_t index, int64_t at);
void set_integer(matrices m, int64_t index, int64_t at, int64_t value);

#endif
