/* One JSON object, with a line for each case. */
#include "report.h"

#include "common/json.h"

void json_begin(FILE *to, const machine *m, const choices *chosen, const station *stations) {
    json_start(to, m, chosen->seed);
    open_nested("copies", "[");
    for (const station *s = stations; s < stations + m->count; s++) {
        open_nested(NULL, "{");
        put_text("device", s->on->name);
        put_text("model", s->model);
        put_number("bytes_per_second", s->copy_rate);
        close_nested("}");
    }
    close_nested("]");
    open_nested("peer_builds", "{");
    for (const peer_library *library = PEER_LIBRARIES; library->name; library++)
        put_text(library->name, library->build());
    close_nested("}");
    open_nested("cases", "[");
}

static void put_task(const task *t) {
    char name[2 * NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", t->op->name, pass_suffix(t->passes));
    put_text("operation", name);
    put_text("device", t->at->on->name);
    put_integer("threads", t->threads);
    put_text("dtype", dtype_name(t->a.dtype));
    put_integer("rows", t->a.rows);
    put_integer("cols", t->a.cols);
    put_text("layout", t->arranged->name);
    put_integer("count", t->count);
    put_number("bytes_per_matrix", task_bytes(t));
    put_number("floor_ns", 1e9 * task_floor(t));
}

static void put_result(const result *r) {
    open_nested(NULL, "{");
    put_text("solver", r->who->name);
    put_text("outcome", outcome_name(r->outcome));
    put_text("problem", r->problem);
    put_integer("count", r->count);
    put_integer("samples", r->samples);
    put_number("ns_per_matrix", 1e9 * r->seconds.median);
    put_number("ns_low", 1e9 * r->seconds.low);
    put_number("ns_high", 1e9 * r->seconds.high);
    put_number("error", r->error);
    put_integer("workspace_bytes", (int64_t)r->workspace_bytes);
    close_nested("}");
}

void json_add(const race *r) {
    open_line();
    put_text("section", r->t.section);
    put_text("input", r->t.input);
    if (r->t.at)
        put_task(&r->t);
    put_text("outcome", outcome_name(r->outcome));
    put_text("fastest_peer", r->fastest_peer ? r->fastest_peer->who->name : "");
    open_nested("results", "[");
    for (int i = 0; i < r->count; i++)
        put_result(&r->results[i]);
    close_nested("]");
    close_nested("}");
}
