/* One JSON object, with a line for each batch. */
#include "report.h"

#include "common/json.h"

#include <inttypes.h>
#include <stdio.h>

static void put_hash(const char *key, uint64_t hash) {
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, hash);
    put_text(key, digits);
}

static void json_begin(const machine *m, const options *o) {
    json_start(stdout, m, o->chosen.seed);
    open_nested("batches", "[");
}

static void put_product(const char *key, const rebuilt *product) {
    open_nested(key, "{");
    put_number("reconstruction", product->error);
    put_text("problem", product->failure);
    close_nested("}");
}

static void put_measures(const result *r) {
    const struct {
        const char *key;
        double value;
    } measures[] = {
        {"reconstruction", r->errors.reconstruction},
        {"orthogonality", r->errors.orthogonality},
        {"residual_ratio", r->errors.residual_ratio},
        {"u_ratio", r->errors.u_ratio},
        {"vh_ratio", r->errors.vh_ratio},
        {"values_of_largest", r->values.of_largest},
        {"values_of_itself", r->values.of_itself},
        {"ns_per_matrix", r->nanoseconds},
    };
    for (size_t i = 0; i < sizeof measures / sizeof *measures; i++)
        put_number(measures[i].key, measures[i].value);
    put_integer("timed_count", r->timed_count);
    open_nested("statuses", "{");
    put_integer("not_finite", r->not_finite);
    put_integer("not_converged", r->not_converged);
    put_integer("overflow", r->overflowed);
    close_nested("}");
}

static void put_results(const trial *t) {
    put_integer("not_finite", t->not_finite);
    put_integer("too_large", t->too_large);
    put_number("gesvd_factor", t->factor);
    open_nested("results", "[");
    for (const result *r = t->results; r < t->results + t->result_count; r++) {
        open_nested(NULL, "{");
        put_text("solver", r->solver);
        put_text("device", r->device);
        put_text("problem", r->failure);
        if (!r->failure[0])
            put_measures(r);
        if (!r->failure[0] && r < trial_gesvd(t)) {
            put_hash("hash", r->hash);
            put_product("matmul", &r->product);
        }
        close_nested("}");
    }
    close_nested("]");
    put_product("cublas", &t->cublas);
    put_product("cublas_tf32", &t->cublas_tf32);
}

static void json_add(const trial *t, const verdict *v) {
    open_line();
    put_text("input", t->input);
    if (t->a.dtype) {
        put_text("dtype", dtype_name(t->a.dtype));
        put_integer("count", t->a.count);
        put_integer("rows", t->a.rows);
        put_integer("cols", t->a.cols);
    }
    put_text("outcome", outcome_name(v->outcome));
    put_text("closest", v->closest);
    put_number("of_bound", v->of_bound);
    open_nested("problems", "[");
    for (int i = 0; i < v->problem_count; i++)
        put_text(NULL, v->problems[i]);
    close_nested("]");
    if (t->result_count > 0)
        put_results(t);
    close_nested("}");
}

const report REPORT_JSON = {json_begin, json_add, json_end};
