#include "solvers.h"

#include "common/gpu_peers.h"
#include "eigen.h"
#include "inline.h"
#include "support/device.h"
#include "support/lapack_call.h"

static bool is_threaded(const task *t) { return t->threads > 1; }
static bool is_not_row_major(const task *t) { return t->layout != LAYOUTS; }
static bool is_not_gaussian(const task *t) { return t->a.data != NULL; }
static bool is_cpu_svd(const task *t) { return is_forward(t, KIND_SVD) && !is_gpu(t->on); }
static bool is_cpu_eigh(const task *t) { return is_forward(t, KIND_EIGH) && !is_gpu(t->on); }

static void use_one_thread(job *j) { j->context.threads = j->t.threads = 1; }
static void use_gaussian(job *j) { j->t.a.data = NULL; }

static void *matrix_of(const bsvd_batch *batch, int64_t index) {
    if (!batch->data)
        return NULL;
    return (char *)batch->data +
           (size_t)(index * batch->batch_stride[0]) * dtype_size(batch->dtype);
}

static bool run_lapack(job *j, size_t *workspace_bytes) {
    static lapack_call plan; /* one will do, since solvers run one after another */
    if (workspace_bytes) {
        plan = lapack_plan(j->who->routine, j->t.a.dtype, j->t.a.rows, j->t.a.cols);
        *workspace_bytes = plan.work_bytes;
        return true;
    }
    const bsvd_batch *s = j->slots;
    for (int64_t b = 0; b < j->count; b++)
        j->status[b] =
            !lapack_run(&plan, matrix_of(s + IN_A, b), matrix_of(s + OUT_U, b),
                        matrix_of(s + OUT_S, b), matrix_of(s + OUT_VH, b), j->context.workspace);
    return true;
}

static bool suits_inline(const task *t) {
    return is_forward(t, KIND_SVD) && t->a.rows == 3 && t->a.cols == 3 && !is_not_row_major(t) &&
           !is_threaded(t);
}

static bool run_inline(job *j, size_t *workspace_bytes) {
    const bsvd_batch *s = j->slots;
    const inline_svds x = {s[IN_A].data,   s[OUT_U].data, s[OUT_S].data,
                           s[OUT_VH].data, j->status,     workspace_bytes ? 0 : j->count};
    const bool is_double = j->t.a.dtype == BSVD_FLOAT64;
#ifdef BSVD_INLINE_KERNEL
    if (x.count > 0 && is_gpu(j->t.on))
        return launch_inline_svds(x, is_double, j->context.stream) || device_fail("no launch");
#endif
    for (int64_t i = 0; i < x.count; i++)
        inline_svd(x, i, is_double);
    return true;
}

#ifdef BSVD_EIGEN
static bool has_closed_form(const task *t) {
    return is_cpu_eigh(t) && (t->a.rows == 2 || t->a.rows == 3);
}

static bool run_eigen(job *j, size_t *workspace_bytes) {
    const bsvd_batch *s = j->slots;
    return workspace_bytes ||
           eigen_decompose(j->who->routine, s + IN_A, s[OUT_U].data, s[OUT_S].data,
                           s[OUT_VH].data) ||
           device_fail("out of memory");
}
#endif

const solver *const SOLVERS[] = {
    &BSVD,
    &(solver){"bsvd, one thread", run_bsvd, is_threaded, use_one_thread, .is_bsvd = true},
    &(solver){"bsvd, row-major", run_bsvd, is_not_row_major, use_row_major, .is_bsvd = true},
    &(solver){"bsvd, gaussian", run_bsvd, is_not_gaussian, use_gaussian, .is_bsvd = true},
    &(solver){"bsvd, inline", run_inline, suits_inline, .is_bsvd = true},
    &(solver){"gesvd", run_lapack, is_cpu_svd, use_column_major, GESVD, .overwrites_input = true},
    &(solver){"gesdd", run_lapack, is_cpu_svd, use_column_major, GESDD, .overwrites_input = true},
    &(solver){"syevd", run_lapack, is_cpu_eigh, use_column_major, SYEVD, .overwrites_input = true},
#ifdef BSVD_EIGEN
    &(solver){"eigen", run_eigen, is_cpu_svd, use_column_major_with_v, .routine = JACOBI_SVD},
    &(solver){"bdcsvd", run_eigen, is_cpu_svd, use_column_major_with_v, .routine = BDCSVD},
    &(solver){"eigen-eigh", run_eigen, is_cpu_eigh, use_column_major, .routine = SELF_ADJOINT},
    &(solver){"eigen-direct", run_eigen, has_closed_form, use_column_major, .routine = DIRECT},
#endif
#ifdef BSVD_GPU_PEERS
    &GESVDJ,
    &GESVDA,
    &SYEVJ,
    &XSYEV,
    &CUBLAS,
#endif
    NULL,
};

_Static_assert(sizeof SOLVERS / sizeof *SOLVERS <= MAX_SOLVERS, "raise MAX_SOLVERS");

const char ABSENT_PEERS[] = ""
#ifndef BSVD_EIGEN
                            " eigen bdcsvd eigen-eigh eigen-direct"
#endif
#ifndef BSVD_GPU_PEERS
                            " gesvdj gesvda syevj xsyev cublas"
#endif
    ;

const peer_library PEER_LIBRARIES[] = {
    {"OpenBLAS", lapack_build},
#ifdef BSVD_EIGEN
    {"Eigen", eigen_instructions},
#endif
    {.name = NULL},
};
