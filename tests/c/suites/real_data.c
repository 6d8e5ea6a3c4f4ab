/* Matrices from geometry pipelines, read from matrices/ in the folder that BSVD_DATA names. */
#include "suites.h"

#include "harness/definitions.h"
#include "support/bounds.h"
#include "support/npy.h"

enum { COVARIANCES = 2, EIGHT_POINT = 4, DEFORMATIONS };

/* The sums are of all values of the finite matrices, by LAPACK in float64, to ten digits. */
static const struct file {
    const char *name;
    int64_t count, not_finite;
    double sum;
} files[] = {
    {"kabsch_3x3", 703, 0, 11491615.36},
    {"depth_patches_9x3", 19200, 3687, 1609.067108},
    [COVARIANCES] = {"depth_covariances_3x3", 19200, 3687, 735.0531895},
    {"triangulation_4x4", 14558, 0, 175847350.7},
    [EIGHT_POINT] = {"eight_point_8x9", 3280, 0, 9.522223792e10},
    [DEFORMATIONS] = {"deformation_3x3", 2930, 0, 8842.855367},
    {"protein_304x3", 38, 0, 8350.572088},
};

static const char *data_folder(void) {
    const char *folder = getenv("BSVD_DATA");
    return folder && *folder ? folder : NULL;
}

static matrices load(const struct file *file) {
    char path[4096], message[NPY_MESSAGE_SIZE];
    matrices m;
    describe("%s", file->name);
    snprintf(path, sizeof path, "%s/matrices/%s.npy", data_folder(), file->name);
    require(npy_read(path, &m, message), "%s: %s", path, message);
    require(m.count == file->count, "%s holds %ld matrices", path, m.count);
    return converted(kept_batch(m), precision);
}

static void expect_totals(problem p, const struct file *file) {
    int64_t not_finite = 0;
    long double sum = 0;
    for (int64_t index = 0; index < p.s.count; index++) {
        const bool finite = status_of(p, index) != BSVD_STATUS_NOT_FINITE;
        not_finite += !finite;
        for (int64_t i = 0; finite && i < p.s.rows; i++)
            sum += get(p.s, index, i, 0);
    }
    require(not_finite == file->not_finite, "%ld matrices are not finite", not_finite);
    require(fabsl(sum / file->sum - 1) <= 5e-10 + eps(), "the values sum to %.12Lg", sum);
}

static void expect_finite_gradients(problem forward) {
    const problem p = solve(random_backward_of(forward, 131));
    for (int64_t index = 0; index < p.grad_a.count; index++) {
        const int32_t status = status_of(p, index) & ~BSVD_STATUS_DROPPED_TERM;
        require(status == status_of(forward, index), "status[%ld] is %d", index, status);
        require(matrix_is_finite(&p.grad_a, index) == (status == 0),
                "grad_a[%ld] does not fit its status, %d", index, status);
    }
    expect_repeats(p, (setup){.context = &baseline});
}

START_TEST(forward_and_backward) {
    const problem p = solve(svd_of(load(&files[_i])));
    expect_as_accurate_as_gesvd(p, BOUND_REAL_DATA_FACTOR);
    expect_totals(p, &files[_i]);
    expect_repeats(p, (setup){.context = &baseline});
    expect_finite_gradients(p);

    detail("signed or full");
    const matrices a = full_is_cheap(problem_shape(p)) ? p.a : cycled(p.a, 0, 1);
    const problem other = solve(a.rows == a.cols ? signed_svd_of(a) : full_svd_of(a));
    expect_valid_svd(other);
    expect_finite_gradients(other);
}
END_TEST

/* The gradient of <W, U S Vh> is W. The eighth value of these systems is mostly below the rounding
 * of the first, and yet float32 determines it in all but a few. */
START_TEST(the_gradient_of_an_eight_point_system) {
    const matrices a = load(&files[EIGHT_POINT]), weights = gaussian(a.count, a.rows, a.cols, 132);
    const problem p = solve(reconstruction_loss(solve(svd_of(a)), weights));
    int64_t flagged = 0;
    for (int64_t index = 0; index < a.count; index++) {
        detail("matrix %ld", index);
        if (status_of(p, index) == BSVD_STATUS_DROPPED_TERM)
            flagged++;
        else
            expect_relatively_near("grad_a", matrices_view(&p.grad_a, index, 1),
                                   matrices_view(&weights, index, 1), 8 * eps());
    }
    require(200 * flagged < a.count, "%ld matrices have dropped a term", flagged);
}
END_TEST

/* They were summed in float32, so in float64 the flat ones are indefinite. */
START_TEST(covariances_get_their_right_vectors_as_left_ones) {
    const problem p = solve(geometry_of(OP_MATCH, load(&files[COVARIANCES]), 0));
    expect_status_fits_outputs(p);
    expect_same_bits("matched_u", p.matched_u, transposed(p.vh));
}
END_TEST

static tangent arap_stress(double s) { return (tangent){s - 1, 1}; }

START_TEST(the_projected_hessians_of_deformations) {
    const problem p = geometry_of(OP_JACOBIAN, load(&files[DEFORMATIONS]), BSVD_SIGNED);
    expect_status(solve(with_function(p, arap_stress)), 0);
    expect_projection(with_function(p, arap_stress));
}
END_TEST

void real_data_tests(TCase *tests) {
    if (data_folder()) {
        tcase_add_loop_test(tests, forward_and_backward, 0, LENGTH(files));
        tcase_add_test(tests, the_gradient_of_an_eight_point_system);
        tcase_add_test(tests, the_projected_hessians_of_deformations);
        if (in_float32())
            tcase_add_test(tests, covariances_get_their_right_vectors_as_left_ones);
    } else if (in_float32()) {
        skip_aloud("real_data needs BSVD_DATA, a folder that holds matrices/");
    }
}
