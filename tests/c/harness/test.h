/* The state that every test runs in, and how a test fails or skips. */
#ifndef BSVD_TESTS_TEST_H
#define BSVD_TESTS_TEST_H

#include <bsvd.h>
#include <check.h>
#include <stdbool.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Unlike ck_assert_msg it costs nothing when it passes, so it suits inner loops. */
#define require(condition, ...)                                                                    \
    ((condition) ? (void)0 : fail_at(__FILE_NAME__, __LINE__, __VA_ARGS__))

/* From GUESS_SIDE on, Jacobi starts from a guess. Up to SMALL_SIDE, a matrix needs no workspace. */
enum { GUESS_SIDE = 12, SMALL_SIDE = 32, LARGEST_SHORT_SIDE = 512 };
enum { LARGEST_JACOBIAN_SIDE = 256 };

typedef struct shape {
    int rows, cols;
} shape;

extern bsvd_context tested;   /* the back end under test */
extern bsvd_context baseline; /* what it is compared with: portable, or for a GPU the fastest CPU */
extern bsvd_dtype precision;  /* every test runs once in each */

static inline bool on_gpu(void) { return tested.backend == BSVD_CUDA; }
static inline bool on_portable(void) { return tested.isa == BSVD_ISA_PORTABLE; }
static inline bool in_float32(void) { return precision == BSVD_FLOAT32; }
static inline int64_t smaller(int64_t x, int64_t y) { return x < y ? x : y; }
static inline int64_t larger(int64_t x, int64_t y) { return x > y ? x : y; }
double eps(void);

/* A failure is reported under the latest case, and the latest detail within that case. */
void describe(const char *format, ...) __attribute__((format(printf, 1, 2)));
void detail(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void skip_aloud(const char *reason);

/* Hands `memory` over, to be freed by end_test. */
void *keep(void *memory);
void end_test(void);

#endif
