// The Householder QR of factor/tall_qr.h by a block, a panel of columns at a time. The panel lies
// in registers, where a thread holds one or two chains of a few columns. All earlier reflectors
// pass by it, and then its own. They pass through shared memory, so a block loads each once for a
// panel.
#include "cuda/io/piece.cuh"
#include "cuda/io/view.cuh"
#include "cuda/qr/padding.cuh"
#include "cuda/runtime/launchers.cuh"
#include "factor/graded.h"
#include "factor/large/row_major.h"
#include "factor/tall_qr.h"

namespace PRECISION {
namespace {

struct panel_params {
    int64_t first_block;
    view a;
    qr_arrays out;
    bool keeps_q;
};

// The entries of a column that a thread holds, its columns, and the threads that a multiprocessor
// then has registers for.
CONSTEXPR int entries_for(int chains) { return chains > WARP ? 2 * CHAIN_ROWS : CHAIN_ROWS; }

CONSTEXPR int slots_for(int chains) {
    const int bytes = entries_for(chains) * (int)sizeof(real);
    return bytes > 128 ? 2 : bytes > 64 ? 3 : 4;
}

CONSTEXPR int threads_for(int chains) { return 128 * slots_for(chains); }

// So many reflectors are fetched together, while as many are in use.
CONSTEXPR int depth_for(int chains) {
    return lesser(8, (16 << 10) / (chains * CHAIN_ROWS * (int)sizeof(real)));
}

// Adds the chains of COUNT sums as add_neighbours does. Neighbours deal the sums out as they add
// them, so the total of number i ends in the thread of rank i.
template <int COUNT, int SIZE, int GAP = 1>
INLINE real add_and_deal(real *sums, int rank) {
    UNROLL
    for (int i = 0; i < COUNT; i += 2) {
        const real even = sums[i], odd = sums[lesser(i + 1, COUNT - 1)];
        sums[i / 2] = (rank & GAP ? odd : even) + shuffle_xor(rank & GAP ? even : odd, GAP);
    }
    if constexpr (2 * GAP < SIZE)
        return add_and_deal<(COUNT + 1) / 2, SIZE, 2 * GAP>(sums, rank);
    return sums[0];
}

// A subteam of SIZE threads shares a column, and takes its rows in turns. Of 64 chains a thread so
// has two, whose entries alternate.
template <int CHAINS>
struct column_walk {
    static constexpr int ENTRIES = entries_for(CHAINS), PARTS = ENTRIES / CHAIN_ROWS;
    static constexpr int SIZE = CHAINS / PARTS;
    using part = real[ENTRIES];
    int rank, rows;
    int base; // the rows before it have left the registers

    __device__ int row(int e) const { return base + rank + e * SIZE; }

    // visit(e, its place) for those of the first `count` entries that there are.
    template <typename Visit>
    __device__ void each(real *column, int count, Visit visit) const {
        real *first = column + row(0);
        int left = rows - row(0);
        asm("" : "+r"(left), "+l"(first)); // or the compiler would keep a test for each entry
        __builtin_assume(__isGlobal(first));
        UNROLL
        for (int e = 0; e < count; e++)
            if (e * SIZE < left)
                visit(e, first[e * SIZE]);
    }

    // With zeros down to row k. Clearing those afterwards would make each load wait for the last.
    __device__ void load(part &x, real *column, int k) const {
        UNROLL
        for (real &entry : x)
            entry = 0;
        each(column, ENTRIES, [&](int e, const real &place) {
            if (e * SIZE > k - row(0))
                x[e] = place;
        });
    }

    __device__ void store(const part &x, real *column, int count) const {
        each(column, count, [&](int e, real &place) { place = x[e]; });
    }

    // These three are for a row k that is the first of its chain.
    __device__ void clear_to(part &x, int k) const {
        UNROLL
        for (int e = 0; e < PARTS; e++)
            x[e] = row(e) > k ? x[e] : 0;
    }

    __device__ void set_head(part &x, int k) const {
        UNROLL
        for (int e = 0; e < PARTS; e++)
            x[e] = row(e) == k ? 1 : x[e];
    }

    __device__ real entry(const part &x, int k) const {
        return shuffle(k - base < SIZE ? x[0] : x[PARTS - 1], k - base, SIZE);
    }

    // The product of x with column i is in the thread of rank i PARTS.
    template <int COUNT>
    __device__ real dots(const part &x, const part *columns) const {
        real sums[COUNT * PARTS];
        UNROLL
        for (int i = 0; i < COUNT * PARTS; i++)
            sums[i] = chain_dot(x, columns[i / PARTS], i % PARTS, ENTRIES, PARTS);
        return add_neighbours(add_and_deal<COUNT * PARTS, SIZE>(sums, rank), PARTS, WHOLE_WARP);
    }
};

// Until the end, the array of reflectors has R from its diagonal up, and the columns below that as
// they were before their scaling to y.
template <int CHAINS, int SLOTS>
struct panel {
    static constexpr int ENTRIES = entries_for(CHAINS), PARTS = ENTRIES / CHAIN_ROWS;
    static constexpr int DEPTH = depth_for(CHAINS), LENGTH = CHAINS * CHAIN_ROWS;
    column_walk<CHAINS> walk;
    tile y;
    real *taus, *inverses, *ring; // shared
    int subteam, subteams, first, end;
    real own[SLOTS][ENTRIES];

    // A panel costs as much however narrow, and more the later it is. So the first takes what is
    // over.
    __device__ panel(tile matrix, real *shared)
        : walk{(int)threadIdx.x % walk.SIZE, matrix.rows, 0}, y(matrix), taus(shared),
          inverses(shared + y.cols), ring(shared + 2 * y.cols),
          subteam((int)threadIdx.x / walk.SIZE), subteams((int)blockDim.x / walk.SIZE), first(0),
          end((y.cols - 1) % (SLOTS * subteams) + 1), own{} {}

    __device__ int column(int slot) const { return first + subteam + slot * subteams; }

    __device__ void advance() {
        first = end;
        end += SLOTS * subteams;
    }

    __device__ void load(int base, bool below_diagonal) {
        walk.base = base;
        UNROLL
        for (int slot = 0; slot < SLOTS; slot++) {
            const int k = min(column(slot), end - 1);
            walk.load(own[slot], column_of(y, k), below_diagonal ? k : -1);
        }
    }

    // Column k in the ring: its rows from a base on, with zeros but below the diagonal.
    __device__ real *in_ring(int k) const { return ring + (k & (2 * DEPTH - 1)) * LENGTH; }

    __device__ void read_ring(real (&x)[ENTRIES], int k) const {
        UNROLL
        for (int e = 0; e < ENTRIES; e++)
            x[e] = in_ring(k)[walk.rank + e * walk.SIZE];
    }

    // Waits for the DEPTH columns before `next`, and starts to copy those from it on, up to `stop`.
    __device__ void fetch(int next, int stop, int base) const {
        __pipeline_wait_prior(0);
        block_sync();
        ROLLED
        for (int i = (int)threadIdx.x; i < LENGTH && next < stop; i += (int)blockDim.x) {
            const int row = base + i;
            const real *first = &AT(y, min(row, y.rows - 1), 0);
            UNROLL
            for (int c = 0; c < DEPTH; c++)
                copy_or_clear(in_ring(next) + c * LENGTH + i,
                              first + min(next + c, stop - 1) * y.col_step,
                              row > next + c && row < y.rows);
        }
        __pipeline_commit();
    }

    // The first row of each chain is final, and the others move up.
    __device__ void retire_rows(int k) {
        UNROLL
        for (int slot = 0; slot < SLOTS; slot++) {
            if (column(slot) >= k && column(slot) < end)
                walk.store(own[slot], column_of(y, column(slot)), PARTS);
            UNROLL
            for (int e = 0; e < ENTRIES; e++)
                own[slot][e] = e + PARTS < ENTRIES ? own[slot][e + PARTS] : 0;
        }
        walk.base = k;
    }

    // The owner's warp calls this.
    __device__ void make_reflector(int k, int slot, bool is_own) {
        real x[ENTRIES];
        UNROLL
        for (int e = 0; e < SLOTS * ENTRIES; e++)
            if (e < ENTRIES || slot == e / ENTRIES)
                x[e % ENTRIES] = own[e / ENTRIES][e % ENTRIES];
        if (is_own)
            walk.store(x, column_of(y, k), ENTRIES);
        const real corner = walk.entry(x, k);
        walk.clear_to(x, k);
        UNROLL
        for (int e = 0; e < ENTRIES; e++)
            if (is_own)
                in_ring(k)[walk.rank + e * walk.SIZE] = x[e];
        const reflector h = reflector_of(corner, walk.template dots<1>(x, &x));
        if (is_own && walk.rank == k % walk.SIZE) {
            AT(y, k, k) = h.diagonal;
            taus[k] = h.tau;
            inverses[k] = h.inverse;
        }
    }

    __device__ void reflect(int k) {
        real below[ENTRIES];
        read_ring(below, k);
        const real inverse = inverses[k], dealt = walk.template dots<SLOTS>(below, own);
        real weights[SLOTS];
        UNROLL
        for (int slot = 0; slot < SLOTS; slot++) {
            const real dot = shuffle(dealt, slot * PARTS, walk.SIZE);
            weights[slot] = taus[k] * along_reflector(walk.entry(own[slot], k), dot, inverse);
        }
        UNROLL
        for (int e = 0; e < ENTRIES; e++)
            below[e] = below[e] * inverse;
        walk.set_head(below, k);
        UNROLL
        for (int e = 0; e < SLOTS * ENTRIES; e++) {
            real &entry = own[e / ENTRIES][e % ENTRIES];
            entry = reflect_entry(entry, below[e % ENTRIES], weights[e / ENTRIES]);
        }
    }

    __device__ void factorise(scaling by) {
        fetch(0, first, 0);
        load(0, false);
        UNROLL
        for (auto &x : own)
            scale_column(by, x, ENTRIES);
        for (int k = 0, slot = 0, owner = 0;; retire_rows(k)) {
            ROLLED
            for (; k < min(walk.base + CHAINS, end); k++) {
                if (k >= first) {
                    if (mask_any(subteam == owner))
                        make_reflector(k, slot, subteam == owner);
                    block_sync();
                    owner = owner + 1 < subteams ? owner + 1 : 0;
                    slot += owner == 0;
                } else if (k % DEPTH == 0) {
                    fetch(k + DEPTH, first, round_down(k + DEPTH, CHAINS));
                }
                reflect(k);
            }
            if (k == end)
                return;
        }
    }

    // Turns the columns into the y, with their taus and their products with the earlier ones.
    __device__ void finish_reflectors() {
        load(round_down(first, CHAINS), true);
        block_sync();
        UNROLL
        for (int slot = 0; slot < SLOTS; slot++) {
            const int k = min(column(slot), end - 1);
            const int above = k - walk.row(0);
            const real tau = taus[k], inverse = inverses[k];
            if (k == column(slot))
                walk.each(column_of(y, k), ENTRIES, [&](int e, real &place) {
                    place = e * walk.SIZE == above ? tau : own[slot][e] * inverse;
                });
        }
        const int count = end - 1, slot = walk.rank / PARTS, k = min(column(slot), count);
        const bool writes = walk.rank % PARTS == 0 && slot < SLOTS && k == column(slot);
        const real inverse = inverses[k];
        fetch(0, count, walk.base);
        ROLLED
        for (int j = 0; j < count; j++) {
            if (j % DEPTH == 0)
                fetch(j + DEPTH, count, walk.base);
            real earlier[ENTRIES];
            read_ring(earlier, j);
            const real dot = walk.template dots<SLOTS>(earlier, own);
            if (writes && j < k)
                AT(y, j, k) = along_reflector(in_ring(j)[k - walk.base], dot, inverse);
        }
    }
};

// Copies the input, and returns its largest magnitude. A warp takes 4 x 8 entries at a time, which
// lie in few sectors in any layout.
INLINE real copy_input(team_t team, tile y, const view &a, int64_t matrix) {
    constexpr int AT_ONCE = 8;
    const operand x = a.x;
    const int64_t start = a.start(matrix);
    survey seen = survey_start();
    for (int first = team.rank / 8; first < y.rows; first += AT_ONCE * (team.size / 8)) {
        ROLLED
        for (int j = team.rank % 8; j < y.cols; j += 8) {
            real entries[AT_ONCE];
            const auto row = [&](int r) { return min(first + r * (team.size / 8), y.rows - 1); };
            const auto read = [&](bsvd_dtype type) {
                UNROLL
                for (int r = 0; r < AT_ONCE; r++)
                    entries[r] = load_element(x.data, type,
                                              start + row(r) * x.row_stride + j * x.col_stride);
            };
            if (is_half(x.dtype))
                read(x.dtype);
            else
                read(REAL_DTYPE);
            survey_column(&seen, entries, AT_ONCE);
            UNROLL
            for (int r = 0; r < AT_ONCE; r++)
                AT(y, row(r), j) = entries[r];
        }
    }
    return team_max(team, largest_or_infinity(seen));
}

INLINE void copy_triangle(team_t team, tile r, tile y) {
    constexpr int AT_ONCE = 8;
    FOR_GRID(first, i, team, r.cols, r.rows, AT_ONCE, 1) {
        real entries[AT_ONCE];
        UNROLL
        for (int c = 0; c < AT_ONCE; c++)
            entries[c] = AT(y, min(i, first + c), min(first + c, r.cols - 1));
        UNROLL
        for (int c = 0; c < AT_ONCE; c++)
            if (first + c < r.cols)
                AT(r, i, first + c) = i <= first + c ? entries[c] : 0;
    }
}

struct scaled_tile {
    tile t;
    scaling by;
};

INLINE real matrix_entry(scaled_tile a, idx i, idx j) { return scaled(a.by, AT(a.t, i, j)); }

// If the matrix is graded, scales it and takes factor/graded.h's steps. `scratch` has 3 n reals.
OUTLINE bool split_if_graded(tile y, real largest, tile u, real *scratch) {
    const team_t team = whole_block();
    const scaled_tile a = {y, scaling_for(largest)};
    if (!can_be_graded(largest) || !is_graded(team, a, y.rows, y.cols))
        return false;
    FOR_SHARE(e, team, y.col_step * y.cols) { y.data[e] = scaled(a.by, y.data[e]); }
    team_sync(team);
    eliminate(team, y, u, scratch, scratch + y.cols, true);
    return true;
}

template <int CHAINS>
__global__ void __launch_bounds__(threads_for(CHAINS))
    qr_panel_kernel(const __grid_constant__ panel_params p) {
    extern __shared__ int4 dynamic_shared[];
    const int64_t matrix = p.first_block + blockIdx.x;
    const int m = (int)p.a.x.rows, n = (int)p.a.x.cols;
    const team_t team = whole_block();
    const tile y = tile_of(p.out.y + matrix * p.out.y_stride, m, n, (int)p.out.y_pitch);
    const tile r = tile_of(p.out.r + matrix * n * n, n, n, n);
    real *shared = (real *)dynamic_shared;
    clear_padding(team, p.out, matrix, m, n);
    const real largest = copy_input(team, y, p.a, matrix);
    const bool graded = split_if_graded(y, largest, r, shared);
    if (team.rank == 0)
        p.out.largest[matrix] = marked_if_graded(largest, graded);

    for (panel<CHAINS, slots_for(CHAINS)> held(y, shared); held.first < n; held.advance())
        held.factorise(graded ? scaling{1, 1} : qr_scaling(largest));
    team_sync(team);
    if (graded)
        multiply_by_triangle(team, y, r, n);
    else
        copy_triangle(team, r, y);

    // This step needs no whole reflector in registers, which leaves room for another column.
    for (panel<CHAINS, slots_for(CHAINS) + 1> held(y, shared); p.keeps_q && held.first < n;
         held.advance())
        held.finish_reflectors();
}

} // namespace

cudaError_t qr_in_panels(const operand &a, const batch_shape &batch, const qr_arrays &out,
                         bool keeps_q, cudaStream_t stream) {
    const int n = (int)a.cols, chains = (int)chains_for(a.rows);
    const int warps = (int)divide_up(n, slots_for(chains) * std::max(WARP / chains, 1));
    // In a large batch, several blocks on a multiprocessor fill each other's waits for a reflector.
    const int most = threads_for(chains) / WARP / (batch.count > 128 ? BY_PRECISION(4, 3) : 1);
    const auto kernel = chains == 8    ? qr_panel_kernel<8>
                        : chains == 16 ? qr_panel_kernel<16>
                        : chains == 32 ? qr_panel_kernel<32>
                                       : qr_panel_kernel<64>;
    const int ring = (n > depth_for(chains) ? 2 : 1) * depth_for(chains) * chains * CHAIN_ROWS;
    panel_params p = {0, view_of(a, batch), out, keeps_q};
    return launch(kernel, p, batch.count, (int)divide_up(warps, divide_up(warps, most)) * WARP,
                  (2 * n + std::max(n, ring)) * sizeof(real), stream);
}

} // namespace PRECISION
