#include "inputs.h"

#include "shapes.h"
#include <stdlib.h>

#include "support/lapack_factors.h"

#include <math.h>
#include <string.h>

matrices filled(int64_t count, int64_t rows, int64_t cols, double value) {
    const matrices out = kept_batch(matrices_new(precision, count, rows, cols));
    FOR_ENTRIES(out, index, i, j) { set(out, index, i, j, value); }
    return out;
}

matrices from_rows(int64_t rows, int64_t cols, const double *entries) {
    const matrices out = filled(1, rows, cols, 0);
    FOR_ENTRIES(out, index, i, j) { set(out, index, i, j, entries[i * cols + j]); }
    return out;
}

matrices zeros_like(matrices m) { return converted(filled(m.count, m.rows, m.cols, 0), m.dtype); }

matrices identity(int64_t count, int64_t rows, int64_t cols) {
    const matrices out = filled(count, rows, cols, 0);
    FOR_ENTRIES(out, index, i, j) { set(out, index, i, j, i == j); }
    return out;
}

matrices generated(family kind, family_scale scale, int64_t count, shape size, uint64_t seed) {
    return kept_batch(family_generate(kind, scale, precision, count, size.rows, size.cols, seed));
}

matrices gaussian(int64_t count, int64_t rows, int64_t cols, uint64_t seed) {
    return generated(FAMILY_GAUSSIAN, SCALE_UNIT, count, (shape){(int)rows, (int)cols}, seed);
}

static matrices assorted_matrix(uint64_t position, shape size, uint64_t seed) {
    const uint64_t own_seed = seed * 1000 + position;
    const matrices plain = gaussian(1, size.rows, size.cols, own_seed);
    switch (position) {
    case 0:
        return plain;
    case 1:
        return generated(FAMILY_GEOMETRIC, SCALE_UNIT, 1, size, own_seed);
    case 2:
        return generated(FAMILY_ZERO_ROWS + seed % 4, SCALE_UNIT, 1, size, own_seed);
    case 4:
        set(plain, 0, size.rows / 2, size.cols - 1, NAN);
        return plain;
    case 5:
        return scaled(plain, dtype_min(precision) / 64);
    case 6:
        return scaled(plain, 0);
    default: {
        const family kind = (seed + position) % FAMILY_COUNT;
        const family_scale scale = (seed + position) % SCALE_COUNT;
        return generated(kind, family_sets_its_scale(kind) ? SCALE_UNIT : scale, 1, size, own_seed);
    }
    }
}

matrices assorted(int64_t count, shape size, uint64_t seed) {
    const matrices out = filled(count, size.rows, size.cols, 0);
    for (int64_t index = 0; index < count; index++) {
        const matrices one = assorted_matrix((uint64_t)index, size, seed);
        memcpy(entry_at(out, index, 0, 0), one.data, matrices_bytes(&one));
    }
    return out;
}

matrices with_values(matrices values, shape size, uint64_t seed) {
    const matrices noise =
        converted(gaussian(values.count, size.rows, size.cols, seed), BSVD_FLOAT64);
    factors f = gesvd_factors(&noise, NULL);
    const matrices out = converted(product(scaled_columns(f.u, values), f.vh), precision);
    factors_free(&f);
    return out;
}

matrices with_structure(matrices a) {
    const matrices out = copied(a), even = symmetric_part(a);
    const int64_t last = a.rows - 1;
    FOR_ENTRIES(a, index, i, j) {
        if (index % 4 == 1)
            set(out, index, i, j, get(even, index, i < last ? i : 0, j < last ? j : 0));
        else if (index % 4 > 1)
            set(out, index, i, j,
                get(a, index, i, 0) * get(a, index, j, 0) + (index % 4 == 3 && i == j));
    }
    return out;
}

matrices with_eigenvalues(matrices values, uint64_t seed) {
    const matrices ones = filled(values.count, values.rows, 1, 1);
    const matrices q = with_values(ones, (shape){(int)values.rows, (int)values.rows}, seed);
    return symmetric_part(product(scaled_columns(q, values), transposed(q)));
}

matrices with_tiny_values(int64_t count, shape size) {
    const int k = short_side(size), range = in_float32() ? 120 : 1200;
    const int shear = in_float32() ? 30 : 60;
    const matrices a = gaussian(count, long_side(size), k, 361);
    FOR_ENTRIES(a, index, i, j) {
        const int kind = (int)(index % 4);
        double entry = get(a, index, i, j) / 16 / k + (i == j);
        if (kind == 0)
            entry = ldexp(entry, range / 2 - (int)(range * (j * 7 % k) / (k - 1)));
        else if (kind < 3 && i != j)
            entry = i == 0 && j == 1 ? ldexp(1 + entry, shear) : 0;
        set(a, index, i, j, kind == 2 && i == k - 1 ? 0 : entry);
    }
    return size.rows < size.cols ? transposed(a) : a;
}

enum {
    TWINS,
    TIES,
    STEPS = STEEP_STEPS,
    NOISY_TIES,
    SMALL_CLUSTER,
    SPECTRA,
    BLOCKS = GRADED_BLOCKS,
    WILKINSON,
    KAHAN,
    CYCLE,
    STRUCTURES
};

static double hard_value(int kind, int i, int k) {
    const int pair = i / 2, third = 3 * i / k;
    switch (kind) {
    case TWINS:
        return 2 - 2.0 * pair / k + (i % 2 ? 0 : ldexp(eps(), pair % 12));
    case TIES:
        return 3 - third;
    case STEPS:
        return ldexp(2 - (double)i / k, -14 * third);
    case SMALL_CLUSTER:
        return i == 0 ? 1 : 0x1p-18;
    default:
        return 1 + 20 * eps() * (k - i) / k;
    }
}

/* From a Gaussian entry. The first is two interleaved blocks, each graded over the type's digits.
 */
static double hard_entry(int kind, int i, int j, int k, double random) {
    switch (kind) {
    case BLOCKS:
        return (i + j) % 2 ? 0 : ldexp(random / k + (i == j), -(in_float32() ? 36 : 80) * j / k);
    case WILKINSON:
        return i == j ? abs(2 * i - k + 1) + 4 : abs(i - j) == 1 && i < k ? 2 : 0;
    case KAHAN:
        return ldexp(i == j ? 1 : i < j ? -0.375 : 0, -i / 8);
    default:
        return i < k && (i + 3) % k == j;
    }
}

matrices hard_to_guess(shape size) {
    const int k = size.cols;
    const matrices values = filled(SPECTRA, k, 1, 0), a = gaussian(STRUCTURES, size.rows, k, 371);
    FOR_ENTRIES(values, kind, i, j) { set(values, kind, i, j, hard_value((int)kind, (int)i, k)); }
    const matrices spectra = with_values(values, size, 372);
    FOR_ENTRIES(a, kind, i, j) {
        set(a, kind, i, j,
            kind < SPECTRA ? get(spectra, kind, i, j)
                           : hard_entry((int)kind, (int)i, (int)j, k, get(a, kind, i, j)));
    }
    return a;
}

matrices needing_sweeps(matrices a) {
    const int64_t k = smaller(a.rows, a.cols);
    if (k >= GUESS_SIDE && k <= SMALL_SIDE)
        return generated(FAMILY_CLUSTERED, SCALE_UNIT, a.count, (shape){(int)a.rows, (int)a.cols},
                         378);
    a = copied(a);
    FOR_ENTRIES(a, index, i, j) {
        if (k > SMALL_SIDE && (a.rows < a.cols ? i : j) == k - 1)
            set(a, index, i, j,
                ldexp(get(a, index, i, j), -16) +
                    (a.rows < a.cols ? get(a, index, 0, j) : get(a, index, i, 0)));
    }
    return a;
}

matrices well_separated(int64_t count, shape size, uint64_t seed) {
    const matrices values = filled(count, smaller(size.rows, size.cols), 1, 0);
    FOR_ENTRIES(values, index, i, j) {
        set(values, index, i, j, 2 - (double)i / (double)values.rows);
    }
    return with_values(values, size, seed);
}

matrices tridiagonal(void) { return MATRIX(3, 3, 4, 1, 0, 1, 3, 1, 0, 1, 2); }

double extreme_factor(int number) {
    static const double narrow[EXTREME_FACTORS] = {1e19, 1e-20, 1e37, 1e-37};
    static const double wide[EXTREME_FACTORS] = {1e154, 1e-160, 1e307, 1e-307};
    return in_float32() ? narrow[number] : wide[number];
}
