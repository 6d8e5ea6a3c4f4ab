/* bsvd-accuracy: runs files and generated families through bsvd and its peers, and judges bsvd. */
#include "progress.h"
#include "report.h"
#include "support/bounds.h"
#include "support/npy.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct program {
    options o;
    machine m;
    const report *output;
    int64_t tally[OUTCOME_COUNT];
} program;

static void announce(const trial *t) {
    progress_next_batch(t->input, t->a.rows, t->a.cols, dtype_name(t->a.dtype));
}

static void conclude(program *p, const trial *t) {
    verdict v;
    judge(t, &v);
    p->tally[v.outcome]++;
    progress_clear();
    p->output->add(t, &v);
    fflush(stdout);
}

static void run_file(program *p, const char *path) {
    trial t = {.input = path};
    matrices stored;
    if (!npy_read(path, &stored, t.refusal)) {
        announce(&t);
        conclude(p, &t);
        return;
    }
    for (int i = 0; i == 0 || i < p->o.chosen.dtype_count; i++) {
        t = (trial){.input = path, .a = stored, .factor = BOUND_REAL_DATA_FACTOR};
        t.a.dtype = p->o.chosen.dtype_count > 0 ? p->o.chosen.dtypes[i] : stored.dtype;
        announce(&t);
        matrices converted = {0};
        if (trial_admit(&t, &p->m)) {
            if (t.a.dtype != stored.dtype)
                t.a = converted = matrices_converted(&stored, t.a.dtype);
            trial_run(&t, &p->m, &p->o);
        }
        conclude(p, &t);
        matrices_free(&converted);
    }
    matrices_free(&stored);
}

/* Enough matrices for a steady worst case, and few enough for about a second of work; a summary
 * has many shapes to get through. The floor of 16 gives way above 100x100 or 110,000x3. */
static int64_t default_count(const options *o, int64_t rows, int64_t cols) {
    const int64_t count = (o->summary ? 1 << 15 : 1 << 17) / (rows * cols);
    const double work = (double)rows * (double)cols * fmin((double)rows, (double)cols);
    const int64_t least = (int64_t)fmax(2, fmin(16, 16e6 / work));
    return count > 10000 ? 10000 : count < least ? least : count;
}

static void run_generated(void *state, const scaled_family *f, matrices shape) {
    program *p = state;
    const bsvd_dtype dtype = shape.dtype;
    const int64_t rows = shape.rows, cols = shape.cols;
    const int64_t count = p->o.count ? p->o.count : default_count(&p->o, rows, cols);
    trial t = {.input = f->name,
               .a = {NULL, dtype, count, rows, cols},
               .factor = bound_family_factor(f->kind, rows, cols),
               .graded = f->kind == FAMILY_GRADED && rows >= cols};
    announce(&t);
    if (trial_admit(&t, &p->m)) {
        progress_stage("generating", 0);
        t.a = family_generate(f->kind, f->scale, dtype, count, rows, cols,
                              (uint64_t)p->o.chosen.seed);
        trial_run(&t, &p->m, &p->o);
    }
    conclude(p, &t);
    matrices_free(&t.a);
}

static int run_all(program *p) {
    const options *o = &p->o;
    const int code = machine_open(&o->chosen, &p->m);
    if (code != 0)
        return code;
    p->output = o->chosen.json ? &REPORT_JSON : o->summary ? &REPORT_SUMMARY : &REPORT_TABLE;
    p->output->begin(&p->m, o);
    progress_start(choices_batch_count(&o->chosen));
    for (int i = 0; i < o->chosen.file_count; i++)
        run_file(p, o->chosen.files[i]);
    choices_generate(&o->chosen, run_generated, p);
    p->output->end(p->tally);
    return exit_code(p->tally);
}

int main(int argc, char **argv) {
    static program p;
    int code = EXIT_SUCCESS;
    if (!options_parse(argc, argv, &p.o))
        code = EXIT_BAD_INPUT;
    else if (p.o.chosen.help)
        options_print_help();
    else
        code = run_all(&p);
    free(p.o.chosen.files);
    return code;
}
