/* Each matrix is built in double and then rounded. No expression draws two random numbers, since C
 * leaves the order of such draws to the compiler. */
#include "families.h"

#include "portable_math.h"
#include "random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One matrix in the making, which starts as zeros. */
typedef struct draft {
    double *a;      /* rows x cols, row by row */
    double *vector; /* scratch, as long as the longer side */
    int64_t rows, cols, k;
    family kind;
    bsvd_dtype dtype;
    rng random;
} draft;

/* From 0 at the first of `length` places to 1 at the last. */
static double position(int64_t place, int64_t length) {
    return length > 1 ? (double)place / (double)(length - 1) : 0;
}

static double singular_value(const draft *d, int64_t i) {
    const double eps = dtype_eps(d->dtype), t = position(i, d->k);
    const int64_t half = (d->k + 1) / 2;
    switch (d->kind) {
    case FAMILY_ARITHMETIC:
        return (1 - t) + t * eps;
    case FAMILY_GEOMETRIC:
        return portable_pow(eps, t);
    case FAMILY_CLUSTERED:
        return (i < half ? 1 : sqrt(eps)) * (1 - (double)i * eps);
    case FAMILY_ONE_LARGE:
        return i == 0 ? 1 : eps;
    case FAMILY_ONE_SMALL:
        return t < 1 ? 1 : eps;
    case FAMILY_LOW_RANK:
        return i < half ? 1 - position(i, half) / 2 : 0;
    default: /* the well-conditioned matrix under a graded one */
        return 1 - t / 2;
    }
}

/* Applies one random reflection to `lines` vectors of `length` entries. */
static void reflect(draft *d, double *first, int64_t length, int64_t step, int64_t lines,
                    int64_t line_step) {
    double square = 0;
    for (int64_t i = 0; i < length; i++) {
        d->vector[i] = rng_gaussian(&d->random);
        square += d->vector[i] * d->vector[i];
    }
    for (int64_t line = 0; line < lines && square > 0; line++) {
        double *x = first + line * line_step, dot = 0;
        for (int64_t i = 0; i < length; i++)
            dot += d->vector[i] * x[i * step];
        const double multiple = 2 * dot / square;
        for (int64_t i = 0; i < length; i++)
            x[i * step] -= multiple * d->vector[i];
    }
}

/* Grows the matrix from its last corner, with a reflection from each side per value. The random
 * signs make both determinants occur. */
static void make_spectrum(draft *d) {
    for (int64_t i = d->k - 1; i >= 0; i--) {
        double *corner = d->a + i * d->cols + i;
        *corner = (rng_below(&d->random, 2) ? 1 : -1) * singular_value(d, i);
        reflect(d, corner, d->rows - i, d->cols, d->cols - i, 1);
        reflect(d, corner, d->cols - i, 1, d->rows - i, d->cols);
    }
}

/* Puts the numbers 0 to length - 1 into d->vector, in random order. */
static void shuffle_places(draft *d, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        const int64_t j = rng_below(&d->random, i + 1);
        d->vector[i] = d->vector[j];
        d->vector[j] = (double)i;
    }
}

static void make_gaussian(draft *d) {
    for (int64_t i = 0; i < d->rows * d->cols; i++)
        d->a[i] = rng_gaussian(&d->random);
}

static void make_graded(draft *d) {
    const bool by_row = d->kind == FAMILY_ROW_GRADED;
    const int64_t lines = by_row ? d->rows : d->cols;
    const double smallest = d->dtype == BSVD_FLOAT32 ? 1e-12 : 1e-100;
    make_spectrum(d);
    shuffle_places(d, lines);
    for (int64_t line = 0; line < lines; line++)
        d->vector[line] = portable_pow(smallest, position((int64_t)d->vector[line], lines));
    for (int64_t i = 0; i < d->rows; i++)
        for (int64_t j = 0; j < d->cols; j++)
            d->a[i * d->cols + j] *= d->vector[by_row ? i : j];
}

static void make_subnormal(draft *d) {
    const int spare_bits = -ilogb(dtype_eps(d->dtype)) - 3;
    const int exponent = ilogb(dtype_min(d->dtype)) - 3 - (int)rng_below(&d->random, spare_bits);
    for (int64_t i = 0; i < d->rows * d->cols; i++)
        d->a[i] = ldexp(rng_gaussian(&d->random), exponent);
}

/* The top leaves room for the largest singular value of 2^26 entries. */
static void make_mixed_exponents(draft *d) {
    const int bottom = ilogb(dtype_min(d->dtype) * dtype_eps(d->dtype));
    const int all = ilogb(dtype_max(d->dtype)) - 16 - bottom;
    const int window = all >> rng_below(&d->random, 4);
    const int lowest = bottom + (int)rng_below(&d->random, all - window + 1);
    for (int64_t i = 0; i < d->rows * d->cols; i++) {
        const int exponent = lowest + (int)rng_below(&d->random, window);
        d->a[i] = ldexp(rng_gaussian(&d->random), exponent);
    }
}

static void make_near_identity(draft *d) {
    make_gaussian(d);
    const double noise = portable_pow(dtype_eps(d->dtype), rng_uniform(&d->random)) / 16;
    for (int64_t i = 0; i < d->rows; i++)
        for (int64_t j = 0; j < d->cols; j++)
            d->a[i * d->cols + j] = (i == j) + noise * d->a[i * d->cols + j];
}

/* From 1 to k - 1; for a single row or column, 0 or 1. */
static int64_t deficient_rank(draft *d) {
    return d->k > 1 ? 1 + rng_below(&d->random, d->k - 1) : rng_below(&d->random, 2);
}

static void make_zero_lines(draft *d) {
    const bool by_row = d->kind == FAMILY_ZERO_ROWS;
    const double rank = (double)deficient_rank(d);
    make_gaussian(d);
    shuffle_places(d, by_row ? d->rows : d->cols);
    for (int64_t i = 0; i < d->rows; i++)
        for (int64_t j = 0; j < d->cols; j++)
            if (d->vector[by_row ? i : j] >= rank)
                d->a[i * d->cols + j] = 0;
}

static void make_equal_columns(draft *d) {
    const int64_t distinct = d->k > 1 ? deficient_rank(d) : 1;
    shuffle_places(d, d->cols);
    for (int64_t group = 0; group < distinct; group++)
        for (int64_t i = 0; i < d->rows; i++) {
            const double entry = rng_gaussian(&d->random);
            for (int64_t j = 0; j < d->cols; j++)
                if ((int64_t)d->vector[j] % distinct == group)
                    d->a[i * d->cols + j] = entry;
        }
}

static double small_integer(draft *d) { return (double)(rng_below(&d->random, 5) - 2); }

static void make_small_integers(draft *d) {
    for (int64_t term = deficient_rank(d); term > 0; term--) {
        for (int64_t j = 0; j < d->cols; j++)
            d->vector[j] = small_integer(d);
        for (int64_t i = 0; i < d->rows; i++) {
            const double multiple = small_integer(d);
            for (int64_t j = 0; j < d->cols; j++)
                d->a[i * d->cols + j] += multiple * d->vector[j];
        }
    }
}

static const struct {
    const char *name;
    void (*make)(draft *);
} FAMILIES[FAMILY_COUNT] = {
    [FAMILY_GAUSSIAN] = {"gaussian", make_gaussian},
    [FAMILY_ARITHMETIC] = {"arithmetic", make_spectrum},
    [FAMILY_GEOMETRIC] = {"geometric", make_spectrum},
    [FAMILY_CLUSTERED] = {"clustered", make_spectrum},
    [FAMILY_ONE_LARGE] = {"one-large", make_spectrum},
    [FAMILY_ONE_SMALL] = {"one-small", make_spectrum},
    [FAMILY_LOW_RANK] = {"low-rank", make_spectrum},
    [FAMILY_GRADED] = {"graded", make_graded},
    [FAMILY_NEAR_IDENTITY] = {"near-identity", make_near_identity},
    [FAMILY_ZERO_ROWS] = {"zero-rows", make_zero_lines},
    [FAMILY_ZERO_COLUMNS] = {"zero-columns", make_zero_lines},
    [FAMILY_EQUAL_COLUMNS] = {"equal-columns", make_equal_columns},
    [FAMILY_SMALL_INTEGERS] = {"small-integers", make_small_integers},
    [FAMILY_ROW_GRADED] = {"row-graded", make_graded},
    [FAMILY_SUBNORMAL] = {"subnormal", make_subnormal},
    [FAMILY_MIXED_EXPONENTS] = {"mixed-exponents", make_mixed_exponents},
};

const char *family_name(family kind) { return FAMILIES[kind].name; }

bool family_is_spectrum(family kind) { return FAMILIES[kind].make == make_spectrum; }

bool family_sets_its_scale(family kind) {
    return FAMILIES[kind].make == make_graded || kind == FAMILY_SUBNORMAL ||
           kind == FAMILY_MIXED_EXPONENTS;
}

const char *family_scale_suffix(family_scale scale) {
    return scale == SCALE_TINY ? "-tiny" : scale == SCALE_HUGE ? "-huge" : "";
}

matrices family_generate(family kind, family_scale scale, bsvd_dtype dtype, int64_t count,
                         int64_t rows, int64_t cols, uint64_t seed) {
    const matrices batch = matrices_new(dtype, count, rows, cols);
    if (matrices_bytes(&batch) == 0)
        return batch;
    const double tiny = dtype_min(dtype) / dtype_eps(dtype);
    const double factor = scale == SCALE_TINY ? tiny : scale == SCALE_HUGE ? 1 / tiny : 1;
    draft d = {.a = checked_alloc(rows * cols, sizeof(double)),
               .vector = checked_alloc(rows > cols ? rows : cols, sizeof(double)),
               .rows = rows,
               .cols = cols,
               .k = rows < cols ? rows : cols,
               .kind = kind,
               .dtype = dtype};
    for (int64_t b = 0; b < count; b++) {
        d.random = rng_new(seed, ((uint64_t)scale << 56) + ((uint64_t)kind << 48) + (uint64_t)b);
        memset(d.a, 0, (size_t)(rows * cols) * sizeof(double));
        FAMILIES[kind].make(&d);
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < cols; j++)
                matrices_set(&batch, b, i, j, factor * d.a[i * cols + j]);
    }
    free(d.a);
    free(d.vector);
    return batch;
}
