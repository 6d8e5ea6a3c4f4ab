#include "expect.h"

#include "support/bounds.h"
#include "support/lapack_factors.h"
#include "support/measures.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static uint64_t bits_at(matrices m, int64_t index, int64_t i, int64_t j) {
    uint64_t bits = 0;
    memcpy(&bits, entry_at(m, index, i, j), dtype_size(m.dtype));
    return bits;
}

static void expect_same_shape(const char *name, matrices actual, matrices expected) {
    require(actual.rows == expected.rows && actual.cols == expected.cols,
            "%s is %ldx%ld, not %ldx%ld", name, actual.rows, actual.cols, expected.rows,
            expected.cols);
}

void expect_same_bits(const char *name, matrices actual, matrices expected) {
    expect_same_shape(name, actual, expected);
    require(actual.count == expected.count && actual.dtype == expected.dtype,
            "%s has another count or type", name);
    if (memcmp(actual.data, expected.data, matrices_bytes(&actual)) == 0)
        return;
    FOR_ENTRIES(actual, index, i, j) {
        require(bits_at(actual, index, i, j) == bits_at(expected, index, i, j),
                "%s[%ld](%ld, %ld) is %.17g (0x%lx), not %.17g (0x%lx)", name, index, i, j,
                get(actual, index, i, j), bits_at(actual, index, i, j), get(expected, index, i, j),
                bits_at(expected, index, i, j));
    }
}

void expect_near(const char *name, matrices actual, matrices expected, double tolerance) {
    expect_same_shape(name, actual, expected);
    FOR_ENTRIES(actual, index, i, j) {
        const double x = get(actual, index, i, j), y = get(expected, index % expected.count, i, j);
        require(x == y || fabs(x - y) <= tolerance,
                "%s[%ld](%ld, %ld) is %.17g, not within %.3g of %.17g", name, index, i, j, x,
                tolerance, y);
    }
}

void expect_relatively_near(const char *name, matrices actual, matrices expected, double fraction) {
    for (int64_t index = 0; index < actual.count; index++) {
        char label[80];
        snprintf(label, sizeof label, "matrix %ld of %s", index, name);
        expect_near(label, matrices_view(&actual, index, 1), matrices_view(&expected, index, 1),
                    fraction * frobenius_norm(expected, index));
    }
}

void expect_finite(const char *name, matrices m) {
    for (int64_t index = 0; index < m.count; index++)
        require(matrix_is_finite(&m, index), "%s[%ld] is not finite", name, index);
}

void expect_all_nan(const char *name, matrices m) {
    FOR_ENTRIES(m, index, i, j) {
        require(isnan(get(m, index, i, j)), "%s(%ld, %ld) is %g, not NaN", name, i, j,
                get(m, index, i, j));
    }
}

void expect_same_outputs(problem actual, problem expected) {
    for (argument which = 0; which < ARG_COUNT; which++)
        if (is_output(actual.op, which) && is_present(actual.arg[which]))
            expect_same_bits(argument_name(which), actual.arg[which], expected.arg[which]);
}

void expect_repeats(problem solved, setup how) {
    expect_same_outputs(solve_with(solved, how), solved);
}

static void expect_status_at(problem solved, int64_t index, int32_t status) {
    require(status_of(solved, index) == status, "status[%ld] is %d, not %d", index,
            status_of(solved, index), status);
}

void expect_same_but_for_fewer_alarms(problem actual, problem expected) {
    for (int64_t index = 0; index < actual.status.count; index++) {
        const int32_t spared = BSVD_STATUS_DROPPED_TERM & ~status_of(actual, index);
        expect_status_at(actual, index, status_of(expected, index) & ~spared);
    }
    actual.status = ABSENT;
    expect_same_outputs(actual, expected);
}

void expect_status(problem solved, int32_t status) {
    for (int64_t index = 0; index < solved.status.count; index++)
        expect_status_at(solved, index, status);
}

bool outputs_are_finite(problem solved, int64_t index) {
    bool finite = true;
    FOR_PARAMETERS(solved.op, each) {
        if (each->role == OUTPUT && is_present(solved.arg[each->which]))
            finite &= matrix_is_finite(&solved.arg[each->which], index);
    }
    return finite;
}

void expect_status_fits_outputs(problem solved) {
    for (int64_t index = 0; index < solved.status.count; index++) {
        const int32_t status = status_of(solved, index);
        if (!(status & (BSVD_STATUS_NOT_FINITE | BSVD_STATUS_INVALID))) {
            require(outputs_are_finite(solved, index) == !(status & BSVD_STATUS_OVERFLOW),
                    "status[%ld], %d, does not fit the outputs", index, status);
            continue;
        }
        FOR_PARAMETERS(solved.op, each) {
            const matrices *m = &solved.arg[each->which];
            if (each->role == OUTPUT && is_present(*m))
                expect_all_nan(argument_name(each->which), matrices_view(m, index, 1));
        }
    }
}

static void expect_conventions(problem p, int64_t index) {
    const bool is_signed = p.options.flags & BSVD_SIGNED;
    const matrices values = cycled(p.s, index, 1);
    if (is_signed) {
        set(values, 0, values.rows - 1, 0, fabs(get(values, 0, values.rows - 1, 0)));
        require(determinant(p.u, index) > 0, "det u[%ld] is not +1", index);
        require(determinant(p.vh, index) > 0, "det vh[%ld] is not +1", index);
    }
    require(values_descend(&values, 0), "s[%ld] does not descend", index);
    require(signs_follow_rule(&p.vh, index, p.vh.rows - is_signed), "vh[%ld] breaks the sign rule",
            index);
}

static svd_errors checked_errors(problem p) {
    const factors f = factors_of(p);
    for (int64_t index = 0; index < p.a.count; index++) {
        const bool finite = matrix_is_finite(&p.a, index);
        expect_status_at(p, index, finite ? 0 : BSVD_STATUS_NOT_FINITE);
        if (finite)
            expect_conventions(p, index);
        else
            require(factors_are_nan(&f, index), "the outputs of matrix %ld are not all NaN", index);
    }
    const svd_errors e = measure_svd(&p.a, &f);
    require(e.residual_ratio < BOUND_LAPACK_RATIO && e.u_ratio < BOUND_LAPACK_RATIO &&
                e.vh_ratio < BOUND_LAPACK_RATIO,
            "LAPACK's ratios are %.3g (residual), %.3g (u) and %.3g (vh)", e.residual_ratio,
            e.u_ratio, e.vh_ratio);
    return e;
}

void expect_valid_svd(problem solved) { checked_errors(solved); }

static void expect_within_bound(const char *name, double ours, double theirs, double factor) {
    require(ours <= bound_from_gesvd(theirs, factor), "%s error is %.3g eps, and gesvd's %.3g",
            name, ours, theirs);
}

void expect_as_accurate_as_gesvd(problem solved, double factor) {
    const svd_errors ours = checked_errors(solved);
    const factors oracle = gesvd_factors(&solved.a, NULL);
    const svd_errors theirs = measure_svd(&solved.a, &oracle);
    const matrices values = kept_batch(oracle.s);
    keep(oracle.u.data);
    keep(oracle.vh.data);
    keep(oracle.status);

    expect_within_bound("reconstruction", ours.reconstruction, theirs.reconstruction, factor);
    expect_within_bound("orthogonality", ours.orthogonality, theirs.orthogonality, factor);

    /* gesvd's values are those of the matrix that it reconstructs, which is not quite A, from
     * vectors that are not quite of unit length. */
    const double difference = measure_difference(&values, &solved.s);
    require(difference < theirs.reconstruction + theirs.orthogonality +
                             BOUND_LAPACK_RATIO * (double)values.rows,
            "s differs from gesvd's by %.3g eps", difference);
}

static bool in_identifier(char c) { return isalnum((unsigned char)c) || c == '_'; }

static bool has_word(const char *text, const char *end, const char *word) {
    for (const char *at = strstr(text, word); at && at < end; at = strstr(at + 1, word))
        if ((at == text || !in_identifier(at[-1])) && !in_identifier(at[strlen(word)]))
            return true;
    return false;
}

void expect_error(bsvd_code code, bsvd_code expected, const char *word) {
    const char *message = code == BSVD_OK ? "" : bsvd_last_error();
    require(code == expected, "code %d, not %d: \"%s\"", code, expected, message);
    const char *advice = strstr(message, code == BSVD_ERROR_NO_DEVICE ? "; " : "; expected");
    require(advice, "\"%s\" does not say what was expected", message);
    require(has_word(message, advice, word), "\"%s\" does not name %s", message, word);
}

void expect_refused(const call *c, const arguments *args, bsvd_code expected, const char *word) {
    const bsvd_code code = invoke(args);
    expect_error(code, expected, word);
    expect_error(code, expected, operation_name(args->op));
    call_expect_untouched(c);
}

void expect_each_value(problem p, matrices exact, double tolerance) {
    FOR_ENTRIES(exact, index, i, j) {
        const double value = get(exact, index, i, j), found = get(p.s, index, i, j);
        require(fabs(found - value) <= tolerance * value, "value %ld of matrix %ld is %g, not %g",
                i, index, found, value);
    }
}
