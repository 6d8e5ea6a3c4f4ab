/* register.c with device buffers, a stream and a workspace. It prints the same digits.
 *
 *     gpu_register [--icp] [SOURCE [TARGET]] */
#include "pairs.h"

#include <bsvd.h>
#include <cuda_runtime_api.h>

static void check_cuda(cudaError_t error) {
    if (error != cudaSuccess)
        fail("%s", cudaGetErrorString(error));
}

static void check(bsvd_code code) {
    if (code != BSVD_OK)
        fail("%s", bsvd_last_error());
}

int main(int argc, char **argv) {
    int32_t gpus;
    if (bsvd_cuda_device_count(&gpus) != BSVD_OK)
        fail("No GPU: %s", bsvd_last_error());
    pairs p = load_pairs(argc, argv);
    const int64_t n = p.x.count;
    const size_t column = (size_t)n * sizeof(double);
    struct result {
        motion fit;
        int32_t status;
    } result, *on_gpu;

    cudaStream_t stream;
    void *x, *y, *weights;
    check_cuda(cudaStreamCreate(&stream));
    check_cuda(cudaMalloc(&x, 3 * column));
    check_cuda(cudaMalloc(&y, 3 * column));
    check_cuda(cudaMalloc(&weights, column));
    check_cuda(cudaMalloc((void **)&on_gpu, sizeof result));
    const bsvd_batch X = bsvd_row_major(x, BSVD_FLOAT64, 1, n, 3);
    const bsvd_batch Y = bsvd_row_major(y, BSVD_FLOAT64, 1, n, 3);
    const bsvd_batch W = bsvd_vectors(weights, BSVD_FLOAT64, 1, n);
    const bsvd_batch R = bsvd_row_major(on_gpu->fit.rotation, BSVD_FLOAT64, 1, 3, 3);
    const bsvd_batch T = bsvd_vectors(on_gpu->fit.translation, BSVD_FLOAT64, 1, 3);

    /* The size depends on the shapes alone, so one workspace serves every fit. */
    bsvd_context gpu = bsvd_cuda_context(0, stream);
    check(bsvd_procrustes_workspace(&gpu, &X, &Y, &W, &R, &T, NULL, NULL, &gpu.workspace_bytes));
    check_cuda(cudaMalloc(&gpu.workspace, gpu.workspace_bytes));

    check_cuda(cudaMemcpyAsync(x, p.x.points, 3 * column, cudaMemcpyHostToDevice, stream));
    do {
        check_cuda(cudaMemcpyAsync(y, p.y.points, 3 * column, cudaMemcpyHostToDevice, stream));
        check_cuda(cudaMemcpyAsync(weights, p.weights, column, cudaMemcpyHostToDevice, stream));
        check(bsvd_procrustes(&gpu, &X, &Y, &W, &R, &T, NULL, &on_gpu->status, NULL));
        check_cuda(cudaMemcpyAsync(&result, on_gpu, sizeof result, cudaMemcpyDeviceToHost, stream));
        check_cuda(cudaStreamSynchronize(stream));
    } while (pair_again(&p, &result.fit));
    report(&p, &result.fit, result.status);

    check_cuda(cudaFree(gpu.workspace));
    check_cuda(cudaFree(on_gpu));
    check_cuda(cudaFree(weights));
    check_cuda(cudaFree(y));
    check_cuda(cudaFree(x));
    check_cuda(cudaStreamDestroy(stream));
    free_pairs(&p);
    return 0;
}
