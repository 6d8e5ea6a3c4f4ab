// core/precondition.h and the polish of core/basis.h, for a block that holds the matrix in
// registers as cuda/ring.cuh does: two columns to each position in a warp, and every WARPS-th row
// to a warp. All three steps are a loop that shows one column to the block, takes its dot product
// with every column, and adds a multiple of it to each.
#ifndef BSVD_CUDA_PRECONDITION_CUH
#define BSVD_CUDA_PRECONDITION_CUH

#include "core/order.h"
#include "core/reflector.h"
#include "piece.cuh"
#include "ring.cuh"

namespace PRECISION {

// Sums over a column of 33 to 64 rows. The sums of two steps take turns in shared memory, so that
// one barrier a step is enough.
template <int WARPS>
struct across_warps {
    static constexpr int CHAINS = 4;
    struct meeting {
        real chains[2][CHAINS][WARP], heads[2][WARP]; // for the left and the right column
    };
    meeting *both;
    int turn = 0;

    static __device__ int pair() { return (int)threadIdx.x % WARP; }
    static __device__ int warp() { return (int)threadIdx.x / WARP; }
    __device__ meeting &next() { return both[turn ^= 1]; }

    template <int PART>
    static __device__ void give(meeting &at, int side, const real (&x)[PART],
                                const real (&y)[PART]) {
        UNROLL
        for (int own = 0; own < CHAINS / WARPS; own++)
            at.chains[side][warp() + own * WARPS][pair()] =
                chain_dot(x, y, own, PART, CHAINS / WARPS);
    }

    static __device__ real total(const meeting &at, int side, int of_pair = pair()) {
        const auto &sums = at.chains[side];
        return (sums[0][of_pair] + sums[1][of_pair]) + (sums[2][of_pair] + sums[3][of_pair]);
    }

    template <int PART>
    __device__ real dot(const real (&x)[PART], const real (&y)[PART]) {
        meeting &at = next();
        give(at, 0, x, y);
        __syncthreads();
        return total(at, 0);
    }
};

template <int PART, int WARPS>
struct preconditioner {
    using sums = across_warps<WARPS>;
    using part = real[PART];
    static_assert(PART % VECTOR == 0, "padded reflectors would outgrow the tile");

    sums &split;
    const svd_state &st;
    part &left, &right;

    __device__ part &held(int side) const { return side == 0 ? left : right; }
    static __device__ int column(int side) { return 2 * sums::pair() + side; }
    static __device__ int row(int i) { return sums::warp() + i * WARPS; }

    // The reflectors take the place of A.
    __device__ reals<PART> &reflector_at(int k) const {
        return ((reals<PART> *)st.v.data)[k * WARPS + sums::warp()];
    }

    __device__ typename sums::meeting &give_dots(const part &shown) const {
        auto &at = split.next();
        sums::give(at, 0, shown, left);
        sums::give(at, 1, shown, right);
        return at;
    }

    static __device__ void reflect(part &own, const part &below, real multiple) {
        UNROLL
        for (int i = 0; i < PART; i++)
            own[i] = reflect_entry(own[i], below[i], multiple);
    }

    __device__ void order_columns(int *order) const {
        auto &at = split.next();
        sums::give(at, 0, left, left);
        sums::give(at, 1, right, right);
        __syncthreads();
        FOR_SHARE(j, whole_block(), st.v.cols) { st.values[j] = sums::total(at, j % 2, j / 2); }
        __syncthreads();
        FOR_SHARE(j, whole_block(), st.v.cols) { order[place_among(st.values, st.v.cols, j)] = j; }
        __syncthreads();
    }

    // Leaves each column's step in `places`, or n if it is padding.
    __device__ void factorise(const int *order, int (&places)[2]) const {
        const int n = st.v.cols;
        places[0] = places[1] = n;
#pragma unroll 1
        for (int k = 0; k < n; k++) {
            const int pivot = order[k];
            reals<PART> below;
            UNROLL
            for (int side = 0; side < 2; side++) {
                if (column(side) != pivot)
                    continue;
                places[side] = k;
                memcpy(below.at, held(side), sizeof(part));
                reflector_at(k) = below;
            }
            __syncwarp();
            if (row(sums::pair()) <= k)
                reflector_at(k).at[sums::pair()] = 0;
            __syncwarp();
            below = reflector_at(k);
            auto &at = give_dots(below.at);
            const bool has_head = k % WARPS == sums::warp();
            UNROLL
            for (int side = 0; side < 2 && has_head; side++) {
                real head = 0;
                UNROLL
                for (int i = 0; i < PART; i++)
                    head = row(i) == k ? held(side)[i] : head;
                at.heads[side][sums::pair()] = head;
            }
            __syncthreads();

            const reflector h =
                reflector_of(at.heads[pivot % 2][pivot / 2], sums::total(at, pivot % 2, pivot / 2));
            if (threadIdx.x == 0) {
                st.scratch[k] = h.tau;
                st.scratch[n + k] = h.inverse;
            }
            UNROLL
            for (int side = 0; side < 2; side++) {
                const real head = at.heads[side][sums::pair()];
                const real weight = h.tau * along_reflector(head, sums::total(at, side), h.inverse);
                const bool later = places[side] > k;
                reflect(held(side), below.at, later ? weight * h.inverse : 0);
                if (has_head && column(side) < n)
                    AT(st.w, column(side), pivot) = later               ? head - weight
                                                    : places[side] == k ? h.diagonal
                                                                        : 0;
            }
        }
        __syncthreads();
    }

    __device__ void form_q(const int (&places)[2]) const {
        const int n = st.v.cols;
        const real *taus = st.scratch, *inverses = st.scratch + n;
        UNROLL
        for (int side = 0; side < 2; side++) {
            const int k = places[side];
            const real tau = k < n ? taus[k] : 1, inverse = k < n ? inverses[k] : 0;
            UNROLL
            for (int i = 0; i < PART; i++)
                held(side)[i] =
                    row(i) < k ? 0 : reflected_axis(row(i) == k, held(side)[i], tau, inverse);
        }
#pragma unroll 1
        for (int k = n - 2; k >= 0; k--) {
            const reals<PART> below = reflector_at(k);
            const auto &at = give_dots(below.at);
            __syncthreads();
            UNROLL
            for (int side = 0; side < 2; side++) {
                const bool later = places[side] > k;
                const real weight =
                    later ? taus[k] * along_reflector(0, sums::total(at, side), inverses[k]) : 0;
                reflect(held(side), below.at, weight * inverses[k]);
                if (k % WARPS != sums::warp())
                    continue;
                UNROLL
                for (int i = 0; i < PART; i++)
                    held(side)[i] = row(i) == k ? held(side)[i] - weight : held(side)[i];
            }
        }
    }

    // From A in the registers to W in the state's tile and, if wanted, Q in the registers.
    __device__ void precondition(int *order, bool needs_q) const {
        int places[2];
        order_columns(order);
        factorise(order, places);
        if (needs_q)
            form_q(places);
    }

    // Polishes `q`, whose columns are in the registers too, and has all the rows that those have.
    __device__ void polish(tile q) const {
        part excess[2] = {};
#pragma unroll 1
        for (int l = 0; l < q.cols; l++) {
            part shown;
            read_part<WARPS>(shown, q, l, q.cols, sums::warp());
            const auto &at = give_dots(shown);
            __syncthreads();
            UNROLL
            for (int side = 0; side < 2; side++) {
                const real along = excess_along(sums::total(at, side), l == column(side));
                UNROLL
                for (int i = 0; i < PART; i++)
                    excess[side][i] =
                        lane_fma(shown[i], l <= column(side) ? along : 0, excess[side][i]);
            }
        }
        UNROLL
        for (int side = 0; side < 2 && column(side) < q.cols; side++) {
            UNROLL
            for (int i = 0; i < PART; i++)
                AT(q, row(i), column(side)) = held(side)[i] - excess[side][i];
        }
        __syncthreads();
    }
};

} // namespace PRECISION

#endif
