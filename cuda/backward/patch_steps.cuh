// The steps of ops/svd_backward.h, to the same bits, on grids of patches. A block has several
// matrices and deals out each step's work over all of them, so that its warps are full whatever the
// shape.
#ifndef BSVD_CUDA_BACKWARD_PATCH_STEPS_CUH
#define BSVD_CUDA_BACKWARD_PATCH_STEPS_CUH

#include "cuda/backward/pairs.cuh"
#include "cuda/backward/patch_stage.cuh"
#include "factor/tile.h"
#include "ops/gradient_terms.h"
#include "ops/headroom.h"

namespace PRECISION {
namespace patch_backward {

static_assert((int)LENGTH_SEGMENT == (int)CHUNK, "a segment of a column is a chunk of patches");

enum { U, GRAD_U, VH, GRAD_VH, S, GRAD_S, INPUTS };

// What is known of a matrix's inputs.
enum { IS_NOT_FINITE = 1, IS_SHIFTED = 2 };

// A matrix's slot starts with this.
struct alignas(PIECE_BYTES) verdicts {
    int inputs, flags;
    tie_outlook ties;
};

// The rest of it, in bytes from its start.
struct slot_layout {
    int side, pitch, chunks;
    int down; // patches, as is `across`
    small_divisor across;
    int inputs[INPUTS];
    int inside;  // U' gU for each chunk of rows; it takes the place of gU if the matrix is square
    int noise;   // first that of gV alone
    int taus;    // and behind them the rounding of the columns and rows
    int lengths; // of the segments of each column of gU
    int bytes;
};

struct backward_params {
    int64_t first_block;
    geometry_task task;
    bool has_vectors;
    slot_layout slot;
    int matrices, rows;
    int in_squares; // 1 or 0: see patch_numbered
    bool tall, clears, any_slow;

    // What there is to deal out, for each matrix.
    small_divisor one, k, lines, pairs, column_segments, square_patches, inside_patches,
        tall_patches;

    batch_index batch;
    int32_t *status;
    patch_copy inputs[INPUTS], output;
};

template <int SIDE>
struct slot_view {
    const backward_params &p;
    char *start;

    __device__ verdicts &found() const { return *(verdicts *)start; }
    __device__ grid<SIDE> grid_at(int offset) const { return {start + offset, p.slot.pitch}; }
    __device__ grid<SIDE> input(int name) const { return grid_at(p.slot.inputs[name]); }
    __device__ grid<SIDE> inside() const { return grid_at(p.slot.inside); }
    __device__ real *s() const { return (real *)(start + p.slot.inputs[S]); }
    __device__ real *grad_s() const { return (real *)(start + p.slot.inputs[GRAD_S]); }
    __device__ real *noise() const { return (real *)(start + p.slot.noise); }
    __device__ real *lengths() const { return (real *)(start + p.slot.lengths); }

    __device__ real *taus() const { return (real *)(start + p.slot.taus); }

    __device__ value_traits traits_at(int j) const { return {s()[j], taus()[j], noise()[j]}; }

    __device__ void check(real probe) const {
        if (probe_failed(probe))
            atomicOr(&found().inputs, IS_NOT_FINITE);
    }

    __device__ void raise_if(bool raised, int flag) const {
        if (raised)
            atomicOr(&found().flags, flag);
    }
};

// Steps that run side by side are dealt from opposite ends of the block.
INLINE int rank_from_end() { return (int)(blockDim.x - 1 - threadIdx.x); }

// Calls `step` with a slot and an index, `count` times for each matrix.
template <int SIDE, typename Step>
INLINE void deal(const backward_params &p, block_share share, small_divisor count, Step step,
                 int rank = (int)threadIdx.x) {
#pragma unroll 1
    for (int e = rank; e < share.count * count.value; e += (int)blockDim.x) {
        const int matrix = e / count;
        step(slot_view<SIDE>{p, share.slots + matrix * share.slot_bytes}, e - matrix * count.value);
    }
}

// Where the sides are even, four neighbouring threads take a square of patches. Two then read each
// patch of a factor, and shared memory serves both at once.
INLINE int2 patch_numbered(const backward_params &p, int number) {
    const int pair = number >> p.in_squares, down = pair / p.slot.across;
    return {(down << p.in_squares) + (number & p.in_squares), pair - down * p.slot.across.value};
}

template <int SIDE, typename Step>
INLINE void deal_patches(const backward_params &p, block_share share, Step step) {
    deal<SIDE>(p, share, p.tall_patches, [&](slot_view<SIDE> slot, int e) {
        const auto [down, across] = patch_numbered(p, e);
        step(slot, down, across);
    });
}

template <int SIDE>
INLINE real probe_patch(const patch<SIDE> x) {
    real probe = 0;
    each_entry<SIDE>([&](int i, int j) { probe = probe_add(probe, x.at[i][j]); });
    return probe;
}

// eps times the length of column j of a strip. It is finite just if the column is.
template <int SIDE, bool TURNED>
INLINE real rounding_level(strip<SIDE, TURNED> x, int j, int count) {
    real largest = 0, sum = 0;
    x.down_column(j, count, [&](real entry) { largest = lane_max(largest, lane_abs(entry)); });
    const scaling by = scaling_for(largest);
    x.down_column(j, count, [&](real entry) { sum = add_square(sum, by, entry); });
    return length_from(sum, by, REAL_EPS);
}

// Gives the cotangents of the matrices that need it their shift (ops/headroom.h).
template <int SIDE>
OUTLINE void shift_cotangents(const backward_params &p, block_share share) {
    const auto each_cotangent = [&](auto visit) {
        deal<SIDE>(p, share, p.k,
                   [&](slot_view<SIDE> slot, int j) { visit(slot, slot.grad_s() + j, 1, false); });
        if (p.has_vectors)
            deal_patches<SIDE>(p, share, [&](slot_view<SIDE> slot, int down, int across) {
                visit(slot, (real *)&slot.input(GRAD_U)(down, across), SIDE * SIDE, true);
                if (down < p.slot.across.value)
                    visit(slot, (real *)&slot.input(GRAD_VH)(down, across), SIDE * SIDE, true);
            });
        block_sync();
    };
    each_cotangent([&](slot_view<SIDE> slot, const real *x, int count, bool of_vectors) {
        const real largest = largest_magnitude(x, count);
        if (of_vectors ? vectors_need_shift(largest, least_value(slot.s(), p.k.value), p.rows)
                       : values_need_shift(largest, p.rows))
            atomicOr(&slot.found().inputs, IS_SHIFTED);
    });
    each_cotangent([&](slot_view<SIDE> slot, real *x, int count, bool) {
        ROLLED
        for (int e = 0; e < count && slot.found().inputs & IS_SHIFTED; e++)
            x[e] = shifted(headroom_shift(p.rows), x[e]);
    });
}

// Runs `step`, which returns whether a matrix may need a shift, and waits for the block. If one
// may, it runs again after that.
template <int SIDE, typename Step>
INLINE void run_with_shift(const backward_params &p, block_share share, Step step) {
#pragma unroll 1
    for (bool repeats = false; __builtin_expect(block_any(step()) && !repeats, false);
         repeats = true)
        shift_cotangents<SIDE>(p, share);
}

// Returns whether a matrix of this thread may need a shift.
template <int SIDE>
INLINE bool measure_cotangents(const backward_params &p, block_share share) {
    constexpr int STEP = chunk_patches(SIDE);
    bool is_unusual = false;
    deal<SIDE>(p, share, p.column_segments, [&](slot_view<SIDE> slot, int e) {
        const unsigned segment = e / p.k, j = e - segment * p.k.value;
        const int first = (int)segment * STEP;
        const real level = rounding_level(slot.input(GRAD_U).column(j / SIDE).from(first), j % SIDE,
                                          min(p.slot.down - first, STEP));
        slot.lengths()[j * p.slot.chunks + segment] = level;
        is_unusual |= may_be_huge(level);
    });
    const auto measure_v = [&](slot_view<SIDE> slot, unsigned j) {
        const real level = rounding_level(slot.input(GRAD_VH).row(j / SIDE).transposed(), j % SIDE,
                                          p.slot.across.value);
        is_unusual |= may_be_huge(level) | is_huge(slot.grad_s()[j]) | is_minute(slot.s()[j]);
        slot.noise()[j] = level;
    };
    deal<SIDE>(p, share, p.k, measure_v, rank_from_end());
    return is_unusual;
}

// U, or V from the grid of Vh.
template <int SIDE>
struct factor_grid {
    grid<SIDE> stored;
    bool turned;
};

template <int SIDE>
INLINE real matrix_entry(factor_grid<SIDE> x, int i, int j) {
    return x.stored.entry(x.turned ? j : i, x.turned ? i : j);
}

// The steps of factor/ties.h's find_thresholds, for the matrices that need them.
template <int SIDE>
OUTLINE void find_thresholds(const backward_params &p, block_share share) {
    const int k = p.k.value;
    const auto factor = [](slot_view<SIDE> slot, bool right) {
        return factor_grid<SIDE>{slot.input(right ? VH : U), right};
    };
    deal<SIDE>(p, share, p.one, [&](slot_view<SIDE> slot, int) {
        slot.found().ties = outlook_for(slot.s(), k, p.task.tie_rtol);
    });
    block_sync();
    deal<SIDE>(p, share, p.lines, [&](slot_view<SIDE> slot, int i) {
        if (slot.found().ties.by_own)
            slot.taus()[k + i] = line_rounding(factor(slot, i < k), i < k ? i : i - k, slot.s(), k);
    });
    block_sync();
    deal<SIDE>(p, share, p.k, [&](slot_view<SIDE> slot, int j) {
        const tie_outlook ties = slot.found().ties;
        slot.taus()[j] = !ties.by_own
                             ? ties.common
                             : own_threshold(factor(slot, false), factor(slot, true), slot.s(), j,
                                             slot.taus() + k, p.rows, k, ties.widest);
    });
    block_sync();
    deal<SIDE>(p, share, p.one, [&](slot_view<SIDE> slot, int) {
        slot.raise_if(shows_lost_term(slot.s(), slot.taus(), slot.grad_s(), k, p.tall, &p.task),
                      BSVD_STATUS_DROPPED_TERM);
    });
}

// Also clears the thresholds. Returns whether a matrix of this thread needs others.
template <int SIDE>
INLINE bool gather_noise(const backward_params &p, block_share share) {
    bool may_tie = p.task.tie_rtol >= 0;
    deal<SIDE>(p, share, p.k, [&](slot_view<SIDE> slot, int j) {
        const int segments = p.slot.chunks;
        const real *lengths = slot.lengths() + j * segments;
        const real noise =
            (segments > 1 ? segment_length(lengths, segments, 1) : *lengths) + slot.noise()[j];
        slot.noise()[j] = noise;
        slot.check(probe_add(probe_add(probe_add(0, noise), slot.s()[j]), slot.grad_s()[j]));
        slot.taus()[j] = 0;
        may_tie |= is_narrow_below(slot.s(), j, p.k.value);
    });
    return may_tie;
}

// One chunk's part of a patch of U' gU.
template <int SIDE>
INLINE patch<SIDE> inside_patch(slot_view<SIDE> slot, int chunk, int i, int j) {
    const int first = chunk * chunk_patches(SIDE);
    return multiply(slot.input(U).column(i).from(first).transposed(),
                    slot.input(GRAD_U).column(j).from(first),
                    min(slot.p.slot.down - first, chunk_patches(SIDE)));
}

// A patch of V' gV, with gs on the diagonal.
template <int SIDE>
INLINE patch<SIDE> right_patch(slot_view<SIDE> slot, int i, int j) {
    patch<SIDE> right = multiply(slot.input(VH).row(i), slot.input(GRAD_VH).row(j).transposed(),
                                 slot.p.slot.across.value);
    if (i == j) {
        UNROLL
        for (int d = 0; d < SIDE; d++)
            right.at[d][d] = slot.grad_s()[j * SIDE + d];
    }
    return right;
}

// Leaves the noise, U' gU, and right_patch in the place of gV. A thread has one patch of each at
// most, which it holds until the cotangents have been read. Chunks of rows are summed side by side,
// and then added in order, as at the first level of the tree in factor/sum.h. Returns whether any
// matrix may have a tie.
template <int SIDE>
INLINE bool project_cotangents(const backward_params &p, block_share share) {
    const int across = p.slot.across.value, matrix = rank_from_end() / p.square_patches;
    const int2 place = patch_numbered(p, rank_from_end() - matrix * p.square_patches.value);
    const int i = place.x, j = place.y;
    const slot_view<SIDE> own = {p, share.slots + matrix * share.slot_bytes};
    const bool has_patch = matrix < share.count;
    const bool is_long = p.slot.chunks > 1;
    const auto sum_chunk = [&](slot_view<SIDE> slot, int e) {
        const int chunk = e / p.square_patches;
        const int2 at = patch_numbered(p, e - chunk * p.square_patches.value);
        slot.inside()(chunk * across + at.x, at.y) = inside_patch(slot, chunk, at.x, at.y);
    };
    patch<SIDE> left, right;
    run_with_shift<SIDE>(p, share, [&]() INLINE_LAMBDA {
        const bool is_unusual = measure_cotangents<SIDE>(p, share);
        if (is_long)
            deal<SIDE>(p, share, p.inside_patches, sum_chunk, rank_from_end());
        left = right = {};
        if (has_patch) {
            if (!is_long)
                left = inside_patch(own, 0, i, j);
            right = right_patch(own, i, j);
            own.check(probe_patch(own.input(VH)(i, j)));
        }
        return is_unusual;
    });
    if (has_patch) {
#pragma unroll 1
        for (int chunk = 0; is_long && chunk < p.slot.chunks; chunk++)
            add_patch(left, own.inside()(chunk * across + i, j));
        own.inside()(i, j) = left;
        own.input(GRAD_VH)(i, j) = right;
    }
    return block_any(gather_noise<SIDE>(p, share));
}

// Completes C.
template <int SIDE>
INLINE void find_coefficients(const backward_params &p, block_share share) {
    deal<SIDE>(p, share, p.pairs, [&](slot_view<SIDE> slot, int e) {
        const int k = p.k.value, lap = e / p.k, i = e - lap * k;
        const int j = partner_of(i, lap, p.k);
        const grid<SIDE> inside = slot.inside(), c = slot.input(GRAD_VH);
        bool lost = false;
        const entry_pair found = pair_coefficients(
            {inside.entry(i, j), inside.entry(j, i)}, {c.entry(i, j), c.entry(j, i)},
            slot.traits_at(i), slot.traits_at(j), &p.task, &lost);
        c.entry(i, j) = found.upper;
        c.entry(j, i) = found.lower;
        slot.raise_if(lost, BSVD_STATUS_DROPPED_TERM);
    });
    block_sync();
}

// A patch of (gU - U U' gU) / S. Zeros, as in the padding, are left out: they divide slowly.
template <int SIDE>
INLINE patch<SIDE> outside_patch(slot_view<SIDE> slot, int down, int across) {
    const patch<SIDE> spanned =
        multiply(slot.input(U).row(down), slot.inside().column(across), slot.p.slot.across.value);
    patch<SIDE> outside = slot.input(GRAD_U)(down, across);
    const real ratio = alarm_ratio(slot.p.task.cotangent_type);
    bool lost = false;
    each_entry<SIDE>([&](int j, int i) {
        const value_traits value = slot.traits_at(across * SIDE + j);
        real &entry = outside.at[i][j];
        entry -= spanned.at[i][j];
        if (entry != 0)
            entry = outside_term(entry, value.s, value.tau, ratio * value.noise, &lost);
    });
    slot.raise_if(lost, BSVD_STATUS_DROPPED_TERM);
    return outside;
}

// Leaves gA V in the place of gU.
template <int SIDE>
INLINE void gradient_times_v(const backward_params &p, block_share share) {
    if (project_cotangents<SIDE>(p, share))
        find_thresholds<SIDE>(p, share);
    find_coefficients<SIDE>(p, share);
    deal_patches<SIDE>(p, share, [&](slot_view<SIDE> slot, int down, int across) {
        slot.check(probe_patch(slot.input(U)(down, across)));
        patch<SIDE> sum = multiply(slot.input(U).row(down), slot.input(GRAD_VH).column(across),
                                   p.slot.across.value);
        if (p.tall)
            add_patch(sum, outside_patch(slot, down, across));
        slot.input(GRAD_U)(down, across) = sum;
    });
    block_sync();
}

// The same when only the values have a cotangent, as a step for run_with_shift.
template <int SIDE>
INLINE bool values_gradient_times_v(const backward_params &p, block_share share) {
    bool is_unusual = false;
    deal_patches<SIDE>(p, share, [&](slot_view<SIDE> slot, int down, int across) {
        const real *s = slot.s() + across * SIDE, *grad_s = slot.grad_s() + across * SIDE;
        patch<SIDE> u = slot.input(U)(down, across);
        real probe = probe_patch(u);
        if (down < p.slot.across.value) {
            probe += probe_patch(slot.input(VH)(down, across));
            UNROLL
            for (int j = 0; j < SIDE; j++) {
                probe = probe_add(probe_add(probe, s[j]), grad_s[j]);
                is_unusual |= is_huge(grad_s[j]);
            }
        }
        slot.check(probe);
        each_entry<SIDE>([&](int i, int j) { u.at[i][j] *= grad_s[j]; });
        slot.input(GRAD_U)(down, across) = u;
    });
    return is_unusual;
}

// Leaves gA in the place of U.
template <int SIDE>
INLINE void finish_gradient(const backward_params &p, block_share share) {
    deal_patches<SIDE>(p, share, [&](slot_view<SIDE> slot, int down, int across) {
        patch<SIDE> sum = multiply(slot.input(GRAD_U).row(down), slot.input(VH).column(across),
                                   p.slot.across.value);
        const int inputs = slot.found().inputs;
        const bool bad = inputs & IS_NOT_FINITE;
        if (__builtin_expect(inputs & IS_SHIFTED, false))
            each_entry<SIDE>([&](int i, int j) {
                sum.at[i][j] = unshifted(headroom_shift(p.rows), sum.at[i][j]);
            });
        bool overflow = false;
        each_entry<SIDE>([&](int i, int j) {
            overflow |= overflows(sum.at[i][j], p.task.output_types[0]);
            sum.at[i][j] = bad ? lane_nan() : lane_canonical(sum.at[i][j]);
        });
        slot.input(U)(down, across) = sum;
        slot.raise_if(overflow, BSVD_STATUS_OVERFLOW);
    });
}

} // namespace patch_backward
} // namespace PRECISION

#endif
