/* Nothing about the caller changes a result: its floating-point mode, other callers, a fork. */
#include "suites.h"

#include <fenv.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#define FLUSH_BITS 0x8040u /* flush-to-zero and denormals-are-zero */
#define FLAG_BITS 0x3fu
static uint64_t read_control(void) { return _mm_getcsr() & ~FLAG_BITS; }
static void write_control(uint64_t bits) { _mm_setcsr((unsigned)bits); }
#elif defined(__aarch64__)
#define FLUSH_BITS 0x1000000u
static uint64_t read_control(void) {
    uint64_t bits;
    __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
}
static void write_control(uint64_t bits) { __asm__ volatile("msr fpcr, %0" : : "r"(bits)); }
#else
#define FLUSH_BITS 0u
static uint64_t read_control(void) { return 0; }
static void write_control(uint64_t bits) { (void)bits; }
#endif

static const struct mode {
    const char *name;
    int rounding;
    uint64_t flush;
} modes[] = {{"upward", FE_UPWARD, 0},
             {"downward", FE_DOWNWARD, 0},
             {"toward zero", FE_TOWARDZERO, 0},
             {"flush-to-zero", FE_TONEAREST, FLUSH_BITS}};

/* Two products, the 3x3, 8x9 and 100x9 decompositions, forward and backward; a rotation; and the
 * backward of Procrustes. */
static const int chosen_samples[] = {
    1, 5, 16, 17, 26, 27, 40, 41, FIRST_GEOMETRY_SAMPLE, FIRST_GEOMETRY_SAMPLE + 35};

static bsvd_context threaded(void) {
    bsvd_context context = tested;
    context.threads = 3;
    return context;
}

static void expect_repeats_in_mode(problem p, const struct mode *mode) {
    detail("%s", mode->name);
    const bsvd_context context = threaded();
    call c = call_new(p, (setup){.context = &context});
    const uint64_t usual = read_control();
    fesetround(mode->rounding);
    write_control(read_control() | mode->flush);

    const uint64_t before = read_control();
    const bsvd_code code = invoke(&c.args);
    const bool as_found = read_control() == before && fegetround() == mode->rounding;

    fesetround(FE_TONEAREST);
    write_control(usual);
    expect_ok(code);
    require(as_found, "the call changed the floating-point mode");
    expect_same_outputs(call_finish(&c), p);
}

START_TEST(in_any_floating_point_mode) {
    problem p = sample(_i);
    if (p.op == OP_BACKWARD || p.op >= FIRST_GEOMETRY)
        p = solve(with_pinv_rtol(with_tie_rtol(p, 0.1), 0.01));
    for (int i = 0; i < LENGTH(modes); i++)
        expect_repeats_in_mode(p, &modes[i]);
}
END_TEST

/* A new thread starts in the mode of the one that made it. */
START_TEST(in_any_floating_point_mode_on_threads) {
    const problem p = large_sample(chosen_samples[_i]);
    for (int i = 0; i < LENGTH(modes); i++)
        expect_repeats_in_mode(p, &modes[i]);
}
END_TEST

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
    caller callers[LENGTH(chosen_samples)] = {0};
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, LENGTH(callers));
    for (int i = 0; i < LENGTH(callers); i++) {
        callers[i].barrier = &barrier;
        callers[i].work = call_new(large_sample(chosen_samples[i]), (setup){.context = &context});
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
        describe("sample %d", chosen_samples[i]);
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
    const problem p = large_sample(chosen_samples[_i]);
    call in_parent = call_new(p, (setup){.context = &context});
    call in_child = call_new(p, (setup){.context = &context});
    expect_ok(invoke(&in_parent.args));

    const pid_t child = fork();
    if (child == 0)
        _exit(invoke(&in_child.args) != BSVD_OK || !same_memory(&in_child, &in_parent));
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
    expect_repeats(large_sample(chosen_samples[_i]), (setup){.context = &context});
    require(program_variables[0] == 1, "a thread-local variable changed");
}
END_TEST

void callers_tests(TCase *tests) {
    tcase_add_loop_test(tests, in_any_floating_point_mode, 0, sample_count());
    tcase_add_loop_test(tests, in_any_floating_point_mode, FIRST_GEOMETRY_SAMPLE,
                        geometry_samples_end());
    tcase_add_test(tests, beside_other_callers);
    if (on_gpu())
        return;
    tcase_add_loop_test(tests, in_any_floating_point_mode_on_threads, 0, LENGTH(chosen_samples));
    tcase_add_loop_test(tests, in_a_program_with_large_thread_local_variables, 0,
                        LENGTH(chosen_samples));
    tcase_add_loop_test(tests, in_a_child_forked_after_threads, 0, LENGTH(chosen_samples));
}
