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
    double least; /* the smallest value of one of LAPACK's spectra */
    rng random;
    bool symmetric; /* only the lower triangle will be kept, and mirrored */
    int64_t rank;   /* of a semidefinite matrix */
} draft;

/* From 0 at the first of `length` places to 1 at the last. */
static double position(int64_t place, int64_t length) {
    return length > 1 ? (double)place / (double)(length - 1) : 0;
}

static double singular_value(const draft *d, int64_t i) {
    const double least = d->least, t = position(i, d->k);
    const int64_t half = (d->k + 1) / 2;
    switch (d->kind) {
    case FAMILY_ARITHMETIC:
        return (1 - t) + t * least;
    case FAMILY_GEOMETRIC:
        return portable_pow(least, t);
    case FAMILY_CLUSTERED:
        return (i < half ? 1 : sqrt(least)) * (1 - (double)i * dtype_eps(d->dtype));
    case FAMILY_ONE_LARGE:
        return i == 0 ? 1 : least;
    case FAMILY_ONE_SMALL:
        return t < 1 ? 1 : least;
    case FAMILY_LOW_RANK:
        return i < half ? 1 - position(i, half) / 2 : 0;
    case FAMILY_OPPOSITE_PAIRS:
        return i / 2 < d->k / 2 ? 1 - position(i / 2, d->k / 2) / 2 : 0;
    case FAMILY_SEMIDEFINITE:
        return i < d->rank ? portable_pow(least, position(i, d->rank) / 2) : 0;
    default: /* the well-conditioned matrix under a graded one */
        return 1 - t / 2;
    }
}

static double sign_of_value(draft *d, int64_t i) {
    const bool positive = d->kind == FAMILY_OPPOSITE_PAIRS
                              ? i % 2
                              : d->kind == FAMILY_SEMIDEFINITE || rng_below(&d->random, 2);
    return positive ? 1 : -1;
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
        *corner = sign_of_value(d, i) * singular_value(d, i);
        const rng before = d->random;
        reflect(d, corner, d->rows - i, d->cols, d->cols - i, 1);
        if (d->symmetric) /* the same reflection again */
            d->random = before;
        reflect(d, corner, d->cols - i, 1, d->rows - i, d->cols);
    }
}

static void make_semidefinite(draft *d) {
    d->rank = 1 + rng_below(&d->random, d->k);
    make_spectrum(d);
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

/* Multiplies each row, or each column, by its entry of d->vector. */
static void scale_lines(draft *d, bool by_row) {
    for (int64_t i = 0; i < d->rows; i++)
        for (int64_t j = 0; j < d->cols; j++)
            d->a[i * d->cols + j] *=
                d->symmetric ? sqrt(d->vector[i]) * sqrt(d->vector[j]) : d->vector[by_row ? i : j];
}

static void make_graded(draft *d) {
    const bool by_row = d->kind == FAMILY_ROW_GRADED;
    const int64_t lines = by_row ? d->rows : d->cols;
    const double smallest = d->dtype == BSVD_FLOAT32 ? 1e-12 : 1e-100;
    make_spectrum(d);
    shuffle_places(d, lines);
    for (int64_t line = 0; line < lines; line++)
        d->vector[line] = portable_pow(smallest, position((int64_t)d->vector[line], lines));
    scale_lines(d, by_row);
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
            if ((d->symmetric ? fmax(d->vector[i], d->vector[j]) : d->vector[by_row ? i : j]) >=
                rank)
                d->a[i * d->cols + j] = 0;
}

/* The first column that is equal to this one. */
static int64_t first_copy(const draft *d, int64_t column, int64_t distinct) {
    int64_t first = 0;
    while (((int64_t)d->vector[first] - (int64_t)d->vector[column]) % distinct != 0)
        first++;
    return first;
}

static void make_equal_columns(draft *d) {
    const int64_t distinct = d->k > 1 ? deficient_rank(d) : 1;
    shuffle_places(d, d->cols);
    for (int64_t source = 0; source < distinct; source++)
        for (int64_t i = 0; i < d->rows; i++) {
            const double entry = rng_gaussian(&d->random);
            for (int64_t j = 0; j < d->cols; j++)
                if ((int64_t)d->vector[j] % distinct == source)
                    d->a[i * d->cols + j] = entry;
        }
    for (int64_t i = 0; d->symmetric && i < d->rows; i++)
        for (int64_t j = 0; j < d->cols; j++) {
            const int64_t first = first_copy(d, i, distinct), second = first_copy(d, j, distinct);
            d->a[i * d->cols + j] =
                first > second ? d->a[first * d->cols + second] : d->a[second * d->cols + first];
        }
}

static double small_integer(draft *d) { return (double)(rng_below(&d->random, 5) - 2); }

static void make_small_integers(draft *d) {
    for (int64_t term = deficient_rank(d); term > 0; term--) {
        for (int64_t j = 0; j < d->cols; j++)
            d->vector[j] = small_integer(d);
        for (int64_t i = 0; i < d->rows; i++) {
            const double multiple =
                d->symmetric ? (term % 2 ? 1 : -1) * d->vector[i] : small_integer(d);
            for (int64_t j = 0; j < d->cols; j++)
                d->a[i * d->cols + j] += multiple * d->vector[j];
        }
    }
}

static double uniform(draft *d, double low, double high) {
    return low + (high - low) * rng_uniform(&d->random);
}

/* eps to a random power between these two. */
static double power_of_eps(draft *d, double low, double high) {
    return portable_pow(dtype_eps(d->dtype), uniform(d, low, high));
}

static void make_any_spectrum(draft *d) {
    const bool at_an_end = d->kind == FAMILY_RANGE_ENDS;
    d->kind = FAMILY_ARITHMETIC + rng_below(&d->random, FAMILY_LOW_RANK - FAMILY_ARITHMETIC + 1);
    d->least = power_of_eps(d, 0, 1.25);
    make_spectrum(d);
    const double scale = !at_an_end ? 1
                         : rng_below(&d->random, 2)
                             ? dtype_max(d->dtype) * power_of_eps(d, 4e-4, 1)
                             : dtype_min(d->dtype) * power_of_eps(d, -2, 0.2);
    for (int64_t i = 0; i < d->rows * d->cols; i++)
        d->a[i] *= scale;
}

/* Scales the rows or the columns, in order or not, over up to half of the range of exponents. */
static void grade(draft *d, bool by_row) {
    const int64_t lines = by_row ? d->rows : d->cols;
    const double strength = uniform(d, 0, 1);
    const bool in_order = rng_below(&d->random, 2);
    for (int64_t line = 0; line < lines; line++) {
        const double t = in_order ? position(line, lines) : uniform(d, 0, 1);
        d->vector[line] = portable_pow(dtype_max(d->dtype), -strength * strength * t);
    }
    scale_lines(d, by_row);
}

/* Changes the rows, the columns, or both. */
static void change_lines(draft *d, void (*change)(draft *, bool by_row)) {
    const int64_t which = rng_below(&d->random, 3);
    make_gaussian(d);
    if (which != 0)
        change(d, true);
    if (which != 1)
        change(d, false);
}

static void repeat_first(draft *d, bool by_row) {
    const double share = uniform(d, 0.1, 0.9);
    for (int64_t line = 0; line < (by_row ? d->rows : d->cols); line++)
        d->vector[line] = uniform(d, 0, 1);
    for (int64_t i = 0; i < d->rows; i++)
        for (int64_t j = 0; j < d->cols; j++)
            if (d->vector[by_row ? i : j] < share)
                d->a[i * d->cols + j] = d->a[by_row ? j : i * d->cols];
}

static void make_graded_both_ways(draft *d) { change_lines(d, grade); }
static void make_repeated_lines(draft *d) { change_lines(d, repeat_first); }

static void make_near_orthogonal(draft *d) {
    const bool identity = rng_below(&d->random, 2);
    d->kind = FAMILY_ONE_SMALL;
    d->least = 1;
    if (!identity)
        make_spectrum(d);
    const double noise = power_of_eps(d, 0, 2);
    for (int64_t i = 0; i < d->rows * d->cols; i++)
        d->a[i] += (identity && i / d->cols == i % d->cols) + noise * rng_gaussian(&d->random);
}

static void make_bit_patterns(draft *d) {
    for (int64_t i = 0; i < d->rows * d->cols; i++) {
        const union {
            uint64_t bits;
            double wide;
            float narrow;
        } x = {rng_bits(&d->random)};
        const double entry = d->dtype == BSVD_FLOAT64 ? x.wide : x.narrow;
        d->a[i] = isfinite(entry) ? entry : 0;
    }
}

static void make_sparse(draft *d) {
    (rng_below(&d->random, 2) ? make_gaussian : make_mixed_exponents)(d);
    const double density = uniform(d, 0.1, 0.9);
    for (int64_t i = 0; i < d->rows * d->cols; i++)
        d->a[i] *= uniform(d, 0, 1) < density;
}

static void make_triangular(draft *d) {
    for (int64_t i = 0; i < d->rows * d->cols; i++)
        d->a[i] = i / d->cols <= i % d->cols ? rng_gaussian(&d->random) : 0;
}

static void make_integers(draft *d) {
    const double bound = uniform(d, 0.6, 9);
    for (int64_t i = 0; i < d->rows * d->cols; i++)
        d->a[i] = round(uniform(d, -bound, bound));
}

static const struct {
    const char *name;
    void (*make)(draft *);
} FAMILIES[] = {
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
    [FAMILY_ANY_SPECTRUM] = {"any-spectrum", make_any_spectrum},
    [FAMILY_RANGE_ENDS] = {"range-ends", make_any_spectrum},
    [FAMILY_GRADED_BOTH_WAYS] = {"graded-both-ways", make_graded_both_ways},
    [FAMILY_NEAR_ORTHOGONAL] = {"near-orthogonal", make_near_orthogonal},
    [FAMILY_BIT_PATTERNS] = {"bit-patterns", make_bit_patterns},
    [FAMILY_SPARSE] = {"sparse", make_sparse},
    [FAMILY_TRIANGULAR] = {"triangular", make_triangular},
    [FAMILY_REPEATED_LINES] = {"repeated-lines", make_repeated_lines},
    [FAMILY_INTEGERS] = {"integers", make_integers},
    [FAMILY_OPPOSITE_PAIRS] = {"opposite-pairs", make_spectrum},
    [FAMILY_SEMIDEFINITE] = {"semidefinite", make_semidefinite},
};

const family SYMMETRIC_FAMILIES[SYMMETRIC_FAMILY_COUNT] = {
    FAMILY_GAUSSIAN,      FAMILY_ARITHMETIC,     FAMILY_GEOMETRIC,     FAMILY_CLUSTERED,
    FAMILY_ONE_LARGE,     FAMILY_ONE_SMALL,      FAMILY_LOW_RANK,      FAMILY_OPPOSITE_PAIRS,
    FAMILY_SEMIDEFINITE,  FAMILY_GRADED,         FAMILY_NEAR_IDENTITY, FAMILY_ZERO_ROWS,
    FAMILY_EQUAL_COLUMNS, FAMILY_SMALL_INTEGERS, FAMILY_SUBNORMAL,     FAMILY_MIXED_EXPONENTS};

const char *family_name(family kind) { return FAMILIES[kind].name; }

bool family_is_spectrum(family kind) {
    return FAMILIES[kind].make == make_spectrum || kind == FAMILY_SEMIDEFINITE;
}

bool family_sets_its_scale(family kind) {
    return FAMILIES[kind].make == make_graded || kind == FAMILY_SUBNORMAL ||
           kind == FAMILY_MIXED_EXPONENTS;
}

const char *family_scale_suffix(family_scale scale) {
    return scale == SCALE_TINY ? "-tiny" : scale == SCALE_HUGE ? "-huge" : "";
}

static void fill(const matrices *batch, family kind, family_scale scale, bool symmetric,
                 uint64_t seed) {
    const bsvd_dtype dtype = batch->dtype;
    const int64_t rows = batch->rows, cols = batch->cols;
    if (matrices_bytes(batch) == 0)
        return;
    const double tiny = dtype_min(dtype) / dtype_eps(dtype);
    const double factor = scale == SCALE_TINY ? tiny : scale == SCALE_HUGE ? 1 / tiny : 1;
    double *a = checked_alloc(rows * cols, sizeof *a);
    double *vector = checked_alloc(rows > cols ? rows : cols, sizeof *vector);
    for (int64_t b = 0; b < batch->count; b++) {
        const uint64_t stream = ((uint64_t)scale << 56) + ((uint64_t)kind << 48) + (uint64_t)b;
        memset(a, 0, (size_t)(rows * cols) * sizeof *a);
        FAMILIES[kind].make(&(draft){a, vector, rows, cols, rows < cols ? rows : cols, kind, dtype,
                                     dtype_eps(dtype), rng_new(seed, stream),
                                     .symmetric = symmetric});
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < cols; j++)
                matrices_set(batch, b, i, j,
                             factor * a[symmetric && j > i ? j * cols + i : i * cols + j]);
    }
    free(a);
    free(vector);
}

void family_fill(void *data, family kind, family_scale scale, bsvd_dtype dtype, int64_t count,
                 int64_t rows, int64_t cols, uint64_t seed) {
    fill(&(matrices){data, dtype, count, rows, cols}, kind, scale, false, seed);
}

matrices family_generate(family kind, family_scale scale, bsvd_dtype dtype, int64_t count,
                         int64_t rows, int64_t cols, uint64_t seed) {
    const matrices batch = matrices_new(dtype, count, rows, cols);
    fill(&batch, kind, scale, false, seed);
    return batch;
}

matrices family_generate_symmetric(family kind, family_scale scale, bsvd_dtype dtype, int64_t count,
                                   int64_t n, uint64_t seed) {
    const matrices batch = matrices_new(dtype, count, n, n);
    fill(&batch, kind, scale, true, seed);
    return batch;
}
