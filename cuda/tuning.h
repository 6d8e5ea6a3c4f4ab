/* The sizes that the GPU's kernels are compiled for, and which kernel a shape gets. All of it was
 * tuned on Hopper, and none of it changes a bit. It is plain C, so that the tests can read it. A
 * shape is m x n with m >= n. */
#ifndef BSVD_CUDA_TUNING_H
#define BSVD_CUDA_TUNING_H

#include <stddef.h>

#include "ops/form.h"

typedef enum kernel_family {
    NO_FAMILY,
    SVD_THREAD,
    SVD_FULL,
    SVD_DENSE,
    SVD_SLIM, /* a class of these four has exactly its columns */
    SVD_TEAM,
    SVD_GUESS,
    SVD_EXACT,
    SVD_BLOCK,
    SVD_TALL, /* a chain of launches, without classes */
    EXPAND_WARP,
    EIGH_THREAD,
    EIGH_TEAM,
    OP_THREAD,
    OP_STEPS, /* one kernel for every size, after an SVD of its own if there is one */
    OP_LARGE  /* a chain of launches */
} kernel_family;

/* A kernel for up to `rows` x `cols`. */
typedef struct kernel_class {
    kernel_family family;
    int rows, cols;
    int kinds; /* OP_THREAD: a bit for each geometry operation that has this kernel */
} kernel_class;

#ifdef __cplusplus
#define TUNING_TABLE static constexpr
#else
#define TUNING_TABLE static const
#endif

enum {
    TALL_KINDS = 1 << KIND_POLAR | 1 << KIND_NULL_VECTOR | 1 << KIND_PINV | 1 << KIND_SPECTRAL,
    SQUARE_KINDS =
        TALL_KINDS | 1 << KIND_ROTATION | 1 << KIND_EIGH | 1 << KIND_PCA | 1 << KIND_LAST_AXIS,
    SMALLEST_KINDS =
        SQUARE_KINDS | 1 << KIND_FIT | 1 << KIND_HERMITIAN | 1 << KIND_JACOBIAN | 1 << KIND_MATCH
};

/* A shape gets the first class of a family that holds it, so the cheapest come first. */
/* clang-format off */
TUNING_TABLE kernel_class KERNEL_CLASSES[] = {
    /* The SVD by one thread; with a full left factor; and for the usual task on dense operands. */
    {SVD_THREAD, 4, 1, 0}, {SVD_THREAD, 16, 1, 0}, {SVD_THREAD, 2, 2, 0}, {SVD_THREAD, 4, 2, 0},
    {SVD_THREAD, 8, 2, 0}, {SVD_THREAD, 16, 2, 0}, {SVD_THREAD, 3, 3, 0}, {SVD_THREAD, 6, 3, 0},
    {SVD_THREAD, 9, 3, 0}, {SVD_THREAD, 16, 3, 0}, {SVD_THREAD, 4, 4, 0}, {SVD_THREAD, 8, 4, 0},
    {SVD_THREAD, 5, 5, 0}, {SVD_THREAD, 6, 6, 0},
    {SVD_FULL, 4, 2, 0}, {SVD_FULL, 4, 3, 0}, {SVD_FULL, 9, 3, 0},
    {SVD_DENSE, 2, 2, 0}, {SVD_DENSE, 3, 3, 0}, {SVD_DENSE, 4, 4, 0}, {SVD_DENSE, 9, 3, 0},
    /* By a team in a warp; from a guess; and for the usual task at exactly that size. The first two
     * serve the geometry operations too. */
    {SVD_TEAM, 7, 7, 0}, {SVD_TEAM, 12, 4, 0}, {SVD_TEAM, 8, 8, 0}, {SVD_TEAM, 9, 9, 0},
    {SVD_TEAM, 16, 4, 0}, {SVD_TEAM, 10, 10, 0}, {SVD_TEAM, 12, 12, 0}, {SVD_TEAM, 16, 8, 0},
    {SVD_TEAM, 16, 12, 0}, {SVD_TEAM, 24, 4, 0}, {SVD_TEAM, 24, 12, 0}, {SVD_TEAM, 32, 4, 0},
    {SVD_TEAM, 32, 8, 0}, {SVD_TEAM, 32, 12, 0},
    {SVD_GUESS, 12, 12, 0}, {SVD_GUESS, 16, 16, 0}, {SVD_GUESS, 24, 12, 0}, {SVD_GUESS, 32, 12, 0},
    {SVD_GUESS, 24, 16, 0}, {SVD_GUESS, 32, 16, 0}, {SVD_GUESS, 20, 20, 0}, {SVD_GUESS, 24, 20, 0},
    {SVD_GUESS, 32, 20, 0}, {SVD_GUESS, 24, 24, 0}, {SVD_GUESS, 32, 24, 0}, {SVD_GUESS, 32, 32, 0},
    {SVD_EXACT, 8, 8, 0}, {SVD_EXACT, 12, 12, 0}, {SVD_EXACT, 16, 16, 0},
    /* The QR, the SVD of R and the left vectors in one kernel. */
    {SVD_SLIM, 512, 1, 0}, {SVD_SLIM, 512, 2, 0}, {SVD_SLIM, 512, 3, 0}, {SVD_SLIM, 512, 4, 0},
    /* By a block, with `cols` as the pitch. A kernel with a variable pitch takes the others. */
    {SVD_BLOCK, 0, 64, 0}, {SVD_BLOCK, 0, 96, 0}, {SVD_BLOCK, 0, 128, 0}, {SVD_BLOCK, 0, 256, 0},
    {SVD_BLOCK, 0, 512, 0},
    /* The left vectors after a QR, by warps, with `rows` as the rows of a thread. */
    {EXPAND_WARP, 4, 6, 0}, {EXPAND_WARP, 5, 9, 0}, {EXPAND_WARP, 4, 12, 0},
    {EXPAND_WARP, 3, 16, 0},
    /* `eigh` by one thread, for every size that takes no guess; and by a team in a warp. Larger
     * matrices have the classes of SVD_BLOCK. */
    {EIGH_THREAD, 1, 1, 0}, {EIGH_THREAD, 2, 2, 0}, {EIGH_THREAD, 3, 3, 0}, {EIGH_THREAD, 4, 4, 0},
    {EIGH_THREAD, 5, 5, 0}, {EIGH_THREAD, 6, 6, 0}, {EIGH_THREAD, 7, 7, 0}, {EIGH_THREAD, 8, 8, 0},
    {EIGH_TEAM, 12, 12, 0}, {EIGH_TEAM, 16, 16, 0}, {EIGH_TEAM, 24, 24, 0}, {EIGH_TEAM, 32, 32, 0},
    /* A geometry operation by one thread, where a square class takes only its own size. */
    {OP_THREAD, 2, 2, SMALLEST_KINDS}, {OP_THREAD, 3, 2, 1 << KIND_JACOBIAN},
    {OP_THREAD, 3, 3, SMALLEST_KINDS | 1 << KIND_FRAMES},
    {OP_THREAD, 4, 4, SQUARE_KINDS}, {OP_THREAD, 9, 3, TALL_KINDS},
};
/* clang-format on */

enum { CLASS_COUNT = sizeof KERNEL_CLASSES / sizeof *KERNEL_CLASSES };

static inline kernel_class whole_family(kernel_family wanted) {
    const kernel_class any = {wanted, 0, 0, 0};
    return any;
}

/* The family of the result is NO_FAMILY if no class holds the shape. */
static inline kernel_class find_class(kernel_family wanted, int64_t m, int64_t n) {
    for (int k = 0; k < CLASS_COUNT; k++) {
        const kernel_class c = KERNEL_CLASSES[k];
        if (c.family == wanted && m <= c.rows && (wanted <= SVD_SLIM ? n == c.cols : n <= c.cols))
            return c;
    }
    return whole_family(NO_FAMILY);
}

/* The same, for a class of just this size. */
static inline kernel_class find_exact_class(kernel_family wanted, int64_t m, int64_t n) {
    const kernel_class found = find_class(wanted, m, n);
    return found.rows == m && found.cols == n ? found : whole_family(NO_FAMILY);
}

static inline kernel_class class_of_team(int64_t m, int64_t n) {
    return find_class(takes_small_guess(n) ? SVD_GUESS : SVD_TEAM, m, n);
}

/* With `w_cols` left vectors. The launchers go on to SVD_DENSE and SVD_EXACT where they can. */
static inline kernel_class svd_class(int64_t m, int64_t n, int64_t w_cols) {
    if (takes_qr(m, n)) {
        const kernel_class slim = find_class(SVD_SLIM, m, n);
        return slim.family && w_cols <= n ? slim : whole_family(SVD_TALL);
    }
    if (n > WARP_SIDE)
        return whole_family(SVD_BLOCK);
    const kernel_class thread = find_class(w_cols == n ? SVD_THREAD : SVD_FULL, m, n);
    return thread.family ? thread : class_of_team(m, n);
}

/* An empty matrix goes as 1 x 1, with no operands. */
static inline kernel_class eigh_class(int64_t n) {
    if (n > WARP_SIDE)
        return whole_family(SVD_BLOCK);
    return find_class(n < EIGH_GUESS_COLS ? EIGH_THREAD : EIGH_TEAM, n, n);
}

/* Whether the steps on a matrix that takes a QR gain from shared memory. The null vector of a tall
 * one seldom reads U at all. A sum there has at most 4096 terms (factor/product.h). */
static inline bool tall_steps_suit_warp(geometry_form form, int64_t slot_bytes) {
    const bool reads_u = form.kind != KIND_NULL_VECTOR || form.backward || form.wide;
    return form.n > 0 && form.n <= WARP_SIDE && form.m <= (reads_u ? 4096 : 128) &&
           slot_bytes <= 25 << 10;
}

/* `slot_bytes` is the size of the operation's plan IN_WARP. Every GPU gives a block 48 KB. */
static inline kernel_class geometry_class(geometry_form form, int64_t slot_bytes) {
    if (form.m > WARP_SIDE)
        return whole_family(tall_steps_suit_warp(form, slot_bytes) ? OP_STEPS : OP_LARGE);
    if (slot_bytes > 47 << 10)
        return whole_family(OP_LARGE);
    for (int k = 0; k < CLASS_COUNT && !form.wide; k++) {
        const kernel_class c = KERNEL_CLASSES[k];
        if ((c.kinds >> form.kind & 1) && form.n == c.cols && form.m <= c.rows &&
            (form.m > form.n) == (c.rows > c.cols))
            return c;
    }
    /* The steps on a summary would add to the code of every team's SVD. */
    const bool joins_svd = takes_svd(form) && form.start != FROM_SUMMARY;
    return joins_svd ? class_of_team(form.m, form.n) : whole_family(OP_STEPS);
}

/* ---- The QR of a tall matrix, whose reals have so many `bytes` ---- */

typedef enum qr_family { QR_IN_WARP, QR_IN_PANELS, QR_IN_MEMORY } qr_family;

/* The columns that a thread holds in a warp. Few leave room for more warps, and many hold larger
 * matrices. */
enum { FEW_COLUMNS = 5 };
CONSTEXPR int many_columns(int bytes) { return bytes == 4 ? 10 : FEW_COLUMNS; }

/* A power of two of threads for each chain of rows. */
static inline int subteam_shift_for(int64_t n, int columns_each) {
    int shift = 0;
    while (columns_each << shift < n)
        shift++;
    return shift;
}

static inline bool qr_fits_warp(int64_t m, int64_t n, int columns_each) {
    return n <= WARP_SIDE && chains_for(m) << subteam_shift_for(n, columns_each) <= WARP_SIDE;
}

static inline qr_family qr_family_for(int64_t m, int64_t n, int bytes) {
    if (qr_fits_warp(m, n, many_columns(bytes)))
        return QR_IN_WARP;
    return chains_for(m) <= 64 ? QR_IN_PANELS : QR_IN_MEMORY;
}

static inline kernel_class expand_class(int64_t m, int64_t n, int bytes) {
    const bool fits = n > 0 && m * n * bytes <= (n > 4 ? 40 : 16) << 10;
    return fits ? find_class(EXPAND_WARP, 0, n) : whole_family(NO_FAMILY);
}

/* ---- The SVD's backward, and products ---- */

/* Up to this many rows, the backward has a kernel for each shape. */
enum { BACKWARD_LINES_ROWS = 9 };

/* For the larger ones, and each side of a patch: the relative time that a patch takes, the warps of
 * a block, and the KB of shared memory that keep each of them busy. */
typedef struct patch_class {
    int side, cost, warps, warp_kb;
} patch_class;

/* For float32, and for float64. */
TUNING_TABLE patch_class PATCH_CLASSES[2][4] = {
    {{2, 162, 5, 5}, {3, 250, 6, 7}, {4, 390, 6, 7}, {5, 695, 2, 13}},
    {{2, 65, 5, 7}, {3, 127, 6, 7}, {4, 206, 4, 10}, {5, 466, 4, 13}}};

/* Whether a product's sums are cut into parts for several blocks. */
static inline bool is_long_product(int64_t rows, int64_t inner, int64_t cols, int64_t count) {
    const bool few_outputs =
        rows <= 1 << 16 && cols <= 1 << 16 && count <= 1 << 16 && count * rows * cols <= 1 << 16;
    return inner >= 512 && (few_outputs || (rows <= 4 && cols <= 4));
}

#endif
