/* What belongs to no back end: defaults, the environment, and a GPU that is not there. Each test
 * runs in a process that has not called the library yet. */
#include "suites.h"

#ifdef BSVD_SUPPORT_CUDA
#include <cuda_runtime_api.h>
#endif

static const bsvd_context defaults = {.size = sizeof defaults};

static void set_variables(const char *isa, const char *threads) {
    describe("BSVD_ISA=%s BSVD_NUM_THREADS=%s", isa, threads);
    require(setenv("BSVD_ISA", isa, 1) == 0 && setenv("BSVD_NUM_THREADS", threads, 1) == 0,
            "setenv failed");
}

/* Host arguments are handed to each operation with `context`. */
static void expect_all_refused(bsvd_context context, bsvd_code code, const char *word) {
    const problem forward = solve_on_baseline(svd_of(gaussian(2, 3, 3, 1)));
    const problem problems[] = {forward, random_backward_of(forward, 2),
                                product_of(forward.u, forward.vh)};
    for (int i = 0; i < LENGTH(problems); i++) {
        call c = call_new(problems[i], (setup){.context = &baseline});
        c.args.context = context;
        expect_refused(&c, &c.args, code, word);
        call_free(&c);
    }
}

static const char *const bad_isas[] = {"sse2", "avx2 ", "1"};
static const char *const bad_threads[] = {"many", "-1", "2x", "1.5", "99999999999999999999"};

START_TEST(a_bad_isa_variable) {
    set_variables(bad_isas[_i], "");
    expect_all_refused(defaults, BSVD_ERROR_ARGUMENT, "BSVD_ISA");
    expect_error(bsvd_cpu_info(NULL, NULL, NULL), BSVD_ERROR_ARGUMENT, "BSVD_ISA");
}
END_TEST

START_TEST(a_bad_threads_variable) {
    set_variables("", bad_threads[_i]);
    expect_all_refused(defaults, BSVD_ERROR_ARGUMENT, "BSVD_NUM_THREADS");
}
END_TEST

START_TEST(an_isa_variable_for_another_processor) {
#ifdef __aarch64__
    set_variables("avx2", "");
#else
    set_variables("neon", "");
#endif
    expect_all_refused(defaults, BSVD_ERROR_UNSUPPORTED, "BSVD_ISA");
}
END_TEST

static void expect_cpu_info(const bsvd_context *context, bsvd_isa isa, int32_t threads) {
    bsvd_isa found_isa = BSVD_ISA_DEFAULT;
    int32_t found_threads = 0;
    expect_ok(bsvd_cpu_info(context, &found_isa, NULL));
    expect_ok(bsvd_cpu_info(context, NULL, &found_threads));
    require(found_isa == isa && found_threads == threads, "%s on %d threads",
            bsvd_isa_name(found_isa), found_threads);
}

START_TEST(the_variables_are_read_once_and_yield_to_a_context) {
    set_variables("portable", "5");
    expect_cpu_info(NULL, BSVD_ISA_PORTABLE, 5);
    set_variables("nonsense", "2");
    expect_cpu_info(&defaults, BSVD_ISA_PORTABLE, 5);
    expect_cpu_info(&baseline, BSVD_ISA_PORTABLE, 1);
}
END_TEST

START_TEST(the_default_is_the_fastest_instruction_set) {
    set_variables("", "3");
    bsvd_isa fastest = BSVD_ISA_DEFAULT;
    for (bsvd_isa isa = BSVD_ISA_PORTABLE; bsvd_isa_name(isa); isa++)
        if (bsvd_cpu_info(&(bsvd_context){.size = sizeof defaults, .isa = isa}, NULL, NULL) ==
            BSVD_OK)
            fastest = isa;
    expect_cpu_info(NULL, fastest, 3);
}
END_TEST

/* The constructors, with NULL for the context and the options. */
START_TEST(a_first_program) {
    set_variables("", "");
    const problem expected = solve_on_baseline(svd_of(gaussian(4, 5, 3, 3)));
    const matrices u = zeros_like(expected.u), s = zeros_like(expected.s);
    const matrices v = zeros_like(expected.vh), by_columns = transposed(expected.a);
    const bsvd_batch a_batch = bsvd_col_major(by_columns.data, precision, 4, 5, 3);
    const bsvd_batch u_batch = bsvd_row_major(u.data, precision, 4, 5, 3);
    const bsvd_batch s_batch = bsvd_vectors(s.data, precision, 4, 3);
    const bsvd_batch vh_batch = bsvd_transposed(bsvd_row_major(v.data, precision, 4, 3, 3));
    expect_ok(bsvd_svd(NULL, &a_batch, &u_batch, &s_batch, &vh_batch, NULL, NULL));
    expect_same_bits("u", u, expected.u);
    expect_same_bits("s", s, expected.s);
    expect_same_bits("v", v, transposed(expected.vh));
}
END_TEST

START_TEST(names) {
    static const char *const isas[] = {"default", "portable", "avx2", "avx512", "neon"};
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", BSVD_VERSION_MAJOR, BSVD_VERSION_MINOR,
             BSVD_VERSION_PATCH);
    ck_assert_str_eq(bsvd_version(), version);
    ck_assert_ptr_nonnull(bsvd_last_error());
    for (int isa = 0; isa < LENGTH(isas); isa++)
        ck_assert_str_eq(bsvd_isa_name(isa), isas[isa]);
    ck_assert_ptr_null(bsvd_isa_name(LENGTH(isas)));
    ck_assert_ptr_null(bsvd_isa_name(-1));
#ifdef BSVD_SUPPORT_CUDA
    ck_assert_str_ne(bsvd_cuda_architectures(), "");
#else
    ck_assert_ptr_null(bsvd_cuda_architectures());
#endif
}
END_TEST

/* Why there is no GPU in a process that is shown none. */
static bsvd_code reason_for_no_gpu(void) {
#ifdef BSVD_SUPPORT_CUDA
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver / 1000 < CUDART_VERSION / 1000)
        return BSVD_ERROR_NO_DRIVER;
    return BSVD_ERROR_NO_DEVICE;
#else
    return BSVD_ERROR_NO_CUDA;
#endif
}

START_TEST(a_missing_gpu_is_an_error_that_says_why) {
    require(setenv("CUDA_VISIBLE_DEVICES", "-1", 1) == 0, "setenv failed");
    const bsvd_code reason = reason_for_no_gpu();
    const char *word = reason == BSVD_ERROR_NO_CUDA     ? "CUDA"
                       : reason == BSVD_ERROR_NO_DRIVER ? "driver"
                                                        : "device";
    int32_t count = -1;
    expect_error(bsvd_cuda_device_count(&count), reason, word);
    require(count == 0, "the count is %d", count);
    expect_error(bsvd_cuda_device_count(NULL), BSVD_ERROR_ARGUMENT, "count");
    expect_all_refused((bsvd_context){.size = sizeof defaults, .backend = BSVD_CUDA}, reason, word);
}
END_TEST

void process_tests(TCase *tests) {
    tcase_add_test(tests, a_first_program);
    if (in_float32())
        return;
    tcase_add_loop_test(tests, a_bad_isa_variable, 0, LENGTH(bad_isas));
    tcase_add_loop_test(tests, a_bad_threads_variable, 0, LENGTH(bad_threads));
    tcase_add_test(tests, an_isa_variable_for_another_processor);
    tcase_add_test(tests, the_variables_are_read_once_and_yield_to_a_context);
    tcase_add_test(tests, the_default_is_the_fastest_instruction_set);
    tcase_add_test(tests, names);
    tcase_add_test(tests, a_missing_gpu_is_an_error_that_says_why);
}
