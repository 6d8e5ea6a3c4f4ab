// Products with few entries and a long inner side, such as the covariance of a point cloud. One
// thread for each entry would leave the card idle, so a block takes 4 x 4 entries and sums a span
// of CHUNK chunks of each at once. With a workspace each span gets a block of its own, and a second
// kernel adds the spans; without one a block goes through all the spans in turn.
#include "each.cuh"
#include "matmul.cuh"

namespace PRECISION {
namespace {

constexpr int SIDE = 4, ENTRIES = SIDE * SIDE;

struct long_params {
    int64_t first_block;
    matmul_params product;
    divisor blocks_each; // of a piece
    real *spans;         // by span, matrix, row and column; or NULL
};

template <bool HALVES>
__global__ void __launch_bounds__(ENTRIES *CHUNK)
    matmul_long_kernel(const __grid_constant__ long_params params) {
    __shared__ real chunk_sums[CHUNK][ENTRIES];
    const matmul_params &p = params.product;
    int64_t index = params.first_block + blockIdx.x;
    const int64_t own_span = split_off(index, params.blocks_each);
    const piece at = piece_at<HALVES>(p, index);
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
            entry_sum<false> sum;
#pragma unroll 8
            for (int l = 0; l < length; l++, a += p.a.col_stride, b += p.b.row_stride)
                sum.add(fetch<HALVES>(at.a, p.a.dtype, a), fetch<HALVES>(at.b, p.b.dtype, b));
            chunk_sums[slot][entry] = sum.chain;
        }
        __syncthreads();
        if (inside && slot == 0) {
            real sum = 0;
            for (int i = 0; i < chunk_length(chunks, span); i++)
                sum = sum + chunk_sums[i][entry];
            if (params.spans)
                params
                    .spans[((span * p.batch.count + at.matrix) * p.c.rows + row) * p.c.cols + col] =
                    sum;
            else
                tree_add_at(&tree, 1, sum, span);
        }
        __syncthreads();
    }
    if (inside && slot == 0 && !params.spans)
        store_element(at.c, p.c.dtype, row * p.c.row_stride + col * p.c.col_stride,
                      tree_total(&tree));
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
    queue.run(has_halves(job) ? matmul_long_kernel<MAY_HAVE_HALVES> : matmul_long_kernel<false>, p,
              p.product.pieces * p.blocks_each.value,
              (chunks < CHUNK ? (int)chunks : CHUNK) * ENTRIES);
    if (spans)
        add_spans(queue, job, spans);
    return queue.error;
}

} // namespace PRECISION
