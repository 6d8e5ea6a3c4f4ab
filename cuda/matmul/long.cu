// Products with few entries and a long inner side, such as the covariance of a point cloud. One
// thread for each entry would leave the card idle, so a block sums a span of CHUNK chunks, many at
// once. With a workspace each span gets a block of its own, and a second kernel adds the spans;
// without one a block goes through all the spans in turn.
//
// The stacked kernel passes the chunks through shared memory, and keeps up with a copy if it has
// blocks enough. The other takes any product, and has less latency: a block has 4 x 4 entries, and
// a thread for each chunk of each, which reads straight from global memory.
#include <algorithm>

#include "cuda/io/view.cuh"
#include "cuda/matmul/stack.cuh"
#include "cuda/runtime/launchers.cuh"
#include "cuda/runtime/queue.cuh"

namespace PRECISION {
namespace {

constexpr int SIDE = 4, ENTRIES = SIDE * SIDE;
constexpr int STACKED_SIDE = 16;

struct long_params {
    int64_t first_block;
    matmul_params product;
    divisor blocks_each; // of a portion
    real *spans;         // by span, matrix, row and column; or NULL
};

INLINE real &span_sum(const long_params &params, int64_t span, int64_t matrix, int64_t row,
                      int64_t col) {
    const matmul_params &p = params.product;
    return params.spans[((span * p.batch.count + matrix) * p.c.rows + row) * p.c.cols + col];
}

template <bool HALVES>
__global__ void __launch_bounds__(ENTRIES *CHUNK)
    matmul_long_kernel(const __grid_constant__ long_params params) {
    __shared__ real chunk_sums[CHUNK][ENTRIES];
    const matmul_params &p = params.product;
    int64_t index = params.first_block + blockIdx.x;
    const int64_t own_span = split_off(index, params.blocks_each);
    const portion at = portion_at<HALVES>(p, index);
    const int entry = (int)threadIdx.x % ENTRIES, slot = (int)threadIdx.x / ENTRIES;
    const int64_t row = at.down * SIDE + entry / SIDE, col = at.across * SIDE + entry % SIDE;
    const int64_t chunks = divide_up(p.a.cols, CHUNK);
    const bool inside = row < p.c.rows && col < p.c.cols;

    sum_tree tree;
    tree_clear(&tree);
    for (int64_t span = own_span; span * CHUNK < chunks; span += params.blocks_each.value) {
        const int64_t chunk = span * CHUNK + slot;
        if (inside && chunk < chunks) {
            int64_t a = row * p.a.row_stride + chunk * CHUNK * p.a.col_stride;
            int64_t b = col * p.b.col_stride + chunk * CHUNK * p.b.row_stride;
            const int length = chunk_length(p.a.cols, chunk);
            entry_sum<0> sum;
#pragma unroll 8
            for (int l = 0; l < length; l++, a += p.a.col_stride, b += p.b.row_stride)
                sum.add(fetch<HALVES>(at.a, p.a.dtype, a), fetch<HALVES>(at.b, p.b.dtype, b));
            chunk_sums[slot][entry] = sum.chain;
        }
        block_sync();
        if (inside && slot == 0) {
            real sum = 0;
            for (int i = 0; i < chunk_length(chunks, span); i++)
                sum = sum + chunk_sums[i][entry];
            if (params.spans)
                span_sum(params, span, at.matrix, row, col) = sum;
            else
                tree_add_at(&tree, 1, sum, span);
        }
        block_sync();
    }
    if (inside && slot == 0 && !params.spans)
        store_element(at.c, p.c.dtype, row * p.c.row_stride + col * p.c.col_stride,
                      tree_total(&tree));
}

struct stacked_params {
    int64_t first_block;
    long_params sums;
    stack held;    // a layer is a chunk
    bool mirrored; // b is the transpose of a, and is read from a's box
};

template <int SQUARE>
__global__ void __launch_bounds__(STACK_THREADS)
    matmul_stacked_kernel(const __grid_constant__ stacked_params params) {
    const matmul_params &p = params.sums.product;
    const stack &s = params.held;
    int64_t matrix = params.first_block + blockIdx.x;
    const int64_t span = split_off(matrix, params.sums.blocks_each), first = span * CHUNK * CHUNK;
    const portion at = matrices_at<false>(p, matrix);
    const int length = (int)min(p.a.cols - first, (int64_t)CHUNK * CHUNK);
    const int row = (int)threadIdx.x / s.shape.cols, col = (int)threadIdx.x % s.shape.cols;

    real sum = 0;
    for (int done = 0; done < length;) {
        // A short last chunk is a stack by itself.
        const int depth = min(length - done, (int)CHUNK);
        const int layers = min((length - done) / depth, s.shape.layers);
        copy_box<LOAD>(s.a, stack_memory(), address_of(at.a, p.a, 0, first + done), layers,
                       s.shape.rows, depth);
        if (!params.mirrored)
            copy_box<LOAD>(s.b, stack_memory(), address_of(at.b, p.b, first + done, 0), layers,
                           depth, s.shape.cols);
        multiply_stack<SQUARE>(s, layers, depth, NO_SUM);
        for (int layer = 0; layer < layers && row < s.shape.rows; layer++)
            sum = sum + *entry_of(s.c, layer, row, col);
        done += layers * depth;
    }
    if (row >= s.shape.rows)
        return;
    if (params.sums.spans)
        span_sum(params.sums, span, matrix, row, col) = sum;
    else
        *(real *)address_of(at.c, p.c, row, col) = lane_canonical(sum);
}

bool is_mirrored(const matmul_job &job) {
    const operand &a = job.a, &b = job.b;
    return a.data == b.data && a.rows == b.cols && a.row_stride == b.col_stride &&
           a.col_stride == b.row_stride &&
           memcmp(a.batch_stride, b.batch_stride, job.batch.dims * sizeof(int64_t)) == 0;
}

stack stack_of_chunks(const matmul_job &job, bool mirrored) {
    const int rows = (int)job.c.rows, cols = (int)job.c.cols;
    const int most = STACK_REALS / CHUNK / (mirrored ? rows : rows + cols);
    const int chunks = (int)std::min(job.a.cols / CHUNK, (int64_t)CHUNK);
    const int layers = (int)divide_up(chunks, divide_up(chunks, most));
    stack s = {};
    s.shape = {layers, rows, CHUNK, cols};
    s.a = box_of({{layers, false, CHUNK * job.a.col_stride},
                  {rows, true, job.a.row_stride},
                  {CHUNK, false, job.a.col_stride}},
                 0);
    s.b = box_of({{layers, false, CHUNK * job.b.row_stride},
                  {CHUNK, false, job.b.row_stride},
                  {cols, true, job.b.col_stride}},
                 s.a.size);
    if (mirrored) {
        s.b = s.a;
        std::swap(s.b.step[ROWS], s.b.step[COLS]);
    }
    s.c = box_of({{layers, false, rows * cols}, {rows, true, cols}, {cols, true, 1}},
                 s.b.offset + s.b.size);
    choose_squares(s, false);
    return s;
}

// It has a thread for each entry of c, and a block for each span.
bool suits_stacks(const matmul_job &job, const long_params &sums) {
    const int64_t rows = job.c.rows, cols = job.c.cols;
    return !has_halves(job) && is_small(job) && rows <= STACKED_SIDE && cols <= STACKED_SIDE &&
           rows * cols <= STACK_THREADS && (sums.spans || job.a.cols <= CHUNK * CHUNK) &&
           job.batch.count * sums.blocks_each.value >= ENOUGH_BLOCKS;
}

void run_stacked(launch_queue &queue, const matmul_job &job, const long_params &sums) {
    const bool mirrored = is_mirrored(job);
    stacked_params p = {0, sums, stack_of_chunks(job, mirrored), mirrored};
    queue.run(p.held.side == 2   ? matmul_stacked_kernel<2>
              : p.held.side == 3 ? matmul_stacked_kernel<3>
                                 : matmul_stacked_kernel<4>,
              p, job.batch.count * sums.blocks_each.value, STACK_THREADS,
              reals_of(p.held) * sizeof(real));
}

int64_t spans_of(int64_t inner) { return divide_up(inner, CHUNK * CHUNK); }

void add_spans(launch_queue &queue, const matmul_job &job, const real *spans) {
    const view c = view_of(job.c, job.batch);
    const int64_t count = spans_of(job.a.cols), step = job.batch.count * job.c.rows * job.c.cols;
    queue.each(job.c.rows, job.c.cols, false, [=] __device__(int64_t matrix, int64_t i, int64_t j) {
        const real *sums = spans + (matrix * c.x.rows + i) * c.x.cols + j;
        sum_tree tree;
        tree_clear(&tree);
#pragma unroll 16
        for (int64_t span = 0; span < count; span++)
            tree_add_at(&tree, 1, __ldg(sums + span * step), span);
        c.set(matrix, i, j, tree_total(&tree));
    });
}

} // namespace

int64_t matmul_long_workspace(int64_t rows, int64_t inner, int64_t cols) {
    if (spans_of(inner) > INT32_MAX)
        return 0;
    return spans_of(inner) > 1 ? spans_of(inner) * rows * cols : 0;
}

cudaError_t matmul_long(const matmul_job &job, real *spans, cudaStream_t stream) {
    if (matmul_long_workspace(job.c.rows, job.a.cols, job.c.cols) == 0)
        spans = nullptr;
    long_params p = {0, matmul_params_of(job, SIDE, SIDE),
                     divisor_of(spans ? spans_of(job.a.cols) : 1), spans};
    const int64_t chunks = divide_up(job.a.cols, CHUNK);
    launch_queue queue = {job.batch, stream};
    if (suits_stacks(job, p))
        run_stacked(queue, job, p);
    else
        queue.run(has_halves(job) ? matmul_long_kernel<MAY_HAVE_HALVES> : matmul_long_kernel<false>,
                  p, p.product.portions * p.blocks_each.value,
                  (chunks < CHUNK ? (int)chunks : CHUNK) * ENTRIES);
    if (spans)
        add_spans(queue, job, spans);
    return queue.error;
}

} // namespace PRECISION
