// The phases of a step of factor/tall_qr.h's Householder QR that run down the long side: the dot
// products of one column with all, and the update. A thread takes the rows of one chain.
#ifndef BSVD_CUDA_QR_STEPS_CUH
#define BSVD_CUDA_QR_STEPS_CUH

#include "cuda/runtime/launch.cuh"
#include "factor/tall_qr.h"

namespace PRECISION {

// The sums that the warps leave for each column.
HOST_DEVICE int64_t partials_for(int64_t chains) { return divide_up(chains, WARP); }

// A column's dot and its partials. In memory, the dots of all columns come first.
HOST_DEVICE int64_t sums_per_column(int64_t chains) { return partials_for(chains) + 1; }

// The rows of one chain, with a copy of those of column k that lie below row k. `Index` is int
// where the matrix is small enough, which halves the arithmetic on addresses.
template <typename Index>
struct chain_rows {
    real *first; // in column 0
    Index pitch, chains, chain;
    int depth;
    real below[CHAIN_ROWS] = {};

    __device__ chain_rows(reflectors q, Index rows, Index all, Index own)
        : first(q.y + own), pitch((Index)q.pitch), chains(all), chain(own),
          depth((int)((rows - own + all - 1) >> (__ffsll(all) - 1))) {}

    // visit(entry, r) for each row. Half of a chain's rows are always there.
    template <typename Visit>
    __device__ void each(int j, Visit visit) const {
        real *column = first + j * pitch;
        UNROLL
        for (int r = 0; r < CHAIN_ROWS; r++)
            if (r < CHAIN_ROWS / 2 || r < depth)
                visit(column[r * chains], r);
    }

    __device__ void read(int j, real (&into)[CHAIN_ROWS]) const {
        UNROLL
        for (real &entry : into)
            entry = 0;
        each(j, [&](real entry, int r) { into[r] = entry; });
    }

    __device__ bool is_below(int k, int r) const { return r * chains > k - chain; }

    __device__ void start_step(int k) {
        read(k, below);
        UNROLL
        for (int r = 0; r < CHAIN_ROWS; r++)
            below[r] = is_below(k, r) ? below[r] : 0;
    }

    // Column j's dot product, added up within the warp. The whole warp calls this.
    __device__ void add_dot(int j, bool wanted, real *partials) const {
        real sum = 0;
        if (wanted)
            each(j, [&](real entry, int r) { sum = lane_fma(below[r], entry, sum); });
        sum = add_neighbours(sum, chains < WARP ? (int)chains : WARP, WHOLE_WARP);
        if (wanted && chain % WARP == 0)
            partials[j * (Index)partials_for(chains) + chain / WARP] = sum;
    }

    __device__ void reflect(int j, real weight) const {
        real entries[CHAIN_ROWS];
        read(j, entries);
        each(j, [&](real &entry, int r) { entry = reflect_entry(entries[r], below[r], weight); });
    }
};

// Goes on adding neighbours, among the warps' sums.
template <typename Index>
INLINE void add_partials(team_t team, real *partials, Index each, int cols, real *dots) {
    for (Index gap = 1; gap < each; gap *= 2) {
        for (Index at = team.rank * 2 * gap; at < each * cols; at += team.size * 2 * gap)
            partials[at] = partials[at] + partials[at + gap];
        team_sync(team);
    }
    FOR_SHARE(j, team, cols) { dots[j] = partials[j * each]; }
    team_sync(team);
}

// The threads of a chain take every so-many-th column: `columns` is their team. The whole warp
// calls this.
template <typename Index>
INLINE void take_dots(const chain_rows<Index> &own, team_t columns, int cols, real *partials) {
#pragma unroll 1
    for (int j = columns.rank; j - columns.rank < cols; j += columns.size)
        own.add_dot(j, j < cols, partials);
}

// Turns column k into y_k, and reflects the later ones.
template <typename Index>
INLINE void update(chain_rows<Index> &own, team_t columns, int cols, int k, const real *weights) {
    const real inverse = weights[k];
    UNROLL
    for (real &entry : own.below)
        entry = entry * inverse;
    if (columns.rank == 0)
        own.each(k, [&](real &entry, int r) {
            if (own.is_below(k, r))
                entry = own.below[r];
        });
#pragma unroll 1
    FOR_SHARE(later, columns, cols - k - 1) { own.reflect(k + 1 + later, weights[k + 1 + later]); }
}

// All steps, by one block. It goes through the chains in rounds if they outnumber its threads.
// `dots` has sums_per_column reals for each column.
template <typename Index>
INLINE void factorise(team_t team, reflectors q, Index rows, Index chains, real *dots, real *r) {
    const int each = (int)min(chains, (Index)team.size);
    const team_t columns = {team.rank / each, team.size / each, team.scope, 0};
    const bool in_rounds = chains > team.size;
    chain_rows<Index> own(q, rows, chains, team.rank % each);
    const auto for_own_chains = [&](int k, bool starts, auto phase) {
        Index chain = team.rank % each;
        do {
            if (in_rounds)
                own = chain_rows<Index>(q, rows, chains, chain);
            if (in_rounds || starts)
                own.start_step(k);
            phase();
        } while (in_rounds && (chain += each) < chains);
        team_sync(team);
    };
    for (int k = 0; k < q.count; k++) {
        for_own_chains(k, true, [&] { take_dots(own, columns, q.count, dots + q.count); });
        add_partials(team, dots + q.count, (Index)partials_for(chains), q.count, dots);
        make_reflector(team, q, k, dots, r);
        for_own_chains(k, false, [&] { update(own, columns, q.count, k, dots); });
    }
}

} // namespace PRECISION

#endif
