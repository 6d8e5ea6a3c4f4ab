/* A GPU's product of matrices that no cache holds. A block takes a tile of C at a time, and passes
 * slabs of A and B through its shared memory, a few ahead of the arithmetic.
 *
 * The first block of a cluster works on the matrix. The others only share these tiles. */
#ifndef BSVD_FACTOR_LARGE_STAGED_PRODUCT_H
#define BSVD_FACTOR_LARGE_STAGED_PRODUCT_H

#include <cuda_pipeline_primitives.h>

#include "factor/large/scalar_product.h"
#include "factor/large/tensor_product.h"
#include "team/cluster.h"

/* A tile is TILE_WIDTH wide, and each warp adds a patch's rows to its height. A block has a
 * multiple of four warps. */
enum { TILE_WIDTH = 128, MOST_TILE_WARPS = 16, SLAB = 16, SLABS = 3 };

/* A slab of B has SLAB rows, and one of A as many rows or columns. The pitches spread them over
 * the banks. */
enum { SLAB_OF_B = SLAB * (TILE_WIDTH + RUN), A_PITCH = MOST_TILE_WARPS * PATCH_ROWS + RUN };
enum { SLAB_SIZE = SLAB_OF_B + MOST_TILE_WARPS * PATCH_ROWS * (SLAB + RUN + 1) };
enum { STAGE_SIZE = SLABS * SLAB_SIZE };

INLINE int slab_row(int i) { return i * (SLAB + RUN) + BY_PRECISION(i / PATCH_ROWS * RUN, 0); }

#ifdef HAS_TENSOR_PRODUCT
/* The part of a tile that a thread works on: with its warp, or by itself. */
template <int ROWS>
struct tile_part_sums {
    static constexpr int COUNT = 4 * TILES;
    warp_patch at;

    static __device__ int row() { return (int)threadIdx.x / 128 * TILE_ROWS; }
    static __device__ int col() { return (int)threadIdx.x / 32 % 4 * TILES * TILE_COLS; }
    __device__ void add(const product_job *slab) {
        add_tile_products(at, slab, 0, 0, 0, slab->depth);
    }

    __device__ void move(const product_job *p, row_major x, int i, int j, bool stores) {
        for_own_entries(at, p, x, i, j, [=](real *held, double2 &place) {
            if (stores) {
                place = {held[0], held[1]};
            } else {
                held[0] = place.x;
                held[1] = place.y;
            }
        });
    }
};
#else
template <int ROWS>
struct tile_part_sums {
    static constexpr int COUNT = ROWS * RUN;
    patch at;

    /* Each four threads take a square. A wide load is twice as quick when they read two places. */
    static __device__ int row() {
        return ((int)threadIdx.x / 64 * 2 + (int)threadIdx.x % 2) * ROWS;
    }
    static __device__ int col() { return (int)threadIdx.x / 2 % 32 * RUN; }
    __device__ void add(const product_job *slab) {
        add_products(at, slab, 0, 0, 0, slab->depth, RUN);
    }

    __device__ void move(const product_job *, row_major x, int i, int j, bool stores) {
        UNROLL
        for (int r = 0; r < ROWS; r++) {
            if (stores)
                store_run(row_of(x, i + r) + j, at[r], RUN);
            else
                load_run(at[r], row_of(x, i + r) + j, RUN);
        }
    }
};
#endif

/* Starts to copy `rows` x `cols` entries, where `cols` is at most WIDTH. */
template <int WIDTH, typename Place>
INLINE void fetch_slab(const real *from, int pitch, int rows, int cols, Place row_at) {
    constexpr int ACROSS = WIDTH / WIDEST_ACCESS;
    const int j = (int)(threadIdx.x % ACROSS) * WIDEST_ACCESS;
    ROLLED
    for (int i = (int)(threadIdx.x / ACROSS); i < rows && j < cols; i += (int)(blockDim.x / ACROSS))
        __pipeline_memcpy_async(row_at(i) + j, from + i * pitch + j, 16);
}

template <bool TRANSPOSED, int ROWS>
INLINE void multiply_tile(const product_job *p, product_form form, int i, int j, int height) {
    extern __shared__ int4 dynamic_shared[];
    using sums_type = tile_part_sums<ROWS>;
    real *const stage = (real *)dynamic_shared + p->stage;
    const term_range terms = terms_of(p, form, i, j, height, TILE_WIDTH);
    const int rows = lesser(height, p->rows - i), cols = lesser(TILE_WIDTH, p->width - j);
    const int last = round_down(terms.end - 1, SLAB), first = round_down(terms.start, SLAB);
    const auto fetch = [&](int k) {
        real *b = stage + k / SLAB % SLABS * SLAB_SIZE, *a = b + SLAB_OF_B;
        const int depth = k < first ? 0 : lesser(SLAB, terms.end - k);
        fetch_slab<TILE_WIDTH>(row_of(p->b, k) + j, p->b.pitch, depth, cols,
                               [&](int l) { return b + l * (TILE_WIDTH + RUN); });
        if (TRANSPOSED)
            fetch_slab<MOST_TILE_WARPS * ROWS>(row_of(p->a, k) + i, p->a.pitch, depth, rows,
                                               [&](int l) { return a + l * A_PITCH; });
        else
            fetch_slab<SLAB>(row_of(p->a, i) + k, p->a.pitch, rows, depth,
                             [&](int r) { return a + slab_row(r); });
        __pipeline_commit();
    };
    ROLLED
    for (int ahead = 0; ahead < SLABS - 1; ahead++)
        fetch(last - ahead * SLAB);

    const int row = sums_type::row(), col = sums_type::col();
    const bool is_busy = row < rows && col < cols && i + row < rows_wanted(p, j + col + 1);
    const real factor = form == C_LESS_AB ? -1 : p->factor;
    const int chain = form == C_IS_AB ? p->chunk : 2 * MAX_SHORT_SIDE;
    sums_type totals = {}, sums = {};
    if (form != C_IS_AB && is_busy)
        totals.move(p, form == C_LESS_AB ? p->c : p->a, i + row, j + col, false);
    ROLLED
    for (int k = last; k >= first; k -= SLAB) {
        __pipeline_wait_prior(SLABS - 2);
        block_sync();
        fetch(k - (SLABS - 1) * SLAB);
        if (!is_busy)
            continue;
        real *b = stage + k / SLAB % SLABS * SLAB_SIZE, *a = b + SLAB_OF_B;
        const row_major of_a =
            TRANSPOSED ? row_major{a + row, A_PITCH} : row_major{a + slab_row(row), SLAB + RUN};
        product_job slab = product_of({}, of_a, TRANSPOSED, {b + col, TILE_WIDTH + RUN}, TILE_WIDTH,
                                      TILE_WIDTH, lesser(SLAB, terms.end - k));
        slab.patch_rows = ROWS;
        sums.add(&slab);
        if ((k & (chain - 1)) == 0 || k == first) {
            UNROLL
            for (int e = 0; e < sums_type::COUNT; e++) {
                real &sum = sums.at[e / RUN][e % RUN], &total = totals.at[e / RUN][e % RUN];
                total = lane_fma(sum, factor, total);
                sum = 0;
            }
        }
    }
    if (is_busy)
        totals.move(p, p->c, i + row, j + col, true);
    block_sync();
}

/* What the first block wants of its cluster: no more products, if `stage` is zero. */
struct product_request {
    product_job job;
    product_form form;
};

INLINE product_request *own_request() {
    __shared__ product_request request;
    return &request;
}

/* Every block of the cluster calls this for each request. Returns whether that was a product. */
OUTLINE bool share_product() {
    const product_request *own = own_request();
    const product_job *p = &own->job;
    cluster_sync();
    if (cluster_rank() > 0) {
        if (threadIdx.x == 0)
            *own_request() = *in_first_block(own);
        block_sync();
    }
    const bool exists = p->stage > 0;
    const int height = (int)blockDim.x / 32 * p->patch_rows;
    int turn = cluster_rank();
    ROLLED
    for (int j = 0; exists && j < p->width; j += TILE_WIDTH) {
        ROLLED
        for (int i = 0; i < rows_wanted(p, j + TILE_WIDTH); i += height) {
            turn = (turn > 0 ? turn : cluster_size()) - 1;
            if (turn != cluster_size() - 1)
                continue;
            if (!p->transposed)
                multiply_tile<false, PATCH_ROWS>(p, own->form, i, j, height);
            else if (PATCH_ROWS == RUN || p->patch_rows == PATCH_ROWS)
                multiply_tile<true, PATCH_ROWS>(p, own->form, i, j, height);
            else
                multiply_tile<true, RUN>(p, own->form, i, j, height);
        }
    }
    cluster_sync();
    return exists;
}

/* By the whole first block. The job's `first` is zero, and only a transposed A has short patches.
 */
INLINE void multiply_staged(product_job p, product_form form) {
    if (threadIdx.x == 0)
        *own_request() = {p, form};
    share_product();
}

#endif
