/* bsvd takes the whole batch in one call. The slow work (the peers, the reference values and the
 * errors) goes chunk by chunk, which bounds its memory and lets progress show. */
#include "trial.h"

#include "common/gpu_peers.h"
#include "progress.h"
#include "solve.h"
#include "support/device.h"
#include "support/hash.h"
#include "support/lapack_factors.h"
#include "support/reference.h"
#include "verdict.h"

#include <math.h>
#include <stdlib.h>

enum { CHUNK_ENTRIES = 1 << 18, GPU_FILL_BYTES = 256 << 20 };

/* Above this short side the reference values take seconds, so they are only found where a bound
 * needs them. */
enum { REFERENCE_SIDE = 128 };

#ifdef BSVD_GPU_PEERS
static const solver *const GPU_SVD = &GESVDJ, *const GPU_EIGH = &SYEVJ, *const GEMM = &CUBLAS,
                           *const GEMM_TF32 = &CUBLAS_TF32;
#else
static const solver *const GPU_SVD, *const GPU_EIGH, *const GEMM, *const GEMM_TF32;
#endif

typedef struct run {
    trial *t;
    machine *m;
    const options *o;
    const solver *cusolver;  /* NULL in a build without it */
    device *peer_gpu;        /* NULL where the GPU peers do not run */
    matrices a;              /* the matrices whose errors can be measured */
    factors ours[MAX_ITEMS]; /* bsvd's factors of those, from each device */
    double lapack_seconds;
} run;

static int64_t smaller(int64_t x, int64_t y) { return x < y ? x : y; }

/* Passes on whether a step worked, and keeps the reason if it did not. */
static bool worked(bool ok, char failure[MESSAGE_SIZE]) {
    if (!ok)
        snprintf(failure, MESSAGE_SIZE, "%s", device_error());
    return ok;
}

static result *add_result(trial *t, const char *name, const char *on) {
    result *r = &t->results[t->result_count++];
    *r = (result){.solver = name,
                  .device = on,
                  .errors = {NAN, NAN, NAN, NAN, NAN},
                  .values = {NAN, NAN},
                  .nanoseconds = NAN,
                  .product = {.error = NAN, .hash = HASH_START}};
    return r;
}

static void count_statuses(result *r, const factors *f) {
    for (int64_t b = 0; b < f->s.count; b++) {
        r->not_finite += (f->status[b] & BSVD_STATUS_NOT_FINITE) != 0;
        r->not_converged += (f->status[b] & BSVD_STATUS_NOT_CONVERGED) != 0;
        r->overflowed += (f->status[b] & BSVD_STATUS_OVERFLOW) != 0;
    }
}

static void decompose(run *state, int d, const bool *measurable) {
    trial *t = state->t;
    device *on = &state->m->devices[d];
    result *r = add_result(t, "bsvd", on->name);
    factors f = factors_new(&t->a, false);
    const task work = factor_task(on, &t->a, state->o);
    if (worked(solve_factors(&BSVD, &work, &f), r->failure)) {
        r->hash = hash_factors(HASH_START, &f);
        count_statuses(r, &f);
        check_rules(t, measurable, &f, r);
        state->ours[d] = (factors){.u = matrices_selected(&f.u, measurable),
                                   .s = matrices_selected(&f.s, measurable),
                                   .vh = matrices_selected(&f.vh, measurable)};
    }
    factors_free(&f);
}

static void raise_to(double *worst, double error) { *worst = fmax(*worst, error); }

static void add_errors(result *r, const matrices *a, const factors *f, const long double *exact) {
    const svd_errors errors = measure_svd(a, f);
    raise_to(&r->errors.reconstruction, errors.reconstruction);
    raise_to(&r->errors.orthogonality, errors.orthogonality);
    raise_to(&r->errors.residual_ratio, errors.residual_ratio);
    raise_to(&r->errors.u_ratio, errors.u_ratio);
    raise_to(&r->errors.vh_ratio, errors.vh_ratio);
    if (exact) {
        const value_errors values = measure_values(&f->s, exact);
        raise_to(&r->values.of_largest, values.of_largest);
        raise_to(&r->values.of_itself, values.of_itself);
    }
}

static void add_product(rebuilt *r, const solver *who, device *on, const matrices *a,
                        const factors *f) {
    if (r->failure[0])
        return;
    matrices product = matrices_new(a->dtype, a->count, a->rows, a->cols);
    if (worked(solve_product(who, on, f, &product), r->failure)) {
        raise_to(&r->error, measure_difference(a, &product));
        r->hash = hash_matrices(r->hash, &product);
    } else {
        r->error = NAN;
    }
    matrices_free(&product);
}

static void measure_ours(run *state, int d, int64_t first, const matrices *a,
                         const long double *exact) {
    trial *t = state->t;
    result *r = &t->results[d];
    device *on = &state->m->devices[d];
    const factors *all = &state->ours[d];
    const factors f = {.u = matrices_view(&all->u, first, a->count),
                       .s = matrices_view(&all->s, first, a->count),
                       .vh = matrices_view(&all->vh, first, a->count)};
    if (d > 0 && r->hash == t->results[0].hash) {
        r->errors = t->results[0].errors;
        r->values = t->results[0].values;
    } else {
        add_errors(r, a, &f, exact);
    }
    if (!state->o->summary)
        add_product(&r->product, &BSVD, on, a, &f);
    if (on == state->peer_gpu && a->dtype == BSVD_FLOAT32) {
        add_product(&t->cublas, GEMM, on, a, &f);
        add_product(&t->cublas_tf32, GEMM_TF32, on, a, &f);
    }
}

static void measure_peers(run *state, const matrices *a, const long double *exact) {
    result *lapack = &state->t->results[state->t->devices];
    double seconds;
    factors f = (state->t->eigh ? syevd_factors : gesvd_factors)(a, &seconds);
    state->lapack_seconds += seconds;
    count_statuses(lapack, &f);
    add_errors(lapack, a, &f, exact);
    result *cusolver = lapack + 1;
    if (state->peer_gpu && !cusolver->failure[0]) {
        const task work = factor_task(state->peer_gpu, a, state->o);
        if (worked(solve_factors(state->cusolver, &work, &f), cusolver->failure)) {
            count_statuses(cusolver, &f);
            add_errors(cusolver, a, &f, exact);
        }
    }
    factors_free(&f);
}

static void measure_all(run *state) {
    const trial *t = state->t;
    const int64_t count = state->a.count;
    const int64_t chunk = smaller(1 + CHUNK_ENTRIES / (t->a.rows * t->a.cols), CUSOLVER_MAX_BATCH);
    for (int64_t first = 0; first < count; first += chunk) {
        progress_stage("measuring", (double)first / (double)count);
        const matrices a = matrices_view(&state->a, first, smaller(chunk, count - first));
        const bool shown =
            !state->o->summary && !t->eigh && smaller(a.rows, a.cols) <= REFERENCE_SIDE;
        long double *exact = t->graded || shown ? reference_values(&a) : NULL;
        for (int d = 0; d < t->devices; d++)
            if (!t->results[d].failure[0])
                measure_ours(state, d, first, &a, exact);
        measure_peers(state, &a, exact);
        free(exact);
    }
}

static void time_on(const run *state, const solver *who, device *on, result *r) {
    progress_stage("timing", 0);
    const matrices one = matrices_view(&state->a, 0, 1);
    int64_t count = state->o->repeat_to;
    if (count == 0 && is_gpu(on))
        count = (int64_t)(GPU_FILL_BYTES / matrices_bytes(&one));
    count = count > state->a.count ? count : state->a.count;
    r->timed_count = who->largest_batch ? smaller(count, who->largest_batch) : count;
    const task t = factor_task(on, &state->a, state->o);
    double seconds;
    if (!r->failure[0] && worked(time_solver(who, &t, r->timed_count, &seconds), r->failure))
        r->nanoseconds = 1e9 * seconds / (double)r->timed_count;
}

static void time_all(const run *state) {
    result *r = state->t->results;
    for (int d = 0; d < state->m->count; d++)
        time_on(state, &BSVD, &state->m->devices[d], r++);
    /* A first pass that took long needs no warm-up, and so is the measurement. */
    const task work = factor_task(state->m->devices, &state->a, state->o);
    const double seconds =
        state->lapack_seconds < 0.25 ? time_lapack(&work) : state->lapack_seconds;
    r->timed_count = state->a.count;
    r->nanoseconds = 1e9 * seconds / (double)r->timed_count;
    if (state->peer_gpu)
        time_on(state, state->cusolver, state->peer_gpu, r + 1);
}

void trial_run(trial *t, machine *m, const options *o) {
    run state = {t, m, o, .cusolver = t->eigh ? GPU_EIGH : GPU_SVD};
    bool *measurable = find_measurable(t);
    state.a = matrices_selected(&t->a, measurable);
    t->devices = m->count;
    for (int d = 0; d < m->count; d++) {
        progress_stage("decomposing", 0);
        decompose(&state, d, measurable);
    }
    free(measurable);

    add_result(t, t->eigh ? "syevd" : "gesvd", "cpu");
    t->cublas.error = t->cublas_tf32.error = NAN;
    for (device *on = m->devices; state.cusolver && !o->summary && on < m->devices + m->count; on++)
        if (on->runs_gpu_peers) {
            state.peer_gpu = on;
            result *r = add_result(t, "cuSOLVER", on->name);
            const task work = factor_task(on, &t->a, o);
            if (!state.cusolver->accepts(&work))
                snprintf(r->failure, MESSAGE_SIZE, "gesvdjBatched stops at 32x32");
        }
    measure_all(&state);
    if (!o->summary && state.a.count > 0)
        time_all(&state);

    for (int d = 0; d < m->count; d++)
        factors_free(&state.ours[d]);
    matrices_free(&state.a);
}
