/* bsvd-speed as a user runs it. Nothing here depends on how fast anything is. */
#include "run.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Without --device, these run on a GPU too where there is one. */
#define BRIEF "--time 1 --memory 2 "
#define SMALL BRIEF "--device cpu --dtype float32 --shape 3x3 --count 50 "
#define EVERY_OPERATION                                                                            \
    "--operation svd,svd-backward,svd-both,svdvals,matmul,covariance,polar-both,"                  \
    "null-vector-both,pinv-both,spectral-both,spectral-jacobian,procrustes-both "
#define SQUARE_OPERATIONS                                                                          \
    "--operation eigh-both,eigvalsh,spectral-hermitian-both,projected-jacobian,match-factors "
#define EVERY_LAYOUT                                                                               \
    "--layout row-major,column-major,batch-innermost,column-major-input,batch-innermost-input "

static const example EXAMPLES[] = {
    {"--help", 0, {"Usage:", "nearest-rotation*", "Exit code"}, NULL},
    {SMALL, 0, {"svd 3x3 float32", "gesdd", "1 of 1 cases passed"}, NULL},
    {SMALL "--threads 2 --device cpu:portable",
     0,
     {"on cpu:portable", "float32, 2 threads", "bsvd, one thread"},
     NULL},
    {SMALL "--layout batch-innermost --family graded",
     0,
     {"float32 graded batch-innermost", "bsvd, row-major", "bsvd, gaussian"},
     NULL},
    {SMALL "--shape 4-6xsame --count 1,7", 0, {"svd 6x6", "12 of 12 cases passed"}, NULL},
    {SMALL "--peers gesvd --peers gesdd", 0, {"gesvd", "gesdd"}, NULL},
    {SMALL "--operation all --dtype all",
     0,
     {"procrustes-both 3x3 float64", "68 of 68 cases"},
     NULL},
    {BRIEF "--device cpu int8.npy", 0, {"svd 2x2 float64 int8.npy", "1 of 1 cases"}, NULL},
    {BRIEF EVERY_OPERATION "--dtype float32,float64 --count 8 hard.npy",
     0,
     {"float32 hard.npy", "float64 hard.npy"},
     NULL},
    {BRIEF EVERY_OPERATION EVERY_LAYOUT "--shape 1x1,5x3,3x5,40x3 --count 70",
     0,
     {"procrustes-both 40x3 float64"},
     NULL},
    {BRIEF EVERY_OPERATION "--family all --shape 4x3 --count 20 --peers none --device cpu",
     0,
     {"mixed-exponents"},
     NULL},
    {BRIEF SQUARE_OPERATIONS "--family all --shape 4x4 --count 20 --peers none --device cpu",
     0,
     {"semidefinite-tiny"},
     NULL},
    {BRIEF SQUARE_OPERATIONS EVERY_LAYOUT "--shape 1x1,5x5 --count 70 hard.npy",
     0,
     {"match-factors 5x5 float64"},
     NULL},
    {BRIEF "--device cpu --section matmul --dtype float64 --shape 2x2",
     0,
     {"== matmul, on cpu", "== chosen, on cpu", "7 of 7 cases"},
     NULL},

    {"--section fast", 2, {"no section 'fast'", "bsvd-speed --help"}, NULL},
    {"--operation matmul-backward", 2, {"no operation 'matmul-backward'"}, NULL},
    {"--layout diagonal", 2, {"no layout 'diagonal'"}, NULL},
    {"--count 5,0", 2, {"--count: expected a whole number from 1", "not '0'"}, NULL},
    {"--peers magma", 2, {"no peer 'magma'"}, NULL},
    {"--time 0.5", 2, {"--time: expected"}, NULL},
    {"--json --save out.json", 2, {"--save goes with the table"}, NULL},
    {"--save --json", 2, {"a name for the JSON report, not '--json'"}, NULL},
    {SMALL "--save absent/out.json", 2, {"could not write absent/out.json", "No such file"}, NULL},
    {SMALL "complex.npy absent.npy",
     2,
     {"complex numbers", "No such file", "1 of 3 cases passed, 2 refused"},
     NULL},
    {BRIEF "empty_batch.npy empty_matrices.npy", 2, {"no finite matrix", "no entries"}, NULL},
    {BRIEF "countless_empty_matrices.npy endless_empty_matrix.npy", 2, {"no entries"}, NULL},
    {SMALL "--shape 513x513", 2, {"at most 512", "1 of 2 cases passed"}, NULL},
    {SMALL "--operation nearest-rotation --shape 9x3", 2, {"did not run", "1 of 2 cases"}, NULL},

    {"--device cuda:1000000", 3, {"cannot run on cuda:1000000"}, NULL},
    {SMALL ">/dev/full", 3, {"could not write"}, NULL},
    {SMALL "--save /dev/full", 3, {"could not write /dev/full"}, NULL},
    {BRIEF "--shape 512x512 --count 2000000000 --peers none", 3, {"the batch takes"}, NULL},
    {SMALL, 3, {"did not run: bsvd_svd", "gesvd", "1 failed"}, "error"},
    {SMALL, 0, {"inexact: the factors do not give A", "1 of 1 cases passed"}, "peer"},
};

START_TEST(gives_the_expected_output_and_exit_code) { expect_example(SPEED, &EXAMPLES[_i]); }
END_TEST

static const struct {
    const char *fault, *arguments, *shown;
} FAULTS[] = {
    {"svd", "", "the factors do not give A"},
    {"svd", "--operation svdvals", "the result differs"},
    {"svd", "--count 100000", "the factors do not give A"},
    {"nan-value", "", "the factors do not give A"},
    {"nothing-written", "", "a status"},
    {"status-not-written", "", "a status"},
    {"strided", "--layout batch-innermost", "the factors do not give A"},
    {"backward", "--operation svd-backward", "the gradient differs"},
    {"eigh", "--operation eigh", "the factors do not give A"},
    {"eigh", "--operation eigvalsh", "the result differs"},
    {"eigh", "--operation spectral-hermitian", "the result differs"},
    {"eigh-backward", "--operation eigh-backward", "the gradient differs"},
    {"jacobian", "--operation projected-jacobian", "the gradient differs"},
    {"svd", "--operation match-factors", "the factors do not give A"},
    {"matmul", "--operation matmul", "the result differs"},
    {"matmul", "--operation covariance", "the result differs"},
    {"reflection", "--operation nearest-rotation-both", "the result differs"},
    {"pinv", "--operation pinv-backward", "the gradient differs"},
    {"procrustes", "--operation procrustes-backward", "the gradient differs"},
};

START_TEST(a_wrong_result_is_shown_and_not_timed) {
    char arguments[256];
    snprintf(arguments, sizeof arguments,
             BRIEF "--device cpu --peers none --shape 4x4 --json %s %s",
             strstr(FAULTS[_i].arguments, "--count") ? "" : "--count 50", FAULTS[_i].arguments);
    ck_assert_int_eq(run(SPEED, arguments, "none"), 0);
    ck_assert_ptr_null(strstr(output, "\"samples\": 0"));
    ck_assert_int_eq(run(SPEED, arguments, FAULTS[_i].fault), 1);
    assert_contains(output, FAULTS[_i].shown);
    assert_contains(output, "\"samples\": 0, \"ns_per_matrix\": null");
    assert_contains(output, "\"missed\": 2");
}
END_TEST

START_TEST(the_table_marks_a_wrong_result) {
    expect_example(SPEED, &(example){SMALL, 1, {"WRONG: the factors", "1 missed"}, "svd"});
}
END_TEST

START_TEST(every_section_runs) {
    ck_assert_msg(run(SPEED, BRIEF "--device cpu --dtype float32 --peers gesvd", NULL) == 0,
                  "%.3000s", output);
    static const char *const SHOWN[] = {
        "== svd,",     "== sizes,",    "svd 63x63",     "== tall,",     "== layouts,",
        "== batches,", "== backward,", "== geometry,",  "== matmul,",   "== points,",
        "== single,",  "== eigh,",     "== symmetric,", "== jacobians,"};
    for (int i = 0; i < LENGTH(SHOWN); i++)
        assert_contains(output, SHOWN[i]);
    ck_assert_ptr_null(strstr(output, "gesdd"));
    ck_assert_ptr_null(strstr(output, "inexact"));
}
END_TEST

START_TEST(threads_double_up_to_the_default) {
    ck_assert_int_eq(setenv("BSVD_NUM_THREADS", "3", 1), 0);
    const example e = {BRIEF "--device cpu --section threads",
                       0,
                       {"2 threads", "3 threads", "4 of 4 cases"},
                       NULL};
    expect_example(SPEED, &e);
    ck_assert_int_eq(unsetenv("BSVD_NUM_THREADS"), 0);
}
END_TEST

START_TEST(the_peers_get_their_matrices_right) {
    ck_assert_int_eq(run(SPEED,
                         BRIEF "--operation svd,matmul,covariance --dtype float32 --count 9 "
                               "--shape 2-4xsame,7x3,3x7,40x20,20x40",
                         NULL),
                     0);
    ck_assert_msg(!strstr(output, "inexact") && !strstr(output, "did not run"), "%.3000s", output);
}
END_TEST

/* Only the lower triangles of the Gaussian matrices count, for the peers too. */
START_TEST(the_peers_get_their_eigenvectors_right) {
    ck_assert_int_eq(run(SPEED, BRIEF "--operation eigh --count 9 --shape 1-5xsame,40x40", NULL),
                     0);
    assert_contains(output, " syevd ");
    ck_assert_msg(!strstr(output, "inexact") && !strstr(output, "did not run"), "%.3000s", output);
}
END_TEST

void add_speed_tests(TCase *tests) {
    tcase_add_loop_test(tests, gives_the_expected_output_and_exit_code, 0, LENGTH(EXAMPLES));
    tcase_add_loop_test(tests, a_wrong_result_is_shown_and_not_timed, 0, LENGTH(FAULTS));
    tcase_add_test(tests, the_table_marks_a_wrong_result);
    tcase_add_test(tests, every_section_runs);
    tcase_add_test(tests, threads_double_up_to_the_default);
    tcase_add_test(tests, the_peers_get_their_matrices_right);
    tcase_add_test(tests, the_peers_get_their_eigenvectors_right);
}
