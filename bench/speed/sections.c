#include "sections.h"

#include <stddef.h>

#define USUAL_SHAPES "2x2,3x3,4x4,9x3,8x8,9x9,16x16,32x32,64x64,128x3,100x9"
#define DECADES "1,10,100,1000,10000"
#define POINTS "matmul,covariance,procrustes,procrustes-backward"
#define GEOMETRY                                                                                   \
    "polar,polar-backward,null-vector,null-vector-backward,pinv,pinv-backward,spectral,"           \
    "spectral-backward"

/* clang-format off */
const section SECTIONS[] = {
    {"svd", "svd", USUAL_SHAPES, .weight = 2},
    {"sizes", "svd", "2-64xsame", .weight = 0.5},
    {"tall", "svd", "4x3,16x3,32x3,50x3,304x3,1280x3,16x8,64x8,2000x9,32x16,128x16,64x32,"
                    "3x4,3x9,8x9,8x16,16x32,32x64,3x128,9x100", .weight = 0.5},
    {"layouts", "svd", "3x3,9x3,8x8,16x16,32x32,128x3", "float32", 0.5, .without_peers = true,
     .layouts = "column-major,batch-innermost,column-major-input,batch-innermost-input"},
    {"batches", "svd", "3x3", "float32", 0.5, GPU_ONLY, .counts = DECADES ",100000,1000000,10000000"},
    {"batches", "svd", "16x16", "float32", 0.5, GPU_ONLY, .counts = DECADES ",100000"},
    {"batches", "svd", "64x64", "float32", 0.5, GPU_ONLY, .counts = DECADES},
    {"batches", "svd", "3x3", "float32", 0.5, CPU_ONLY, .counts = DECADES},
    {"batches", "svd", "16x16", "float32", 0.5, CPU_ONLY, .counts = "1,10,100,1000"},
    {"backward", "svd-backward", USUAL_SHAPES, .weight = 0.5},
    {"geometry", "nearest-rotation,nearest-rotation-backward,nearest-rotation-both",
     "2x2,3x3,4x4,16x16", "float32", .weight = 0.5},
    {"geometry", GEOMETRY, "3x3,4x4,9x3,8x9,16x16,32x32,128x3", "float32", 0.5, .devices = GPU_ONLY},
    {"geometry", GEOMETRY, "3x3,8x9", "float32", 0.5, .devices = CPU_ONLY},
    {"eigh", "eigh", "2x2,3x3,4x4,8x8,16x16,32x32,64x64,128x128", .weight = 2},
    {"symmetric", "eigvalsh,eigh-backward,spectral-hermitian,spectral-hermitian-backward,"
                  "match-factors", "3x3,8x8,32x32", "float32", .weight = 0.5},
    {"jacobians", "spectral-jacobian,projected-jacobian", "2x2,3x2,3x3,8x8", .weight = 0.5},
    {"matmul", "matmul", "3x3,4x4,8x8,16x16,32x32,64x64", .weight = 0.5},
    {"points", POINTS, "1000000x3", "float32", 1, GPU_ONLY, .counts = "32"},
    {"points", POINTS, "1000000x3", "float32", 1, CPU_ONLY, .counts = "1"},
    {"single", "svd", "2-64xsame", NULL, 0.1, CPU_ONLY, .counts = "1"},
    {"threads", "svd", "3x3,16x16", "float32", 2, CPU_ONLY, .without_peers = true,
     .scales_threads = true},
    {.name = NULL},
};
/* clang-format on */
