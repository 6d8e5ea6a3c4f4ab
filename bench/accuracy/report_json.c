#include "report.h"

#include <inttypes.h>

static json_t *product_json(const rebuilt *product) {
    return json_pack("{so so}", "reconstruction", number_or_null(product->error), "problem",
                     text_or_null(product->failure));
}

/* clang-format off */
static json_t *result_json(const result *r, bool is_bsvd) {
    json_t *json = json_pack("{ss ss so}", "solver", r->solver, "device", r->device,
        "problem", text_or_null(r->failure));
    if (r->failure[0])
        return json;
    json_object_update_new(json, json_pack("{so so so so so so so so sI s{sI sI sI}}",
        "reconstruction", number_or_null(r->errors.reconstruction),
        "orthogonality", number_or_null(r->errors.orthogonality),
        "residual_ratio", number_or_null(r->errors.residual_ratio),
        "u_ratio", number_or_null(r->errors.u_ratio),
        "vh_ratio", number_or_null(r->errors.vh_ratio),
        "values_of_largest", number_or_null(r->values.of_largest),
        "values_of_itself", number_or_null(r->values.of_itself),
        "ns_per_matrix", number_or_null(r->nanoseconds), "timed_count", (json_int_t)r->timed_count,
        "statuses", "not_finite", (json_int_t)r->not_finite,
        "not_converged", (json_int_t)r->not_converged, "overflow", (json_int_t)r->overflowed));
    if (is_bsvd)
        json_object_update_new(json, json_pack("{so so}",
            "hash", json_sprintf("%016" PRIx64, r->hash), "matmul", product_json(&r->product)));
    return json;
}

json_t *trial_json(const trial *t) {
    json_t *json = json_pack("{so}", "input", text_or_null(t->input)), *problems = json_array();
    if (t->a.dtype)
        json_object_update_new(json, json_pack("{ss sI sI sI}",
            "dtype", dtype_name(t->a.dtype), "count", (json_int_t)t->a.count,
            "rows", (json_int_t)t->a.rows, "cols", (json_int_t)t->a.cols));
    for (int i = 0; i < t->problem_count; i++)
        json_array_append_new(problems, text_or_null(t->problems[i]));
    json_object_update_new(json, json_pack("{ss ss? so so}",
        "outcome", OUTCOME_NAMES[t->outcome], "closest", t->closest,
        "of_bound", number_or_null(t->of_bound), "problems", problems));
    if (t->result_count == 0)
        return json;
    json_t *results = json_array();
    for (int i = 0; i < t->result_count; i++)
        json_array_append_new(results, result_json(&t->results[i], i < t->devices));
    json_object_update_new(json, json_pack("{sI sI so so so so}",
        "not_finite", (json_int_t)t->not_finite, "too_large", (json_int_t)t->too_large,
        "gesvd_factor", number_or_null(t->factor), "results", results,
        "cublas", product_json(&t->cublas), "cublas_tf32", product_json(&t->cublas_tf32)));
    return json;
}
/* clang-format on */
