/* bsvd-speed: checks and times bsvd's operations beside its peers. */
#include "common/json.h"
#include "common/text.h"
#include "options.h"
#include "pool.h"
#include "report.h"
#include "save.h"
#include "support/device.h"
#include "support/npy.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Other families are slower to generate than Gaussian matrices, so their pools are smaller. */
enum { FAMILY_POOL_ENTRIES = 1 << 16 };

typedef struct program {
    options o;
    machine m;
    station stations[MAX_DEVICES];
    FILE *json; /* or NULL */
    int64_t tally[OUTCOME_COUNT];
} program;

/* A selection on one device. */
typedef struct part {
    program *p;
    const selection *cases;
    unsigned peers;
    task t; /* what its cases share */
} part;

static void conclude(program *p, const race *r) {
    p->tally[r->outcome]++;
    if (p->json)
        json_add(r);
    if (p->json != stdout)
        table_add(r);
    fflush(NULL);
}

static void run_case(const part *in, const task *t) {
    race r = {.t = *t};
    for (int i = 0; CONTENDERS[i].name && r.outcome != REFUSED; i++) {
        const contender *who = &CONTENDERS[i];
        if (!(who->ours || in->peers >> i & 1) || (who->enters && !who->enters(t)))
            continue;
        const result *latest = &r.results[r.count];
        r.results[r.count++] = measure(who, t);
        if (who->ours && latest->outcome > r.outcome)
            r.outcome = latest->outcome;
        if (!who->ours && latest->samples > 0 &&
            (!r.fastest_peer || latest->seconds.median < r.fastest_peer->seconds.median))
            r.fastest_peer = latest;
    }
    conclude(in->p, &r);
}

static void run_input(const part *in, const char *name, const matrices *a) {
    const selection *s = in->cases;
    task t = in->t;
    t.input = name;
    t.a = *a;
    for (int op = 0; op < s->operation_count; op++)
        for (int order = 0; order < s->layout_count; order++)
            for (int count = 0; count < s->count_count; count++) {
                t.op = s->operations[op].op;
                t.passes = s->operations[op].passes;
                t.arranged = s->layouts[order];
                t.count = s->counts[count];
                run_case(in, &t);
            }
}

static void refuse(const part *in, const char *path, const char *why) {
    race r = {{.section = in->t.section, .input = path}, .count = 1, .outcome = REFUSED};
    r.results[0] = (result){CONTENDERS, REFUSED, .seconds = {NAN, NAN, NAN}, .error = NAN};
    snprintf(r.results[0].problem, MESSAGE_SIZE, "%s", why);
    conclude(in->p, &r);
}

/* Matrices that are not finite would flatter bsvd, which skips them, and may hang a peer. */
static matrices finite_part(const matrices *stored, bsvd_dtype dtype) {
    if (matrices_bytes(stored) == 0) /* there may be any number of such matrices */
        return (matrices){0};
    matrices all = matrices_converted(stored, dtype);
    bool *finite = checked_alloc(all.count, sizeof *finite);
    for (int64_t b = 0; b < all.count; b++)
        finite[b] = matrix_is_finite(&all, b);
    const matrices kept = matrices_selected(&all, finite);
    free(finite);
    matrices_free(&all);
    return kept;
}

static void run_file(const part *in, const char *path) {
    const choices *c = &in->cases->chosen;
    matrices stored;
    char message[NPY_MESSAGE_SIZE];
    if (!npy_read(path, &stored, message)) {
        refuse(in, path, message);
        return;
    }
    for (int i = 0; i == 0 || i < c->dtype_count; i++) {
        matrices a = finite_part(&stored, c->dtype_count > 0 ? c->dtypes[i] : stored.dtype);
        if (matrices_bytes(&a) > 0)
            run_input(in, path, &a);
        else
            refuse(in, path, "it has no finite matrix with entries");
        matrices_free(&a);
    }
    matrices_free(&stored);
}

static void run_generated(void *state, const scaled_family *f, matrices a) {
    const part *in = state;
    if (f->kind != FAMILY_GAUSSIAN)
        a = family_generate(f->kind, f->scale, a.dtype,
                            pool_count(FAMILY_POOL_ENTRIES, a.rows, a.cols), a.rows, a.cols,
                            in->t.seed);
    run_input(in, f->name, &a);
    matrices_free(&a);
}

static void run_part(part *in) {
    const choices *c = &in->cases->chosen;
    for (int i = 0; i < c->file_count; i++)
        run_file(in, c->files[i]);
    choices_generate(c, run_generated, in);
}

static int32_t threads_of(const bsvd_context *context) {
    int32_t threads = 0;
    return context->backend == BSVD_CPU && bsvd_cpu_info(context, NULL, &threads) == BSVD_OK
               ? threads
               : 0;
}

static void run_line(program *p, station *at, const section *line, const selection *cases) {
    if (line->devices == (is_gpu(at) ? CPU_ONLY : GPU_ONLY))
        return;
    part in = {p, cases, line->without_peers ? 0 : p->o.peers,
               .t = {line->name, at, threads_of(&at->on->context),
                     .seconds = 1e-3 * (double)p->o.milliseconds * line->weight,
                     .seed = (uint64_t)cases->chosen.seed}};
    if (!line->scales_threads) {
        run_part(&in);
        return;
    }
    const int32_t cores = threads_of(&(bsvd_context){.size = sizeof(bsvd_context)});
    for (in.t.threads = 1; in.t.threads < cores;) {
        in.t.threads = 2 * in.t.threads < cores ? 2 * in.t.threads : cores;
        run_part(&in);
    }
}

static void run_station(program *p, station *at) {
    for (int i = 0; SECTIONS[i].name; i++)
        if (p->o.sections >> i & 1) {
            const selection cases = options_section(&p->o, &SECTIONS[i]);
            run_line(p, at, &SECTIONS[i], &cases);
        }
    run_line(p, at, &(section){"chosen", .weight = 1}, &p->o.own);
}

static int run_all(program *p) {
    const choices *chosen = &p->o.own.chosen;
    for (int d = 0; d < p->m.count; d++)
        if (!station_open(&p->stations[d], &p->m.devices[d], (size_t)p->o.mebibytes << 20)) {
            fprintf(stderr, "%s: cannot run on %s: %s\n", PROGRAM_NAME, p->m.devices[d].name,
                    device_error());
            return EXIT_RUN_FAILED;
        }
    if (p->json)
        json_begin(p->json, &p->m, chosen, p->stations);
    if (p->json != stdout)
        table_begin(&p->m, chosen, p->stations);
    for (int d = 0; d < p->m.count; d++)
        run_station(p, &p->stations[d]);
    if (p->json)
        json_end(p->tally);
    if (p->json != stdout)
        print_tally(p->tally, "cases");
    return exit_code(p->tally);
}

static int cannot_save(const program *p, int code) {
    fprintf(stderr, "%s: could not write %s: %s\n", PROGRAM_NAME, p->o.save, strerror(errno));
    return code;
}

static int open_and_run(program *p) {
    int code = machine_open(&p->o.own.chosen, &p->m);
    if (code != 0)
        return code;
    p->json = p->o.save ? save_open(p->o.save) : p->o.own.chosen.json ? stdout : NULL;
    if (p->o.save && !p->json)
        return cannot_save(p, EXIT_BAD_INPUT);
    code = run_all(p);
    for (int d = 0; d < p->m.count && p->stations[d].on; d++)
        station_close(&p->stations[d]);
    if (p->o.save && !save_close(p->json))
        return cannot_save(p, code == EXIT_MISSED ? code : EXIT_RUN_FAILED);
    return code;
}

int main(int argc, char **argv) {
    static program p;
    int code = EXIT_SUCCESS;
    if (!options_parse(argc, argv, &p.o))
        code = EXIT_BAD_INPUT;
    else if (p.o.own.chosen.help)
        options_print_help();
    else
        code = open_and_run(&p);
    free(p.o.own.chosen.files);
    return code;
}
