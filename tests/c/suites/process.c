/* What belongs to no back end: defaults, the environment, and a GPU that is not there. Each test
 * runs in a process that has not called the library yet. */
#include "suites.h"

#include <sys/stat.h>
#include <unistd.h>

#include "../../../src/cpu/thread_limits.h"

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

static const struct {
    const char *text;
    int limit;
} openmp_cases[] = {{"1", 1},       {"4,2", 4},      {" 3 , 1", 3},   {"", INT_MAX},
                    {"0", INT_MAX}, {"-2", INT_MAX}, {"2x", INT_MAX}, {"4294967297", INT_MAX}};

START_TEST(openmps_variable) {
    describe("OMP_NUM_THREADS=%s", openmp_cases[_i].text);
    require(setenv("OMP_NUM_THREADS", openmp_cases[_i].text, 1) == 0, "setenv failed");
    ck_assert_int_eq(openmp_limit(), openmp_cases[_i].limit);
}
END_TEST

START_TEST(openmps_variable_holds_unless_ours_is_set) {
    set_variables("portable", _i ? "5" : "");
    require(setenv("OMP_NUM_THREADS", "1,4", 1) == 0, "setenv failed");
    expect_cpu_info(NULL, BSVD_ISA_PORTABLE, _i ? 5 : 1);
    expect_cpu_info(&(bsvd_context){.size = sizeof defaults, .threads = 3}, BSVD_ISA_PORTABLE, 3);
}
END_TEST

#define V1_MOUNT(top) "37 36 0:33 " top " m rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
#define V2_MOUNT(top) "46 36 0:42 " top " m rw - cgroup2 cgroup2 rw,nsdelegate\n"

/* The quotas, in hundredths of a core or 0 for none, are those of the folders m, m/a and m/a/b. */
static const struct {
    const char *groups, *mounts;
    int quotas[3], limit;
} cgroup_cases[] = {
    {"0::/\n", V2_MOUNT("/"), {200, 100, 100}, 2},
    {"0::/a/b\n", V2_MOUNT("/"), {0, 0, 0}, INT_MAX},
    {"0::/a/b\n", V2_MOUNT("/"), {0, 250, 800}, 3},
    {"0::/a/b\n", V2_MOUNT("/"), {0, 0, 10}, 1},
    {"0::/pod/a\n", V2_MOUNT("/pod"), {800, 400, 100}, 4},
    {"0::/pods\n", V2_MOUNT("/pod"), {100, 100, 100}, INT_MAX},
    {"3:cpuset:/a/b\n2:cpuacct,cpu:/a\n0::/\n", V1_MOUNT("/"), {0, 300, 100}, 3},
    {"2:cpu:/a/b\n", V1_MOUNT("/"), {0, 0, 0}, INT_MAX},
    {"2:cpu:/a/b\n", V1_MOUNT("/"), {150, 0, 800}, 2},
    {"2:cpu:/docker/id\n", V1_MOUNT("/docker/id"), {600, 100, 100}, 6},
    {"2:cpu:/\n", "1 0 0:1 / m rw - cgroup cgroup rw,cpuset\n", {100, 100, 100}, INT_MAX},
    {"", "", {100, 100, 100}, INT_MAX}};

/* A NULL `text` removes the file. */
static void put_file(const char *folder, const char *name, const char *text) {
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (!text) {
        require(remove(path) == 0, "could not remove %s", path);
        return;
    }
    FILE *file = fopen(path, "w");
    require(file && fputs(text, file) >= 0 && fclose(file) == 0, "could not write %s", path);
}

START_TEST(a_cgroups_quota) {
    static const char *const folders[] = {"m", "m/a", "m/a/b"};
    static const char *const names[] = {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"};
    char root[] = "/tmp/bsvd-cgroup-XXXXXX";
    require(mkdtemp(root) && chdir(root) == 0, "could not make a folder");
    ck_assert_int_eq(cgroup_limit("."), INT_MAX);

    const bool v2 = cgroup_cases[_i].groups[0] == '0';
    put_file(".", "cgroup", cgroup_cases[_i].groups);
    put_file(".", "mountinfo", cgroup_cases[_i].mounts);
    for (int i = 0; i < LENGTH(folders); i++) {
        char quota[32];
        snprintf(quota, sizeof quota, v2 ? "%d 50000\n" : "%d\n", 500 * cgroup_cases[_i].quotas[i]);
        const char *text = cgroup_cases[_i].quotas[i] ? quota : v2 ? "max 50000\n" : "-1\n";
        require(mkdir(folders[i], 0700) == 0, "could not make %s", folders[i]);
        put_file(folders[i], names[0], v2 ? text : "");
        put_file(folders[i], names[1], v2 ? "" : text);
        put_file(folders[i], names[2], v2 ? "" : "50000\n");
    }
    const int limit = cgroup_limit(".");

    for (int i = LENGTH(folders) - 1; i >= 0; i--) {
        for (int j = 0; j < LENGTH(names); j++)
            put_file(folders[i], names[j], NULL);
        put_file(".", folders[i], NULL);
    }
    put_file(".", "cgroup", NULL);
    put_file(".", "mountinfo", NULL);
    put_file("", root, NULL);
    ck_assert_int_eq(limit, cgroup_cases[_i].limit);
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
    tcase_add_loop_test(tests, openmps_variable, 0, LENGTH(openmp_cases));
    tcase_add_loop_test(tests, openmps_variable_holds_unless_ours_is_set, 0, 2);
    tcase_add_loop_test(tests, a_cgroups_quota, 0, LENGTH(cgroup_cases));
    tcase_add_test(tests, names);
    tcase_add_test(tests, a_missing_gpu_is_an_error_that_says_why);
}
