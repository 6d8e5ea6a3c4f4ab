/* A batch of one 2x2, 3x3 or 4x4 matrix. Its time is the latency of its rotations, so it goes to
 * bsvd/inline.h and takes none of a batch's machinery. */
#ifndef BSVD_CPU_SINGLE_H
#define BSVD_CPU_SINGLE_H

#include "batch/job.h"

/* Does nothing and returns false for any other job. */
bool bsvd_svd_of_one(const svd_job *job);

#endif
