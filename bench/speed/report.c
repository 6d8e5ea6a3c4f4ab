#include "report.h"

#include <inttypes.h>
#include <string.h>

void speed_report_begin(report *r, const machine *m, const common_options *o) {
    json_t *copies = json_array(), *builds = json_object();
    for (const device *d = m->devices; d < m->devices + m->count; d++)
        json_array_append_new(copies, json_pack("{ss so so}", "device", d->name, "model",
                                                text_or_null(d->model), "bytes_per_second",
                                                number_or_null(d->copy_rate)));
    for (const peer_library *library = PEER_LIBRARIES; library->name; library++)
        json_object_set_new(builds, library->name, text_or_null(library->build()));
    report_begin(r, m, o, json_pack("{so so}", "copies", copies, "peer_builds", builds));
    if (!prints_table(r))
        return;
    for (const device *d = m->devices; d < m->devices + m->count; d++)
        printf("%s copies %.4g GB/s, read plus written%s: %s\n", d->name, 1e-9 * d->copy_rate,
               is_gpu(d) ? "" : ", on one thread", d->model);
    for (const peer_library *library = PEER_LIBRARIES; library->name; library++)
        printf("%s is built as: %s\n", library->name, library->build());
    if (ABSENT_PEERS[0])
        printf("Peers that this build lacks:%s\n", ABSENT_PEERS);
    puts("  ns/matrix  the median               floor  ns to move the bytes at the copy rate\n"
         "  spread     quartile range, over it  ratio  bsvd over the floor; others over bsvd\n"
         "  error      relative, in a sample    work   bytes of workspace for the batch");
}

/* clang-format off */
static json_t *result_json(const result *r) {
    return json_pack("{ss ss so sI si so so so so sI}",
        "solver", r->who->name, "outcome", OUTCOME_NAMES[r->outcome],
        "problem", text_or_null(r->problem), "count", (json_int_t)r->count, "samples", r->samples,
        "ns_per_matrix", number_or_null(1e9 * r->seconds.median),
        "ns_low", number_or_null(1e9 * r->seconds.low),
        "ns_high", number_or_null(1e9 * r->seconds.high),
        "error", number_or_null(r->error), "workspace_bytes", (json_int_t)r->workspace_bytes);
}

static json_t *case_json(const speed_case *c) {
    const task *t = &c->t;
    json_t *entry = json_pack("{ss so}", "section", c->section, "input", text_or_null(c->input));
    if (t->op)
        json_object_update_new(entry, json_pack("{ss+ ss si ss sI sI ss sI so so}",
            "operation", t->op->name, pass_suffix(t->passes), "device", t->on->name,
            "threads", (int)t->threads, "dtype", dtype_name(t->a.dtype),
            "rows", (json_int_t)t->a.rows, "cols", (json_int_t)t->a.cols, "layout", t->layout->name,
            "count", (json_int_t)c->count, "bytes_per_matrix", number_or_null(task_bytes(t)),
            "floor_ns", number_or_null(1e9 * floor_seconds(t))));
    json_t *results = json_array();
    for (int i = 0; i < c->result_count; i++)
        json_array_append_new(results, result_json(&c->results[i]));
    json_object_update_new(entry, json_pack("{ss ss? so}", "outcome", OUTCOME_NAMES[c->outcome],
        "fastest_peer", c->fastest_peer ? c->fastest_peer->who->name : NULL, "results", results));
    return entry;
}
/* clang-format on */

static void print_heading(const speed_case *c) {
    static const char *section;
    static const device *on;
    if (section && strcmp(section, c->section) == 0 && on == c->t.on)
        return;
    section = c->section;
    on = c->t.on;
    char title[2 * NAME_SIZE];
    snprintf(title, sizeof title, "== %s, on %s", section, on->name);
    printf("\n%-44s %-16s%9s%10s%7s%9s%8s%9s%10s\n", title, "solver", "batch", "ns/matrix",
           "spread", "floor", "ratio", "error", "work");
}

/* Only what differs from the usual is named. */
static void print_label(const speed_case *c) {
    const task *t = &c->t;
    char label[256];
    int length = snprintf(label, sizeof label, "%s%s %" PRId64 "x%" PRId64 " %s", t->op->name,
                          pass_suffix(t->passes), t->a.rows, t->a.cols, dtype_name(t->a.dtype));
    if (t->a.data)
        length +=
            snprintf(label + length, sizeof label - (size_t)length, " %.64s", basename(c->input));
    if (t->layout != LAYOUTS)
        length += snprintf(label + length, sizeof label - (size_t)length, " %s", t->layout->name);
    if (t->threads > 1)
        snprintf(label + length, sizeof label - (size_t)length, ", %d threads", (int)t->threads);
    printf("%-44s ", label);
}

static void print_result(const speed_case *c, const result *r) {
    printf("%-16s", r->who->name);
    if (r->outcome == FAILED || r->outcome == REFUSED) {
        printf(" did not run: %s\n", r->problem);
        return;
    }
    const double median = r->seconds.median, least = floor_seconds(&c->t);
    const bool first = r == c->results;
    printf("%9" PRId64, r->count);
    print_number(10, 1e9 * median);
    if (r->samples > 0)
        printf("%6.1f%%", 100 * (r->seconds.high - r->seconds.low) / median);
    else
        printf("%7s", "-");
    print_number(9, first ? 1e9 * least : NAN);
    print_number(8, median / (first ? least : c->results[0].seconds.median));
    if (isnan(r->error))
        printf("%9s", "-");
    else
        printf("%9.1e", r->error);
    printf(" %9zu", r->workspace_bytes);
    if (r == c->fastest_peer)
        fputs("  fastest peer", stdout);
    if (r->outcome == MISSED)
        printf("  %s: %s", r->who->is_bsvd ? "WRONG" : "inexact", r->problem);
    putchar('\n');
}

void speed_report_add(report *r, const speed_case *c) {
    if (prints_table(r) && !c->t.op) {
        printf("\n%s: refused: %s\n", c->input, c->results[0].problem);
    } else if (prints_table(r)) {
        print_heading(c);
        print_label(c);
        for (int i = 0; i < c->result_count; i++) {
            printf("%*s", i > 0 ? 45 : 0, "");
            print_result(c, &c->results[i]);
        }
    }
    report_add(r, c->outcome, case_json(c));
}
