/* Runs the suites against one back end. */
#include "suites.h"

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77 };

/* Which runs a suite is part of when none is named. */
enum { CPU = 1, CUDA = 2, PROCESS = 4, EVERY_BACK_END = CPU | CUDA };

static const struct suite {
    const char *name;
    void (*add)(TCase *);
    int runs;
} suites[] = {
    {"accuracy", accuracy_tests, EVERY_BACK_END},
    {"backward_cases", backward_cases_tests, EVERY_BACK_END},
    {"bad_batches", bad_batches_tests, EVERY_BACK_END},
    {"bad_settings", bad_settings_tests, EVERY_BACK_END},
    {"callers", callers_tests, EVERY_BACK_END},
    {"concurrent", concurrent_tests, EVERY_BACK_END},
#ifdef BSVD_SUPPORT_CUDA
    {"cuda", cuda_tests, CUDA},
#endif
    {"eigh", eigh_tests, EVERY_BACK_END},
    {"empty", empty_tests, EVERY_BACK_END},
    {"every_shape", every_shape_tests, EVERY_BACK_END},
    {"factors", factors_tests, EVERY_BACK_END},
    {"forward_cases", forward_cases_tests, EVERY_BACK_END},
    {"geometry_cases", geometry_cases_tests, EVERY_BACK_END},
    {"geometry_definitions", geometry_definitions_tests, EVERY_BACK_END},
    {"geometry_gradients", geometry_gradients_tests, EVERY_BACK_END},
    {"geometry_kernels", geometry_kernels_tests, 0},
    {"geometry_optional", geometry_optional_tests, EVERY_BACK_END},
    {"geometry_same_bits", geometry_same_bits_tests, EVERY_BACK_END},
    {"geometry_scaling", geometry_scaling_tests, EVERY_BACK_END},
    {"geometry_statuses", geometry_statuses_tests, EVERY_BACK_END},
    {"gradients", gradients_tests, EVERY_BACK_END},
    {"guess", guess_tests, EVERY_BACK_END},
    {"half", half_tests, EVERY_BACK_END},
    {"hard_gradients", hard_gradients_tests, EVERY_BACK_END},
    {"hashes", hashes_tests, EVERY_BACK_END},
    {"jacobian", jacobian_tests, EVERY_BACK_END},
    {"kernels", kernels_tests, 0},
    {"large_kernels", large_kernels_tests, 0},
    {"large_shapes", large_shapes_tests, EVERY_BACK_END},
    {"matching", matching_tests, EVERY_BACK_END},
    {"matmul", matmul_tests, EVERY_BACK_END},
    {"offsets", offsets_tests, EVERY_BACK_END},
    {"overlap", overlap_tests, EVERY_BACK_END},
    {"pca", pca_tests, EVERY_BACK_END},
    {"pca_cases", pca_cases_tests, EVERY_BACK_END},
    {"pca_gradients", pca_gradients_tests, EVERY_BACK_END},
    {"pinv", pinv_tests, EVERY_BACK_END},
    {"process", process_tests, PROCESS},
    {"procrustes", procrustes_tests, EVERY_BACK_END},
    {"properties", properties_tests, EVERY_BACK_END},
    {"queries", queries_tests, PROCESS},
    {"real_data", real_data_tests, EVERY_BACK_END},
    {"reports", reports_tests, EVERY_BACK_END},
    {"same_bits", same_bits_tests, EVERY_BACK_END},
    {"sets", sets_tests, EVERY_BACK_END},
    {"sets_cases", sets_cases_tests, EVERY_BACK_END},
    {"sets_kernels", sets_kernels_tests, 0},
    {"sets_shared", sets_shared_tests, EVERY_BACK_END},
    {"simd", simd_tests, CPU},
    {"spectral", spectral_tests, EVERY_BACK_END},
    {"statuses", statuses_tests, EVERY_BACK_END},
    {"symmetric", symmetric_tests, EVERY_BACK_END},
    {"thin_clouds", thin_clouds_tests, EVERY_BACK_END},
    {"threads", threads_tests, CPU},
    {"ties", ties_tests, EVERY_BACK_END},
    {"tiny_values", tiny_values_tests, EVERY_BACK_END},
    {"tuning", tuning_tests, PROCESS},
    {"workspace", workspace_tests, EVERY_BACK_END},
};

static int usage(void) {
    fputs(
        "usage: bsvd-tests BACK_END [SUITE...]\n"
        "       bsvd-tests BACK_END --write-hashes FILE\n"
        "       bsvd-tests process\n\n"
        "BACK_END is portable, avx2, avx512, neon or cuda. One that cannot run here exits with\n"
        "77, but cuda fails if BSVD_REQUIRE_GPU=1. `process` tests what happens at a process's\n"
        "first call, and the GPU's workspace queries and choices of kernels. The suites\n"
        "whose names end in `kernels`, for compute-sanitizer, run only when named.\n\n"
        "BSVD_DATA is a folder that holds matrices/, for the suite `real_data`.\n"
        "BSVD_NO_POISON leaves outputs and workspaces uninitialised in those suites.\n"
        "CK_RUN_CASE=float32 or float64 picks one precision; CK_VERBOSITY=verbose lists tests.\n\n"
        "Suites:",
        stderr);
    for (int i = 0; i < LENGTH(suites); i++)
        fprintf(stderr, " %s", suites[i].name);
    fputc('\n', stderr);
    return EXIT_USAGE;
}

/* Sets `tested`, and gives the kind of run, or 0 for an unknown name. */
static int choose_back_end(const char *name) {
    if (strcmp(name, "process") == 0)
        return PROCESS;
    if (strcmp(name, "cuda") == 0) {
        tested.backend = BSVD_CUDA;
        baseline = (bsvd_context){.size = sizeof baseline};
        return CUDA;
    }
    for (bsvd_isa isa = BSVD_ISA_PORTABLE; bsvd_isa_name(isa); isa++) {
        if (strcmp(name, bsvd_isa_name(isa)) == 0) {
            tested.isa = isa;
            return CPU;
        }
    }
    return 0;
}

/* 0 if the back end can run, and otherwise the exit code. */
static int probe_back_end(void) {
    int32_t gpus;
    if ((on_gpu() ? bsvd_cuda_device_count(&gpus) : bsvd_cpu_info(&tested, NULL, NULL)) == BSVD_OK)
        return 0;
    const char *required = getenv("BSVD_REQUIRE_GPU");
    if (on_gpu() && required && strcmp(required, "1") == 0) {
        fprintf(stderr, "FAILED: BSVD_REQUIRE_GPU=1, but %s\n", bsvd_last_error());
        return EXIT_FAILURE;
    }
    skip_aloud(bsvd_last_error());
    return EXIT_SKIPPED;
}

static void begin_float32(void) { precision = BSVD_FLOAT32; }
static void begin_float64(void) { precision = BSVD_FLOAT64; }

static Suite *build_suite(const struct suite *source) {
    Suite *suite = suite_create(source->name);
    for (precision = BSVD_FLOAT32; precision <= BSVD_FLOAT64; precision++) {
        TCase *tests = tcase_create(dtype_name(precision));
        tcase_set_timeout(tests, 0);
        tcase_add_checked_fixture(tests, in_float32() ? begin_float32 : begin_float64, end_test);
        source->add(tests);
        suite_add_tcase(suite, tests);
    }
    return suite;
}

static int run_suites(const bool *chosen, int kind) {
    SRunner *runner = srunner_create(NULL);
    for (int i = 0; i < LENGTH(suites); i++)
        if (chosen[i])
            srunner_add_suite(runner, build_suite(&suites[i]));
    /* CUDA does not survive a fork, and the tests of a first call each need a fresh process. */
    if (kind == CUDA || kind == PROCESS)
        srunner_set_fork_status(runner, kind == CUDA ? CK_NOFORK : CK_FORK);
    srunner_run_all(runner, CK_ENV);
    const int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : run ? EXIT_SUCCESS : EXIT_SKIPPED;
}

int main(int argc, char **argv) {
    const int kind = argc > 1 ? choose_back_end(argv[1]) : 0;
    const bool writing = argc == 4 && strcmp(argv[2], "--write-hashes") == 0;
    bool chosen[LENGTH(suites)] = {false};
    int named = 0;
    for (int i = 0; i < LENGTH(suites); i++) {
        chosen[i] = argc == 2 && (suites[i].runs & kind);
        for (int word = 2; word < argc; word++) {
            const bool fits = suites[i].runs ? suites[i].runs & kind : kind != PROCESS;
            if (fits && strcmp(argv[word], suites[i].name) == 0) {
                chosen[i] = true;
                named++;
            }
        }
    }
    if (!kind || (!writing && named != argc - 2))
        return usage();

    const int obstacle = kind == PROCESS ? 0 : probe_back_end();
    if (obstacle)
        return obstacle;
    if (writing)
        return write_hashes(argv[3]) ? EXIT_SUCCESS : EXIT_FAILURE;
    return run_suites(chosen, kind);
}
