// The geometry operations on the smallest matrices: the SVD and all later steps in one thread's
// registers. The plan is a constant of each kernel.
#include <utility>

#include "cuda/io/per_thread.cuh"
#include "cuda/runtime/launchers.cuh"
#include "ops/in_registers.h"
#include "ops/run.h"

namespace PRECISION {
namespace {

struct geometry_params {
    int64_t first_block;
    int rows;
    geometry_task task;
    staged_batch<MAX_INPUTS, MAX_OUTPUTS> io;
};

template <typename Body, int... K>
INLINE void for_constants(std::integer_sequence<int, K...>, Body body) {
    (body(std::integral_constant<int, K>()), ...);
}

// The rows that an operand has, of a tile that may be padded.
INLINE int true_rows_of(const geometry_state &st, int name) {
    return name == TILE_U || name == TILE_X ? st.true_rows : tile_named(&st, name).rows;
}

CONSTEXPR geometry_plan plan_of(geometry_kind kind, bool backward, int rows, int cols,
                                bool coupled) {
    geometry_form form = whole_form(kind, backward, rows, cols);
    form.coupled = coupled;
    return plan_for(form, BY_COLUMNS, 0);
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
        svd_status = find_factors(&st);
    }

    // As run_geometry. The other inputs have waited in shared memory, to spare the sweeps'
    // registers.
    for_constants(std::make_integer_sequence<int, plan.input_count>(), [&](auto k) INLINE_LAMBDA {
        if (k.value > 0 || !takes_svd(form)) {
            read(k.value);
            survey_input(&st, k.value);
        }
    });
    shift_cotangents_unrolled(&st);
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

// Only an operation that takes the slopes of an f has a kernel for a Jacobian of them.
template <typename Class, geometry_kind KIND, bool BACKWARD>
kernel_with<geometry_params> kernel_by_slopes(geometry_form form) {
    constexpr bool COUPLED =
        KIND == KIND_JACOBIAN || (BACKWARD && (KIND == KIND_SPECTRAL || KIND == KIND_HERMITIAN));
    return form.coupled ? geometry_thread_kernel<KIND, BACKWARD, Class::ROWS, Class::COLS, COUPLED>
                        : geometry_thread_kernel<KIND, BACKWARD, Class::ROWS, Class::COLS>;
}

// Of the kinds in a class, from KIND on. Some have one direction only.
template <typename Class, int KIND = 0>
kernel_with<geometry_params> kernel_for(geometry_form form) {
    if constexpr (KIND == KIND_COUNT) {
        return nullptr;
    } else {
        if constexpr (Class::KINDS >> KIND & 1) {
            constexpr auto NAME = (geometry_kind)KIND;
            constexpr bool HAS_FORWARD = NAME != KIND_EIGH;
            constexpr bool HAS_BACKWARD =
                NAME != KIND_FRAMES && NAME != KIND_JACOBIAN && NAME != KIND_MATCH;
            if (form.kind == NAME)
                return form.backward ? kernel_by_slopes<Class, NAME, HAS_BACKWARD>(form)
                                     : kernel_by_slopes<Class, NAME, !HAS_FORWARD>(form);
        }
        return kernel_for<Class, KIND + 1>(form);
    }
}

} // namespace

cudaError_t geometry_thread(const geometry_job &job, kernel_class chosen, cudaStream_t stream) {
    const operand *in = job.inputs, *out = job.outputs;
    geometry_params params;
    params.rows = (int)job.form.m;
    params.task = job.task;
    plan_per_thread(params.io, {in, in + 1, in + 2, in + 3, in + 4, in + 5},
                    {out, out + 1, out + 2}, job.batch, job.status);
    const auto kernel = kernel_of<geometry_params, OP_THREAD>(
        chosen, [&](auto c) { return kernel_for<decltype(c)>(job.form); });
    return launch_warps(kernel, params, THREAD_KERNEL_WARPS, stream);
}

} // namespace PRECISION
