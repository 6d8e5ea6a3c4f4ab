#include "contenders.h"

#include "common/cuda_peers.h"
#include "eigen_svd.h"
#include "support/device.h"
#include "support/lapack_svd.h"

/* ---- bsvd ---- */

static bool plan_ours(job *j, size_t *bytes) {
    return (!(j->t.passes & FORWARD) || job_enter(j, j->t.op->forward, bytes)) &&
           (!(j->t.passes & BACKWARD) || job_enter(j, j->t.op->backward, bytes));
}

static bool call_ours(job *j) { return plan_ours(j, NULL); }

static bool is_threaded(const task *t) { return t->threads > 1; }
static bool is_rearranged(const task *t) { return t->arranged != ARRANGEMENTS; }
static bool is_not_gaussian(const task *t) { return t->a.data != NULL; }

static void on_one_thread(job *j) { j->context.threads = j->t.threads = 1; }
static void on_gaussian(job *j) { j->t.a.data = NULL; }

static void in_row_major(job *j) {
    for (slot which = 0; which < SLOT_COUNT; which++)
        j->operands[which].order = ROW_MAJOR;
}

/* ---- Peers on the CPU ---- */

static bool is_svd(const task *t) { return t->op->kind == KIND_SVD && t->passes == FORWARD; }
static bool is_cpu_svd(const task *t) { return is_svd(t) && !is_gpu(t->at); }

static void in_column_major(job *j) {
    for (slot which = 0; which < SLOT_COUNT; which++)
        j->operands[which].order = COLUMN_MAJOR;
}

/* Contenders run one after another, so they can share it. */
static lapack_svd lapack;

static bool plan_lapack(lapack_driver driver, const job *j, size_t *bytes) {
    lapack = lapack_plan(driver, j->t.a.dtype, j->t.a.rows, j->t.a.cols);
    *bytes = lapack.work_bytes;
    return true;
}

static bool plan_gesvd(job *j, size_t *bytes) { return plan_lapack(GESVD, j, bytes); }
static bool plan_gesdd(job *j, size_t *bytes) { return plan_lapack(GESDD, j, bytes); }

static void *matrix_of(const bsvd_batch *batch, int64_t index) {
    return (char *)batch->data +
           (size_t)(index * batch->batch_stride[0]) * dtype_size(lapack.dtype);
}

static bool call_lapack(job *j) {
    const bsvd_batch *s = j->slots;
    for (int64_t b = 0; b < j->count; b++)
        j->status[b] =
            !lapack_run(&lapack, matrix_of(s + IN_A, b), matrix_of(s + OUT_U, b),
                        matrix_of(s + OUT_S, b), matrix_of(s + OUT_VH, b), j->context.workspace);
    return true;
}

#if defined(BSVD_EIGEN) || defined(BSVD_GPU_PEERS)

static bool plan_nothing(job *j, size_t *bytes) {
    (void)j;
    *bytes = 0;
    return true;
}

/* A column-major V is a row-major Vh. */
static void with_v(job *j) {
    in_column_major(j);
    j->operands[OUT_VH].order = ROW_MAJOR;
}

#endif

#ifdef BSVD_EIGEN

static bool call_eigen(eigen_solver solver, const job *j) {
    const bsvd_batch *s = j->slots;
    return eigen_svd(solver, s + IN_A, s[OUT_U].data, s[OUT_S].data, s[OUT_VH].data) ||
           device_fail("out of memory");
}

static bool call_jacobi_svd(job *j) { return call_eigen(JACOBI_SVD, j); }
static bool call_bdcsvd(job *j) { return call_eigen(BDCSVD, j); }

#endif

/* ---- Peers on a GPU ---- */

#ifdef BSVD_GPU_PEERS

/* The peers keep one GPU: the first that they are asked about. */
static bool is_peers_gpu(const task *t) {
    static const station *theirs;
    if (!theirs && is_gpu(t->at))
        theirs = t->at;
    return t->at == theirs;
}

static bool suits_gesvda(const task *t) { return is_peers_gpu(t) && is_svd(t); }
static bool suits_cublas(const task *t) { return is_peers_gpu(t) && t->op->kind == KIND_PRODUCT; }

static bool suits_gesvdj(const task *t) {
    return suits_gesvda(t) && t->a.rows <= GESVDJ_MAX_SIDE && t->a.cols <= GESVDJ_MAX_SIDE;
}

static void for_gesvdj(job *j) {
    with_v(j);
    j->operands[OUT_U].all.cols = j->t.a.rows;
    j->operands[OUT_VH].all.rows = j->t.a.cols;
}

/* gesvda is given a wide matrix as its transpose, whose U and V are the matrix's V and U. */
static void for_gesvda(job *j) {
    with_v(j);
    if (j->t.a.rows < j->t.a.cols)
        j->operands[IN_A].order = ROW_MAJOR;
}

static cusolver_svd cusolver_call(cusolver_driver driver, const job *j) {
    const bsvd_batch *s = j->slots;
    const bool turned = j->operands[IN_A].order == ROW_MAJOR;
    return (cusolver_svd){.driver = driver,
                          .dtype = j->t.a.dtype,
                          .m = (int)(turned ? j->t.a.cols : j->t.a.rows),
                          .n = (int)(turned ? j->t.a.rows : j->t.a.cols),
                          .count = (int)j->count,
                          .a = s[IN_A].data,
                          .u = s[turned ? OUT_VH : OUT_U].data,
                          .s = s[OUT_S].data,
                          .v = s[turned ? OUT_U : OUT_VH].data,
                          .info = j->status};
}

static cusolver_driver driver;

static bool plan_cusolver(cusolver_driver chosen, const job *j, size_t *bytes) {
    const cusolver_svd svd = cusolver_call(driver = chosen, j);
    return device_synchronize(&j->context) && cusolver_workspace(&j->context, &svd, bytes);
}

static bool plan_gesvdj(job *j, size_t *bytes) { return plan_cusolver(GESVDJ, j, bytes); }
static bool plan_gesvda(job *j, size_t *bytes) { return plan_cusolver(GESVDA, j, bytes); }

static bool call_cusolver(job *j) {
    const cusolver_svd svd = cusolver_call(driver, j);
    return cusolver_run(&j->context, &svd);
}

static bool call_cublas(job *j) {
    const bsvd_batch *s = j->slots, a = j->t.op->transposes_a ? bsvd_transposed(s[IN_A]) : s[IN_A];
    return multiply_by_cublas(&j->context, &a, s + IN_B, s + OUT_0);
}

#endif

const contender CONTENDERS[] = {
    {"bsvd", NULL, NULL, plan_ours, call_ours, .ours = true},
    {"bsvd, one thread", is_threaded, on_one_thread, plan_ours, call_ours, .ours = true},
    {"bsvd, row-major", is_rearranged, in_row_major, plan_ours, call_ours, .ours = true},
    {"bsvd, gaussian", is_not_gaussian, on_gaussian, plan_ours, call_ours, .ours = true},
    {"gesvd", is_cpu_svd, in_column_major, plan_gesvd, call_lapack, .overwrites_input = true},
    {"gesdd", is_cpu_svd, in_column_major, plan_gesdd, call_lapack, .overwrites_input = true},
#ifdef BSVD_EIGEN
    {"eigen", is_cpu_svd, with_v, plan_nothing, .call = call_jacobi_svd},
    {"bdcsvd", is_cpu_svd, with_v, plan_nothing, .call = call_bdcsvd},
#endif
#ifdef BSVD_GPU_PEERS
    {"gesvdj", suits_gesvdj, for_gesvdj, plan_gesvdj, call_cusolver, .overwrites_input = true,
     .largest_batch = PEER_MAX_BATCH},
    {"gesvda", suits_gesvda, for_gesvda, plan_gesvda, call_cusolver,
     .largest_batch = PEER_MAX_BATCH},
    {"cublas", suits_cublas, in_row_major, plan_nothing, .call = call_cublas},
#endif
    {.name = NULL},
};

_Static_assert(sizeof CONTENDERS / sizeof *CONTENDERS <= MAX_CONTENDERS, "raise MAX_CONTENDERS");

const char ABSENT_PEERS[] = ""
#ifndef BSVD_EIGEN
                            " eigen bdcsvd"
#endif
#ifndef BSVD_GPU_PEERS
                            " gesvdj gesvda cublas"
#endif
    ;

const peer_library PEER_LIBRARIES[] = {
    {"OpenBLAS", lapack_build},
#ifdef BSVD_EIGEN
    {"Eigen", eigen_instructions},
#endif
    {.name = NULL},
};
