/* factor/large/bisection.h for columns that stay with their members. Column j becomes the
 * eigenvector of T for its j-th largest value. */
#ifndef BSVD_FACTOR_SMALL_BISECTION_H
#define BSVD_FACTOR_SMALL_BISECTION_H

#include "factor/minors.h"
#include "factor/ranges.h"
#include "factor/small/space.h"

/* No value is expected below this. Four rows can then not take a float64 minor out of range. */
#define LEAST_EIGENVALUE BY_PRECISION(0x1p-56F, 0x1p260)

/* A column's notes: its value, and the bound on its vector's error times the gap to the next. */
enum { EIGENVALUE, VECTOR_ERROR };

/* These take the last two rows of `square`, which hold no reflectors. */
INLINE lane *inverse_diagonal(const small_space *s) { return small_row(s, s->square, s->n - 1); }
INLINE lane *couplings(const small_space *s) { return small_row(s, s->square, s->n - 2); }

INLINE lane inverse_of_entry(const small_space *s, idx i) {
    return reciprocal(lane_max(small_vector(s, T_DIAGONAL)[i], lane_set(LEAST_EIGENVALUE)));
}

INLINE void scale_tridiagonal(team_t team, const small_space *s) {
    ROLLED
    FOR_SHARE(i, team, s->cols) {
        const idx before = i > 0 ? i - 1 : s->cols - 1;
        const lane beside = small_vector(s, T_BESIDE)[before], inverse = inverse_of_entry(s, i);
        inverse_diagonal(s)[i] = i < s->n ? inverse : lane_zero();
        couplings(s)[i] = coupling_of(beside, inverse, inverse_of_entry(s, before));
    }
    team_sync(team);
}

/* A GPU keeps the signs of the minors, and counts their changes at the end. */
#ifdef __CUDACC__
typedef unsigned sign_record;
INLINE sign_record no_signs() { return 0; }

INLINE sign_record record_sign(sign_record signs, const minors *p, int h) {
    return __funnelshift_l((unsigned)(bits_of(p->last[h]) >> (BSVD_REAL_BITS - 32)), signs, 1);
}

INLINE mask changes_at_most(sign_record signs, int most) {
    return __popc(signs ^ signs >> 1) <= most;
}
#else
typedef lane_bits sign_record;
INLINE sign_record no_signs(void) { return bits_of(lane_one()); }

INLINE sign_record record_sign(sign_record count, const minors *p, int h) {
    return count + sign_change(p, h);
}

INLINE mask changes_at_most(sign_record count, int most) {
    return lane_less(lane_of(count), lane_of(no_signs() + (real_bits)(most + 1)));
}
#endif

/* With their signs, or else with their slopes. */
INLINE void find_minors(const small_space *s, minors *p, const lane *x, sign_record *signs,
                        bool with_slope) {
    FOR_HELD(h, s) {
        start_minors(p, h);
        if (!with_slope)
            signs[h] = no_signs();
    }
    UNROLL
    for (int i = 0; i < s->cols; i += RUN) {
        if (i > 0)
            FOR_HELD(h, s) { rescale_minors(p, h); }
        FOR_RUN(r) {
            const lane inverse = inverse_diagonal(s)[i + r], coupling = couplings(s)[i + r];
            FOR_HELD(h, s) {
                next_minor(p, h, x[h], inverse, coupling, BY_PRECISION(true, false), with_slope);
                if (!with_slope)
                    signs[h] = record_sign(signs[h], p, h);
            }
        }
    }
}

INLINE const lane *publish_values(team_t team, const small_space *s) {
    lane *values = small_vector(s, SCRATCH_VECTOR);
    team_sync(team);
    FOR_OWN(j, team, s) { write_held(s, values, j, own_note(s, j, EIGENVALUE)); }
    team_sync(team);
    return values;
}

/* Whether some value is less than `room` above the next, in its bits. */
INLINE mask has_close_values(team_t team, const small_space *s, real_bits room) {
    const lane *values = publish_values(team, s);
    mask is_close = mask_none();
    FOR_OWN(j, team, s) {
        FOR_HELD(h, s) {
            if (j + h + 1 < s->n)
                is_close = is_close | lane_less(own_note(s, j, EIGENVALUE)[h],
                                                lane_of(bits_of(values[j + h + 1]) + room));
        }
    }
    return team_any(team, is_close);
}

/* Bisection goes by the bits of a real. This is its first step from the middle of so many binades.
 */
CONSTEXPR real_bits first_step(int binades) { return (real_bits)binades << (FRACTION_BITS - 2); }

INLINE void halve_intervals(team_t team, const small_space *s, real_bits step, mask wanted) {
    FOR_OWN(j, team, s) {
        lane *x = own_note(s, j, EIGENVALUE);
        minors p;
        sign_record signs[MOST_HELD];
        find_minors(s, &p, x, signs, false);
        FOR_HELD(h, s) {
            const lane moved =
                lane_select(changes_at_most(signs[h], s->n - 1 - j - h),
                            lane_of(bits_of(x[h]) + step), lane_of(bits_of(x[h]) - step));
            x[h] = lane_select(wanted, moved, x[h]);
        }
    }
}

/* Stops once the values are well apart, and leaves each in the middle of its interval. Returns
 * where they are. */
INLINE mask separate_values(team_t team, const small_space *s, mask wanted, int binades) {
    enum { LEAST_DIGITS = 8, MOST_DIGITS = FRACTION_BITS - 3 };
    mask open = wanted;
    const real_bits last_step = (real_bits)1 << (FRACTION_BITS - MOST_DIGITS);
    ROLLED
    for (real_bits step = first_step(binades); step >= last_step; step /= 2) {
        halve_intervals(team, s, step, open);
        if (step >= (real_bits)1 << (FRACTION_BITS - LEAST_DIGITS))
            continue;
        open = open & has_close_values(team, s, 16 * step);
        if (!team_needs(team, open))
            break;
    }
    return wanted & mask_not(open);
}

INLINE void refine_values(const small_space *s, int j) {
    lane *x = own_note(s, j, EIGENVALUE);
    ROLLED
    for (int round = 0; round < BY_PRECISION(2, 4); round++) {
        minors p;
        find_minors(s, &p, x, NULL, true);
        FOR_HELD(h, s) { x[h] = newton_step(&p, h, x[h], (real)0x1p-7); }
    }
}

/* The ratio of two neighbouring entries of the vector, from the next pivot of the LDL'
 * factorisation of T - x I. The nudge vanishes in the rounding of any pivot but zero. */
INLINE lane entry_ratio(lane beside, lane pivot, lane x) {
    return -beside * reciprocal(lane_fma(x, lane_set((real)0.7 * REAL_EPS * REAL_EPS), pivot));
}

/* Factorises from both ends. The member's columns get the ratios from the first row down, and
 * `downwards` those from the last row up. A vector is largest at its twist, where the two meet
 * best.
 */
INLINE void twist_factors(const small_space *s, int j, lane downwards[][MOST_HELD], lane *twist) {
    const lane *d = small_vector(s, T_DIAGONAL), *e = small_vector(s, T_BESIDE);
    const lane *x = own_note(s, j, EIGENVALUE);
    lane least[MOST_HELD], carry[MOST_HELD];
    FOR_HELD(h, s) { carry[h] = lane_zero(); }
    UNROLL
    for (int i = 0; i < s->cols; i++) {
        const lane diagonal = d[i], beside = e[i];
        const lane before = i > 0 ? e[i - 1] : lane_zero();
        FOR_HELD(h, s) {
            carry[h] = entry_ratio(beside, lane_fma(before, carry[h], diagonal - x[h]), x[h]);
            own_row(s, j, i)[h] = carry[h];
        }
    }
    FOR_HELD(h, s) {
        carry[h] = twist[h] = lane_zero();
        least[h] = lane_set(REAL_INF);
    }
    UNROLL
    for (int i = s->cols - 1; i >= 0; i--) {
        const lane diagonal = d[i], beside = e[i];
        const lane before = i > 0 ? e[i - 1] : lane_zero();
        FOR_HELD(h, s) {
            const lane pivot = lane_fma(beside, carry[h], diagonal - x[h]);
            const lane residual =
                lane_abs(lane_fma(before, own_row(s, j, greater(i - 1, 0))[h], pivot));
            const mask is_less = lane_less(residual, least[h]);
            least[h] = lane_select(is_less, residual, least[h]);
            twist[h] = lane_select(is_less, lane_set((real)i), twist[h]);
            downwards[i][h] = carry[h] = entry_ratio(before, pivot, x[h]);
        }
    }
    FOR_HELD(h, s) { own_note(s, j, VECTOR_ERROR)[h] = least[h]; }
}

/* A vector is 1 at its twist, and each other entry a multiple of its neighbour on that side. Its
 * error times the gap is at most its residual and the rounding of that. */
INLINE void find_vectors(const small_space *s, int j) {
    lane downwards[WARP_SIDE][MOST_HELD], twist[MOST_HELD];
    lane entry[MOST_HELD], square[MOST_HELD], reach[MOST_HELD];
    twist_factors(s, j, downwards, twist);
    FOR_HELD(h, s) { entry[h] = square[h] = reach[h] = lane_zero(); }
    UNROLL
    for (int i = s->cols - 1; i >= 0; i--) {
        lane *own = own_row(s, j, i);
        FOR_HELD(h, s) {
            const mask is_above = lane_less(lane_set((real)i), twist[h]);
            own[h] = entry[h] = lane_select(is_above, own[h] * entry[h], lane_one());
        }
    }
    UNROLL
    for (int i = 0; i < s->cols; i++) {
        lane *own = own_row(s, j, i);
        FOR_HELD(h, s) {
            const mask is_below = lane_less(twist[h], lane_set((real)i));
            own[h] = entry[h] = lane_select(is_below, downwards[i][h] * entry[h], own[h]);
            const lane part = entry[h] * entry[h];
            square[h] = square[h] + part;
            reach[h] = lane_fma(part, lane_abs(small_vector(s, T_DIAGONAL)[i]), reach[h]);
        }
    }
    FOR_HELD(h, s) {
        const lane scale = entry[h] = lane_one() / lane_sqrt(square[h]);
        lane *error = own_note(s, j, VECTOR_ERROR) + h;
        *error = lane_fma(reach[h] * scale, lane_set(REAL_EPS), *error) * scale;
    }
    UNROLL
    for (int i = 0; i < s->cols; i++)
        FOR_HELD(h, s) { own_row(s, j, i)[h] = own_row(s, j, i)[h] * entry[h]; }
}

/* Nothing makes the vectors orthogonal but their accuracy. */
INLINE mask has_poor_vectors(team_t team, const small_space *s) {
    const lane *values = publish_values(team, s);
    mask is_poor = mask_none();
    FOR_OWN(j, team, s) {
        FOR_HELD(h, s) {
            const lane own = own_note(s, j, EIGENVALUE)[h];
            const lane least_gap = own_note(s, j, VECTOR_ERROR)[h] * lane_set(32);
            if (j + h > 0 && j + h < s->n)
                is_poor = is_poor | mask_not(lane_less(least_gap, values[j + h - 1] - own));
            if (j + h + 1 < s->n)
                is_poor = is_poor | mask_not(lane_less(least_gap, own - values[j + h + 1]));
        }
    }
    return team_any(team, is_poor);
}

/* After scale_tridiagonal, and with each EIGENVALUE in the middle of so many binades that hold it.
 * Returns where it has found the vectors, of the matrices that are `wanted`. */
INLINE mask small_eigenvectors(team_t team, const small_space *s, mask wanted, int binades) {
    wanted = separate_values(team, s, wanted, binades);
    if (!team_needs(team, wanted))
        return wanted;
    FOR_OWN(j, team, s) {
        refine_values(s, j);
        find_vectors(s, j);
    }
    return wanted & mask_not(has_poor_vectors(team, s));
}

#endif
