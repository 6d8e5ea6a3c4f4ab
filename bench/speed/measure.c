#include "measure.h"

#include "check.h"
#include "support/device.h"

#include <math.h>
#include <stdio.h>

enum {
    LEAST_SAMPLES = 3,
    USUAL_SAMPLES = 5,
    MOST_SAMPLES = 25,
    GPU_LEAST_BATCH = 4096, /* many waves, even where a matrix takes a whole block */
    CPU_LANES = 16,
    /* Memory hardly matters to a contender that takes this many times the floor. */
    COMPUTE_BOUND = 20
};

/* A sample holds enough calls to last this long, beside which reading the clock is nothing. */
static const double LEAST_SAMPLE_SECONDS = 5e-4;

typedef struct sample {
    job *j;
    int64_t calls;
} sample;

static bool run_sample(void *argument) {
    const sample *s = argument;
    for (int64_t i = 0; i < s->calls; i++)
        if (!job_call(s->j))
            return false;
    return true;
}

/* Loads one batch and times a call. The first call of all loads code, and so is repeated. */
static bool probe(job *j, int64_t count, bool first, double *seconds) {
    sample once = {j, 1};
    bool ok = job_load(j, count, 1);
    if (first)
        ok = ok && job_call(j) &&
             (j->who->overwrites_input ? job_load(j, count, 1) : device_synchronize(&j->context));
    return ok && device_time(&j->context, run_sample, &once, seconds);
}

static double clamp(double x, double least, double most) { return fmax(least, fmin(x, most)); }

/* bsvd gets the count that was asked for. Otherwise a batch starts at the least that fills the
 * device, and grows until a call has its share of the time, or the data is as large as allowed. */
static bool size_batch(job *j, int64_t *count, double *seconds) {
    const task *t = &j->t;
    const bool exact = t->count > 0 && j->who->ours;
    const double lanes = j->who->ours ? (double)CPU_LANES * t->threads : 1;
    const double unit = is_gpu(t->at) ? 64 : lanes, share = t->seconds / USUAL_SAMPLES;
    double most = (double)t->count;
    if (t->count == 0) {
        most = fmax(1, floor((double)t->at->data_bytes / job_bytes(j)));
        most -= most > unit ? fmod(most, unit) : 0;
    }
    if (j->who->largest_batch > 0)
        most = fmin(most, (double)j->who->largest_batch);
    double size = exact ? most : fmin(most, is_gpu(t->at) ? GPU_LEAST_BATCH : lanes);
    for (bool first = true;; first = false) {
        *count = (int64_t)size;
        if (!probe(j, *count, first, seconds))
            return false;
        if (size == most || *seconds > share / 2)
            return true;
        size = fmin(most, unit * floor(size * share / fmax(*seconds, 1e-9) / unit));
    }
}

/* Each call gets a batch of its own, as far as the memory goes, and always if it destroys that. */
static int64_t batches_for(const job *j, int64_t calls) {
    const double fitting = floor((double)j->t.at->data_bytes / job_bytes(j) / (double)j->count);
    return j->who->overwrites_input ? calls : (int64_t)clamp(fitting, 1, (double)calls);
}

static bool check_and_time(job *j, result *r) {
    const task *t = &j->t;
    double call_seconds, seconds[MOST_SAMPLES];
    if (!size_batch(j, &r->count, &call_seconds))
        return false;
    r->workspace_bytes = j->workspace_bytes;
    finding found;
    if (!check(j, &found))
        return false;
    r->error = found.error;
    if (found.fault) {
        r->outcome = MISSED;
        snprintf(r->problem, sizeof r->problem, "%s", found.fault);
        if (j->who->ours)
            return true;
    }

    const double least = fmin(LEAST_SAMPLE_SECONDS, t->seconds / USUAL_SAMPLES);
    sample s = {j, (int64_t)ceil(least / fmax(call_seconds, 1e-7))};
    const int samples = (int)clamp(round(t->seconds / ((double)s.calls * call_seconds)),
                                   LEAST_SAMPLES, MOST_SAMPLES);
    const bool cache_matters =
        is_gpu(t->at) || call_seconds < COMPUTE_BOUND * task_floor(t) * (double)r->count;
    if (!job_load(j, r->count, batches_for(j, s.calls * samples)) ||
        (cache_matters && !station_evict(t->at)) ||
        !device_times(&j->context, run_sample, &s, samples, seconds))
        return false;
    for (int i = 0; i < samples; i++)
        seconds[i] /= (double)s.calls * (double)r->count;
    r->samples = samples;
    r->seconds = spread_of(seconds, samples);
    return true;
}

result measure(const contender *who, const task *t) {
    result r = {who, PASSED, .seconds = {NAN, NAN, NAN}, .error = NAN};
    job j = job_new(who, t);
    size_t unused = 0;
    /* A query needs no memory, so a shape that bsvd refuses is never allocated. */
    const bool admitted = !who->ours || who->plan(&j, &unused);
    if (!admitted || !check_and_time(&j, &r)) {
        r.outcome = admitted ? FAILED : REFUSED;
        snprintf(r.problem, sizeof r.problem, "%s", device_error());
    }
    return r;
}
