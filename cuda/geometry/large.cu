// The geometry operations on a matrix too large for shared memory. Its tiles lie in the workspace,
// and each step is a launch: a product on the matmul kernels, or a thread for every few entries. So
// one long matrix fills the card as well as many short ones do.
#include <algorithm>

#include "cuda/geometry/list_steps.h"
#include "cuda/io/view.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/queue.cuh"
#include "cuda/runtime/workspace.cuh"
#include "lane/prefetch.h"
#include "ops/run.h"

namespace PRECISION {
namespace {

// What the launches find out about a matrix, in any order. Magnitudes order as their bits do.
struct matrix_record {
    using bits = BY_PRECISION(unsigned, unsigned long long);
    bits largest[COTANGENT_ROLES + 1]; // the last is A's
    bits flags;
    real shift = 1;
};

struct large_arrays {
    real *slots;
    matrix_record *records;
    int32_t *svd_statuses;
    real *shared; // by the SVD, and then by the products
};

template <typename Visit>
void for_steps(const geometry_plan &plan, Visit visit) {
    bsvd_list_steps(&plan,
                    {[](void *own, const listed_step *step) { (*(Visit *)own)(*step); }, &visit});
}

// The matmul kernels cannot add to their output. Up to this inner side, an entrywise launch does.
constexpr int SHORT_PRODUCT = 8;

// For the parts of a long sum, or for a product that is then added.
int64_t products_size(const geometry_plan &plan, int64_t count) {
    int64_t most = 0;
    for_steps(plan, [&](const listed_step &step) {
        const int64_t rows = step.out.rows, inner = step.a.cols, cols = step.out.cols;
        if (step.is_product && step.mode == PRODUCT_SET)
            most = std::max(most, matmul_workspace(rows, inner, cols, count));
        else if (step.is_product && inner > SHORT_PRODUCT)
            most = std::max(most, rows * cols);
    });
    return most;
}

large_arrays lay_out(workspace &space, const geometry_plan &plan, int64_t count) {
    const geometry_form form = plan.form;
    const int64_t for_svd =
        takes_svd(form) ? svd_workspace(form.m, form.n, left_columns(form), count) : 0;
    large_arrays arrays;
    arrays.records = (matrix_record *)space.take(sizeof(matrix_record) / sizeof(real));
    arrays.svd_statuses = (int32_t *)space.take(1);
    arrays.slots = space.take(plan.size);
    arrays.shared = space.take(std::max(for_svd, products_size(plan, count)));
    return arrays;
}

INLINE matrix_record::bits size_bits(real entry) { return bits_of(lane_abs(entry)); }

INLINE void raise_to(matrix_record::bits *largest, matrix_record::bits size) {
    if (size > *(volatile matrix_record::bits *)largest)
        atomicMax(largest, size);
}

// A thread takes a part of a column: a few entries, evenly spread, so that neighbouring threads
// touch neighbouring rows. That shares out the cost of finding the matrix, and of the atomics.
constexpr int ENTRIES_IN_PART = 8;

struct column_parts {
    int64_t rows, count;

    explicit column_parts(int64_t length)
        : rows(length), count(divide_up(length, ENTRIES_IN_PART)) {}

    // body(e, row). Past the end it repeats the last row, so that no load waits for a test.
    template <typename Body>
    __device__ void each(int64_t part, Body body) const {
        UNROLL
        for (int e = 0; e < ENTRIES_IN_PART; e++)
            body(e, min(part + e * count, rows - 1));
    }

    template <typename Body>
    __device__ void each_once(int64_t part, Body body) const {
        each(part, [&](int e, int64_t i) {
            if (part + e * count < rows)
                body(e, i);
        });
    }
};

// A part of a column, whose loads are all on their way before any is used.
struct held_part {
    real at[ENTRIES_IN_PART] = {};

    __device__ held_part(const view &from, column_parts down, int64_t matrix, int64_t part,
                         int64_t j) {
        const int64_t top = from.start(matrix) + j * from.x.col_stride;
        const auto read = [&](bsvd_dtype type) {
            down.each(part, [&](int e, int64_t i) {
                at[e] = load_element(from.x.data, type, top + i * from.x.row_stride);
            });
        };
        if (from.x.data && is_half(from.x.dtype))
            read(from.x.dtype);
        else if (from.x.data)
            read(REAL_DTYPE);
    }

    __device__ matrix_record::bits largest() const {
        matrix_record::bits found = 0;
        for (const real entry : at)
            found = max(found, size_bits(entry));
        return found;
    }
};

// One tile in every matrix's slot.
struct slot_entries {
    real *slots;
    int64_t size;
    listed_tile at;

    __device__ real &operator()(int64_t matrix, int64_t i, int64_t j) const {
        return slots[matrix * size + at.offset + i * at.row_step + j * at.col_step];
    }
};

// What a thread needs to take a step.
struct step_context {
    geometry_plan plan;
    geometry_task task;
    large_arrays arrays;

    __device__ int32_t *flags(int64_t matrix) const {
        return (int32_t *)&arrays.records[matrix].flags;
    }
    __device__ geometry_state state(int64_t matrix) const {
        const matrix_record &known = arrays.records[matrix];
        geometry_state st = geometry_state_of(team_of_one(), &plan, &task,
                                              arrays.slots + matrix * plan.size, plan.form.m);
        st.scale = scaling_for(lane_of(known.largest[COTANGENT_ROLES]));
        for (int k = 0; k < COTANGENT_ROLES; k++)
            st.largest[k] = lane_of(known.largest[k]);
        take_shift(&st, known.shift);
        return st;
    }
    __device__ bool not_finite(int64_t matrix) const {
        return (*flags(matrix) | arrays.svd_statuses[matrix]) & BSVD_STATUS_NOT_FINITE;
    }
};

struct large_run {
    const geometry_job &job;
    step_context all;
    launch_queue queue;

    operand operand_of(listed_tile at) const {
        return operand_over(all.arrays.slots + at.offset, REAL_DTYPE, &job.batch, at.rows, at.cols,
                            at.row_step, at.col_step, all.plan.size);
    }

    listed_tile listed_as(int name) const {
        const tile_place at = all.plan.at[name];
        return {at.offset, at.rows, at.cols, by_columns() ? 1 : at.pitch,
                by_columns() ? at.pitch : 1};
    }

    operand operand_of(int name) const { return operand_of(listed_as(name)); }
    slot_entries entries_of(listed_tile at) const { return {all.arrays.slots, all.plan.size, at}; }
    bool by_columns() const { return all.plan.style == BY_COLUMNS; }

    void decompose() {
        const large_arrays arrays = all.arrays;
        const view a = view_of(job.inputs[0], job.batch);
        queue.each(1, 1, true, [=] __device__(int64_t matrix, int64_t, int64_t) {
            arrays.records[matrix] = {};
            arrays.svd_statuses[matrix] = 0;
        });
        if (!takes_svd(job.form))
            return;
        // A null vector does not depend on the scale.
        const bool is_scaled = job.form.start != FROM_NULL_VECTOR || job.form.backward;
        const column_parts down(is_scaled ? a.x.rows : 0);
        queue.each(down.count, a.x.cols, rows_are_inner(a.x),
                   [=] __device__(int64_t matrix, int64_t part, int64_t j) {
                       raise_to(&arrays.records[matrix].largest[COTANGENT_ROLES],
                                held_part(a, down, matrix, part, j).largest());
                   });
        svd_job of_a = {REAL_DTYPE,
                        job.batch,
                        a.x,
                        operand_of(TILE_LEFT),
                        operand_of(TILE_S),
                        operand_of(TILE_V),
                        nullptr,
                        arrays.svd_statuses,
                        svd_task_for(job.form, &job.task, REAL_DTYPE),
                        nullptr};
        if (!of_a.task.needs_w)
            of_a.w.data = nullptr;
        if (queue.error == cudaSuccess)
            queue.error = svd(&of_a, arrays.shared, queue.stream);
    }

    void load(int k) {
        const operand &input = job.inputs[k];
        const view from = view_of(input, job.batch);
        const slot_entries into = entries_of(listed_as(all.plan.inputs[k]));
        const input_role role = measure_of(&all.plan, k);
        matrix_record *records = all.arrays.records;
        const column_parts down(into.at.rows);
        queue.each(down.count, into.at.cols, input.data ? rows_are_inner(input) : by_columns(),
                   [=] __device__(int64_t matrix, int64_t part, int64_t j) {
                       const held_part held(from, down, matrix, part, j);
                       down.each_once(part,
                                      [&](int e, int64_t i) { into(matrix, i, j) = held.at[e]; });
                       const matrix_record::bits largest = held.largest();
                       raise_if(largest >= size_bits(REAL_INF), (int32_t *)&records[matrix].flags,
                                BSVD_STATUS_NOT_FINITE);
                       if (role != NO_COTANGENT)
                           raise_to(&records[matrix].largest[role], largest);
                   });
    }

    // A block takes each matrix.
    void shift() {
        const step_context here = all;
        queue.each(takes_shift(&all.plan) ? EACH_THREADS : 0, 1, true,
                   [=] __device__(int64_t matrix, int64_t rank, int64_t) {
                       geometry_state st = here.state(matrix);
                       st.mode = ONE_STEP;
                       st.team = whole_block();
                       shift_cotangents(&st);
                       if (rank == 0 && is_shifted(st.shift))
                           here.arrays.records[matrix].shift = st.shift;
                   });
    }

    void add_product(listed_step step) {
        const slot_entries a = entries_of(step.a), b = entries_of(step.b),
                           out = entries_of(step.out);
        const int inner = step.a.cols > SHORT_PRODUCT ? 0 : (int)step.a.cols;
        const view sums = view_of(dense_operand(inner < step.a.cols ? all.arrays.shared : nullptr,
                                                job.batch, out.at.rows, out.at.cols, by_columns()),
                                  job.batch);
        queue.multiply(operand_of(step.a), operand_of(step.b), sums.x);
        const column_parts down(out.at.rows);
        queue.each(down.count, out.at.cols, by_columns(),
                   [=] __device__(int64_t matrix, int64_t part, int64_t j) {
                       real before[ENTRIES_IN_PART];
                       down.each(part, [&](int e, int64_t i) { before[e] = out(matrix, i, j); });
                       held_part sum(sums, down, matrix, part, j);
                       ROLLED
                       for (int l = 0; l < inner; l++)
                           down.each(part, [&](int e, int64_t i) {
                               sum.at[e] = lane_fma(a(matrix, i, l), b(matrix, l, j), sum.at[e]);
                           });
                       down.each_once(part, [&](int e, int64_t i) {
                           out(matrix, i, j) = updated(before[e], step.mode, sum.at[e]);
                       });
                   });
    }

    // Each thread goes through the whole operation, and takes its part of that one step. The SVD's
    // backward has cuda/backward/large.cu.
    template <geometry_kind KIND>
    void take_step(int number, listed_tile out) {
        const step_context here = all;
        const slot_entries own = entries_of(out);
        const column_parts down(out.rows);
        queue.each(down.count, out.cols, by_columns(),
                   [=] __device__(int64_t matrix, int64_t part, int64_t j) {
                       down.each(part, [&](int, int64_t i) { prefetch(&own(matrix, i, j)); });
                       geometry_state st = here.state(matrix);
                       st.mode = ONE_STEP;
                       st.steps_to_skip = number;
                       st.own = {part, down.count, j, out.cols};
                       run_steps(&st, 1U << KIND & ~(1U << KIND_SVD), here.plan.form.backward);
                       raise_if(st.found.invalid, here.flags(matrix), BSVD_STATUS_INVALID);
                       raise_if(st.found.not_unique, here.flags(matrix), BSVD_STATUS_NOT_UNIQUE);
                       raise_if(st.found.dropped, here.flags(matrix), BSVD_STATUS_DROPPED_TERM);
                   });
    }

    void take_steps() {
#define STEP_OF_KIND(kind, start, plan, forward, backward) &large_run::take_step<kind>,
        constexpr void (large_run::*TAKE_STEP[])(int,
                                                 listed_tile) = {GEOMETRY_OPERATIONS(STEP_OF_KIND)};
        int number = 0;
        for_steps(all.plan, [&](const listed_step &step) {
            if (!step.is_product)
                (this->*TAKE_STEP[job.form.kind])(number++, step.out);
            else if (step.mode != PRODUCT_SET)
                add_product(step);
            else
                queue.multiply(operand_of(step.a), operand_of(step.b), operand_of(step.out),
                               all.arrays.shared);
        });
    }

    void store(int k) {
        const operand &output = job.outputs[k];
        const view from = view_of(operand_of(all.plan.outputs[k]), job.batch),
                   into = view_of(output, job.batch);
        const step_context here = all;
        const column_parts down(output.rows);
        queue.each(down.count, output.cols, rows_are_inner(output),
                   [=] __device__(int64_t matrix, int64_t part, int64_t j) {
                       const held_part held(from, down, matrix, part, j);
                       const int64_t target = into.start(matrix);
                       const bool spoilt =
                           here.not_finite(matrix) || (*here.flags(matrix) & BSVD_STATUS_INVALID);
                       bool overflow = false;
                       const real shift = here.arrays.records[matrix].shift;
                       down.each_once(part, [&](int e, int64_t i) {
                           const real entry = unshifted(shift, held.at[e]);
                           into.set_from(target, i, j, spoilt ? lane_nan() : lane_canonical(entry));
                           overflow |= overflows(entry, into.x.dtype);
                       });
                       raise_if(overflow && !here.plan.is_intermediate, here.flags(matrix),
                                BSVD_STATUS_OVERFLOW);
                   });
    }

    void report() {
        const step_context here = all;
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
    lay_out(space, plan_for(form, BY_COLUMNS, 0), count);
    return space.reals_per_matrix();
}

cudaError_t geometry_large(const geometry_job &job, void *memory, cudaStream_t stream) {
    const operand &first_matrix = job.inputs[is_symmetric(job.form) && job.form.backward];
    const geometry_plan plan =
        plan_for(job.form, rows_are_inner(first_matrix) ? BY_COLUMNS : BY_ROWS, 0);
    workspace space(memory, job.batch.count);
    large_run run = {
        job, {plan, job.task, lay_out(space, plan, job.batch.count)}, {job.batch, stream}};
    run.decompose();
    for (int k = takes_svd(job.form); k < plan.input_count; k++)
        run.load(k);
    run.shift();
    run.take_steps();
    for (int k = 0; k < plan.output_count; k++)
        run.store(k);
    run.report();
    return run.queue.error;
}

} // namespace PRECISION
