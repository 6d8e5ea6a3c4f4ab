/* bsvd-accuracy: runs files and generated families through bsvd and its peers, and judges bsvd. */
#include "common/inputs.h"
#include "progress.h"
#include "report.h"
#include "solve.h"
#include "support/bounds.h"
#include "support/device.h"
#include "verdict.h"

#include <math.h>

static options o;
static machine m;
static report output = {"bsvd-accuracy", .entries = "batches"};

/* Enough matrices for a steady worst case, and few enough for about a second of work; a summary
 * has many shapes to get through. There are at least 16, but fewer above 100x100 or 110,000x3. */
static int64_t default_count(int64_t rows, int64_t cols) {
    const int64_t count = (o.summary ? 1 << 15 : 1 << 17) / (rows * cols);
    const double work = (double)rows * (double)cols * fmin((double)rows, (double)cols);
    const int64_t least = (int64_t)fmax(2, fmin(16, 16e6 / work));
    return count > 10000 ? 10000 : count < least ? least : count;
}

/* Why bsvd refuses a batch of this size; or NULL. */
static const char *refusal_of(const matrices *a) {
    for (device *on = m.devices; on < m.devices + m.count; on++) {
        const task t = factor_task(on, a, &o);
        if (!bsvd_accepts(&t, a->count))
            return device_error();
    }
    return NULL;
}

static void run_input(void *unused, const input *in) {
    (void)unused;
    const scaled_family *f = in->family;
    const int64_t rows = in->a.rows, cols = in->a.cols;
    trial t = {in->name, in->a, BOUND_REAL_DATA_FACTOR, o.eigh, .of_bound = NAN};
    if (f)
        t.a.count = o.count ? o.count : default_count(rows, cols);
    if (o.eigh) {
        t.factor = BOUND_EIGH_FACTOR;
    } else if (f) {
        t.factor = bound_family_factor(f->kind, rows, cols);
        t.graded = f->kind == FAMILY_GRADED && rows >= cols;
    }
    progress_next_batch(t.input, &t.a);
    const char *refusal = in->problem ? in->problem : refusal_of(&t.a);
    if (refusal) {
        add_problem(&t, REFUSED, "%s", refusal);
    } else {
        progress_stage("preparing", 0);
        if (f)
            t.a = input_generate(in, o.eigh, t.a.count, o.common.seed);
        else if (o.eigh)
            matrices_mirror(&t.a);
        trial_run(&t, &m, &o);
        judge(&t);
    }
    progress_clear();
    if (prints_table(&output))
        (o.summary ? summary_add : table_add)(&t);
    report_add(&output, t.outcome, trial_json(&t));
    if (f)
        matrices_free(&t.a);
}

int main(int argc, char **argv) {
    options_parse(argc, argv, &o);
    machine_open(&o.common, &m);
    output.json = o.common.json ? stdout : NULL;
    report_begin(&output, &m, &o.common, json_pack("{ss}", "operation", o.eigh ? "eigh" : "svd"));
    if (prints_table(&output))
        (o.summary ? summary_begin : table_begin)();
    progress_start(inputs_count(&o.common));
    inputs_visit(&o.common, run_input, NULL);
    summary_end_line();
    return report_end(&output);
}
