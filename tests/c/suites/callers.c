/* The caller's floating-point mode changes no result, and is left as it was. */
#include "suites.h"

#include <fenv.h>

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
    const problem p = threaded_sample(_i);
    for (int i = 0; i < LENGTH(modes); i++)
        expect_repeats_in_mode(p, &modes[i]);
}
END_TEST

/* Where subnormal numbers are flushed, a comparison would take them for 0, the default. */
START_TEST(with_a_subnormal_tolerance) {
    problem p = solve(with_pinv_rtol(geometry_of(OP_PINV, DIAGONAL(2, 1, 0x1p-60), 0), 0));
    expect_same_bits("inverse", p.inverse, DIAGONAL(2, 1, 0x1p60));
    p.options.flags = 0;
    p.options.pinv_rtol = 1e-310;
    expect_repeats_in_mode(p, &modes[LENGTH(modes) - 1]);

    call c = call_new(p, (setup){0});
    c.args.options.pinv_rtol = -1e-310;
    const uint64_t usual = read_control();
    write_control(usual | FLUSH_BITS);
    const bsvd_code code = invoke(&c.args);
    write_control(usual);
    expect_error(code, BSVD_ERROR_ARGUMENT, "options.pinv_rtol");
    call_free(&c);
}
END_TEST

void callers_tests(TCase *tests) {
    tcase_add_test(tests, with_a_subnormal_tolerance);
    tcase_add_loop_test(tests, in_any_floating_point_mode, 0, sample_count());
    tcase_add_loop_test(tests, in_any_floating_point_mode, FIRST_GEOMETRY_SAMPLE,
                        geometry_samples_end());
    if (!on_gpu())
        tcase_add_loop_test(tests, in_any_floating_point_mode_on_threads, 0, THREADED_SAMPLES);
}
