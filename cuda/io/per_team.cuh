// What the kernels with a team of threads for each matrix share. A block is one warp or a few, so a
// slow matrix holds up few others. Each team has a slot of shared memory.
#ifndef BSVD_CUDA_IO_PER_TEAM_CUH
#define BSVD_CUDA_IO_PER_TEAM_CUH

#include "cuda/io/stage.cuh"
#include "factor/tile.h"

namespace PRECISION {

// A column-major tile within a slot.
struct slot_tile {
    int offset, rows, cols, pitch;
};

struct team_layout {
    small_divisor size;
    int slot_reals;
};

// Adds a tile, with room for `room` rows, to the slot. The pitch is odd, so that threads that walk
// down neighbouring columns meet different banks.
inline slot_tile add_tile(team_layout &teams, int64_t rows, int64_t cols, int64_t room = 0) {
    const slot_tile added = {teams.slot_reals, (int)rows, (int)cols,
                             (int)(room > rows ? room : rows) | 1};
    teams.slot_reals += added.pitch * added.cols;
    return added;
}

// The bytes of shared memory that a warp usually gets.
constexpr int WARP_BUDGET = 20 << 10;

constexpr int SLOT_BANKS = 128 / sizeof(real);

// How many slots fit in so many bytes, with their padding. A warp takes one in any case.
inline int affordable_slots(int slot_reals, int budget) {
    return std::max(budget / (int)sizeof(real) / (slot_reals + SLOT_BANKS), 1);
}

// Splits a warp into teams of at least `wanted` threads, a multiple of `multiple`. Large slots make
// for fewer and larger teams, lest shared memory leave a multiprocessor too few warps. The slots
// are padded so that the teams continue each other's pattern of banks for columns of `pitch`.
template <int INPUTS, int OUTPUTS>
void form_teams(staged_batch<INPUTS, OUTPUTS> &io, team_layout &teams, const batch_shape &batch,
                int32_t *status, int wanted, int multiple, int pitch, int budget = WARP_BUDGET) {
    io.matrices = std::min(affordable_slots(teams.slot_reals, budget), WARP / wanted);
    teams.size = small_divisor_of(WARP / io.matrices / multiple * multiple);
    teams.slot_reals += (teams.size.value * pitch - teams.slot_reals) & (SLOT_BANKS - 1);
    io.warp_reals = io.matrices * teams.slot_reals;
    io.batch = batch_index_of(batch);
    io.status = status;
}

inline staged plan_in_slot(const operand &x, const batch_shape &batch, slot_tile where,
                           const team_layout &teams, int matrices) {
    return stage_plan(x, batch, {where.offset, teams.slot_reals, 1, where.pitch}, matrices);
}

struct membership {
    team_t team;
    int matrix; // within the warp's share
    real *slot;
};

// A thread without a matrix stands by at the first one: it may read there, and writes nothing.
INLINE membership join_team(const team_layout &teams, warp_share share) {
    const int thread = (int)threadIdx.x % WARP, size = teams.size.value,
              matrix = thread / teams.size;
    const bool member = matrix < share.count;
    membership me;
    me.matrix = member ? matrix : 0;
    me.slot = share.shared + me.matrix * teams.slot_reals;
    me.team = {member ? thread - matrix * size : TEAM_BYSTANDER, size, TEAM_IN_WARP,
               member ? WHOLE_WARP >> (WARP - size) << (me.matrix * size) : 0};
    return me;
}

INLINE tile tile_in(const membership &me, slot_tile where) {
    return tile_of(me.slot + where.offset, where.rows, where.cols, where.pitch);
}

// The first place from `at` on that is aligned for the widest access, as the compiler must see.
INLINE real *aligned_in_slot(real *at) {
    const unsigned address = (unsigned)__cvta_generic_to_shared(at) + 15 & ~15U;
    return (real *)__builtin_assume_aligned(__cvta_shared_to_generic(address), 16);
}

// The tile of an absent operand holds zeros.
INLINE void clear_if_absent(team_t team, tile t, const staged &x) {
    if (!x.data)
        FOR_SHARE(e, team, t.col_step * t.cols) { t.data[e] = 0; }
}

INLINE void write_team_status(int32_t *status, warp_share share, const membership &me, real flags) {
    if (status && me.team.rank == 0)
        status[share.first + me.matrix] = (int32_t)flags;
}

} // namespace PRECISION

#endif
