/* The calls of bsvd/inline.h, each on one matrix in registers. They are compiled only as
 * cmake/inline.cmake joins them, with the sizes of inline/public.h.in. */
#ifndef BSVD_INLINE_CALLS_H
#define BSVD_INLINE_CALLS_H

#include "inline/compiler.h"
#ifdef __CUDA_ARCH__
#include "inline/ptx_lane.h"
#else
#include "lane/float_mode.h"
#endif

#include "factor/eigh.h"
#include "ops/eigh_backward.h"
#include "ops/in_registers.h"
#include "ops/nearest_rotation.h"
#include "ops/svd_backward.h"

enum { MOST_SIDE = 4, MOST_ENTRIES = MOST_SIDE * MOST_SIDE, MOST_SLOT = 10 * MOST_ENTRIES };

/* In the order of the parameters. */
typedef struct arguments {
    const real *inputs[MAX_INPUTS];
    real *outputs[MAX_OUTPUTS];
    uint32_t flags;
} arguments;

INLINE mask has_unknown_flags(const arguments *given) {
    const uint32_t unknown = given->flags & ~(uint32_t)(BSVD_SIGNED | BSVD_NO_NOISE_RULE);
    return lane_less(lane_zero(), lane_set(unknown ? 1 : 0));
}

/* The caller's arrays are row by row. One that is absent reads as zeros. */
INLINE void read_array(tile into, const real *array) {
    UNROLL_FULLY
    for (idx e = 0; e < into.rows * into.cols; e++)
        AT(into, e / into.cols, e % into.cols) = lane_set(array ? array[e] : 0);
}

INLINE real real_in(lane x) { return *(const real *)&x; }

INLINE void write_array(tile from, real *array, const arguments *given) {
    if (!array)
        return;
    UNROLL_FULLY
    for (idx e = 0; e < from.rows * from.cols; e++)
        array[e] = real_in(lane_select(has_unknown_flags(given), lane_nan(),
                                       AT(from, e / from.cols, e % from.cols)));
}

INLINE int32_t returned(lane status, const arguments *given) {
    return (int32_t)real_in(
        lane_select(has_unknown_flags(given), lane_set(BSVD_STATUS_INVALID), status));
}

/* The SVD, or else eigh. */
INLINE int32_t decompose(bool is_svd, idx n, const arguments *given) {
    lane w[MOST_ENTRIES], v[MOST_ENTRIES], values[MOST_SIDE], scratch[MOST_ENTRIES], status;
    svd_state st = ALL_ZERO;
    st.w = tile_of(w, n, n, n);
    st.v = tile_of(v, n, n, n);
    st.values = values;
    st.scratch = scratch;
    st.true_rows = n;
    svd_task task = ALL_ZERO;
    task = as_usual(task, REAL_DTYPE);
    task.is_signed = given->flags & BSVD_SIGNED;
    task.max_sweeps = default_sweep_limit(n);
    read_array(st.w, given->inputs[0]);
    if (is_svd) {
        jacobi(&st, &task);
        status = finish_factors(team_of_one(), &st, &task);
        write_array(st.w, given->outputs[0], given);
    } else {
        eigh_by_sweeps(&st, 1, 0, n, task, NULL, &status);
    }
    write_array(tile_of(values, n, 1, n), given->outputs[is_svd], given);
    write_array(is_svd ? tile_transposed(st.v) : st.v, given->outputs[is_svd + 1], given);
    return returned(status, given);
}

/* plan_for would bring the code of every operation into the header. */
CONSTEXPR geometry_plan plan_of(geometry_kind kind, bool backward, int n) {
    geometry_plan plan = ALL_ZERO;
    plan.form = whole_form(kind, backward, n, n);
    if (kind == KIND_SVD)
        plan_svd_backward(&plan);
    else if (kind == KIND_EIGH)
        plan_eigh_backward(&plan);
    else
        plan_polar(&plan);
    return plan;
}

INLINE geometry_task task_of(const geometry_plan *plan, const arguments *given) {
    const real *const *in = given->inputs;
    const bool is_svd = plan->form.kind == KIND_SVD;
    geometry_task task = ALL_ZERO;
    task.max_sweeps = default_sweep_limit(plan->form.n);
    task.noise_rule = !(given->flags & BSVD_NO_NOISE_RULE);
    task.has_grad_s = is_svd && in[4] && (in[3] || in[5]);
    task.has_all = is_svd ? in[3] && in[4] && in[5] : in[2] && in[3];
    task.input_type = task.cotangent_type = REAL_DTYPE;
    task.tie_rtol = task.pinv_rtol = -1;
    UNROLL_FULLY
    for (int k = 0; k < MAX_OUTPUTS; k++)
        task.output_types[k] = given->outputs[k] || is_svd ? REAL_DTYPE : 0;
    return task;
}

/* The SVD's backward is given Vh and its cotangent, where the steps take V. */
INLINE void take_input(geometry_state *st, const arguments *given, int k) {
    const geometry_plan *plan = st->plan;
    if (k < takes_svd(plan->form) || k >= plan->input_count)
        return;
    const tile input = tile_named(st, plan->inputs[k]);
    const bool is_vh = plan->form.kind == KIND_SVD && k % 3 == 2;
    read_array(is_vh ? tile_transposed(input) : input, given->inputs[k]);
    survey_input(st, k);
}

INLINE void give_output(geometry_state *st, const arguments *given, int k) {
    if (k >= st->plan->output_count)
        return;
    finish_output(st, k);
    write_array(tile_named(st, st->plan->outputs[k]), given->outputs[k], given);
}

/* Returns the SVD's status. */
INLINE lane factors_of(geometry_state *st, const arguments *given) {
    read_array(tile_named(st, TILE_U), given->inputs[0]);
    return find_factors(st);
}

INLINE void before_steps(geometry_state *st, const arguments *given) {
    FOR_INPUTS(take_input, st, given);
    shift_cotangents_unrolled(st);
    prepare_values(st);
}

INLINE int32_t after_steps(geometry_state *st, const arguments *given, lane svd_status) {
    give_output(st, given, 0);
    give_output(st, given, 1);
    return returned(status_from(st, svd_status), given);
}

/* As run_geometry, but it names the steps. GCC would inline those of every operation before it saw
 * which are needed, and take many times as long. */
#define RETURN_STEPS(steps, kind, backward, n, svd_status)                                         \
    CONSTANT geometry_plan plan = plan_of(kind, backward, n);                                      \
    CHECK_CONSTANT(plan.size <= MOST_SLOT);                                                        \
    const geometry_task task = task_of(&plan, given);                                              \
    lane slot[MOST_SLOT];                                                                          \
    geometry_state st = geometry_state_of(team_of_one(), &plan, &task, slot, n);                   \
    const lane status = svd_status;                                                                \
    before_steps(&st, given);                                                                      \
    steps(&st);                                                                                    \
    return after_steps(&st, given, status)

/* CALL(name, arguments) calls a function for which there is a VERSIONS(name). On a CPU those are
 * out of line, so that no arithmetic can move past a change of mode. An x86 program is usually
 * compiled without FMA, so there it has a second version for the processors that have it. */
#ifdef __CUDA_ARCH__
#define VERSIONS(name)
#define CALL(name, given) name(given)
#else
#define VERSION(name, suffix, attributes)                                                          \
    OUTLINE attributes int32_t name##suffix(const arguments *given) { return name(given); }
#if defined(__x86_64__) && !defined(__FMA__)
#define VERSIONS(name)                                                                             \
    VERSION(name, _plain, ) VERSION(name, _fma, __attribute__((__flatten__, __target__("fma"))))
#define CALL(name, given)                                                                          \
    in_ieee_mode(__builtin_cpu_supports("fma") ? name##_fma : name##_plain, given)
#else
#define VERSIONS(name) VERSION(name, _plain, __attribute__((__flatten__)))
#define CALL(name, given) in_ieee_mode(name##_plain, given)
#endif

INLINE int32_t in_ieee_mode(int32_t (*function)(const arguments *), const arguments *given) {
    const float_mode saved = float_mode_enter();
    const int32_t status = function(given);
    float_mode_leave(saved);
    return status;
}
#endif

#endif
