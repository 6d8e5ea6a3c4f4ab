#ifndef BSVD_TESTS_BENCH_SUITES_H
#define BSVD_TESTS_BENCH_SUITES_H

#include <check.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part) != NULL, "'%s' is not in:\n%.3000s", part, text)

void add_npy_tests(TCase *tests);
void add_family_tests(TCase *tests);
void add_measure_tests(TCase *tests);
void add_accuracy_tests(TCase *tests);
void add_speed_tests(TCase *tests);

#endif
