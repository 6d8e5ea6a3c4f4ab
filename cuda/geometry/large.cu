// The geometry operations on a matrix too large for shared memory. Its tiles lie in the workspace,
// and each instruction of the recipe is a launch: a product on the matmul kernels, or an
// entrywise step. So one long matrix fills the card as well as many short ones do.
#define BSVD_LONG_TILES
#include <algorithm>

#include "cuda/io/view.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/queue.cuh"
#include "cuda/runtime/workspace.cuh"
#include "factor/product.h"
#include "ops/steps.h"

namespace PRECISION {
namespace {

// What the launches find out about a matrix, in any order. Magnitudes order as their bits do.
struct ledger {
    using bits = BY_PRECISION(unsigned, unsigned long long);
    bits largest[COTANGENTS + 1]; // the last is A's
    bits flags;
};

struct large_arrays {
    real *slots;
    ledger *ledgers;
    int32_t *svd_statuses;
    real *shared; // by the SVD, and then by the products over the long side
};

int64_t spans_size(const geometry_plan &plan, int64_t count) {
    int64_t most = 0;
    for (int k = 0; k < plan.steps.length; k++) {
        const instruction what = plan.steps.program[k];
        const tile_place out = plan.layout.at[what.out], a = plan.layout.at[what.a % TRANSPOSED];
        if (what.step == STEP_PRODUCT && what.mode == PRODUCT_SET)
            most = std::max(most, matmul_workspace(out.rows, what.a >= TRANSPOSED ? a.rows : a.cols,
                                                   out.cols, count));
    }
    return most;
}

large_arrays lay_out(workspace &space, const geometry_plan &plan, int64_t count) {
    const geometry_form form = plan.form;
    const int64_t for_svd =
        takes_svd(form) ? svd_workspace(form.m, form.n, left_columns(form), count) : 0;
    large_arrays arrays;
    arrays.ledgers = (ledger *)space.take(sizeof(ledger) / sizeof(real));
    arrays.svd_statuses = (int32_t *)space.take(1);
    arrays.slots = space.take(plan.layout.size);
    arrays.shared = space.take(std::max(for_svd, spans_size(plan, count)));
    return arrays;
}

INLINE ledger::bits size_bits(real entry) { return bits_of(lane_abs(entry)); }

INLINE void raise_to(ledger::bits *largest, ledger::bits size) {
    if (size > *(volatile ledger::bits *)largest)
        atomicMax(largest, size);
}

// A thread takes a comb of a column: up to COMB_TEETH entries, evenly spread, so that neighbouring
// threads touch neighbouring rows. That shares out the cost of finding the matrix, and of the
// atomics.
constexpr int COMB_TEETH = 8;

struct combs {
    int64_t rows, count;

    explicit combs(int64_t length) : rows(length), count(divide_up(length, COMB_TEETH)) {}

    template <typename Body>
    __device__ void walk(int64_t comb, Body body) const {
        for (int64_t i = comb; i < rows; i += count)
            body(i);
    }
};

// What a thread needs to take a step.
struct scene {
    geometry_plan plan;
    geometry_task task;
    large_arrays arrays;

    __device__ int32_t *flags(int64_t matrix) const {
        return (int32_t *)&arrays.ledgers[matrix].flags;
    }
    __device__ geometry_state state(int64_t matrix) const {
        const ledger &known = arrays.ledgers[matrix];
        geometry_state st =
            geometry_state_of(&plan, &task, arrays.slots + matrix * plan.layout.size, plan.form.m);
        st.scale = scaling_for(lane_of(known.largest[COTANGENTS]));
        for (int k = 0; k < COTANGENTS; k++)
            st.largest[k] = lane_of(known.largest[k]);
        return st;
    }
    __device__ bool not_finite(int64_t matrix) const {
        return (*flags(matrix) | arrays.svd_statuses[matrix]) & BSVD_STATUS_NOT_FINITE;
    }
};

struct large_steps {
    const geometry_job &job;
    scene all;
    launch_queue queue;

    operand operand_of(int name) const {
        const tile_place at = all.plan.layout.at[name % TRANSPOSED];
        const operand x = operand_over(all.arrays.slots + at.offset, REAL_DTYPE, &job.batch,
                                       at.rows, at.cols, 1, at.pitch, all.plan.layout.size);
        return name >= TRANSPOSED ? operand_transposed(x) : x;
    }

    void decompose() {
        const large_arrays arrays = all.arrays;
        const view a = view_of(job.inputs[0], job.batch);
        queue.each(1, 1, true, [=] __device__(int64_t matrix, int64_t, int64_t) {
            arrays.ledgers[matrix] = {};
            arrays.svd_statuses[matrix] = 0;
        });
        if (!takes_svd(job.form))
            return;
        // A null vector does not depend on the scale.
        const bool is_scaled = job.form.kind != KIND_NULL_VECTOR || job.form.backward;
        const combs down(is_scaled ? a.x.rows : 0);
        queue.each(down.count, a.x.cols, rows_are_inner(a.x),
                   [=] __device__(int64_t matrix, int64_t comb, int64_t j) {
                       const int64_t start = a.start(matrix);
                       ledger::bits largest = 0;
                       down.walk(comb, [&](int64_t i) {
                           largest = max(largest, size_bits(a.get_from(start, i, j)));
                       });
                       raise_to(&arrays.ledgers[matrix].largest[COTANGENTS], largest);
                   });
        svd_job of_a = {REAL_DTYPE,
                        job.batch,
                        a.x,
                        operand_of(TILE_LEFT),
                        operand_of(TILE_S),
                        operand_of(TILE_V),
                        nullptr,
                        arrays.svd_statuses,
                        svd_task_for(job.form, &job.task, REAL_DTYPE)};
        if (queue.error == cudaSuccess)
            queue.error = svd(&of_a, arrays.shared, queue.stream);
    }

    void load(const operand &input, int name) {
        const view from = view_of(input, job.batch), into = view_of(operand_of(name), job.batch);
        const int cotangent = cotangent_in(&all.plan, name);
        ledger *ledgers = all.arrays.ledgers;
        const combs down(into.x.rows);
        queue.each(down.count, into.x.cols, !input.data || rows_are_inner(input),
                   [=] __device__(int64_t matrix, int64_t comb, int64_t j) {
                       const int64_t source = from.start(matrix), target = into.start(matrix);
                       ledger::bits largest = 0;
                       down.walk(comb, [&](int64_t i) {
                           const real entry = from.get_from(source, i, j);
                           into.set_from(target, i, j, entry);
                           largest = max(largest, size_bits(entry));
                       });
                       raise_if(largest >= size_bits(REAL_INF), (int32_t *)&ledgers[matrix].flags,
                                BSVD_STATUS_NOT_FINITE);
                       if (cotangent < COTANGENTS)
                           raise_to(&ledgers[matrix].largest[cotangent], largest);
                   });
    }

    // The matmul kernels cannot add to their output. These products have a short inner side.
    void update(instruction what) {
        const scene here = all;
        const tile_place place = all.plan.layout.at[what.out];
        const combs down(place.rows);
        queue.each(
            down.count, place.cols, true, [=] __device__(int64_t matrix, int64_t comb, int64_t j) {
                const geometry_state st = here.state(matrix);
                const tile out = tile_named(&st, what.out);
                const tile a = tile_named(&st, what.a), b = tile_named(&st, what.b);
                down.walk(comb, [&](int64_t i) {
                    const real sum =
                        inner_sum(&AT(a, i, 0), a.col_step, &AT(b, 0, j), b.row_step, a.cols);
                    AT(out, i, j) = updated(AT(out, i, j), (product_mode)what.mode, sum);
                });
            });
    }

    void step(instruction what) {
        const scene here = all;
        const tile_place place = all.plan.layout.at[what.out];
        const combs down(place.rows);
        queue.each(down.count, place.cols, true,
                   [=] __device__(int64_t matrix, int64_t comb, int64_t j) {
                       const geometry_state st = here.state(matrix);
                       if (is_idle(&st, what))
                           return;
                       findings found = no_findings();
                       down.walk(comb, [&](int64_t i) { take_step(&st, what, i, j, &found); });
                       raise_if(found.invalid, here.flags(matrix), BSVD_STATUS_INVALID);
                       raise_if(found.not_unique, here.flags(matrix), BSVD_STATUS_NOT_UNIQUE);
                       raise_if(found.dropped, here.flags(matrix), BSVD_STATUS_DROPPED_TERM);
                   });
    }

    void run(instruction what) {
        if (what.step != STEP_PRODUCT)
            step(what);
        else if (what.mode != PRODUCT_SET)
            update(what);
        else
            queue.multiply(operand_of(what.a), operand_of(what.b), operand_of(what.out),
                           all.arrays.shared);
    }

    void store(const operand &output, int name) {
        const view from = view_of(operand_of(name), job.batch), into = view_of(output, job.batch);
        const scene here = all;
        const combs down(output.rows);
        queue.each(down.count, output.cols, rows_are_inner(output),
                   [=] __device__(int64_t matrix, int64_t comb, int64_t j) {
                       const int64_t source = from.start(matrix), target = into.start(matrix);
                       const bool spoilt =
                           here.not_finite(matrix) || (*here.flags(matrix) & BSVD_STATUS_INVALID);
                       bool overflow = false;
                       down.walk(comb, [&](int64_t i) {
                           const real entry = from.get_from(source, i, j);
                           into.set_from(target, i, j, spoilt ? lane_nan() : lane_canonical(entry));
                           overflow |= overflows(entry, into.x.dtype);
                       });
                       raise_if(overflow && reports_overflow(here.plan.form), here.flags(matrix),
                                BSVD_STATUS_OVERFLOW);
                   });
    }

    void report() {
        const scene here = all;
        int32_t *status = job.status;
        queue.each(status ? 1 : 0, 1, true, [=] __device__(int64_t matrix, int64_t, int64_t) {
            const int32_t flags = *here.flags(matrix) | here.arrays.svd_statuses[matrix];
            status[matrix] = (int32_t)status_unless(here.not_finite(matrix),
                                                    flags & BSVD_STATUS_INVALID, (real)flags);
        });
    }
};

} // namespace

int64_t geometry_large_workspace(geometry_form form, int64_t count) {
    workspace space;
    lay_out(space, plan_for(form), count);
    return space.reals_per_matrix();
}

cudaError_t geometry_large(const geometry_job &job, void *memory, cudaStream_t stream) {
    const geometry_plan plan = plan_for(job.form);
    workspace space(memory, job.batch.count);
    large_steps steps = {
        job, {plan, job.task, lay_out(space, plan, job.batch.count)}, {job.batch, stream}};
    steps.decompose();
    for (int k = first_unseen_input(job.form); k < plan.steps.input_count; k++)
        steps.load(job.inputs[k], plan.steps.inputs[k]);
    for (int k = 0; k < plan.steps.length; k++)
        steps.run(plan.steps.program[k]);
    for (int k = 0; k < plan.steps.output_count; k++)
        steps.store(job.outputs[k], plan.steps.outputs[k]);
    steps.report();
    return steps.queue.error;
}

} // namespace PRECISION
