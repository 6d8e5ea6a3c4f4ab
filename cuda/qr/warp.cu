// The Householder QR of factor/tall_qr.h by part of a warp, with the matrix in registers. A thread
// holds one chain's rows of a few columns, and column j belongs to subteam j % subteams. Only the
// first n rows, in which the reflectors are made, pass through shared memory, unless the matrix is
// graded.
#include "cuda/io/view.cuh"
#include "cuda/qr/padding.cuh"
#include "cuda/runtime/launchers.cuh"
#include "factor/graded.h"
#include "factor/tall_qr.h"

namespace PRECISION {
namespace {

constexpr int FEW = FEW_COLUMNS, MANY = many_columns(sizeof(real)), WARPS = 2;

struct qr_params {
    int64_t first_block;
    view a;
    qr_arrays out;
    bool keeps_q;
    int subteam_shift;
    int team_reals; // of shared memory
};

template <int CHAINS, int SLOTS>
struct held_columns {
    int chain, subteam, subteams, cols;
    real at[SLOTS][CHAIN_ROWS] = {};

    __device__ int row(int r) const { return chain + r * CHAINS; }
    __device__ int column(int slot) const { return subteam + slot * subteams; }

    // Half of a chain's rows are always there.
    __device__ bool has(int r, int rows) const { return r < CHAIN_ROWS / 2 || row(r) < rows; }

    // The first rows come from `top`.
    __device__ void store(real *y, int pitch, int rows, reflectors top) const {
        UNROLL
        for (int slot = 0; slot < SLOTS; slot++) {
            if (column(slot) >= cols)
                break;
            real *into = y + column(slot) * pitch + chain;
            UNROLL
            for (int r = 0; r < CHAIN_ROWS; r++)
                if (has(r, rows))
                    into[r * CHAINS] = r <= reach(SLOTS - 1) && row(r) < cols
                                           ? Y_AT(top, row(r), column(slot))
                                           : at[slot][r];
        }
    }

    // The pointer walks down a column. Left alone, the compiler would multiply for each entry.
    template <typename Element, typename Convert>
    __device__ void load_as(const operand &a, int64_t start, Convert convert) {
        const int64_t down = CHAINS * a.row_stride * (int64_t)sizeof(Element);
        UNROLL
        for (int slot = 0; slot < SLOTS; slot++) {
            if (column(slot) >= cols)
                break;
            const char *from = (const char *)((const Element *)a.data + start +
                                              chain * a.row_stride + column(slot) * a.col_stride);
            UNROLL
            for (int r = 0; r < CHAIN_ROWS; r++, from += down) {
                asm("" : "+l"(from));
                if (has(r, (int)a.rows))
                    at[slot][r] = convert(__ldg((const Element *)from));
            }
        }
    }

    __device__ void load(const operand &a, int64_t start) {
        if (!is_half(a.dtype))
            return load_as<real>(a, start, [](real entry) { return entry; });
#if BSVD_REAL_BITS == 32
        load_as<uint16_t>(a, start, [](uint16_t bits) { return lane_of(bits); });
        UNROLL
        for (int e = 0; e < SLOTS * CHAIN_ROWS; e++) {
            real &entry = at[e / CHAIN_ROWS][e % CHAIN_ROWS];
            entry = lane_select(a.dtype == BSVD_FLOAT16, half_value(bits_of(entry), BSVD_FLOAT16),
                                half_value(bits_of(entry), BSVD_BFLOAT16));
        }
#endif
    }

    // visit(own entry, shared entry) for the entries that there are.
    template <typename Visit>
    __device__ void each(tile shared, Visit visit) {
        UNROLL
        for (int slot = 0; slot < SLOTS; slot++) {
            UNROLL
            for (int r = 0; r < CHAIN_ROWS; r++)
                if (column(slot) < cols && has(r, shared.rows))
                    visit(at[slot][r], AT(shared, row(r), column(slot)));
        }
    }

    // It cannot be if enough of its first rows are heavy, and nowhere faint or zero.
    __device__ bool may_be_graded() const {
        constexpr int SEEN = CHAINS > 8 ? 2 : WARP / CHAINS;
        unsigned found = 0; // a bit for each heavy row, and then for each faint one
        UNROLL
        for (int r = 0; r < SEEN; r++) {
            bool is_heavy = false, is_faint = false;
            UNROLL
            for (int slot = 0; slot < SLOTS; slot++) {
                is_heavy |= lane_abs(at[slot][r]) > HEAVY_ENTRY;
                is_faint |= column(slot) < cols && lane_abs(at[slot][r]) <= FAINT_ENTRY;
            }
            found |= (unsigned)is_heavy << r | (unsigned)is_faint << (SEEN + r);
        }
        for (int gap = CHAINS; gap < CHAINS * subteams; gap *= 2)
            found |= shuffle_xor(found, gap);
        const int sound = __popc(found & ~(found >> SEEN) & ((1U << SEEN) - 1));
        return add_neighbours((real)sound, CHAINS, WHOLE_WARP) < (real)cols;
    }

    // How far down its chain the row of a column in this slot can be.
    static constexpr __device__ int reach(int slot) {
        return ((slot + 1) * (WARP / CHAINS) - 1) / CHAINS;
    }

    // `q` and `dots` have room for the columns of all slots.
    __device__ void step(team_t team, reflectors q, int slot_k, int k, real *dots, real *r_factor) {
        const int owner = k & (subteams - 1);
        real below[CHAIN_ROWS], *own_dots = dots + subteam,
                                *own_heads = q.y + k + subteam * (int)q.pitch;
        UNROLL
        for (int r = 0; r < CHAIN_ROWS; r++) {
            below[r] = shuffle(at[slot_k][r], owner * CHAINS + chain, team.size);
            below[r] = r > reach(slot_k) || row(r) > k ? below[r] : 0;
        }
        UNROLL
        for (int slot = 0; slot < SLOTS; slot++) {
            const real dot =
                add_neighbours(chain_dot(below, at[slot], 0, CHAIN_ROWS, 1), CHAINS, WHOLE_WARP);
            real head = at[slot][0];
            UNROLL
            for (int r = 1; r < CHAIN_ROWS; r++)
                head = r <= reach(slot_k) && row(r) == k ? at[slot][r] : head;
            if (chain == (k & (CHAINS - 1))) {
                own_dots[slot * subteams] = dot;
                own_heads[slot * subteams * (int)q.pitch] = head;
            }
        }
        team_sync(team);
        make_reflector(team, q, k, dots, r_factor);
        const real inverse = dots[k];
        UNROLL
        for (int r = 0; r < CHAIN_ROWS; r++)
            below[r] = below[r] * inverse;
        UNROLL
        for (int slot = slot_k; slot < SLOTS; slot++) {
            const real weight = slot > slot_k || subteam > owner ? own_dots[slot * subteams] : 0;
            UNROLL
            for (int r = 0; r < CHAIN_ROWS; r++)
                at[slot][r] = slot == slot_k && subteam == owner
                                  ? below[r]
                                  : reflect_entry(at[slot][r], below[r], weight);
        }
        team_sync(team);
    }
};

template <int CHAINS, int SLOTS>
__global__ void __launch_bounds__(WARPS *WARP, BY_PRECISION(SLOTS == FEW ? 6 : 4, 4))
    qr_warp_kernel(const __grid_constant__ qr_params p) {
    extern __shared__ int4 dynamic_shared[];
    const int m = (int)p.a.x.rows, n = (int)p.a.x.cols, size = CHAINS << p.subteam_shift;
    const int thread = (int)threadIdx.x, place = thread / CHAINS >> p.subteam_shift;
    const int64_t wanted =
        (p.first_block + blockIdx.x) * (WARPS * WARP / CHAINS >> p.subteam_shift) + place;
    // A team past the end of the batch repeats the last matrix, to keep step with its warp.
    const bool busy = wanted < p.a.batch.count;
    const int64_t matrix = busy ? wanted : p.a.batch.count - 1, start = p.a.start(matrix);
    const team_t team = part_of_warp(size);
    real *r_factor = (real *)dynamic_shared + place * p.team_reals, *dots = r_factor + n * n;
    const reflectors q = {dots + (SLOTS << p.subteam_shift), n, n};

    held_columns<CHAINS, SLOTS> own = {thread % CHAINS, team.rank / CHAINS, 1 << p.subteam_shift,
                                       n};
    own.load(p.a.x, start);
    survey seen = survey_start();
    survey_column(&seen, own.at[0], SLOTS * CHAIN_ROWS);
    real largest = team_max(team, largest_or_infinity(seen));
    scale_column(qr_scaling(largest), own.at[0], SLOTS * CHAIN_ROWS);

    const auto r_in_output = [&] { return tile_of(p.out.r + matrix * n * n, n, n, n); };
    const bool suspect = own.may_be_graded() && busy && can_be_graded(largest);
    if (__builtin_expect(mask_any(suspect), false)) {
        const tile l = tile_of(r_factor + 3 * n, m, n, m | 1);
        own.each(l, [](real entry, real &shared) { shared = entry; });
        team_sync(team);
        largest = marked_if_graded(
            largest, eliminate_if_graded(team, l, r_in_output(), r_factor, r_factor + n, suspect));
        own.each(l, [](real &entry, real shared) { entry = shared; });
        team_sync(team);
    }

    UNROLL
    for (int slot = 0; slot < SLOTS; slot++) {
#pragma unroll 1
        for (int k = slot * own.subteams; k < min((slot + 1) * own.subteams, n); k++)
            own.step(team, q, slot, k, dots, r_factor);
    }
    if (__builtin_expect(mask_any(largest < 0), false))
        restore_scales(team, tile_of(r_factor, n, n, n), r_in_output(), largest < 0);
    if (!busy)
        return;
    if (team.rank == 0)
        p.out.largest[matrix] = largest;
    FOR_SHARE(e, team, n * n) { r_in_output().data[e] = r_factor[e]; }
    if (p.keeps_q) {
        own.store(p.out.y + matrix * p.out.y_stride, (int)p.out.y_pitch, m, q);
        clear_padding(team, p.out, matrix, m, n);
    }
}

template <int CHAINS>
auto kernel_for(int slots) {
    constexpr int MOST = CHAINS == 4 ? FEW : MANY; // four chains leave subteams enough
    return slots == FEW ? qr_warp_kernel<CHAINS, FEW> : qr_warp_kernel<CHAINS, MOST>;
}

} // namespace

cudaError_t qr_in_warps(const operand &a, const batch_shape &batch, const qr_arrays &out,
                        bool keeps_q, cudaStream_t stream) {
    const int n = (int)a.cols, chains = (int)chains_for(a.rows);
    const int slots = qr_fits_warp(a.rows, n, FEW) ? FEW : MANY,
              shift = subteam_shift_for(n, slots);
    const int teams = WARPS * WARP / (chains << shift);
    const int team_reals =
        std::max(n * n + (n + 1) * (slots << shift), (((int)a.rows | 1) + 3) * n) | 1;
    qr_params p = {0, view_of(a, batch), out, keeps_q, shift, team_reals};
    const auto kernel = chains == 4    ? kernel_for<4>(slots)
                        : chains == 8  ? kernel_for<8>(slots)
                        : chains == 16 ? kernel_for<16>(slots)
                                       : kernel_for<32>(slots);
    return launch(kernel, p, divide_up(batch.count, teams), WARPS * WARP,
                  teams * team_reals * sizeof(real), stream);
}

} // namespace PRECISION
