/* Threads live for one call. That costs tens of microseconds, so small calls use none; in return
 * the library keeps no pool that a fork or an unload could break. */
#include "cpu/parallel.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "batch/error.h"
#include "lane/float_mode.h"

enum {
    SCRATCH_ALIGNMENT = 64,
    STACK_SCRATCH = 16 << 10,
    THREAD_WORTHY_COST = 500000, /* instructions that make a thread worth starting */
    CLAIM_COST = 100000,         /* the fewest instructions that a thread claims at a time */
    CLAIMS_EACH = 64 /* more would not balance better, and a new claim starts out of the cache */
};

typedef struct shared_work {
    const parallel_work *work;
    int64_t claim;
    atomic_int_fast64_t next;
} shared_work;

static void drain(shared_work *shared, void *scratch) {
    const parallel_work *work = shared->work;
    const float_mode saved = float_mode_enter();
    for (int64_t end = 0; end < work->units;) {
        const int64_t first =
            atomic_fetch_add_explicit(&shared->next, shared->claim, memory_order_relaxed);
        end = work->units - first < shared->claim ? work->units : first + shared->claim;
        if (first < end)
            work->run(work->job, first, end, scratch);
    }
    float_mode_leave(saved);
}

static void *allocate_scratch(size_t bytes) {
    return aligned_alloc(SCRATCH_ALIGNMENT, (bytes / SCRATCH_ALIGNMENT + 1) * SCRATCH_ALIGNMENT);
}

/* A helper without memory leaves its share to the others. */
static void *help(void *argument) {
    shared_work *shared = argument;
    void *scratch = allocate_scratch(shared->work->scratch_bytes);
    if (scratch)
        drain(shared, scratch);
    free(scratch);
    return NULL;
}

/* Starts as many as it can. They block all signals, which are the program's business. Their stacks
 * have the default size, since its thread-local variables come out of them. */
static int start_helpers(shared_work *shared, pthread_t *helpers, int wanted) {
    sigset_t all, before;
    sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    int started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, help, shared) == 0)
        started++;
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void drain_with_helpers(shared_work *shared, void *scratch, int wanted) {
    int cancel_state; /* The helpers use this stack, so it must outlive them. */
    (void)pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_t *helpers = malloc((size_t)wanted * sizeof *helpers);
    const int started = helpers ? start_helpers(shared, helpers, wanted) : 0;
    drain(shared, scratch);
    for (int i = 0; i < started; i++)
        (void)pthread_join(helpers[i], NULL);
    free(helpers);
    (void)pthread_setcancelstate(cancel_state, &cancel_state);
}

static int threads_worth_using(const parallel_work *work, int most) {
    if (most == 1 || work->units == 1)
        return 1;
    const int64_t worthwhile = work->units / (THREAD_WORTHY_COST / (work->unit_cost + 1) + 1);
    return worthwhile < most ? (int)worthwhile : most;
}

bsvd_code bsvd_run_parallel(const parallel_work *work, int threads) {
    _Alignas(SCRATCH_ALIGNMENT) unsigned char on_stack[STACK_SCRATCH];
    void *on_heap = NULL;
    if (work->scratch_bytes > sizeof on_stack) {
        on_heap = allocate_scratch(work->scratch_bytes);
        if (!on_heap)
            return bsvd_fail(BSVD_ERROR_MEMORY, "could not allocate %zu bytes of scratch memory",
                             work->scratch_bytes);
    }
    void *scratch = on_heap ? on_heap : on_stack;
    threads = threads_worth_using(work, threads);
    if (threads > 1) {
        const int64_t least = CLAIM_COST / (work->unit_cost + 1) + 1;
        const int64_t share = work->units / threads / CLAIMS_EACH;
        shared_work shared = {.work = work, .claim = share > least ? share : least};
        drain_with_helpers(&shared, scratch, threads - 1);
    } else {
        const float_mode saved = float_mode_enter();
        work->run(work->job, 0, work->units, scratch);
        float_mode_leave(saved);
    }
    free(on_heap);
    return BSVD_OK;
}
