/* The CPU back end: chooses the instruction set and the number of threads. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "batch/backend.h"
#include "batch/error.h"
#include "cpu/kernels.h"
#include "cpu/single.h"
#include "cpu/thread_limits.h"

enum { ISA_COUNT = BSVD_ISA_NEON + 1, UNREADABLE = -1, VALUE_SIZE = 40 };

/* By instruction set, slowest first, and then by precision. */
static const cpu_kernels *const built[ISA_COUNT][2] = {
    [BSVD_ISA_PORTABLE] = {&bsvd_kernels_portable_f32, &bsvd_kernels_portable_f64},
#if defined(BSVD_HAVE_AVX2)
    [BSVD_ISA_AVX2] = {&bsvd_kernels_avx2_f32, &bsvd_kernels_avx2_f64},
    [BSVD_ISA_AVX512] = {&bsvd_kernels_avx512_f32, &bsvd_kernels_avx512_f64},
#elif defined(BSVD_HAVE_NEON)
    [BSVD_ISA_NEON] = {&bsvd_kernels_neon_f32, &bsvd_kernels_neon_f64},
#endif
};

/* Scalar lanes, with the FMA and the vectors that every SIMD instruction set of the family has. */
static const cpu_kernels *const one_at_a_time[2] = {
#if defined(BSVD_HAVE_AVX2)
    &bsvd_kernels_fma_f32, &bsvd_kernels_fma_f64
#else
    &bsvd_kernels_portable_f32, &bsvd_kernels_portable_f64
#endif
};

/* Found once, at the first call. */
static struct {
    bool runs[ISA_COUNT];
    int isa, threads; /* the defaults, or UNREADABLE if the variable below makes no sense */
    char isa_text[VALUE_SIZE], threads_text[VALUE_SIZE];
} machine;

const char *bsvd_isa_name(bsvd_isa isa) {
    static const char *const names[ISA_COUNT] = {"default", "portable", "avx2", "avx512", "neon"};
    return (unsigned)isa < ISA_COUNT ? names[isa] : NULL;
}

static bool processor_runs(int isa) {
#if defined(BSVD_HAVE_AVX2)
    __builtin_cpu_init();
    if (isa == BSVD_ISA_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == BSVD_ISA_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
#endif
    return built[isa][0] != NULL;
}

static int usable_cores(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

static int parse_isa(const char *text) {
    int isa = text[0] ? UNREADABLE : BSVD_ISA_DEFAULT, fastest = BSVD_ISA_PORTABLE;
    for (int i = 0; i < ISA_COUNT; i++) {
        if (strcasecmp(text, bsvd_isa_name(i)) == 0)
            isa = i;
        if (machine.runs[i])
            fastest = i;
    }
    return isa == BSVD_ISA_DEFAULT ? fastest : isa;
}

static int parse_threads(const char *text) {
    if (!text[0])
        return tighter(tighter(usable_cores(), openmp_limit()), cgroup_limit("/proc/self"));
    char *end;
    const long threads = strtol(text, &end, 10);
    if (*end || threads < 0 || threads > INT32_MAX)
        return UNREADABLE;
    return threads > 0 ? (int)threads : usable_cores();
}

static const char *read_variable(const char *name, char copy[VALUE_SIZE]) {
    const char *value = getenv(name);
    (void)snprintf(copy, VALUE_SIZE, "%s", value ? value : "");
    return copy;
}

static void examine_machine(void) {
    for (int isa = 0; isa < ISA_COUNT; isa++)
        machine.runs[isa] = processor_runs(isa);
    machine.isa = parse_isa(read_variable("BSVD_ISA", machine.isa_text));
    machine.threads = parse_threads(read_variable("BSVD_NUM_THREADS", machine.threads_text));
}

static bsvd_code cpu_open(bsvd_context *context, const memory_span *spans, int count) {
    (void)spans, (void)count;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, examine_machine);
    const char *source = context->isa == BSVD_ISA_DEFAULT ? "BSVD_ISA" : "context.isa";
    if (context->isa == BSVD_ISA_DEFAULT)
        context->isa = machine.isa;
    if (context->threads == 0)
        context->threads = machine.threads;
    if (context->isa == UNREADABLE)
        return bsvd_fail(BSVD_ERROR_ARGUMENT,
                         "BSVD_ISA is \"%s\"; expected portable, avx2, avx512 or neon",
                         machine.isa_text);
    if (context->threads == UNREADABLE)
        return bsvd_fail(BSVD_ERROR_ARGUMENT,
                         "BSVD_NUM_THREADS is \"%s\"; expected a whole number, or 0 for every core",
                         machine.threads_text);
    if (!machine.runs[context->isa])
        return bsvd_fail(BSVD_ERROR_UNSUPPORTED,
                         "%s is %s; expected an instruction set of this processor and this build, "
                         "like %s",
                         source, bsvd_isa_name(context->isa), bsvd_isa_name(parse_isa("")));
    return BSVD_OK;
}

static const cpu_kernels *kernels_for(const bsvd_context *context, bsvd_dtype dtype) {
    return built[context->isa][dtype == BSVD_FLOAT64];
}

/* Lanes are no use to a few matrices, and push large ones out of the cache. Those go one at a time:
 * the compiler vectorises the loops down their columns, and kernels/across.h does an SVD's heavy
 * steps. So do all with more than WARP_SIDE columns, for which the SVD has no code over groups. */
static const cpu_kernels *decomposers_for(const bsvd_context *context, bsvd_dtype dtype,
                                          int64_t count, int64_t rows, int64_t cols) {
    const int64_t entries = rows > 4096 || cols == 0 ? rows : rows * cols;
    const bool lanes_pay = entries <= 16 || (count >= 4 && entries <= 4096 && cols <= WARP_SIDE);
    if (lanes_pay || context->isa == BSVD_ISA_PORTABLE)
        return kernels_for(context, dtype);
    return one_at_a_time[dtype == BSVD_FLOAT64];
}

/* The same for an SVD. One matrix that takes no QR fills the lanes with its own columns, the better
 * the more it has, so it takes more such matrices to make a group pay: as measured, a third of a
 * group at 16 columns. */
static const cpu_kernels *sweepers_for(const bsvd_context *context, bsvd_dtype dtype, int64_t count,
                                       int64_t rows, int64_t cols) {
    const cpu_kernels *simd = kernels_for(context, dtype);
    const bool is_thin_group = rows <= WARP_SIDE && count < simd->width * cols / 48;
    return decomposers_for(context, dtype, is_thin_group ? 1 : count, rows, cols);
}

static bsvd_code cpu_svd(const bsvd_context *context, const svd_job *job) {
    if (context->isa != BSVD_ISA_PORTABLE && bsvd_svd_of_one(job))
        return BSVD_OK;
    return sweepers_for(context, job->dtype, job->batch.count, job->a.rows, job->a.cols)
        ->svd(job, context->threads, kernels_for(context, job->dtype)->across);
}

static bsvd_code cpu_eigh(const bsvd_context *context, const svd_job *job) {
    return sweepers_for(context, job->dtype, job->batch.count, job->a.rows, job->a.cols)
        ->eigh(job, context->threads, kernels_for(context, job->dtype)->across);
}

static bsvd_code cpu_matmul(const bsvd_context *context, const matmul_job *job) {
    return kernels_for(context, job->dtype)->matmul(job, context->threads);
}

static bsvd_code cpu_geometry(const bsvd_context *context, const geometry_job *job) {
    const geometry_form form = job->form;
    const int64_t cols = form.is_full || (form.with_p && form.wide) ? form.m : form.n;
    return (takes_svd(form) ? sweepers_for : decomposers_for)(context, job->dtype, job->batch.count,
                                                              form.m, cols)
        ->geometry(job, context->threads, kernels_for(context, job->dtype)->across);
}

/* A lane takes a span. */
static bsvd_code cpu_points(const bsvd_context *context, const points_job *job) {
    const int64_t each = typical_rows(job), most = span_length(job->kind, job->level);
    const int64_t rows =
        (each < most ? each : most) * rows_for_each(job->kind, job->level, job->dims);
    return decomposers_for(context, job->dtype,
                           cloud_count(job) * spans_for(job->kind, job->level, each), rows,
                           span_columns(job->kind, job->dims))
        ->points(job, context->threads);
}

const backend *bsvd_cpu_backend(void) {
    static const backend cpu = {.open = cpu_open,
                                .svd = cpu_svd,
                                .eigh = cpu_eigh,
                                .matmul = cpu_matmul,
                                .geometry = cpu_geometry,
                                .points = cpu_points};
    return &cpu;
}
