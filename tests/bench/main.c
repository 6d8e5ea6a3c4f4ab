/* CK_RUN_CASE=NAME runs one test case. */
#include "suites.h"

#include <stdlib.h>

int main(void) {
    static const struct {
        const char *name;
        void (*add)(TCase *);
    } CASES[] = {{"npy", add_npy_tests},
                 {"families", add_family_tests},
                 {"measures", add_measure_tests},
                 {"accuracy", add_accuracy_tests},
                 {"speed", add_speed_tests}};
    Suite *suite = suite_create("bench");
    for (int i = 0; i < LENGTH(CASES); i++) {
        TCase *tests = tcase_create(CASES[i].name);
        tcase_set_timeout(tests, 0);
        CASES[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
