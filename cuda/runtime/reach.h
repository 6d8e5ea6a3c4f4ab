/* Checks that a call's arguments lie where its back end can reach them. */
#ifndef BSVD_CUDA_RUNTIME_REACH_H
#define BSVD_CUDA_RUNTIME_REACH_H

#include "batch/backend.h"

/* The context's device must be the current one. backend.h declares the check for a CPU call. */
bsvd_code bsvd_cuda_check_spans(const memory_span *spans, int count, const bsvd_context *context);

#endif
