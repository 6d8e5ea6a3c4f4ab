// Products with a short side, in any layout. They move more bytes than they do FMAs, so all depends
// on moving each byte once and in wide pieces. A block takes as many whole matrices as fill its
// shared memory, or a portion of a longer one, and passes a, b and c all through it.
#include <algorithm>
#include <utility>

#include "cuda/matmul/stack.cuh"
#include "cuda/runtime/launchers.cuh"

namespace PRECISION {
namespace {

constexpr int LEAST_REALS = 1024; // that are worth a block

// Where the batch is innermost, a stack is at least 64 bytes of it, and a block twice as large.
constexpr int LINE_OF_LAYERS = 4 * VECTOR, LARGER = 2;

struct staged_params {
    int64_t first_block;
    matmul_params product;
    int64_t row_length; // of the batch: a stack lies along its last dimension
    divisor stacks_each;
    stack held;
};

template <int SIDE>
__global__ void __launch_bounds__(LARGER *STACK_THREADS, 4)
    matmul_staged_kernel(const __grid_constant__ staged_params params) {
    const matmul_params &p = params.product;
    const stack &s = params.held;
    int64_t index = params.first_block + blockIdx.x;
    const int64_t left = split_off(index, p.across) * s.shape.cols;
    const int64_t top = split_off(index, p.down) * s.shape.rows;
    const int64_t first = split_off(index, params.stacks_each) * s.shape.layers;
    const int layers = (int)min(params.row_length - first, (int64_t)s.shape.layers);
    const int rows = (int)min(p.c.rows - top, (int64_t)s.shape.rows);
    const int cols = (int)min(p.c.cols - left, (int64_t)s.shape.cols);
    const portion at = matrices_at<false>(p, index * params.row_length + first);

    const int inner = (int)p.a.cols;
    for (int start = 0; start < inner; start += s.shape.depth) {
        const int depth = min(inner - start, s.shape.depth);
        copy_box<LOAD>(s.a, stack_memory(), address_of(at.a, p.a, top, start), layers, rows, depth);
        copy_box<LOAD>(s.b, stack_memory(), address_of(at.b, p.b, start, left), layers, depth,
                       cols);
        multiply_stack<SIDE>(s, layers, depth,
                             start == 0      ? NO_SUM
                             : inner > CHUNK ? EARLIER_CHUNKS
                                             : CHAIN_SO_FAR);
    }
    copy_box<STORE>(s.c, stack_memory(), address_of(at.c, p.c, top, left), layers, rows, cols);
}

int64_t row_length_of(const batch_shape &batch) { return batch.size[batch.dims - 1]; }

int64_t between_layers(const matmul_job &job, const operand &x) {
    return x.batch_stride[job.batch.dims - 1];
}

stack stack_of(const matmul_job &job, stack_shape shape) {
    const auto box_for = [&](const operand &x, int rows, int cols, int offset) {
        return box_of({{shape.layers, false, between_layers(job, x)},
                       {rows, x.rows % rows == 0, x.row_stride},
                       {cols, x.cols % cols == 0, x.col_stride}},
                      offset);
    };
    stack s = {};
    s.shape = shape;
    s.a = box_for(job.a, shape.rows, shape.depth, 0);
    s.b = box_for(job.b, shape.depth, shape.cols, s.a.size);
    s.c = box_for(job.c, shape.rows, shape.cols, s.a.size + s.b.size);
    return s;
}

// One matrix times many vectors is one wide product, in which each load feeds more FMAs.
matmul_job with_vectors_joined(const matmul_job &job) {
    const bool by_rows = job.c.rows == 1 && between_layers(job, job.b) == 0;
    matmul_job wide = by_rows ? matmul_transposed(&job) : job;
    if (wide.c.cols > 1 || between_layers(wide, wide.a) != 0)
        return job;
    const int last = job.batch.dims - 1;
    for (operand *x : {&wide.b, &wide.c}) {
        x->cols = job.batch.size[last];
        x->col_stride = std::exchange(x->batch_stride[last], 0);
    }
    wide.batch.count /= std::exchange(wide.batch.size[last], 1);
    return is_small(wide) ? wide : job;
}

int halved(int extent) { return (int)divide_up(extent, 2 * VECTOR) * VECTOR; }

// The largest stack of at most `reals`, without its padding.
stack_shape shape_for(const matmul_job &job, int reals, bool layers_first) {
    const auto at_most = [](int64_t extent, int64_t limit) { return (int)std::min(extent, limit); };
    int most_layers = at_most(row_length_of(job.batch), reals);
    for (const operand *x : {&job.a, &job.b, &job.c}) // Offsets within a box must fit an int.
        most_layers =
            at_most(most_layers, 1 + INT32_MAX / 2 / (1 + llabs(between_layers(job, *x))));

    stack_shape shape = {at_most(most_layers, layers_first ? LINE_OF_LAYERS : 1),
                         at_most(job.c.rows, reals), at_most(job.a.cols, CHUNK),
                         at_most(job.c.cols, reals)};
    const auto each = [&] {
        return (shape.rows + shape.cols) * shape.depth + shape.rows * shape.cols;
    };
    while (each() > reals / shape.layers) {
        // c cannot hold a chain so far beside the sum of earlier chunks.
        int &longer = shape.rows > shape.cols ? shape.rows : shape.cols;
        int &cut = job.a.cols <= CHUNK && shape.depth >= longer ? shape.depth : longer;
        if (cut > VECTOR)
            cut = halved(cut);
        else
            shape.layers /= 2;
    }

    // Halving can leave the rows half of their room, so they are cut evenly instead.
    if (!layers_first && shape.rows < job.c.rows) {
        const int room = (reals - shape.cols * shape.depth) / (shape.depth + shape.cols);
        const int64_t parts = divide_up(job.c.rows, std::max(room / VECTOR * VECTOR, shape.rows));
        shape.rows = at_most(job.c.rows, divide_up(job.c.rows, parts * VECTOR) * VECTOR);
    }

    // A small batch is spread over the card. A multiple of VECTOR keeps every stack aligned.
    most_layers = at_most(most_layers, divide_up(job.batch.count, ENOUGH_BLOCKS));
    const int layers = at_most(most_layers, reals / each());
    const int multiple = layers_first ? shape.layers : layers >= VECTOR ? VECTOR : 1;
    shape.layers = std::max(layers / multiple * multiple, shape.layers);
    return shape;
}

cudaError_t launch_staged(const matmul_job &job, cudaStream_t stream) {
    const bool layers_first = batch_is_innermost(job);
    const int size = layers_first ? LARGER : 1;
    stack s = stack_of(job, shape_for(job, size * STACK_REALS, layers_first));
    if (reals_of(s) * sizeof(real) > SHARED_LIMIT)
        s = stack_of(job, shape_for(job, STACK_REALS, layers_first));
    choose_squares(s, layers_first);
    const int64_t length = row_length_of(job.batch), stacks = divide_up(length, s.shape.layers);
    staged_params p = {0, matmul_params_of(job, s.shape.rows, s.shape.cols), length,
                       divisor_of(stacks), s};
    return launch(s.side == 2   ? matmul_staged_kernel<2>
                  : s.side == 3 ? matmul_staged_kernel<3>
                                : matmul_staged_kernel<4>,
                  p, p.product.portions / length * stacks, size * STACK_THREADS,
                  reals_of(s) * sizeof(real), stream);
}

} // namespace

bool batch_is_innermost(const matmul_job &job) {
    return job.batch.count > 1 &&
           (batch_is_inner(job.a, job.batch) || batch_is_inner(job.b, job.batch) ||
            batch_is_inner(job.c, job.batch));
}

// A stack lies along the batch's last dimension, which must be long enough to keep a block busy.
bool matmul_staged_fits(const matmul_job &job) {
    if (has_halves(job) || !is_small(job) || job.a.cols == 0 || job.a.cols > CHUNK * CHUNK)
        return false;
    const int64_t entries = job.a.cols * (job.c.rows + job.c.cols) + job.c.rows * job.c.cols;
    return job.batch.dims == 1 || row_length_of(job.batch) > LEAST_REALS / entries;
}

cudaError_t matmul_staged(const matmul_job &job, cudaStream_t stream) {
    return launch_staged(with_vectors_joined(job), stream);
}

} // namespace PRECISION
