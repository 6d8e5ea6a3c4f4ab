/* The singular values and right vectors of a batch of tall matrices, with device buffers, a stream
 * and a workspace. */
#include <bsvd.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1000, ROWS = 100, COLS = 3 };

static void check_cuda(cudaError_t error) {
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static void check(bsvd_code code) {
    if (code != BSVD_OK) {
        fprintf(stderr, "%s\n", bsvd_last_error());
        exit(1);
    }
}

int main(void) {
    int32_t gpus;
    if (bsvd_cuda_device_count(&gpus) != BSVD_OK) {
        printf("No GPU: %s\n", bsvd_last_error());
        return 1;
    }
    /* The columns are orthogonal, with lengths 2, 10 and 5. */
    static float matrices[COUNT][ROWS][COLS];
    for (int b = 0; b < COUNT; b++) {
        for (int i = 0; i < ROWS; i++) {
            matrices[b][i][0] = i % 2 ? 0.2F : -0.2F;
            matrices[b][i][1] = 1;
            matrices[b][i][2] = i % 4 < 2 ? 0.5F : -0.5F;
        }
    }

    cudaStream_t stream;
    void *a, *s, *vh;
    check_cuda(cudaStreamCreate(&stream));
    check_cuda(cudaMalloc(&a, sizeof matrices));
    check_cuda(cudaMalloc(&s, sizeof(float[COUNT][COLS])));
    check_cuda(cudaMalloc(&vh, sizeof(float[COUNT][COLS][COLS])));
    const bsvd_batch A = bsvd_row_major(a, BSVD_FLOAT32, COUNT, ROWS, COLS);
    const bsvd_batch S = bsvd_vectors(s, BSVD_FLOAT32, COUNT, COLS);
    const bsvd_batch Vh = bsvd_row_major(vh, BSVD_FLOAT32, COUNT, COLS, COLS);

    bsvd_context gpu = bsvd_cuda_context(0, stream);
    check(bsvd_svd_workspace(&gpu, &A, NULL, &S, &Vh, NULL, &gpu.workspace_bytes));
    check_cuda(cudaMalloc(&gpu.workspace, gpu.workspace_bytes));

    float first[COLS];
    check_cuda(cudaMemcpyAsync(a, matrices, sizeof matrices, cudaMemcpyHostToDevice, stream));
    check(bsvd_svd(&gpu, &A, NULL, &S, &Vh, NULL, NULL));
    check_cuda(cudaMemcpyAsync(first, s, sizeof first, cudaMemcpyDeviceToHost, stream));
    check_cuda(cudaStreamSynchronize(stream));
    printf("S = %.5g %.5g %.5g\n", first[0], first[1], first[2]);

    check_cuda(cudaFree(gpu.workspace));
    check_cuda(cudaFree(vh));
    check_cuda(cudaFree(s));
    check_cuda(cudaFree(a));
    check_cuda(cudaStreamDestroy(stream));
    return 0;
}
