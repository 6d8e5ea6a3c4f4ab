/* Other callers, a fork and the program's own thread-local variables change no result. */
#include "suites.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct caller {
    pthread_t thread;
    pthread_barrier_t *barrier;
    call work;
    arguments bad;
    bsvd_code code;
    bool kept_its_message;
} caller;

/* Every caller fails before any reads its message, so a shared message would show. */
static void *call_with_the_others(void *data) {
    caller *self = data;
    char message[1024];
    invoke(&self->bad);
    snprintf(message, sizeof message, "%s", bsvd_last_error());
    pthread_barrier_wait(self->barrier);
    for (int turn = 0; turn < 3 && self->code == BSVD_OK; turn++)
        self->code = invoke(&self->work.args);
    self->kept_its_message = *message && strcmp(message, bsvd_last_error()) == 0;
    return NULL;
}

START_TEST(beside_other_callers) {
    const bsvd_context context = threaded();
    caller callers[THREADED_SAMPLES] = {0};
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, LENGTH(callers));
    for (int i = 0; i < LENGTH(callers); i++) {
        callers[i].barrier = &barrier;
        callers[i].work = call_new(threaded_sample(i), (setup){.context = &context});
        callers[i].bad = callers[i].work.args;
        callers[i].bad.context.backend = 100 + i;
    }
    for (int i = 0; i < LENGTH(callers); i++)
        require(pthread_create(&callers[i].thread, NULL, call_with_the_others, &callers[i]) == 0,
                "could not start a thread");
    for (int i = 0; i < LENGTH(callers); i++)
        pthread_join(callers[i].thread, NULL);
    pthread_barrier_destroy(&barrier);

    for (int i = 0; i < LENGTH(callers); i++) {
        describe("sample %d", i);
        require(callers[i].code == BSVD_OK, "code %d", callers[i].code);
        require(callers[i].kept_its_message, "bsvd_last_error changed without a failure");
        const problem expected = callers[i].work.source;
        expect_same_outputs(call_finish(&callers[i].work), expected);
    }
}
END_TEST

static bool same_memory(const call *x, const call *y) {
    for (argument which = 0; which < ARG_COUNT; which++) {
        const operand *first = &x->operands[which], *second = &y->operands[which];
        if (first->memory && memcmp(first->memory, second->memory, first->bytes) != 0)
            return false;
    }
    return true;
}

START_TEST(in_a_child_forked_after_threads) {
    const bsvd_context context = threaded();
    const problem p = threaded_sample(_i);
    call in_parent = call_new(p, (setup){.context = &context});
    call in_child = call_new(p, (setup){.context = &context});
    expect_ok(invoke(&in_parent.args));

    const pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGALRM, SIG_DFL); /* check has a handler of its own */
        alarm(120);                     /* so that a deadlock fails this test alone */
        _exit(invoke(&in_child.args) != BSVD_OK || !same_memory(&in_child, &in_parent));
    }
    int outcome = -1;
    require(child > 0 && waitpid(child, &outcome, 0) == child, "could not fork");
    require(outcome == 0, "the child failed or gave other bits: wait status 0x%x", outcome);
    call_free(&in_child);
    expect_same_outputs(call_finish(&in_parent), p);
}
END_TEST

/* These come out of every thread's stack. */
static _Thread_local volatile char program_variables[1008 << 10];

START_TEST(in_a_program_with_large_thread_local_variables) {
    const bsvd_context context = threaded();
    program_variables[0] = 1;
    expect_repeats(threaded_sample(_i), (setup){.context = &context});
    require(program_variables[0] == 1, "a thread-local variable changed");
}
END_TEST

/* A suite of its own, for ThreadSanitizer. */
void concurrent_tests(TCase *tests) { tcase_add_test(tests, beside_other_callers); }

void threads_tests(TCase *tests) {
    tcase_add_loop_test(tests, in_a_program_with_large_thread_local_variables, 0, THREADED_SAMPLES);
    tcase_add_loop_test(tests, in_a_child_forked_after_threads, 0, THREADED_SAMPLES);
}
