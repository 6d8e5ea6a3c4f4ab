// A stack of small products in shared memory, one in each layer of three boxes. A thread takes a
// square of entries, so that each load feeds several FMAs. The square's rows and columns are evenly
// spread, so that neighbouring threads read neighbouring banks.
#ifndef BSVD_CUDA_MATMUL_STACK_CUH
#define BSVD_CUDA_MATMUL_STACK_CUH

#include "cuda/matmul/box.cuh"
#include "cuda/matmul/common.cuh"

namespace PRECISION {

// Small blocks, so that a multiprocessor holds many, and some load while others multiply.
// STACK_REALS leaves out the padding, which can add a third.
constexpr int STACK_THREADS = 128, STACK_REALS = (24 << 10) / sizeof(real);

// Fewer leave part of a large card idle.
constexpr int ENOUGH_BLOCKS = 256;

struct stack_shape {
    int layers, rows, depth, cols;
};

struct stack {
    stack_shape shape;
    box a, b, c;
    int side;                         // of a thread's square
    small_divisor lead, across, down; // squares are numbered by `lead` layers, columns, rows
};

inline int reals_of(const stack &s) { return s.c.offset + s.c.size; }

// Cuts c into the squares that cost least. A load counts as four FMAs.
inline void choose_squares(stack &s, bool layers_first) {
    const auto cost = [&](int side) {
        return divide_up(s.shape.rows, side) * divide_up(s.shape.cols, side) * side * (side + 8);
    };
    s.side = 2;
    for (const int side : {3, 4})
        if (cost(side) < cost(s.side))
            s.side = side;
    s.lead = small_divisor_of(layers_first ? s.shape.layers : 1);
    s.across = small_divisor_of((int)divide_up(s.shape.cols, s.side));
    s.down = small_divisor_of((int)divide_up(s.shape.rows, s.side));
}

INLINE real *stack_memory() {
    extern __shared__ int4 dynamic_shared[];
    return (real *)dynamic_shared;
}

INLINE real *entry_of(const box &x, int layer, int row, int col) {
    return stack_memory() +
           (x.offset + layer * x.step[LAYERS] + row * x.step[ROWS] + col * x.step[COLS]);
}

// What the entries of c hold on entry.
enum partial_sum { NO_SUM, CHAIN_SO_FAR, EARLIER_CHUNKS };

template <int SIDE>
INLINE void multiply_square(const stack &s, int layer, int row, int col, int depth,
                            partial_sum held) {
    // A row or column past the end repeats the first, so that no access needs a test.
    const real *a[SIDE], *b[SIDE];
    real *c[SIDE];
    int c_cols[SIDE];
    UNROLL
    for (int k = 0; k < SIDE; k++) {
        const int i = row + k * s.down.value, j = col + k * s.across.value;
        const int own_row = i < s.shape.rows ? i : row, own_col = j < s.shape.cols ? j : col;
        a[k] = entry_of(s.a, layer, own_row, 0);
        b[k] = entry_of(s.b, layer, 0, own_col);
        c[k] = entry_of(s.c, layer, own_row, 0);
        c_cols[k] = own_col * s.c.step[COLS];
    }
    real sums[SIDE * SIDE] = {};
    const auto for_entries = [&](auto step) {
        UNROLL
        for (int e = 0; e < SIDE * SIDE; e++)
            step(sums[e], c[e / SIDE][c_cols[e % SIDE]]);
    };
    if (held == CHAIN_SO_FAR)
        for_entries([](real &sum, real &entry) { sum = entry; });
#pragma unroll 2
    for (int l = 0; l < depth; l++) {
        UNROLL
        for (int e = 0; e < SIDE * SIDE; e++)
            sums[e] =
                lane_fma(a[e / SIDE][l * s.a.step[COLS]], b[e % SIDE][l * s.b.step[ROWS]], sums[e]);
    }
    if (held == EARLIER_CHUNKS)
        for_entries([](real &sum, real &entry) { sum = entry + sum; });
    for_entries([](real &sum, real &entry) { entry = lane_canonical(sum); });
}

// Waits for a and b, and multiplies the first `layers`. It ends with a barrier.
template <int SIDE>
INLINE void multiply_stack(const stack &s, int layers, int depth, partial_sum held) {
    wait_for_loads<STACK_THREADS>();
    const int squares = max(layers, s.lead.value) * s.across.value * s.down.value;
#pragma unroll 1
    for (int square = (int)threadIdx.x; square < squares; square += (int)blockDim.x) {
        const int led = square / s.lead, line = led / s.across, later = line / s.down;
        const int layer = square - led * s.lead.value + later;
        if (layer < layers)
            multiply_square<SIDE>(s, layer, line - later * s.down.value,
                                  led - line * s.across.value, depth, held);
    }
    block_sync();
}

} // namespace PRECISION

#endif
