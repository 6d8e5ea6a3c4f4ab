/* Problems that take the paths which the trials do not: a spectral function that couples its
 * values, a 16-bit pseudo-inverse at deficient rank, tiny values, and clouds that are summed in
 * frames. */
#ifndef BSVD_TESTS_RARE_H
#define BSVD_TESTS_RARE_H

#include "geometry.h"

int rare_count(void);
const char *rare_name(int number);

/* An unsolved backward with the same bits on every machine, in which neighbours take different
 * paths. It becomes the case that failures name. */
problem rare_problem(int number);

#endif
