/* bsvd-accuracy as a user runs it: its arguments, its output and its exit codes. */
#include "run.h"
#include "suites.h"
#include "support/families.h"
#include "support/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SMALL "--device cpu --family gaussian --shape 4x3 --dtype float32 --count 50 "
#define GRADED "--device cpu --family graded --shape 4x3 --dtype float64 --count 50 "
#define EIGH "--device cpu --operation eigh --dtype float32 "
#define SMALL_EIGH EIGH "--family opposite-pairs --shape 4x4 --count 50 "

static const example EXAMPLES[] = {
    {"--help", 0, {"Usage:", "small-integers", "Exit code"}, NULL},
    {SMALL, 0, {"gaussian, 50 of 4x3, float32: passed", "gesvd", "by bsvd_matmul"}, NULL},
    {SMALL "--json --repeat-to=130", 0, {"\"timed_count\": 130", "\"timed_count\": 50"}, NULL},
    {SMALL "--threads 2 --device cpu,cpu:portable",
     0,
     {"cpu:portable (portable, 2 threads)"},
     NULL},
    {"--family one-small-huge --shape 2x2 --count 9",
     0,
     {"float32: passed", "float64: passed"},
     NULL},
    {"--family gaussian --shape 2-4xsame --count 5 --summary", 0, {"6 of 6 batches passed"}, NULL},
    {"--family all --shape 1-2x2-3 --count 5 --summary",
     0,
     {"4/4", "224 of 224 batches passed"},
     NULL},
    {"--sweep --family zero-rows --dtype float32 --count 1 --json | tail -3",
     0,
     {"\"rows\": 32, \"cols\": 31", "\"rows\": 32, \"cols\": 32"},
     NULL},
    {"--device cpu --family gaussian --shape 304x3,3x5000,40x40 --count 30 --repeat-to 1 --json",
     0,
     {"\"rows\": 304", "\"cols\": 5000", "\"timed_count\": 30"},
     NULL},
    {SMALL "--shape 513x513", 2, {"at most 512"}, NULL},
    {"hard.npy", 0, {"2 not finite, 1 with S too large", "2 not finite, 1 overflowed"}, NULL},
    {"--dtype float64 hard.npy", 0, {"6 of 3x3, float64: passed", "0 with S too large"}, NULL},
    {"empty_batch.npy -- int8.npy",
     0,
     {"0 of 4x5, float32: passed", "1 of 2x2, float64: passed"},
     NULL},
    {SMALL_EIGH, 0, {"opposite-pairs, 50 of 4x4, float32: passed", "syevd"}, NULL},
    {SMALL_EIGH "--json", 0, {"\"operation\": \"eigh\"", "\"gesvd_factor\": 1"}, NULL},
    {"--family all --shape 1-3xsame --count 50 --summary --operation eigh",
     0,
     {"semidefinite-huge", "204 of 204 batches passed"},
     NULL},
    {EIGH "hard.npy", 0, {"2 not finite, 1 overflowed", "syevd"}, NULL},

    {"--operation qr", 2, {"expected svd or eigh, not 'qr'"}, NULL},
    {SMALL_EIGH "--family gaussian --shape 4x3",
     2,
     {"only square matrices", "expected a square matrix", "2 refused"},
     NULL},
    {"--frobnicate", 2, {"option '--frobnicate'", "--help"}, NULL},
    {"--count", 2, {"'--count' requires an argument"}, NULL},
    {"--count 0", 2, {"--count: expected a whole number from 1"}, NULL},
    {"--count 1e6", 2, {"not '1e6'"}, NULL},
    {"--seed 99999999999999999999", 2, {"--seed: expected"}, NULL},
    {"--json=yes", 2, {"'--json' doesn't allow an argument"}, NULL},
    {"--shape 3", 2, {"--shape: expected", "not '3'"}, NULL},
    {"--shape 3x3,5-2x3", 2, {"not '5-2x3'"}, NULL},
    {"--family graded-tiny", 2, {"no family 'graded-tiny'"}, NULL},
    {"--dtype float16", 2, {"float32 or float64"}, NULL},
    {"--device cuda:x", 2, {"--device: expected"}, NULL},
    {"--count 5 hard.npy", 2, {"--repeat-to"}, NULL},
    {"--sweep --repeat-to 5", 2, {"--repeat-to is for timing"}, NULL},
    {"complex.npy absent.npy hard.npy",
     2,
     {"complex numbers", "No such file", "1 of 3 batches passed, 2 refused"},
     NULL},
    {"--summary complex.npy hard.npy", 2, {"complex numbers", "1/1"}, NULL},
    {"empty_matrices.npy", 2, {"no entries"}, NULL},
    {"countless_empty_matrices.npy endless_empty_matrix.npy", 2, {"no entries", "2 refused"}, NULL},
    {SMALL "--shape 100000x100000,2x2",
     2,
     {"refused\n  ! bsvd_svd_workspace", "2x2, float32: passed"},
     NULL},

    {"--device cuda:1000000", 3, {"cannot run on cuda:1000000"}, NULL},
    {SMALL ">/dev/full", 3, {"could not write"}, NULL},
    {SMALL, 3, {"float32: failed", "! cpu: bsvd_svd"}, "error"},

    {SMALL "--max-sweeps 1 absent.npy", 1, {"not converged", "1 missed, 1 refused"}, NULL},
    {SMALL "--max-sweeps 1 --summary", 1, {"0/1", "! 4x3: cpu:"}, NULL},
    {SMALL, 0, {"1 of 1 batches passed"}, "none"},
    {SMALL, 0, {"1 of 1 batches passed", "by bsvd_matmul"}, "workspace"},
    {SMALL, 1, {"! cpu: reconstruction is", "! cpu: LAPACK's residual ratio is"}, "largest-value"},
    {GRADED, 1, {"! cpu: relative error of S is", "its bound 50"}, "smallest-value"},
    {GRADED "--summary", 1, {"relative error of S is"}, "smallest-value"},
    {GRADED, 1, {"! cpu: orthogonality is", "! cpu: LAPACK's ratio for U is"}, "u"},
    {GRADED, 1, {"! cpu: orthogonality is", "! cpu: LAPACK's ratio for Vh is"}, "vh"},
    {SMALL, 1, {"! cpu: reconstruction is inf"}, "nan"},
    {SMALL, 1, {"S does not descend for 1 of the matrices, first at index 0"}, "order"},
    {SMALL, 1, {"Vh breaks the sign rule for 1 of"}, "sign"},
    {SMALL_EIGH, 1, {"! cpu: reconstruction is", "! cpu: orthogonality is"}, "u"},
    {SMALL_EIGH, 1, {"w does not ascend for 1 of"}, "order"},
    {SMALL_EIGH, 1, {"V breaks the sign rule for 1 of"}, "sign"},
    {"--device cpu hard.npy",
     1,
     {"the status is not the expected one for 3 of the matrices, first at index 1"},
     "no-status"},
    {"--device cpu hard.npy", 1, {"outputs other than NaN for 2 of"}, "number-for-nan"},
    {SMALL "--device cpu,cpu:portable", 1, {"! cpu:portable: the hash differs"}, "portable-svd"},
    {SMALL "--device cpu,cpu:portable", 1, {"bsvd_matmul's bits differ"}, "portable-matmul"},
};

START_TEST(gives_the_expected_output_and_exit_code) { expect_example(ACCURACY, &EXAMPLES[_i]); }
END_TEST

START_TEST(prints_the_hash_of_the_librarys_bits) {
    matrices a = family_generate(FAMILY_GAUSSIAN, SCALE_UNIT, BSVD_FLOAT32, 50, 4, 3, 42);
    factors f = factors_new(&a, false);
    const bsvd_batch batch[] = {matrices_batch(&a), matrices_batch(&f.u), matrices_batch(&f.s),
                                matrices_batch(&f.vh)};
    ck_assert_int_eq(bsvd_svd(NULL, batch, batch + 1, batch + 2, batch + 3, f.status, NULL),
                     BSVD_OK);
    char hash[17];
    snprintf(hash, sizeof hash, "%016" PRIx64, hash_factors(HASH_START, &f));
    factors_free(&f);
    matrices_free(&a);

    ck_assert_int_eq(run(ACCURACY, SMALL "--seed 42", NULL), 0);
    assert_contains(output, hash);
    ck_assert_int_eq(run(ACCURACY, SMALL "--seed 42 --summary", NULL), 0);
    assert_contains(output, hash);
    ck_assert_int_eq(run(ACCURACY, SMALL "--seed 43", NULL), 0);
    ck_assert_ptr_null(strstr(output, hash));
}
END_TEST

void add_accuracy_tests(TCase *tests) {
    tcase_add_loop_test(tests, gives_the_expected_output_and_exit_code, 0, LENGTH(EXAMPLES));
    tcase_add_test(tests, prints_the_hash_of_the_librarys_bits);
}
