/* The steps of a geometry operation, which the host finds by running it without taking them. */
#ifndef BSVD_CUDA_GEOMETRY_LIST_STEPS_H
#define BSVD_CUDA_GEOMETRY_LIST_STEPS_H

#include "ops/state.h"

#ifdef __cplusplus
extern "C"
#endif
    void
    bsvd_list_steps(const geometry_plan *plan, step_listener listener);

#endif
