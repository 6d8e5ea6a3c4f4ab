/* Streams, graphs, devices, and memory on the wrong side of the bus. */
#include "suites.h"

#include <cuda_runtime_api.h>
#include <string.h>

static void expect_cuda(cudaError_t code, const char *what) {
    require(code == cudaSuccess, "%s: %s", what, cudaGetErrorString(code));
}

#define CUDA(expression) expect_cuda(expression, #expression)

/* Such a stream does not wait for the default stream, nor that for it. */
static bsvd_context on_side_stream(void) {
    cudaStream_t stream = NULL;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    bsvd_context context = tested;
    context.stream = stream;
    return context;
}

START_TEST(on_a_side_stream) {
    const bsvd_context side = on_side_stream();
    expect_repeats(problem_cycled(sample(_i), 0, 200), (setup){.context = &side});
    CUDA(cudaStreamDestroy(side.stream));
}
END_TEST

/* Global capture fails if the call allocates, synchronises or uses the default stream. */
static cudaGraphExec_t capture(const arguments *args) {
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    CUDA(cudaStreamBeginCapture(args->context.stream, cudaStreamCaptureModeGlobal));
    const bsvd_code code = invoke(args);
    const cudaError_t ended = cudaStreamEndCapture(args->context.stream, &graph);
    expect_ok(code);
    expect_cuda(ended, "cudaStreamEndCapture");
    CUDA(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA(cudaGraphDestroy(graph));
    return executable;
}

/* `second` is solved, and has the shapes of `first`. */
static void expect_replays(problem first, problem second) {
    const bsvd_context side = on_side_stream();
    call c = call_new(first, (setup){.context = &side});
    cudaGraphExec_t graph = capture(&c.args);
    CUDA(cudaDeviceSynchronize());
    call_expect_untouched(&c);

    CUDA(cudaGraphLaunch(graph, side.stream));
    for (argument which = 0; which < ARG_COUNT; which++)
        if (is_present(second.arg[which]) && !is_output(second.op, which))
            operand_store(&c.operands[which], second.arg[which]);
    CUDA(cudaGraphLaunch(graph, side.stream));
    expect_same_outputs(call_finish(&c), second);
    CUDA(cudaGraphExecDestroy(graph));
    CUDA(cudaStreamDestroy(side.stream));
}

static void expect_replays_on_new_data(problem first) {
    expect_replays(first, problem_cycled(first, 2, problem_count(first)));
}

START_TEST(captured_in_a_graph) { expect_replays_on_new_data(sample(_i)); }
END_TEST

START_TEST(geometry_captured_in_a_graph) {
    check_both_directions(assorted_trial(trial_of(_i)), expect_replays_on_new_data);
}
END_TEST

/* The host may not read a selection: the lengths change after the capture. */
START_TEST(sets_captured_in_a_graph) {
    const grouping g = {set_operation(_i), 0, _i % 4 ? 3 : 5, _i / SET_OPERATIONS,
                        .shared_rows = 99};
    const problem first = sets_of(g, SET_SIZES(600, 0, 10, 300)),
                  second = sets_of(g, SET_SIZES(3, 600, 200, 107));
    expect_replays(forward_for(first), solve_on_baseline(forward_for(second)));
    expect_replays(first, solve_on_baseline(second));
}
END_TEST

START_TEST(with_a_workspace_that_the_graph_allocates) {
    const problem p = solve(plain_problem(OP_SVD, 5, (shape){100, 3}));
    const bsvd_context side = on_side_stream();
    call c = call_new(p, (setup){.context = &side});
    arguments args = c.args;
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    CUDA(cudaStreamBeginCapture(side.stream, cudaStreamCaptureModeGlobal));
    CUDA(cudaMallocAsync(&args.context.workspace, args.context.workspace_bytes, side.stream));
    const bsvd_code code = invoke(&args);
    CUDA(cudaFreeAsync(args.context.workspace, side.stream));
    CUDA(cudaStreamEndCapture(side.stream, &graph));
    expect_ok(code);
    CUDA(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA(cudaGraphLaunch(executable, side.stream));
    expect_same_outputs(call_finish(&c), p);
    CUDA(cudaGraphExecDestroy(executable));
    CUDA(cudaGraphDestroy(graph));
    CUDA(cudaStreamDestroy(side.stream));
}
END_TEST

/* Each argument of `c` in turn is taken from `other`. */
static void expect_foreign_memory_refused(const call *c, const call *other) {
    for (argument which = 0; which < ARG_COUNT; which++) {
        if (!is_present(c->source.arg[which]))
            continue;
        arguments args = c->args;
        args.batch[which] = other->args.batch[which];
        expect_refused(c, &args, BSVD_ERROR_POINTER, argument_name(which));
        call_expect_untouched(other);
    }
}

START_TEST(memory_on_the_wrong_side_is_refused) {
    problem p = plain_problem(_i, 5, (shape){4, 3});
    if (takes_selection(_i))
        p = problem_from(_i, sets_of((grouping){_i, 0, 3, .by = BY_BOTH}, SET_SIZES(4, 5)));
    p = solve(p);
    call device = call_new(p, (setup){0}), host = call_new(p, (setup){.context = &baseline});
    describe("%s, host memory in a CUDA call", operation_name(_i));
    expect_foreign_memory_refused(&device, &host);
    describe("%s, device memory in a CPU call", operation_name(_i));
    expect_foreign_memory_refused(&host, &device);

    describe("%s, after the refusals", operation_name(_i));
    expect_same_outputs(call_run(&device), p);
    expect_same_outputs(call_run(&host), p);
}
END_TEST

static bsvd_code value_of(const bsvd_context *context, const bsvd_batch *a, float *s) {
    const bsvd_batch values = bsvd_vectors(s, BSVD_FLOAT32, 1, 1);
    const bsvd_code code = bsvd_svd(context, a, NULL, &values, NULL, NULL, NULL);
    CUDA(cudaDeviceSynchronize());
    return code;
}

START_TEST(managed_and_pinned_memory_serve_both_sides) {
    float *memory = NULL;
    if (_i == 0)
        CUDA(cudaMallocManaged((void **)&memory, 4 * sizeof(float), cudaMemAttachGlobal));
    else
        CUDA(cudaMallocHost((void **)&memory, 4 * sizeof(float)));
    memcpy(memory, (float[]){3, 4, 0, 0}, 4 * sizeof(float));
    const bsvd_batch a = bsvd_row_major(memory, BSVD_FLOAT32, 1, 2, 1);
    expect_ok(value_of(&tested, &a, &memory[2]));
    expect_ok(value_of(&baseline, &a, &memory[3]));
    require(memory[2] == 5 && memory[3] == 5, "the values are %g and %g", memory[2], memory[3]);
    CUDA(_i == 0 ? cudaFree(memory) : cudaFreeHost(memory));
}
END_TEST

START_TEST(a_stride_that_leaves_the_allocation_is_refused) {
    float *memory = NULL;
    CUDA(cudaMalloc((void **)&memory, _i == 0 ? 256 : 64 << 20));
    bsvd_batch a = bsvd_row_major(memory, BSVD_FLOAT32, 1, 2, 1);
    a.row_stride = INT64_C(1) << 42;
    require(value_of(&tested, &a, &memory[1]) == BSVD_ERROR_POINTER, "the call was not refused");
    require(strstr(bsvd_last_error(), "a extends past"), "the message is: %s", bsvd_last_error());
    CUDA(cudaFree(memory));
}
END_TEST

static int32_t device_count(void) {
    int32_t ours = 0;
    int theirs = 0;
    expect_ok(bsvd_cuda_device_count(&ours));
    CUDA(cudaGetDeviceCount(&theirs));
    require(ours == theirs, "bsvd counts %d GPUs, and CUDA %d", ours, theirs);
    return ours;
}

START_TEST(no_such_device) {
    const int32_t absent[] = {device_count(), -1, INT32_MAX};
    const problem p = solve(plain_problem(_i, 5, (shape){4, 3}));
    call c = call_new(p, (setup){0});
    for (int i = 0; i < LENGTH(absent); i++) {
        describe("%s, device %d", operation_name(_i), absent[i]);
        arguments args = c.args;
        args.context.device = absent[i];
        expect_refused(&c, &args, BSVD_ERROR_NO_DEVICE, "context.device");
    }
    expect_same_outputs(call_run(&c), p);
}
END_TEST

START_TEST(on_a_device_that_is_not_the_current_one) {
    if (device_count() < 2) {
        skip_aloud("a call on another device needs two GPUs");
        return;
    }
    bsvd_context second = tested;
    second.device = 1;
    for (operation op = 0; op < OP_COUNT; op++) {
        const problem p = solve(plain_problem(op, 5, (shape){4, 3}));
        call c = call_new(p, (setup){.context = &second});
        int current = -1;
        CUDA(cudaSetDevice(0));
        expect_ok(invoke(&c.args));
        CUDA(cudaGetDevice(&current));
        require(current == 0, "the current device became %d", current);
        expect_same_outputs(call_finish(&c), p);
    }
    CUDA(cudaSetDevice(0));
}
END_TEST

void cuda_tests(TCase *tests) {
    tcase_add_loop_test(tests, on_a_side_stream, 0, sample_count());
    tcase_add_loop_test(tests, on_a_side_stream, FIRST_GEOMETRY_SAMPLE, geometry_samples_end());
    tcase_add_loop_test(tests, captured_in_a_graph, 0, sample_count());
    tcase_add_loop_test(tests, geometry_captured_in_a_graph, 0, all_trials());
    tcase_add_loop_test(tests, geometry_captured_in_a_graph, FIRST_SPECTRAL_TRIAL,
                        spectral_trials_end());
    tcase_add_loop_test(tests, sets_captured_in_a_graph, 0, SET_OPERATIONS * SELECTORS);
    tcase_add_test(tests, with_a_workspace_that_the_graph_allocates);
    tcase_add_loop_test(tests, memory_on_the_wrong_side_is_refused, 0, OP_COUNT);
    tcase_add_loop_test(tests, managed_and_pinned_memory_serve_both_sides, 0, 2);
    tcase_add_loop_test(tests, a_stride_that_leaves_the_allocation_is_refused, 0, 2);
    tcase_add_loop_test(tests, no_such_device, 0, OP_COUNT);
    tcase_add_test(tests, on_a_device_that_is_not_the_current_one);
}
