/* One JSON object, with a line for each batch. */
#include "report.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Whether the next value is the first of its object or array. */
static bool at_start = true;

/* `key` is NULL inside an array. */
static void put_key(const char *key) {
    if (!at_start)
        fputs(", ", stdout);
    at_start = false;
    if (key)
        printf("\"%s\": ", key);
}

static void open_nested(const char *key, const char *bracket) {
    put_key(key);
    fputs(bracket, stdout);
    at_start = true;
}

static void close_nested(const char *bracket) {
    fputs(bracket, stdout);
    at_start = false;
}

/* The length of the well-formed UTF-8 character at `c`, or 0. */
static int character_length(const unsigned char *c) {
    if (*c < 0x80)
        return 1;
    const int length = *c < 0xc2 || *c > 0xf4 ? 0 : *c < 0xe0 ? 2 : *c < 0xf0 ? 3 : 4;
    const int lowest = *c == 0xe0 ? 0xa0 : *c == 0xf0 ? 0x90 : 0x80;
    const int highest = *c == 0xed ? 0x9f : *c == 0xf4 ? 0x8f : 0xbf;
    for (int i = 1; i < length; i++)
        if (c[i] < (i == 1 ? lowest : 0x80) || c[i] > (i == 1 ? highest : 0xbf))
            return 0;
    return length;
}

/* No text is null. A file's name may hold any bytes. */
static void put_text(const char *key, const char *text) {
    put_key(key);
    if (!text || !*text) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        const int length = character_length(c);
        if (length == 0 || *c < ' ')
            printf("\\u%04x", length == 0 ? 0xfffd : *c);
        else
            printf("%s%.*s", strchr("\"\\", *c) ? "\\" : "", length, (const char *)c);
        c += length > 0 ? length : 1;
    }
    putchar('"');
}

static void put_integer(const char *key, int64_t value) {
    put_key(key);
    printf("%" PRId64, value);
}

/* JSON has no NaN or infinity: not measured is null, and an infinite error the largest double. */
static void put_number(const char *key, double value) {
    put_key(key);
    if (isnan(value))
        fputs("null", stdout);
    else
        printf("%.6g", fmin(value, DBL_MAX));
}

static void put_hash(const char *key, uint64_t hash) {
    put_key(key);
    printf("\"%016" PRIx64 "\"", hash);
}

static void json_begin(const machine *m, const options *o) {
    open_nested(NULL, "{");
    put_text("version", bsvd_version());
    put_integer("seed", o->seed);
    open_nested("devices", "[");
    for (int d = 0; d < m->count; d++) {
        open_nested(NULL, "{");
        put_text("name", m->devices[d].name);
        put_text("description", m->devices[d].description);
        close_nested("}");
    }
    close_nested("]");
    put_text("no_gpu", m->no_gpu);
    open_nested("batches", "[");
}

static void put_product(const char *key, const rebuilt *product) {
    open_nested(key, "{");
    put_number("reconstruction", product->error);
    put_text("failure", product->failure);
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
        put_text("failure", r->failure);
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
    fputs(at_start ? "\n" : ",\n", stdout);
    at_start = true;
    open_nested(NULL, "{");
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

static void json_end(const int64_t tally[OUTCOME_COUNT]) {
    close_nested("\n]");
    for (int o = 0; o < OUTCOME_COUNT; o++)
        put_integer(outcome_name((outcome)o), tally[o]);
    close_nested("}\n");
}

const report REPORT_JSON = {json_begin, json_add, json_end};
