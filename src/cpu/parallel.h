/* Runs independent units of work on the calling thread and, if there is enough, on others. */
#ifndef BSVD_CPU_PARALLEL_H
#define BSVD_CPU_PARALLEL_H

#include "bsvd.h"

typedef struct parallel_work {
    /* Does the units from `first` up to `end`, in IEEE's default mode. */
    void (*run)(const void *job, int64_t first, int64_t end, void *scratch);
    const void *job;
    int64_t units;
    int64_t unit_cost;    /* roughly, in instructions */
    size_t scratch_bytes; /* for each thread; it comes aligned for any lane */
} parallel_work;

bsvd_code bsvd_run_parallel(const parallel_work *work, int threads);

#endif
