#include "report.h"

#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void table_begin(const machine *m, const choices *chosen, const station *stations) {
    print_machine(m, chosen);
    for (const station *s = stations; s < stations + m->count; s++)
        printf("%s copies %.4g GB/s, read plus written%s: %s\n", s->on->name, 1e-9 * s->copy_rate,
               is_gpu(s) ? "" : ", on one thread", s->model);
    for (const peer_library *library = PEER_LIBRARIES; library->name; library++)
        printf("%s is built as: %s\n", library->name, library->build());
    if (ABSENT_PEERS[0])
        printf("Peers that this build lacks:%s\n", ABSENT_PEERS);
    puts("  ns/matrix  the median               floor  ns to move the bytes at the copy rate\n"
         "  spread     quartile range, over it  ratio  bsvd over the floor; others over bsvd\n"
         "  error      relative, in a sample    work   bytes of workspace for the batch");
}

static void print_heading(const task *t) {
    static const char *section;
    static const station *at;
    if (section && strcmp(section, t->section) == 0 && at == t->at)
        return;
    section = t->section;
    at = t->at;
    char title[2 * NAME_SIZE];
    snprintf(title, sizeof title, "== %s, on %s", section, at->on->name);
    printf("\n%-44s %-16s%9s%10s%7s%9s%8s%9s%10s\n", title, "solver", "batch", "ns/matrix",
           "spread", "floor", "ratio", "error", "work");
}

/* Only what differs from the usual is named. */
static void print_case(const task *t) {
    char label[256];
    int length = snprintf(label, sizeof label, "%s%s %" PRId64 "x%" PRId64 " %s", t->op->name,
                          pass_suffix(t->passes), t->a.rows, t->a.cols, dtype_name(t->a.dtype));
    if (t->a.data)
        length +=
            snprintf(label + length, sizeof label - (size_t)length, " %.64s", short_name(t->input));
    if (t->arranged != ARRANGEMENTS)
        length += snprintf(label + length, sizeof label - (size_t)length, " %s", t->arranged->name);
    if (t->threads > 1)
        snprintf(label + length, sizeof label - (size_t)length, ", %d threads", (int)t->threads);
    printf("%-44s ", label);
}

static void print_result(const race *whole, const result *r) {
    printf("%-16s", r->who->name);
    if (r->outcome == FAILED || r->outcome == REFUSED) {
        printf(" did not run: %s\n", r->problem);
        return;
    }
    const double median = r->seconds.median, floor_seconds = task_floor(&whole->t);
    const bool first = r == whole->results;
    printf("%9" PRId64, r->count);
    print_number(10, 1e9 * median);
    if (r->samples > 0)
        printf("%6.1f%%", 100 * (r->seconds.high - r->seconds.low) / median);
    else
        printf("%7s", "-");
    print_number(9, first ? 1e9 * floor_seconds : NAN);
    print_number(8, median / (first ? floor_seconds : whole->results[0].seconds.median));
    if (isnan(r->error))
        printf("%9s", "-");
    else
        printf("%9.1e", r->error);
    printf(" %9zu", r->workspace_bytes);
    if (r == whole->fastest_peer)
        fputs("  fastest peer", stdout);
    if (r->outcome == MISSED)
        printf("  %s: %s", r->who->ours ? "WRONG" : "inexact", r->problem);
    putchar('\n');
}

void table_add(const race *r) {
    if (!r->t.at) {
        printf("\n%s: refused: %s\n", r->t.input, r->results[0].problem);
        return;
    }
    print_heading(&r->t);
    print_case(&r->t);
    for (int i = 0; i < r->count; i++) {
        printf("%*s", i > 0 ? 45 : 0, "");
        print_result(r, &r->results[i]);
    }
}
