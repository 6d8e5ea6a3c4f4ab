/* A call that cannot get memory or a thread gives BSVD_ERROR_MEMORY or the right bits, and frees
 * what it got. The linker sends the library's requests here, which takes a program of its own. */
#include "harness/expect.h"
#include "harness/samples.h"
#include "harness/sets.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* During a call, the requests from `first_refused` up to `last_refused` fail. */
static struct {
    bool in_call;
    int first_refused, last_refused;
    atomic_int requests, threads_refused, blocks_held;
} supply;

static bool is_refused(void) {
    const int number = supply.in_call ? supply.requests++ : -1;
    return number >= supply.first_refused && number <= supply.last_refused;
}

static void *counted(void *block) {
    supply.blocks_held += supply.in_call && block;
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
void __real_free(void *block);
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

void *__wrap_malloc(size_t bytes) { return is_refused() ? NULL : counted(__real_malloc(bytes)); }

void *__wrap_calloc(size_t count, size_t bytes) {
    return is_refused() ? NULL : counted(__real_calloc(count, bytes));
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return is_refused() ? NULL : counted(__real_aligned_alloc(alignment, bytes));
}

void __wrap_free(void *block) {
    supply.blocks_held -= supply.in_call && block;
    __real_free(block);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *data) {
    if (!is_refused())
        return __real_pthread_create(thread, attributes, run, data);
    supply.threads_refused++;
    return EAGAIN;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bsvd_code solve_refusing(problem solved, int first, int last) {
    detail("refusing requests %d to %d", first, last);
    const bsvd_context context = bsvd_cpu_context(3);
    call c = call_new(solved, (setup){.context = &context});
    supply.first_refused = first;
    supply.last_refused = last;
    supply.requests = 0;
    supply.in_call = true;
    const bsvd_code code = invoke(&c.args);
    supply.in_call = false;

    require(supply.blocks_held == 0, "the call kept %d blocks", supply.blocks_held);
    if (code == BSVD_OK) {
        expect_same_outputs(call_finish(&c), solved);
    } else {
        require(code == BSVD_ERROR_MEMORY && strstr(bsvd_last_error(), "could not allocate"),
                "code %d: %s", code, bsvd_last_error());
        call_free(&c);
    }
    return code;
}

/* Each request fails alone, and then with all after it. Gives the number of calls that failed. */
static int refuse_in_turn(problem solved) {
    int errors = 0;
    expect_ok(solve_refusing(solved, 0, -1));
    const int requests = supply.requests;
    for (int number = 0; number < requests; number++) {
        errors += solve_refusing(solved, number, number) != BSVD_OK;
        errors += solve_refusing(solved, number, INT32_MAX) != BSVD_OK;
    }
    return errors;
}

START_TEST(every_request_may_fail) {
    static const shape sizes[] = {{3, 3}, {36, 33}};
    const bool is_cheap = _i == OP_MATMUL || _i == OP_BACKWARD || takes_factors(_i);
    int errors = 0;
    supply.threads_refused = 0;
    for (int i = 0; i < LENGTH(sizes); i++) {
        describe("%s %dx%d", operation_name(_i), sizes[i].rows, sizes[i].cols);
        const problem few = solve(plain_problem(_i, 2, sizes[i]));
        errors += refuse_in_turn(problem_cycled(few, 0, (i == 0 ? 3000 : 3) * (is_cheap ? 10 : 1)));
    }
    require(supply.threads_refused > 0, "no thread was asked for");
    require(errors > 0 || _i == OP_MATMUL, "no call needed memory");
}
END_TEST

START_TEST(also_with_sets_that_share_rows) {
    const grouping g = {set_operation(_i), 0, 3, BY_BOTH, .shared_rows = 100};
    require(refuse_in_turn(solve(sets_of(g, SET_SIZES(5, 300, 20)))) > 0, "no call needed memory");
}
END_TEST

int main(void) {
    Suite *suite = suite_create("scarcity");
    TCase *tests = tcase_create("float64");
    tcase_set_timeout(tests, 0);
    tcase_add_checked_fixture(tests, NULL, end_test);
    tcase_add_loop_test(tests, every_request_may_fail, 0, OP_PROCRUSTES_OF_SETS);
    tcase_add_loop_test(tests, also_with_sets_that_share_rows, 0, SET_OPERATIONS);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
