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
    {"svd", "thin U, S and Vh at the usual shapes",
     "svd", USUAL_SHAPES, .weight = 2},
    {"sizes", "every square from 2x2 to 64x64",
     "svd", "2-64xsame", .weight = 0.5},
    {"tall", "tall and wide matrices",
     "svd", "4x3,16x3,32x3,50x3,304x3,1280x3,16x8,64x8,2000x9,32x16,128x16,64x32,"
            "3x4,3x9,8x9,8x16,16x32,32x64,3x128,9x100", .weight = 0.5},
    {"layouts", "column-major and batch-innermost data",
     "svd", "3x3,9x3,8x8,16x16,32x32,128x3",
     "column-major,batch-innermost,column-major-input,batch-innermost-input",
     .dtypes = "float32", .weight = 0.5, .without_peers = true},
    {"batches", "batch sizes from 1 up",
     "svd", "3x3", NULL, DECADES ",100000,1000000,10000000", "float32", 0.5, .devices = GPU_ONLY},
    {"batches", NULL, "svd", "16x16", NULL, DECADES ",100000", "float32", 0.5, .devices = GPU_ONLY},
    {"batches", NULL, "svd", "64x64", NULL, DECADES, "float32", 0.5, .devices = GPU_ONLY},
    {"batches", NULL, "svd", "3x3", NULL, DECADES, "float32", 0.5, .devices = CPU_ONLY},
    {"batches", NULL, "svd", "16x16", NULL, "1,10,100,1000", "float32", 0.5, .devices = CPU_ONLY},
    {"backward", "the gradient of the SVD, with all three cotangents",
     "svd-backward", USUAL_SHAPES, .weight = 0.5},
    {"geometry", "the geometry operations and their gradients",
     "nearest-rotation,nearest-rotation-backward,nearest-rotation-both", "2x2,3x3,4x4,16x16",
     .dtypes = "float32", .weight = 0.5},
    {"geometry", NULL, GEOMETRY, "3x3,4x4,9x3,8x9,16x16,32x32,128x3",
     .dtypes = "float32", .weight = 0.5, .devices = GPU_ONLY},
    {"geometry", NULL, GEOMETRY, "3x3,8x9", .dtypes = "float32", .weight = 0.5, .devices = CPU_ONLY},
    {"matmul", "square products",
     "matmul", "3x3,4x4,8x8,16x16,32x32,64x64", .weight = 0.5},
    {"points", "a million 3D points: transformed, their covariance, and Procrustes",
     POINTS, "1000000x3", NULL, "32", "float32", 1, .devices = GPU_ONLY},
    {"points", NULL, POINTS, "1000000x3", NULL, "1", "float32", 1, .devices = CPU_ONLY},
    {"single", "a batch of one at every size, on the CPU",
     "svd", "2-64xsame", NULL, "1", NULL, 0.1, .devices = CPU_ONLY},
    {"threads", "2, 4, ... threads beside one, on the CPU",
     "svd", "3x3,16x16", .dtypes = "float32", .weight = 2, .devices = CPU_ONLY,
     .without_peers = true, .scales_threads = true},
    {.name = NULL},
};
/* clang-format on */
