// Matrices in shared memory as grids of small square patches. A thread reads a whole patch in
// pieces of 16 bytes at constant offsets, and transposes it by renaming registers. So products of
// any size, with either factor transposed, are nearly all FMAs. What a matrix leaves of its last
// patches holds zeros, which change no sum.
#ifndef BSVD_CUDA_BACKWARD_PATCH_CUH
#define BSVD_CUDA_BACKWARD_PATCH_CUH

#include "cuda/io/piece.cuh"
#include "factor/sum.h"

namespace PRECISION {

template <int SIDE>
struct alignas(PIECE_BYTES) patch {
    real at[SIDE][SIDE];
};

CONSTEXPR int patch_bytes(int side) { return odd_pieces(side * side * REAL_BYTES); }

// Each chunk of a sum starts a patch.
CONSTEXPR int chunk_patches(int side) { return (CHUNK + side - 1) / side; }

CONSTEXPR int patches_for(int length, int side) {
    return length / CHUNK * chunk_patches(side) + (length % CHUNK + side - 1) / side;
}

// What a row's or a column's index adds to an address, in bytes.
struct axis {
    int step, jump; // for each entry, and besides for each patch
};

CONSTEXPR axis row_axis(int side, int pitch) {
    return {side * REAL_BYTES, pitch - side * side * REAL_BYTES};
}

CONSTEXPR axis column_axis(int side) { return {REAL_BYTES, patch_bytes(side) - side * REAL_BYTES}; }

// For an index within the first chunk.
template <int SIDE>
INLINE int offset_along(axis way, unsigned index) {
    const unsigned whole = SIDE & (SIDE - 1) ? __umulhi(index, ~0U / SIDE + 1) : index / SIDE;
    return (int)index * way.step + (int)whole * way.jump;
}

template <int SIDE>
INLINE int offset_along_chunks(axis way, unsigned index) {
    return offset_along<SIDE>(way, index + index / CHUNK * (chunk_patches(SIDE) * SIDE - CHUNK));
}

template <int SIDE, typename Visit>
INLINE void each_entry(Visit visit) {
    UNROLL
    for (int i = 0; i < SIDE; i++) {
        UNROLL
        for (int j = 0; j < SIDE; j++)
            visit(i, j);
    }
}

template <int SIDE>
INLINE void add_patch(patch<SIDE> &sum, const patch<SIDE> term) {
    each_entry<SIDE>([&](int i, int j) { sum.at[i][j] += term.at[i][j]; });
}

// The patches that a product walks along: a row or a column of a grid, each as it is or turned.
template <int SIDE, bool TURNED>
struct strip {
    const char *first;
    int step;

    __device__ patch<SIDE> operator[](int index) const {
        const patch<SIDE> stored = *(const patch<SIDE> *)(first + index * step);
        patch<SIDE> seen;
        each_entry<SIDE>(
            [&](int i, int j) { seen.at[i][j] = TURNED ? stored.at[j][i] : stored.at[i][j]; });
        return seen;
    }

    // Visits the entries in column j of `count` patches, at least one.
    template <typename Visit>
    __device__ void down_column(int j, int count, Visit visit) const {
        constexpr bool IN_PIECES = TURNED && SIDE % VECTOR == 0;
        const char *next = first + j * (TURNED ? SIDE : 1) * REAL_BYTES;
#pragma unroll 1
        do {
            const real *entries =
                (const real *)__builtin_assume_aligned(next, IN_PIECES ? PIECE_BYTES : REAL_BYTES);
            UNROLL
            for (int i = 0; i < SIDE; i++)
                visit(entries[TURNED ? i : i * SIDE]);
            next += step;
        } while (--count > 0);
    }

    __device__ strip from(int index) const { return {first + index * step, step}; }
    __device__ strip<SIDE, !TURNED> transposed() const { return {first, step}; }
};

template <int SIDE>
struct grid {
    char *data;
    int pitch; // bytes from one row of patches to the next

    __device__ patch<SIDE> &operator()(int down, int across) const {
        return *(patch<SIDE> *)(data + down * pitch + across * patch_bytes(SIDE));
    }

    __device__ real &entry(int i, int j) const {
        return *(real *)(data + offset_along<SIDE>(row_axis(SIDE, pitch), i) +
                         offset_along<SIDE>(column_axis(SIDE), j));
    }

    __device__ strip<SIDE, false> row(int down) const {
        return {data + down * pitch, patch_bytes(SIDE)};
    }

    __device__ strip<SIDE, false> column(int across) const {
        return {data + across * patch_bytes(SIDE), pitch};
    }
};

// One patch of a product whose inner side is `count` patches, from one up to a chunk.
template <int SIDE, bool A_TURNED, bool B_TURNED>
INLINE patch<SIDE> multiply(strip<SIDE, A_TURNED> a, strip<SIDE, B_TURNED> b, int count) {
    patch<SIDE> sum = {};
#pragma unroll 1
    do {
        const patch<SIDE> left = a[0], right = b[0];
        UNROLL
        for (int l = 0; l < SIDE; l++)
            each_entry<SIDE>([&](int i, int j) {
                sum.at[i][j] = lane_fma(left.at[i][l], right.at[l][j], sum.at[i][j]);
            });
        a = a.from(1);
        b = b.from(1);
    } while (--count > 0);
    return sum;
}

} // namespace PRECISION

#endif
