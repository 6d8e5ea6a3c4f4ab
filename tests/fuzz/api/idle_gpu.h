/* A back end that takes BSVD_CUDA's place at link time, and counts its jobs without running them.
 * A call on it makes every check and builds its jobs, and is harmless whatever its arguments. */
#ifndef BSVD_FUZZ_IDLE_GPU_H
#define BSVD_FUZZ_IDLE_GPU_H

#include <stdint.h>

extern int64_t idle_gpu_jobs;

#endif
