// The backward of a matrix too large for shared memory. It takes the steps of ops/svd_backward.h,
// to the same bits, with a launch for each. Unlike cuda/geometry/large.cu, it reads the factors and
// cotangents where they are, so a full factor needs no workspace of its size.
#include "cuda/io/view.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/queue.cuh"
#include "cuda/runtime/workspace.cuh"
#include "factor/sum.h"
#include "factor/tile.h"
#include "ops/gradient_terms.h"
#include "ops/headroom.h"

namespace PRECISION {
namespace {

// The reals for the lengths of a matrix's columns, with those of their segments.
int64_t lengths_size(int64_t rows, int64_t cols) {
    const int64_t segments = divide_up(rows, LENGTH_SEGMENT);
    return segments * cols + (segments > 1 ? lengths_size(segments, cols) : 0);
}

// Beside the status in a matrix's flags: its cotangents are shifted (ops/headroom.h) as they are
// read.
constexpr int32_t IS_SHIFTED = 1 << 16;

INLINE real shift_of(int32_t flags, int64_t rows) {
    return flags & IS_SHIFTED ? headroom_shift(rows) : 1;
}

// c = a b, where one of the two is a cotangent.
struct cotangent_product {
    operand a, b, c;
    bool shifts_a;
};

struct product_list {
    cotangent_product at[5];
    int count;
};

// An entry of such a product with the cotangent shifted, in the order of factor/sum.h.
INLINE void redo_entry(const cotangent_product &of, const batch_index &batch, int64_t matrix,
                       int64_t i, int64_t j, real shift) {
    const view a = {of.a, batch}, b = {of.b, batch}, c = {of.c, batch};
    const int64_t a_start = a.start(matrix), b_start = b.start(matrix);
    sum_tree tree;
    tree_clear(&tree);
    for (int64_t first = 0; first < of.a.cols; first += CHUNK) {
        real sum = 0;
        for (int64_t l = first; l < min(first + CHUNK, of.a.cols); l++)
            sum = lane_fma(shifted(of.shifts_a ? shift : 1, a.get_from(a_start, i, l)),
                           shifted(of.shifts_a ? 1 : shift, b.get_from(b_start, l, j)), sum);
        tree_add(&tree, sum, first / CHUNK);
    }
    c.set(matrix, i, j, tree_total(&tree));
}

struct backward_arrays {
    real *first, *second;     // m x k each
    real *inside, *right, *c; // U' gU above gZ' U; V' gV; C
    real *trial[5];           // x, Z x, gZ x, Z' gZ x and gZ' Z x
    real *lengths_u, *lengths_v, *noise;
    real *values; // s, gs, the thresholds, and the rounding of the columns: k each
    real *spans;  // for the products over the long side
    real *least;  // of the values that are not zero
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
    arrays.least = space.take(1);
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
    product_list projections = {};

    view seen(const operand &x) const { return view_of(x, job.batch); }
    operand dense(real *data, int64_t rows, int64_t columns) const {
        return dense_operand(data, job.batch, rows, columns, by_columns);
    }

    void check_inputs() {
        int32_t *flags = arrays.flags;
        real *least = arrays.least;
        const int64_t rows = m;
        queue.each(1, 1, true, [=] __device__(int64_t matrix, int64_t, int64_t) {
            flags[matrix] = 0;
            least[matrix] = REAL_MAX;
        });
        const view s = seen(job.s), grad_s = seen(job.grad_s);
        queue.each(k, 1, true, [=] __device__(int64_t matrix, int64_t i, int64_t) {
            using word = BY_PRECISION(unsigned, unsigned long long); // magnitudes order as bits do
            const real value = s.get(matrix, i, 0), given = grad_s.get(matrix, i, 0);
            raise_if(probe_failed(probe_add(probe_add(0, value), given)), flags + matrix,
                     BSVD_STATUS_NOT_FINITE);
            raise_if(values_need_shift(given, rows), flags + matrix, IS_SHIFTED);
            atomicMin((word *)least + matrix, (word)bits_of(lesser_value(REAL_MAX, value)));
        });
        for (const operand *x : {&job.u, &job.v}) {
            const view factor = seen(*x), grad = seen(x == &job.u ? job.grad_u : job.grad_v);
            queue.each(x->rows, x->cols, rows_are_inner(*x),
                       [=] __device__(int64_t matrix, int64_t i, int64_t j) {
                           const real value = least[matrix], given = grad.get(matrix, i, j);
                           const real probe =
                               probe_add(probe_add(0, factor.get(matrix, i, j)), given);
                           raise_if(probe_failed(probe), flags + matrix, BSVD_STATUS_NOT_FINITE);
                           if (is_huge(given) || is_minute(value))
                               raise_if(vectors_need_shift(given, value, rows), flags + matrix,
                                        IS_SHIFTED);
                       });
        }
    }

    // eps times the length of each column, as one row.
    view rounding_levels(operand x, real *space) {
        const int32_t *flags = arrays.flags;
        const int64_t side = m;
        for (real factor = REAL_EPS; x.data; factor = 1) {
            const int64_t rows = x.rows, segments = divide_up(rows, LENGTH_SEGMENT);
            const view from = seen(x), into = seen(dense(space, segments, x.cols));
            queue.each(segments, x.cols, by_columns,
                       [=] __device__(int64_t matrix, int64_t segment, int64_t j) {
                           const int64_t start = from.start(matrix),
                                         first = segment * LENGTH_SEGMENT;
                           const real shift = factor < 1 ? shift_of(flags[matrix], side) : 1;
                           real entries[LENGTH_SEGMENT];
                           const int count = (int)min(rows - first, (int64_t)LENGTH_SEGMENT);
#pragma unroll 8
                           for (int i = 0; i < count; i++)
                               entries[i] = shifted(shift, from.get_from(start, first + i, j));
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
        const int64_t rows = m, thin = k, all = cols;
        real *noise = arrays.noise, *values = arrays.values;
        const int32_t *flags = arrays.flags;
        queue.each(1, cols, false, [=] __device__(int64_t matrix, int64_t, int64_t j) {
            noise[matrix * all + j] =
                of_u.get(matrix, 0, j) + (j < thin ? of_v.get(matrix, 0, j) : 0);
            if (j >= thin)
                return;
            const value_arrays own(values, matrix, thin);
            own.s[j] = s.get(matrix, j, 0);
            own.grad_s[j] = shifted(shift_of(flags[matrix], rows), grad_s.get(matrix, j, 0));
        });
    }

    void find_thresholds() {
        const view u = seen(job.u), v = seen(job.v);
        const geometry_task task = job.task;
        const idx rows = m, thin = k;
        real *values = arrays.values;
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
    }

    void project(const cotangent_product &product, real *spans = nullptr) {
        queue.multiply(product.a, product.b, product.c, spans);
        if (product.c.data)
            projections.at[projections.count++] = product;
    }

    operand extra_columns(const operand &x) const { return operand_part(x, 0, k, m, cols - k); }

    // gZ' U, and the trial vectors but for Z' gZ x.
    void project_extra_columns(const operand &u, const operand &result) {
        const operand grad_z = extra_columns(job.grad_u), z_x = dense(arrays.trial[1], m, 1);
        const view x = seen(dense(arrays.trial[0], cols - k, 1));
        queue.each(cols - k, 1, true, [=] __device__(int64_t matrix, int64_t j, int64_t) {
            x.set(matrix, j, 0, trial_entry(j));
        });
        queue.multiply(extra_columns(job.u), x.x, z_x);
        project({operand_transposed(grad_z), u, result, true});
        project({grad_z, x.x, dense(arrays.trial[2], m, 1), true});
        project({operand_transposed(grad_z), z_x, dense(arrays.trial[4], cols - k, 1), true});
    }

    // The matmul kernels read the cotangents as they are, so this redoes their work for a matrix
    // with a shift. To save a launch, it also asks whether gs shows a lost term.
    void redo_projections() {
        const product_list list = projections;
        const batch_index batch = batch_index_of(job.batch);
        const geometry_task task = job.task;
        const int64_t rows = m, thin = k, threads = cols + EACH_THREADS;
        real *values = arrays.values;
        int32_t *flags = arrays.flags;
        queue.each(threads, 1, true, [=] __device__(int64_t matrix, int64_t rank, int64_t) {
            const value_arrays own(values, matrix, thin);
            if (rank == 0)
                raise_if(shows_lost_term(own.s, own.taus, own.grad_s, thin, rows > thin, &task),
                         flags + matrix, BSVD_STATUS_DROPPED_TERM);
            const real shift = shift_of(flags[matrix], rows);
            for (int number = 0; is_shifted(shift) && number < list.count; number++) {
                const cotangent_product &of = list.at[number];
                for (int64_t e = rank; e < of.c.rows * of.c.cols; e += threads)
                    redo_entry(of, batch, matrix, e / of.c.cols, e % of.c.cols, shift);
            }
        });
    }

    void check_extra_basis() {
        const int64_t thin = k, all = cols, extra = cols - k;
        const view one_way = seen(dense(arrays.trial[3], extra, 1));
        const view other_way = seen(dense(arrays.trial[4], extra, 1));
        const real *noise = arrays.noise;
        const geometry_task task = job.task;
        int32_t *flags = arrays.flags;
        queue.multiply(operand_transposed(extra_columns(job.u)), dense(arrays.trial[2], m, 1),
                       one_way.x);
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
        const int64_t rows = m, thin = k, all = cols;
        const bsvd_dtype type = job.task.cotangent_type;
        int32_t *flags = arrays.flags;
        queue.each(m, k, by_columns, [=] __device__(int64_t matrix, int64_t i, int64_t j) {
            const value_arrays own(values, matrix, thin);
            bool lost = false;
            const real given = shifted(shift_of(flags[matrix], rows), grad_u.get(matrix, i, j));
            const real term = outside_term(given - inner.get(matrix, i, j), own.s[j], own.taus[j],
                                           alarm_ratio(type) * noise[matrix * all + j], &lost);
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
        project({operand_transposed(job.v), job.grad_v, right, false});
        project({operand_transposed(u), operand_part(job.grad_u, 0, 0, m, k),
                 operand_part(inside, 0, 0, k, k), false},
                arrays.spans);
        if (cols > k)
            project_extra_columns(u, operand_part(inside, k, 0, cols - k, k));
        redo_projections();
        if (cols > k)
            check_extra_basis();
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
        const int32_t *flags = arrays.flags;
        const int64_t rows = m;
        queue.each(m, k, by_columns, [=] __device__(int64_t matrix, int64_t i, int64_t j) {
            const real given = shifted(shift_of(flags[matrix], rows), grad_s.get(matrix, j, 0));
            into.set(matrix, i, j, u.get(matrix, i, j) * given);
        });
    }

    void write_result(const operand &gradient) {
        const view from = seen(gradient), into = seen(job.grad_a);
        const bsvd_dtype type = job.task.output_types[0];
        int32_t *flags = arrays.flags, *status = job.status;
        const int64_t rows = m;
        queue.each(m, k, by_columns, [=] __device__(int64_t matrix, int64_t i, int64_t j) {
            const real entry =
                lane_canonical(unshifted(shift_of(flags[matrix], rows), from.get(matrix, i, j)));
            into.set(matrix, i, j, flags[matrix] & BSVD_STATUS_NOT_FINITE ? lane_nan() : entry);
            raise_if(overflows(entry, type), flags + matrix, BSVD_STATUS_OVERFLOW);
        });
        queue.each(status ? 1 : 0, 1, true, [=] __device__(int64_t matrix, int64_t, int64_t) {
            status[matrix] = (int32_t)status_of(flags[matrix] & BSVD_STATUS_NOT_FINITE,
                                                (real)(flags[matrix] & ~IS_SHIFTED));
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
