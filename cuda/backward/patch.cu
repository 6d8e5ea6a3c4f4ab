// The backward of thin factors that fit in shared memory, fused, so that each input is read once.
// The instructions and shared memory's bandwidth bound it, and both go with the padded size. So
// there is a kernel for each side of a patch, and the shape picks the side and the block.
#include <iterator>

#include "cuda/backward/patch_steps.cuh"
#include "cuda/runtime/launchers.cuh"

namespace PRECISION {
namespace {

using namespace patch_backward;

constexpr int MOST_WARPS = 8, MOST_THREADS = MOST_WARPS * WARP;

// The shared memory of a block whose batch is innermost. Two fit in an H100's multiprocessor.
constexpr int RUNS_BYTES = 96 << 10;

template <int SIDE>
INLINE void load_inputs(const backward_params &p, block_share share) {
    if (p.clears) {
#pragma unroll 1
        for (unsigned byte = threadIdx.x * PIECE_BYTES; byte < share.count * share.slot_bytes;
             byte += blockDim.x * PIECE_BYTES)
            *(int4 *)(share.slots + byte) = {};
        block_sync();
    } else {
        deal<SIDE>(p, share, p.one, [](slot_view<SIDE> slot, int) { slot.found() = {}; });
    }
    UNROLL
    for (int i = 0; i < INPUTS; i += 2) {
        copy_if_quick<LOAD, SIDE, true>(p.inputs[i], share);
        copy_if_quick<LOAD, SIDE, false>(p.inputs[i + 1], share);
    }
#pragma unroll 1
    for (int i = 0; i < INPUTS && p.any_slow; i++)
        copy_if_slow<LOAD, SIDE>(p.inputs[i], p.batch, share);
    wait_for_loads();
    block_sync();
}

// As many as leave a thread the registers for four patches.
CONSTEXPR int least_blocks(int side) {
    const int bytes = side * side * REAL_BYTES;
    return bytes <= 40 ? 4 : bytes <= 80 ? 3 : bytes <= 128 ? 2 : 1;
}

template <int SIDE>
__global__ void __launch_bounds__(MOST_THREADS, least_blocks(SIDE))
    backward_patch_kernel(const __grid_constant__ backward_params p) {
    extern __shared__ int4 dynamic_shared[];
    const int64_t first = (p.first_block + blockIdx.x) * p.matrices;
    const block_share share = {first, (int)min(p.batch.count - first, (int64_t)p.matrices),
                               (char *)dynamic_shared, p.slot.bytes};
    load_inputs<SIDE>(p, share);
    if (p.has_vectors)
        gradient_times_v<SIDE>(p, share);
    else
        run_with_shift<SIDE>(p, share, [&] { return values_gradient_times_v<SIDE>(p, share); });
    finish_gradient<SIDE>(p, share);
    block_sync();
    copy_if_quick<STORE, SIDE, false>(p.output, share);
    copy_if_slow<STORE, SIDE>(p.output, p.batch, share);
    if (p.status && (int)threadIdx.x < share.count) {
        const verdicts found = *(verdicts *)(share.slots + threadIdx.x * share.slot_bytes);
        p.status[first + threadIdx.x] =
            (int32_t)status_of(found.inputs & IS_NOT_FINITE, (real)found.flags);
    }
}

constexpr auto &CLASSES = PATCH_CLASSES[BY_PRECISION(0, 1)];

template <size_t... K>
kernel_with<backward_params> kernel_for(const patch_class &chosen, std::index_sequence<K...>) {
    constexpr kernel_with<backward_params> KERNELS[] = {backward_patch_kernel<CLASSES[K].side>...};
    return KERNELS[&chosen - CLASSES];
}

// The cheapest whose square matrices have a thread for each patch.
const patch_class &class_for(int m, int k) {
    const auto cost = [=](const patch_class &c) {
        const int across = patches_for(k, c.side), down = patches_for(m, c.side);
        return across * across > MOST_THREADS ? INT32_MAX : across * (down + across) * c.cost;
    };
    const patch_class *best = CLASSES;
    for (const patch_class &candidate : CLASSES)
        best = cost(candidate) <= cost(*best) ? &candidate : best;
    return *best;
}

slot_layout lay_out(int m, int k, bool has_vectors) {
    slot_layout slot = {};
    slot.side = class_for(m, k).side;
    slot.down = patches_for(m, slot.side);
    slot.across = small_divisor_of(patches_for(k, slot.side));
    slot.chunks = (int)divide_up(m, CHUNK);
    slot.pitch = odd_pieces(slot.across.value * patch_bytes(slot.side));
    slot.bytes = sizeof(verdicts);
    const auto take = [&](int bytes) {
        const int offset = slot.bytes;
        slot.bytes += (int)divide_up(bytes, PIECE_BYTES) * PIECE_BYTES;
        return offset;
    };
    const int tall = slot.down * slot.pitch, square = slot.across.value * slot.pitch;
    const int vector = slot.across.value * slot.side * REAL_BYTES;
    slot.inputs[U] = take(tall);
    slot.inputs[GRAD_U] = take(tall);
    slot.inputs[VH] = take(square);
    slot.inputs[S] = take(vector);
    slot.inputs[GRAD_S] = take(vector);
    if (has_vectors) {
        slot.inputs[GRAD_VH] = take(square);
        slot.inside = m > k ? take(slot.chunks * square) : slot.inputs[GRAD_U];
        slot.noise = take(vector);
        slot.taus = take(vector + (k + (int)stored_rows(m)) * REAL_BYTES);
        slot.lengths = take(slot.chunks * k * REAL_BYTES);
    }
    slot.bytes = odd_pieces(slot.bytes);
    return slot;
}

bool has_shape(int64_t m, int64_t k, int64_t cols) {
    return k > 0 && k <= CHUNK && cols == k && m <= CHUNK * CHUNK;
}

// A batch that is innermost is read in runs of a block's matrices, so there it takes as many as it
// can, in a power of two that keeps the runs aligned.
patch_block block_for(const backward_job &job, const slot_layout &slot, const patch_class &usual) {
    const int square = slot.across.value * slot.across.value;
    const bool in_runs = batch_is_inner(job.u, job.batch);
    const int needed = std::max((int)divide_up(square, WARP), slot.bytes / (usual.warp_kb << 10));
    const int warps = in_runs ? MOST_WARPS : std::clamp(needed, usual.warps, MOST_WARPS);
    const int bytes = in_runs ? RUNS_BYTES : warps * (usual.warp_kb << 10);
    int matrices = std::clamp((bytes + slot.bytes / 2) / slot.bytes, 1, warps * WARP / square);
    while (in_runs && (matrices & (matrices - 1)))
        matrices &= matrices - 1;
    matrices = (int)std::min((int64_t)matrices, job.batch.count);
    if (matrices * slot.bytes > (int)SHARED_LIMIT)
        matrices = std::min(matrices, most_shared_bytes() / slot.bytes);
    const int busy = (int)divide_up(matrices * slot.down * slot.across.value, WARP);
    return {slot.side, matrices, (in_runs ? warps : std::min(warps, busy)) * WARP};
}

void plan_copies(backward_params &p, const backward_job &job, patch_block block) {
    const slot_layout &slot = p.slot;
    const auto plan = [&](const operand &x, int name) {
        const axis rows = name >= S ? axis{REAL_BYTES, 0} : row_axis(slot.side, slot.pitch);
        return plan_patch_copy(x, job.batch, {slot.inputs[name], rows, column_axis(slot.side)},
                               block);
    };
    const operand inputs[INPUTS] = {
        job.u, job.grad_u, operand_transposed(job.v), operand_transposed(job.grad_v),
        job.s, job.grad_s};
    p.clears = slot.down * slot.side != job.u.rows || job.v.cols % slot.side != 0;
    for (int i = 0; i < INPUTS; i++) {
        p.inputs[i] = plan(inputs[i], i);
        p.any_slow |= p.inputs[i].method == SLOWLY;
        p.clears |= !inputs[i].data && (job.has_vectors || i == GRAD_S);
    }
    for (int i = 0; i < INPUTS; i += 2)
        pair_up(p.inputs[i], p.inputs[i + 1]);
    p.output = plan(job.grad_a, U);
}

} // namespace

bool backward_patch_always_fits(int64_t m, int64_t k, int64_t cols) {
    return has_shape(m, k, cols) && lay_out((int)m, (int)k, true).bytes <= (int)SHARED_LIMIT;
}

// Only what does not always fit needs to ask the GPU.
bool backward_patch_fits(const backward_job &job) {
    const int64_t m = job.u.rows, k = job.v.cols;
    return backward_patch_always_fits(m, k, job.u.cols) ||
           (has_shape(m, k, job.u.cols) &&
            lay_out((int)m, (int)k, job.has_vectors).bytes <= most_shared_bytes());
}

cudaError_t backward_patch(const backward_job &job, cudaStream_t stream) {
    const int m = (int)job.u.rows, k = (int)job.v.cols;
    backward_params p = {};
    p.task = job.task;
    p.has_vectors = job.has_vectors;
    p.slot = lay_out(m, k, job.has_vectors);
    const int across = p.slot.across.value, square = across * across;
    p.tall = m > k;
    p.in_squares = (across | p.slot.down) % 2 == 0;
    p.k = small_divisor_of(k);
    p.rows = m;
    p.lines = small_divisor_of(k + (int)stored_rows(m));
    p.column_segments = small_divisor_of(p.slot.chunks * k);
    p.pairs = small_divisor_of(k * (k - 1) / 2);
    p.square_patches = small_divisor_of(square);
    p.inside_patches = small_divisor_of(p.slot.chunks * square);
    p.tall_patches = small_divisor_of(p.slot.down * across);
    p.one = small_divisor_of(1);
    p.batch = batch_index_of(job.batch);
    p.status = job.status;

    const patch_class &chosen = class_for(m, k);
    const auto kernel = kernel_for(chosen, std::make_index_sequence<std::size(CLASSES)>());
    const patch_block block = block_for(job, p.slot, chosen);
    p.matrices = block.matrices;
    plan_copies(p, job, block);
    const size_t bytes = (size_t)p.matrices * p.slot.bytes;
    if (bytes > SHARED_LIMIT) {
        int room = 0;
        const cudaError_t error = claim_shared_memory(kernel, &room);
        if (error != cudaSuccess)
            return error;
    }
    return launch(kernel, p, divide_up(job.batch.count, p.matrices), block.threads, bytes, stream);
}

} // namespace PRECISION
