#include "measure.h"

#include "check.h"
#include "support/device.h"

#include <stdlib.h>

enum {
    LEAST_SAMPLES = 3,
    USUAL_SAMPLES = 5,
    MOST_SAMPLES = 25,
    GPU_LEAST_BATCH = 4096, /* many waves, even where a matrix takes a whole block */
    CPU_LANES = 16,
    CACHE_LINE = 64,
    /* Memory hardly matters to a solver that takes this many times the floor. */
    COMPUTE_BOUND = 20
};

/* A sample holds enough calls to last this long, so that reading the clock does not matter. */
static const double LEAST_SAMPLE_SECONDS = 5e-4;

static int ascending(const void *left, const void *right) {
    const double x = *(const double *)left, y = *(const double *)right;
    return (x > y) - (x < y);
}

static double quartile(const double *sorted, int count, int which) {
    const int below = (count - 1) * which / 4, quarters = (count - 1) * which % 4;
    return sorted[below] + (quarters ? (sorted[below + 1] - sorted[below]) * quarters / 4 : 0);
}

static quartiles quartiles_of(double *times, int count) {
    qsort(times, (size_t)count, sizeof *times, ascending);
    return (quartiles){quartile(times, count, 1), quartile(times, count, 2),
                       quartile(times, count, 3)};
}

static bool copy_once(void *argument) {
    const device *on = argument;
    return device_queue_copy(&on->context, on->data.start, on->cache_filler.start,
                             on->cache_filler.bytes);
}

bool measure_copy_rate(device *on, int64_t mebibytes) {
    on->data_limit = (size_t)(mebibytes ? mebibytes : is_gpu(on) ? 1024 : 512) << 20;
    /* A GPU's first copies run while its clocks still rise. */
    const int copies = is_gpu(on) ? DEVICE_MAX_TIMES : 5;
    double seconds[DEVICE_MAX_TIMES];
    if (!buffer_reserve(on, &on->data, on->data_limit + on->data_limit / 8) ||
        !buffer_reserve(on, &on->cache_filler, on->data_limit / 2) ||
        !device_time(&on->context, copy_once, on, copies, seconds))
        return false;
    on->copy_rate = 2 * (double)on->cache_filler.bytes / quartiles_of(seconds, copies).median;
    return true;
}

static bool flush_cache(const device *on) {
    if (is_gpu(on))
        return device_fill(&on->context, on->cache_filler.start, 0x5a, on->cache_filler.bytes);
    /* A large memset would bypass the cache, so this reads. */
    const volatile char *filler = on->cache_filler.start;
    for (size_t at = 0; at < on->cache_filler.bytes; at += CACHE_LINE)
        (void)filler[at];
    return true;
}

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
    return ok && device_time(&j->context, run_sample, &once, 1, seconds);
}

static double clamp(double x, double least, double most) { return fmax(least, fmin(x, most)); }

/* bsvd gets the count that was asked for. Otherwise a batch starts at the least that fills the
 * device, and grows until a call has its share of the time, or the data is as large as allowed. */
static bool size_batch(const speed_case *c, job *j, int64_t *count, double *seconds) {
    const task *t = &j->t;
    const bool exact = c->count > 0 && j->who->is_bsvd;
    const double lanes = j->who->is_bsvd ? (double)CPU_LANES * t->threads : 1;
    const double unit = is_gpu(t->on) ? 64 : lanes, share = c->seconds / USUAL_SAMPLES;
    double most = (double)c->count;
    if (c->count == 0) {
        most = fmax(1, floor((double)t->on->data_limit / job_bytes(j)));
        most -= most > unit ? fmod(most, unit) : 0;
    }
    if (j->who->largest_batch > 0)
        most = fmin(most, (double)j->who->largest_batch);
    double size = exact ? most : fmin(most, is_gpu(t->on) ? GPU_LEAST_BATCH : lanes);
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
    const double fitting = floor((double)j->t.on->data_limit / job_bytes(j) / (double)j->count);
    return j->who->overwrites_input ? calls : (int64_t)clamp(fitting, 1, (double)calls);
}

static bool check_and_time(const speed_case *c, job *j, result *r) {
    const task *t = &j->t;
    double call_seconds, seconds[MOST_SAMPLES];
    if (!size_batch(c, j, &r->count, &call_seconds))
        return false;
    r->workspace_bytes = j->workspace_bytes;
    finding found;
    if (!check(j, &found))
        return false;
    r->error = found.error;
    if (found.fault) {
        r->outcome = MISSED;
        snprintf(r->problem, sizeof r->problem, "%s", found.fault);
        if (j->who->is_bsvd)
            return true;
    }

    const double least = fmin(LEAST_SAMPLE_SECONDS, c->seconds / USUAL_SAMPLES);
    sample s = {j, (int64_t)ceil(least / fmax(call_seconds, 1e-7))};
    const int samples = (int)clamp(round(c->seconds / ((double)s.calls * call_seconds)),
                                   LEAST_SAMPLES, MOST_SAMPLES);
    const bool cache_matters =
        is_gpu(t->on) || call_seconds < COMPUTE_BOUND * floor_seconds(t) * (double)r->count;
    if (!job_load(j, r->count, batches_for(j, s.calls * samples)) ||
        (cache_matters && !flush_cache(t->on)) ||
        !device_time(&j->context, run_sample, &s, samples, seconds))
        return false;
    for (int i = 0; i < samples; i++)
        seconds[i] /= (double)s.calls * (double)r->count;
    r->samples = samples;
    r->seconds = quartiles_of(seconds, samples);
    return true;
}

static result measure(const speed_case *c, const solver *who) {
    result r = result_new(who, PASSED);
    job j = job_new(who, &c->t);
    const bool accepted = !who->is_bsvd || bsvd_accepts(&c->t, 1);
    if (!accepted || !check_and_time(c, &j, &r)) {
        r.outcome = accepted ? FAILED : REFUSED;
        snprintf(r.problem, sizeof r.problem, "%s", device_error());
    }
    return r;
}

void measure_case(speed_case *c, unsigned peers) {
    for (int i = 0; SOLVERS[i] && c->outcome != REFUSED; i++) {
        const solver *who = SOLVERS[i];
        if (!(who->is_bsvd || peers >> i & 1) || (who->accepts && !who->accepts(&c->t)))
            continue;
        result *r = &c->results[c->result_count++];
        *r = measure(c, who);
        if (who->is_bsvd && r->outcome > c->outcome)
            c->outcome = r->outcome;
        if (!who->is_bsvd && r->samples > 0 &&
            (!c->fastest_peer || r->seconds.median < c->fastest_peer->seconds.median))
            c->fastest_peer = r;
    }
}
