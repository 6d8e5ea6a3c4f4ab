/* Every geometry operation, in each of its modes, on shapes that take every path of a back end. */
#ifndef BSVD_TESTS_TRIALS_H
#define BSVD_TESTS_TRIALS_H

#include "geometry.h"

typedef struct trial {
    operation op; /* the forward */
    uint32_t flags;
    shape size;
    int count; /* enough small matrices to start a second warp, and few large ones */
} trial;

/* The slow trials come last. trial_count leaves out those that the back end cannot afford, and
 * always the very last, a long cloud that few tests need. */
int trial_count(void);
int all_trials(void);

/* eigh and the operations after it have numbers of their own. */
enum { FIRST_SPECTRAL_TRIAL = 1000 };
int spectral_trials_end(void);

/* Adds a test for those, and for the first trial_count. */
#define ADD_FOR_TRIALS(tests, test)                                                                \
    (tcase_add_loop_test(tests, test, 0, trial_count()),                                           \
     tcase_add_loop_test(tests, test, FIRST_SPECTRAL_TRIAL, spectral_trials_end()))

/* It becomes the case that failures name. */
trial trial_of(int number);

/* Whether a Gaussian matrix has one result. */
bool is_determined(trial t);

/* The backward, unsolved, of Gaussian or of assorted() matrices. forward_for gives the forward. */
problem gaussian_trial(trial t);
problem assorted_trial(trial t);

/* Runs `check` on the forward of `backward`, if it has one, and then on that. Both are solved. */
void check_both_directions(problem backward, void (*check)(problem));

#endif
