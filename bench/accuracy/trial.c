/* bsvd takes the whole batch in one call. The slow work (the peers, the reference values and the
 * errors) goes chunk by chunk, which bounds its memory and lets progress show. */
#include "trial.h"

#include "progress.h"
#include "rebuild.h"
#include "rules.h"
#include "run_bsvd.h"
#include "run_cusolver.h"
#include "support/device.h"
#include "support/gesvd.h"
#include "support/hash.h"
#include "support/reference.h"
#include "timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHUNK_ENTRIES = 1 << 18, GPU_FILL_BYTES = 256 << 20 };

/* Above this short side the reference values take seconds, so only a bound is worth them. */
enum { REFERENCE_SIDE = 128 };

typedef struct peer_table {
    bool (*svd)(const bsvd_context *, const matrices *, const factors *);
    bool (*time_svd)(const bsvd_context *, const matrices *, int64_t, double *);
    multiplier *multiply, *multiply_tf32;
} peer_table;

#ifdef BSVD_GPU_PEERS
static const peer_table PEERS = {run_cusolver, run_cusolver_timed, multiply_by_cublas,
                                 multiply_by_cublas_tf32};
#else
static const peer_table PEERS = {0};
#endif

typedef struct run {
    trial *t;
    const machine *m;
    const options *o;
    bsvd_options settings;
    const bsvd_context *peer_gpu; /* NULL where the GPU peers do not run */
    matrices a;                   /* the matrices whose errors can be measured */
    factors ours[MAX_DEVICES];    /* bsvd's factors of those */
    double gesvd_seconds;
} run;

static int64_t smaller(int64_t x, int64_t y) { return x < y ? x : y; }

/* Passes on whether a step worked, and keeps the reason if it did not. */
static bool worked(bool ok, char failure[MESSAGE_SIZE]) {
    if (!ok)
        snprintf(failure, MESSAGE_SIZE, "%s", device_error());
    return ok;
}

bool trial_admit(trial *t, const machine *m) {
    if (t->a.rows == 0 || t->a.cols == 0)
        return worked(device_fail("its matrices have no entries"), t->refusal);
    for (int d = 0; d < m->count; d++)
        if (!worked(run_bsvd_accepts(&m->devices[d].context, &t->a), t->refusal))
            return false;
    return true;
}

static result *add_result(trial *t, const char *solver, const char *on) {
    result *r = &t->results[t->result_count++];
    *r = (result){.solver = solver,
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

static void decompose(run *state, int d, const bool *ordinary) {
    trial *t = state->t;
    const device *on = &state->m->devices[d];
    result *r = add_result(t, "bsvd", on->name);
    factors f = factors_new(&t->a, false);
    if (worked(run_bsvd(&on->context, &state->settings, &t->a, &f), r->failure)) {
        r->hash = hash_factors(HASH_START, &f);
        count_statuses(r, &f);
        rules_check(&t->a, ordinary, &f, r->broken);
        state->ours[d] = (factors){.u = matrices_selected(&f.u, ordinary),
                                   .s = matrices_selected(&f.s, ordinary),
                                   .vh = matrices_selected(&f.vh, ordinary)};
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

static void add_product(rebuilt *r, const bsvd_context *context, multiplier *multiply,
                        const matrices *a, const factors *f) {
    if (r->failure[0])
        return;
    matrices product = matrices_new(a->dtype, a->count, a->rows, a->cols);
    if (worked(rebuild(context, multiply, f, &product), r->failure)) {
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
    const bsvd_context *context = &state->m->devices[d].context;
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
        add_product(&r->product, context, multiply_by_bsvd, a, &f);
    if (context == state->peer_gpu && a->dtype == BSVD_FLOAT32) {
        add_product(&t->cublas, context, PEERS.multiply, a, &f);
        add_product(&t->cublas_tf32, context, PEERS.multiply_tf32, a, &f);
    }
}

static void measure_peers(run *state, const matrices *a, const long double *exact) {
    result *gesvd = &state->t->results[state->t->devices];
    double seconds;
    factors f = gesvd_factors(a, &seconds);
    state->gesvd_seconds += seconds;
    count_statuses(gesvd, &f);
    add_errors(gesvd, a, &f, exact);
    result *cusolver = gesvd + 1;
    if (state->peer_gpu && !cusolver->failure[0] &&
        worked(PEERS.svd(state->peer_gpu, a, &f), cusolver->failure)) {
        count_statuses(cusolver, &f);
        add_errors(cusolver, a, &f, exact);
    }
    factors_free(&f);
}

static void measure_all(run *state) {
    const trial *t = state->t;
    const int64_t count = state->a.count;
    const int64_t chunk = smaller(1 + CHUNK_ENTRIES / (t->a.rows * t->a.cols), PEER_MAX_BATCH);
    for (int64_t first = 0; first < count; first += chunk) {
        progress_stage("measuring", (double)first / (double)count);
        const matrices a = matrices_view(&state->a, first, smaller(chunk, count - first));
        const bool shown = !state->o->summary && smaller(a.rows, a.cols) <= REFERENCE_SIDE;
        long double *exact = t->graded || shown ? reference_values(&a) : NULL;
        for (int d = 0; d < t->devices; d++)
            if (!t->results[d].failure[0])
                measure_ours(state, d, first, &a, exact);
        measure_peers(state, &a, exact);
        free(exact);
    }
}

static void set_time(result *r, double seconds, int64_t count) {
    r->nanoseconds = 1e9 * seconds / (double)count;
    r->timed_count = count;
}

static int64_t timed_count(const run *state, const bsvd_context *context) {
    const matrices one = matrices_view(&state->a, 0, 1);
    int64_t wanted = state->o->repeat_to;
    if (wanted == 0 && context->backend == BSVD_CUDA)
        wanted = (int64_t)(GPU_FILL_BYTES / matrices_bytes(&one));
    return wanted > state->a.count ? wanted : state->a.count;
}

static bool sample_gesvd(void *a, double *seconds) {
    factors f = gesvd_factors(a, seconds);
    factors_free(&f);
    return true;
}

static void time_all(run *state) {
    result *r = state->t->results;
    double seconds = 0;
    for (int d = 0; d < state->m->count; d++, r++) {
        progress_stage("timing", 0);
        const bsvd_context *context = &state->m->devices[d].context;
        const int64_t count = timed_count(state, context);
        if (!r->failure[0] &&
            worked(run_bsvd_timed(context, &state->settings, &state->a, count, &seconds),
                   r->failure))
            set_time(r, seconds, count);
    }
    /* A long first pass has warmed itself up. */
    if (state->gesvd_seconds < 0.25)
        best_seconds(sample_gesvd, &state->a, &state->gesvd_seconds);
    set_time(r, state->gesvd_seconds, state->a.count);
    result *cusolver = r + 1;
    if (PEERS.time_svd && state->peer_gpu && !cusolver->failure[0]) {
        const int64_t count = smaller(timed_count(state, state->peer_gpu), PEER_MAX_BATCH);
        if (worked(PEERS.time_svd(state->peer_gpu, &state->a, count, &seconds), cusolver->failure))
            set_time(cusolver, seconds, count);
    }
}

void trial_run(trial *t, const machine *m, const options *o) {
    run state = {t, m, o,
                 .settings = {.size = sizeof(bsvd_options), .max_sweeps = (int32_t)o->max_sweeps}};
    bool *ordinary = rules_classify(t);
    state.a = matrices_selected(&t->a, ordinary);
    t->devices = m->count;
    for (int d = 0; d < m->count; d++) {
        progress_stage("decomposing", 0);
        decompose(&state, d, ordinary);
    }
    free(ordinary);

    add_result(t, "gesvd", "cpu");
    t->cublas.error = t->cublas_tf32.error = NAN;
    if (PEERS.svd && m->peer_gpu && !o->summary) {
        state.peer_gpu = &m->peer_gpu->context;
        add_result(t, "cuSOLVER", m->peer_gpu->name);
    }
    measure_all(&state);
    if (!o->summary && state.a.count > 0)
        time_all(&state);

    for (int d = 0; d < m->count; d++)
        factors_free(&state.ours[d]);
    matrices_free(&state.a);
}
