// The backward of a matrix too large for shared memory. It takes the steps of ops/svd_backward.h,
// to the same bits, with a launch for each. Unlike cuda/geometry/large.cu, it reads the factors and
// cotangents where they are, so a full factor needs no workspace of its size.
#include "cuda/io/view.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/queue.cuh"
#include "cuda/runtime/workspace.cuh"
#include "factor/tile.h"
#include "ops/gradient_terms.h"

namespace PRECISION {
namespace {

// The reals for the lengths of a matrix's columns, with those of their segments.
int64_t lengths_size(int64_t rows, int64_t cols) {
    const int64_t segments = divide_up(rows, LENGTH_SEGMENT);
    return segments * cols + (segments > 1 ? lengths_size(segments, cols) : 0);
}

struct backward_arrays {
    real *first, *second;     // m x k each
    real *inside, *right, *c; // U' gU above gZ' U; V' gV; C
    real *trial[5];           // x, Z x, gZ x, Z' gZ x and gZ' Z x
    real *lengths_u, *lengths_v, *noise;
    real *values; // s, gs, the thresholds, and the rounding of the columns: k each
    real *spans;  // for the products over the long side
    int32_t *flags;
};

backward_arrays lay_out(workspace &space, int64_t m, int64_t k, int64_t cols, int64_t count) {
    backward_arrays arrays;
    arrays.first = space.take(m * k);
    arrays.second = space.take(m * k);
    arrays.inside = space.take(cols * k);
    arrays.right = space.take(k * k);
    arrays.c = space.take(k * k);
    for (real *&vector : arrays.trial)
        vector = space.take(cols > k ? m : 0);
    arrays.lengths_u = space.take(lengths_size(m, cols));
    arrays.lengths_v = space.take(lengths_size(k, k));
    arrays.noise = space.take(cols);
    arrays.values = space.take(4 * k);
    arrays.spans = space.take(matmul_workspace(k, m, k, count));
    arrays.flags = (int32_t *)space.take(1);
    return arrays;
}

// One matrix of a view, as a factor for factor/ties.h.
struct factor_view {
    const view &x;
    int64_t start;
};

INLINE real matrix_entry(factor_view factor, idx i, idx j) {
    return factor.x.get_from(factor.start, i, j);
}

// One matrix's part of backward_arrays::values.
struct value_arrays {
    real *s, *grad_s, *taus, *of_columns;

    __device__ value_arrays(real *all, int64_t matrix, int64_t k)
        : s(all + 4 * k * matrix), grad_s(s + k), taus(grad_s + k), of_columns(taus + k) {}
};

struct backward_steps {
    const backward_job &job;
    backward_arrays arrays;
    launch_queue queue;
    int64_t m, k, cols;
    bool by_columns; // how the long operands lie in memory

    view seen(const operand &x) const { return view_of(x, job.batch); }
    operand dense(real *data, int64_t rows, int64_t columns) const {
        return dense_operand(data, job.batch, rows, columns, by_columns);
    }

    void check_inputs() {
        int32_t *flags = arrays.flags;
        queue.each(1, 1, true,
                   [=] __device__(int64_t matrix, int64_t, int64_t) { flags[matrix] = 0; });
        for (const operand *x : {&job.u, &job.s, &job.v}) {
            const view factor = seen(*x);
            const view grad = seen(x == &job.u   ? job.grad_u
                                   : x == &job.s ? job.grad_s
                                                 : job.grad_v);
            queue.each(x->rows, x->cols, rows_are_inner(*x),
                       [=] __device__(int64_t matrix, int64_t i, int64_t j) {
                           const real probe = probe_add(probe_add(0, factor.get(matrix, i, j)),
                                                        grad.get(matrix, i, j));
                           raise_if(probe_failed(probe), flags + matrix, BSVD_STATUS_NOT_FINITE);
                       });
        }
    }

    // eps times the length of each column, as one row.
    view rounding_levels(operand x, real *space) {
        for (real factor = REAL_EPS; x.data; factor = 1) {
            const int64_t rows = x.rows, segments = divide_up(rows, LENGTH_SEGMENT);
            const view from = seen(x), into = seen(dense(space, segments, x.cols));
            queue.each(segments, x.cols, by_columns,
                       [=] __device__(int64_t matrix, int64_t segment, int64_t j) {
                           const int64_t start = from.start(matrix),
                                         first = segment * LENGTH_SEGMENT;
                           real entries[LENGTH_SEGMENT];
                           const int count = (int)min(rows - first, (int64_t)LENGTH_SEGMENT);
#pragma unroll 8
                           for (int i = 0; i < count; i++)
                               entries[i] = from.get_from(start, first + i, j);
                           into.set(matrix, segment, j, segment_length(entries, count, factor));
                       });
            x = into.x;
            space += job.batch.count * segments * x.cols;
            if (segments == 1)
                break;
        }
        return seen(x);
    }

    void measure_noise() {
        const view of_u = rounding_levels(job.grad_u, arrays.lengths_u);
        const view of_v = rounding_levels(job.grad_v, arrays.lengths_v);
        const view s = seen(job.s), grad_s = seen(job.grad_s);
        const int64_t thin = k, all = cols;
        real *noise = arrays.noise, *values = arrays.values;
        queue.each(1, cols, false, [=] __device__(int64_t matrix, int64_t, int64_t j) {
            noise[matrix * all + j] =
                of_u.get(matrix, 0, j) + (j < thin ? of_v.get(matrix, 0, j) : 0);
            if (j >= thin)
                return;
            const value_arrays own(values, matrix, thin);
            own.s[j] = s.get(matrix, j, 0);
            own.grad_s[j] = grad_s.get(matrix, j, 0);
        });
    }

    void find_thresholds() {
        const view u = seen(job.u), v = seen(job.v);
        const geometry_task task = job.task;
        const idx rows = m, thin = k;
        const bool tall = m > k;
        real *values = arrays.values;
        int32_t *flags = arrays.flags;
        queue.each(k, 1, true, [=] __device__(int64_t matrix, int64_t i, int64_t) {
            const value_arrays own(values, matrix, thin);
            if (outlook_for(own.s, thin, task.tie_rtol).by_own)
                own.of_columns[i] = line_rounding(factor_view{v, v.start(matrix)}, i, own.s, thin);
        });
        queue.each(k, 1, true, [=] __device__(int64_t matrix, int64_t j, int64_t) {
            const value_arrays own(values, matrix, thin);
            const tie_outlook ties = outlook_for(own.s, thin, task.tie_rtol);
            const factor_view left = {u, u.start(matrix)}, right = {v, v.start(matrix)};
            own.taus[j] = !ties.by_own ? ties.common
                                       : own_threshold(left, right, own.s, j, own.of_columns, rows,
                                                       thin, ties.widest);
        });
        queue.each(task.has_grad_s, 1, true, [=] __device__(int64_t matrix, int64_t, int64_t) {
            const value_arrays own(values, matrix, thin);
            raise_if(shows_lost_term(own.s, own.taus, own.grad_s, thin, tall, &task),
                     flags + matrix, BSVD_STATUS_DROPPED_TERM);
        });
    }

    void check_extra_basis(const operand &grad_z) {
        const int64_t thin = k, all = cols, extra = cols - k;
        const operand z = operand_part(job.u, 0, k, m, extra);
        const operand z_x = dense(arrays.trial[1], m, 1), grad_z_x = dense(arrays.trial[2], m, 1);
        const view x = seen(dense(arrays.trial[0], extra, 1));
        const view one_way = seen(dense(arrays.trial[3], extra, 1));
        const view other_way = seen(dense(arrays.trial[4], extra, 1));
        const real *noise = arrays.noise;
        const geometry_task task = job.task;
        int32_t *flags = arrays.flags;
        queue.each(extra, 1, true, [=] __device__(int64_t matrix, int64_t j, int64_t) {
            x.set(matrix, j, 0, trial_entry(j));
        });
        queue.multiply(z, x.x, z_x);
        queue.multiply(grad_z, x.x, grad_z_x);
        queue.multiply(operand_transposed(z), grad_z_x, one_way.x);
        queue.multiply(operand_transposed(grad_z), z_x, other_way.x);
        queue.each(extra, 1, true, [=] __device__(int64_t matrix, int64_t j, int64_t) {
            const real *own = noise + matrix * all + thin;
            real all_noise = 0;
            for (int64_t i = 0; i < extra; i++)
                all_noise = all_noise + own[i];
            const bool depends =
                depends_on_basis(one_way.get(matrix, j, 0), other_way.get(matrix, j, 0), own[j],
                                 all_noise, extra, &task);
            raise_if(depends, flags + matrix, BSVD_STATUS_DROPPED_TERM);
        });
    }

    void find_coefficients(const operand &inside, const operand &right, const operand &result) {
        const view of_u = seen(inside), of_v = seen(right), c = seen(result);
        real *noise = arrays.noise, *values = arrays.values;
        const int64_t thin = k, all = cols;
        const geometry_task task = job.task;
        int32_t *flags = arrays.flags;
        queue.each(k, k, by_columns, [=] __device__(int64_t matrix, int64_t row, int64_t col) {
            const value_arrays own(values, matrix, thin);
            if (row == col)
                return c.set(matrix, row, col, own.grad_s[row]);
            const int64_t i = min(row, col), j = max(row, col);
            bool lost = false;
            const entry_pair found =
                pair_coefficients({of_u.get(matrix, i, j), of_u.get(matrix, j, i)},
                                  {of_v.get(matrix, i, j), of_v.get(matrix, j, i)},
                                  {own.s[i], own.taus[i], noise[matrix * all + i]},
                                  {own.s[j], own.taus[j], noise[matrix * all + j]}, &task, &lost);
            c.set(matrix, row, col, row < col ? found.upper : found.lower);
            raise_if(lost, flags + matrix, BSVD_STATUS_DROPPED_TERM);
        });
    }

    // Adds (gU - spanned) / S to `result`.
    void add_outside(const operand &spanned, const operand &result) {
        const view grad_u = seen(job.grad_u), inner = seen(spanned), sum = seen(result);
        real *noise = arrays.noise, *values = arrays.values;
        const int64_t thin = k, all = cols;
        const bsvd_dtype type = job.task.cotangent_type;
        int32_t *flags = arrays.flags;
        queue.each(m, k, by_columns, [=] __device__(int64_t matrix, int64_t i, int64_t j) {
            const value_arrays own(values, matrix, thin);
            bool lost = false;
            const real term =
                outside_term(grad_u.get(matrix, i, j) - inner.get(matrix, i, j), own.s[j],
                             own.taus[j], alarm_ratio(type) * noise[matrix * all + j], &lost);
            sum.set(matrix, i, j, term + sum.get(matrix, i, j));
            raise_if(lost, flags + matrix, BSVD_STATUS_DROPPED_TERM);
        });
    }

    void gradient_times_v(const operand &result) {
        const operand u = operand_part(job.u, 0, 0, m, k), c = dense(arrays.c, k, k);
        const operand inside = dense(job.grad_u.data ? arrays.inside : nullptr, cols, k);
        const operand right = dense(job.grad_v.data ? arrays.right : nullptr, k, k);
        measure_noise();
        find_thresholds();
        queue.multiply(operand_transposed(job.v), job.grad_v, right);
        queue.multiply(operand_transposed(u), operand_part(job.grad_u, 0, 0, m, k),
                       operand_part(inside, 0, 0, k, k), arrays.spans);
        if (cols > k) {
            const operand grad_z = operand_part(job.grad_u, 0, k, m, cols - k);
            queue.multiply(operand_transposed(grad_z), u, operand_part(inside, k, 0, cols - k, k));
            check_extra_basis(grad_z);
        }
        find_coefficients(inside, right, c);
        queue.multiply(u, c, result);
        if (m > k && inside.data) {
            const operand spanned = dense(arrays.second, m, k);
            queue.multiply(job.u, inside, spanned);
            add_outside(spanned, result);
        }
    }

    void values_gradient_times_v(const operand &result) {
        const view u = seen(job.u), grad_s = seen(job.grad_s), into = seen(result);
        queue.each(m, k, by_columns, [=] __device__(int64_t matrix, int64_t i, int64_t j) {
            into.set(matrix, i, j, u.get(matrix, i, j) * grad_s.get(matrix, j, 0));
        });
    }

    void write_result(const operand &gradient) {
        const view from = seen(gradient), into = seen(job.grad_a);
        const bsvd_dtype type = job.task.output_types[0];
        int32_t *flags = arrays.flags, *status = job.status;
        queue.each(m, k, by_columns, [=] __device__(int64_t matrix, int64_t i, int64_t j) {
            const real entry = from.get(matrix, i, j);
            into.set(matrix, i, j, flags[matrix] & BSVD_STATUS_NOT_FINITE ? lane_nan() : entry);
            raise_if(overflows(entry, type), flags + matrix, BSVD_STATUS_OVERFLOW);
        });
        queue.each(status ? 1 : 0, 1, true, [=] __device__(int64_t matrix, int64_t, int64_t) {
            status[matrix] =
                (int32_t)status_of(flags[matrix] & BSVD_STATUS_NOT_FINITE, (real)flags[matrix]);
        });
    }
};

} // namespace

int64_t backward_large_workspace(int64_t m, int64_t k, int64_t cols, int64_t count) {
    workspace space;
    lay_out(space, m, k, cols, count);
    return space.reals_per_matrix();
}

cudaError_t backward_large(const backward_job &job, void *memory, cudaStream_t stream) {
    const int64_t m = job.u.rows, k = job.v.cols, cols = job.u.cols;
    workspace space(memory, job.batch.count);
    backward_steps steps = {job,
                            lay_out(space, m, k, cols, job.batch.count),
                            {job.batch, stream},
                            m,
                            k,
                            cols,
                            rows_are_inner(job.u)};
    const operand times_v = steps.dense(steps.arrays.first, m, k);
    const operand gradient = steps.dense(steps.arrays.second, m, k);
    steps.check_inputs();
    if (job.has_vectors)
        steps.gradient_times_v(times_v);
    else
        steps.values_gradient_times_v(times_v);
    steps.queue.multiply(times_v, operand_transposed(job.v), gradient);
    steps.write_result(gradient);
    return steps.queue.error;
}

} // namespace PRECISION
