// The geometry operations on the smallest matrices: the SVD and all later steps in one thread's
// registers. The plan is a constant of each kernel.
#include <utility>

#include "cuda/io/per_thread.cuh"
#include "cuda/runtime/launchers.cuh"
#include "factor/factors.h"
#include "factor/jacobi.h"
#include "ops/run.h"

namespace PRECISION {
namespace {

struct geometry_params {
    int64_t first_block;
    int rows;
    geometry_task task;
    staged_batch<MAX_INPUTS, MAX_OUTPUTS> io;
};

// A lambda that is compiled apart does not see the plan. Its loops may then stay rolled, which puts
// the whole slot in memory.
#define INLINE_LAMBDA __attribute__((always_inline))

template <typename Body, int... K>
INLINE void for_constants(std::integer_sequence<int, K...>, Body body) {
    (body(std::integral_constant<int, K>()), ...);
}

// The rows that an operand has, of a tile that may be padded.
INLINE int true_rows_of(const geometry_state &st, int name) {
    return name == TILE_U || name == TILE_X ? st.true_rows : tile_named(&st, name).rows;
}

// An absent P is not written, and an absent cotangent for it reads as zeros.
CONSTEXPR geometry_plan plan_of(geometry_kind kind, bool backward, int rows, int cols,
                                bool coupled) {
    geometry_form form = form_for(kind, backward, rows, cols);
    form.with_p = kind == KIND_POLAR;
    form.coupled = coupled;
    return plan_for(form, false, 0);
}

template <geometry_kind KIND, bool BACKWARD, int ROWS, int COLS, bool COUPLED = false>
__global__ void __launch_bounds__(THREAD_KERNEL_WARPS *WARP)
    geometry_thread_kernel(const __grid_constant__ geometry_params p) {
    static_assert(ROWS <= CHAIN_ROWS, "padding would change the order of sums");
    static constexpr geometry_plan plan = plan_of(KIND, BACKWARD, ROWS, COLS, COUPLED);
    constexpr geometry_form form = plan.form;
    const warp_share share = share_of(p.io, p.first_block);
    if (share.count <= 0)
        return;
    stage<LOAD>(p.io.inputs, p.io.batch, share, plan.input_count);

    real slot[plan.size];
    geometry_state st =
        geometry_state_of(team_of_one(), &plan, &p.task, slot, ROWS == COLS ? ROWS : p.rows);
    const auto read = [&](int k) INLINE_LAMBDA {
        const int name = plan.inputs[k];
        read_tile(tile_named(&st, name), p.io.inputs[k], share, true_rows_of(st, name));
    };
    real svd_status = 0;
    if constexpr (takes_svd(form)) {
        read(0);
        const svd_task task = svd_task_for(form, &p.task, REAL_DTYPE);
        svd_state svd = svd_state_in(&st);
        jacobi(&svd, &task);
        svd_status = finish_factors(st.team, &svd, &task);
        take_svd_results(&st, svd.input.scale, svd_status);
    }

    // As run_geometry. The other inputs have waited in shared memory, to spare the sweeps'
    // registers.
    for_constants(std::make_integer_sequence<int, plan.input_count>(), [&](auto k) INLINE_LAMBDA {
        if (k.value > 0 || !takes_svd(form)) {
            read(k.value);
            survey_input(&st, k.value);
        }
    });
    run_steps(&st, 1U << KIND, BACKWARD);
    warp_sync();
    for_constants(std::make_integer_sequence<int, plan.output_count>(), [&](auto k) INLINE_LAMBDA {
        const int name = plan.outputs[k.value];
        finish_output(&st, k.value);
        write_tile(tile_named(&st, name), p.io.outputs[k.value], share, true_rows_of(st, name));
    });
    write_thread_status(p.io.status, share, status_from(&st, svd_status));
    stage<STORE>(p.io.outputs, p.io.batch, share, plan.output_count);
}

using kernel_pointer = void (*)(geometry_params);

// A square class has exactly its rows, and a tall one serves any tall matrix that fits.
struct kernel_class {
    geometry_kind kind;
    int rows, cols;
    kernel_pointer forward, backward, coupled;
};

template <geometry_kind KIND, int ROWS, int COLS>
constexpr kernel_class sized = {
    KIND,
    ROWS,
    COLS,
    geometry_thread_kernel<KIND, false, ROWS, COLS>,
    geometry_thread_kernel<KIND, KIND != KIND_FRAMES, ROWS, COLS>,
    geometry_thread_kernel<KIND, KIND != KIND_FRAMES, ROWS, COLS, KIND == KIND_SPECTRAL>};

constexpr kernel_class CLASSES[] = {
    sized<KIND_ROTATION, 2, 2>,    sized<KIND_ROTATION, 3, 3>,    sized<KIND_ROTATION, 4, 4>,
    sized<KIND_POLAR, 2, 2>,       sized<KIND_POLAR, 3, 3>,       sized<KIND_FIT, 2, 2>,
    sized<KIND_FIT, 3, 3>,         sized<KIND_FRAMES, 3, 3>,      sized<KIND_NULL_VECTOR, 2, 2>,
    sized<KIND_NULL_VECTOR, 3, 3>, sized<KIND_NULL_VECTOR, 9, 3>, sized<KIND_NULL_VECTOR, 4, 4>,
    sized<KIND_PINV, 2, 2>,        sized<KIND_PINV, 3, 3>,        sized<KIND_PINV, 4, 4>,
    sized<KIND_SPECTRAL, 2, 2>,    sized<KIND_SPECTRAL, 3, 3>};

const kernel_class *class_for(geometry_form form) {
    for (const kernel_class &candidate : CLASSES)
        if (candidate.kind == form.kind && !form.wide && candidate.cols == form.n &&
            candidate.rows >= form.m && (candidate.rows > candidate.cols) == (form.m > form.n))
            return &candidate;
    return nullptr;
}

} // namespace

bool geometry_thread_fits(geometry_form form) { return class_for(form) != nullptr; }

cudaError_t geometry_thread(const geometry_job &job, cudaStream_t stream) {
    const operand *in = job.inputs, *out = job.outputs;
    const kernel_class &chosen = *class_for(job.form);
    geometry_params params;
    params.rows = (int)job.form.m;
    params.task = job.task;
    plan_per_thread(params.io, {in, in + 1, in + 2, in + 3, in + 4, in + 5},
                    {out, out + 1, out + 2}, job.batch, job.status);
    const kernel_pointer backward = job.form.coupled ? chosen.coupled : chosen.backward;
    return launch_warps(job.form.backward ? backward : chosen.forward, params, THREAD_KERNEL_WARPS,
                        stream);
}

} // namespace PRECISION
