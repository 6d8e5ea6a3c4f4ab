/* The kernels of one instruction set in one precision. The files in cpu/kernels/ are compiled once
 * for each such pair, and KERNEL gives their symbols a name for it. */
#ifndef BSVD_CPU_KERNELS_H
#define BSVD_CPU_KERNELS_H

#include "batch/job.h"

/* See cpu/kernels/across.h. The kernels that decompose take those of the call's instruction set. */
typedef struct across_kernels across_kernels;

typedef struct cpu_kernels {
    bsvd_code (*svd)(const svd_job *job, int threads, const across_kernels *across);
    bsvd_code (*eigh)(const svd_job *job, int threads, const across_kernels *across);
    bsvd_code (*matmul)(const matmul_job *job, int threads);
    bsvd_code (*geometry)(const geometry_job *job, int threads, const across_kernels *across);
    bsvd_code (*points)(const points_job *job, int threads);
    int width;                    /* of a lane */
    const across_kernels *across; /* NULL for scalar lanes */
} cpu_kernels;

#ifdef BSVD_VARIANT
#define KERNEL_PASTE(name, variant) bsvd_##name##_##variant
#define KERNEL_EXPAND(name, variant) KERNEL_PASTE(name, variant)
#define KERNEL(name) KERNEL_EXPAND(name, BSVD_VARIANT)

bsvd_code KERNEL(svd)(const svd_job *job, int threads, const across_kernels *across);
bsvd_code KERNEL(eigh)(const svd_job *job, int threads, const across_kernels *across);
bsvd_code KERNEL(matmul)(const matmul_job *job, int threads);
bsvd_code KERNEL(geometry)(const geometry_job *job, int threads, const across_kernels *across);
bsvd_code KERNEL(points)(const points_job *job, int threads);
#endif

/* Only those of the build's processor family are defined. */
extern const cpu_kernels bsvd_kernels_portable_f32, bsvd_kernels_portable_f64;
extern const cpu_kernels bsvd_kernels_fma_f32, bsvd_kernels_fma_f64;
extern const cpu_kernels bsvd_kernels_avx2_f32, bsvd_kernels_avx2_f64;
extern const cpu_kernels bsvd_kernels_avx512_f32, bsvd_kernels_avx512_f64;
extern const cpu_kernels bsvd_kernels_neon_f32, bsvd_kernels_neon_f64;

#endif
