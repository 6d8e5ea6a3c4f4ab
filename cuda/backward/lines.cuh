// A thread's share of a small matrix, in registers, when THREADS neighbours deal its rows round.
// Columns are the rows of the transposed tile.
#ifndef BSVD_CUDA_BACKWARD_LINES_CUH
#define BSVD_CUDA_BACKWARD_LINES_CUH

#include "cuda/runtime/launch.cuh"
#include "factor/scale.h"
#include "factor/tile.h"

namespace PRECISION {

template <int COUNT, int LENGTH, int THREADS>
struct lines {
    static constexpr int OWN = (COUNT + THREADS - 1) / THREADS;
    real at[OWN][LENGTH];

    INLINE int dealt(int own) { return (int)(threadIdx.x % THREADS) + own * THREADS; }
    INLINE bool has(int own) { return dealt(own) < COUNT; }

    // A thread that has run out of lines repeats the last, and does not write it.
    INLINE int index(int own) { return has(own) ? dealt(own) : COUNT - 1; }

    template <typename Visit>
    INLINE void each(Visit visit) {
        UNROLL
        for (int own = 0; own < OWN; own++) {
            UNROLL
            for (int j = 0; j < LENGTH; j++)
                visit(own, j);
        }
    }

    INLINE lines of(tile rows) {
        lines read;
        each([&](int own, int j) { read.at[own][j] = AT(rows, index(own), j); });
        return read;
    }

    __device__ void write(tile rows) const {
        each([&](int own, int j) {
            if (has(own))
                AT(rows, index(own), j) = at[own][j];
        });
    }

    __device__ real probe(real sum) const {
        each([&](int own, int j) { sum = probe_add(sum, at[own][j]); });
        return sum;
    }

    // The same rows of the product with a tile of WIDTH columns, which all the threads read at
    // once.
    template <int WIDTH>
    __device__ __forceinline__ lines<COUNT, WIDTH, THREADS> times(tile b) const {
        lines<COUNT, WIDTH, THREADS> sum = {};
        UNROLL
        for (int l = 0; l < LENGTH; l++)
            sum.each([&](int own, int j) {
                sum.at[own][j] = lane_fma(at[own][l], AT(b, l, j), sum.at[own][j]);
            });
        return sum;
    }
};

} // namespace PRECISION

#endif
