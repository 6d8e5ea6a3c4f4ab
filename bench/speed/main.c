/* bsvd-speed: checks and times bsvd's operations beside its peers. */
#include "common/inputs.h"
#include "options.h"
#include "report.h"
#include "save.h"

#include <err.h>
#include <stdlib.h>

/* Other families are slower to generate than Gaussian matrices, so their pools are smaller. */
enum { FAMILY_POOL_ENTRIES = 1 << 16 };

static options o;
static report output = {"bsvd-speed", .entries = "cases"};

/* One line of a section on one device. */
typedef struct section_run {
    const section *line;
    const selection *cases;
    device *on;
    int32_t threads;
} section_run;

static void run_cases(const section_run *run, int op, const char *name, const matrices *a) {
    const selection *s = run->cases;
    for (int l = 0; l < s->layout_count; l++)
        for (int count = 0; count < s->count_count; count++) {
            const task t = {run->on,
                            run->threads,
                            s->operations[op].op,
                            s->operations[op].passes,
                            s->layouts[l],
                            *a,
                            .seed = (uint64_t)s->common.seed};
            speed_case c = {run->line->name, name, t, s->counts[count],
                            .seconds = 1e-3 * (double)o.milliseconds * run->line->weight};
            measure_case(&c, run->line->without_peers ? 0 : o.peers);
            speed_report_add(&output, &c);
        }
}

static void refuse(const section_run *run, const char *path, const char *why) {
    speed_case c = {run->line->name, path, .result_count = 1, .outcome = REFUSED};
    c.results[0] = result_new(&BSVD, REFUSED);
    snprintf(c.results[0].problem, MESSAGE_SIZE, "%s", why);
    speed_report_add(&output, &c);
}

/* Matrices that are not finite would flatter bsvd, which skips them, and may hang a peer. */
static matrices finite_part(const matrices *all) {
    bool *finite = checked_alloc(all->count, sizeof *finite);
    for (int64_t b = 0; b < all->count; b++)
        finite[b] = matrix_is_finite(all, b);
    const matrices kept = matrices_selected(all, finite);
    free(finite);
    return kept;
}

static void run_input(void *state, const input *in) {
    const section_run *run = state;
    if (in->problem) {
        refuse(run, in->name, in->problem);
        return;
    }
    const scaled_family *f = in->family;
    const bool generated = f && f->kind != FAMILY_GAUSSIAN;
    matrices pools[2] = {f ? in->a : finite_part(&in->a)}; /* the second is generated symmetric */
    const bool empty = !f && pools[0].count == 0;
    if (empty)
        refuse(run, in->name, "it has no finite matrix");
    for (int op = 0; !empty && op < run->cases->operation_count; op++) {
        const bool symmetric = generated && run->cases->operations[op].op->symmetric;
        if (generated && !pools[symmetric].data)
            pools[symmetric] =
                input_generate(in, symmetric, 1 + FAMILY_POOL_ENTRIES / (in->a.rows * in->a.cols),
                               o.own.common.seed);
        run_cases(run, op, in->name, &pools[symmetric]);
    }
    matrices_free(&pools[0]);
    matrices_free(&pools[1]);
}

static void run_line(device *on, const section *line, const selection *cases) {
    if (line->devices == (is_gpu(on) ? CPU_ONLY : GPU_ONLY))
        return;
    section_run run = {line, cases, on, on->threads};
    if (!line->scales_threads) {
        inputs_visit(&cases->common, run_input, &run);
        return;
    }
    int32_t most = 0;
    bsvd_cpu_info(NULL, NULL, &most);
    for (run.threads = 1; run.threads < most;) {
        run.threads = 2 * run.threads < most ? 2 * run.threads : most;
        inputs_visit(&cases->common, run_input, &run);
    }
}

int main(int argc, char **argv) {
    static machine m;
    options_parse(argc, argv, &o);
    machine_open(&o.own.common, &m);
    output.json = o.save ? save_open(o.save) : o.own.common.json ? stdout : NULL;
    if (o.save && !output.json)
        err(EXIT_BAD_INPUT, "could not write %s", o.save);
    for (device *on = m.devices; on < m.devices + m.count; on++)
        if (!measure_copy_rate(on, o.mebibytes))
            cannot_run_on(on);

    speed_report_begin(&output, &m, &o.own.common);
    for (device *on = m.devices; on < m.devices + m.count; on++) {
        for (int i = 0; SECTIONS[i].name; i++)
            if (o.sections >> i & 1) {
                const selection cases = options_section(&o, &SECTIONS[i]);
                run_line(on, &SECTIONS[i], &cases);
            }
        run_line(on, &(section){"chosen", .weight = 1}, &o.own);
    }
    const int code = report_end(&output);
    if (o.save && !save_close(output.json))
        err(code == EXIT_MISSED ? code : EXIT_RUN_FAILED, "could not write %s", o.save);
    return code;
}
