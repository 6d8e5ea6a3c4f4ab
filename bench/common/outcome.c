#include "outcome.h"

#include "arguments.h"

#include <stdio.h>
#include <stdlib.h>

const char *outcome_name(outcome o) {
    static const char *const NAMES[OUTCOME_COUNT] = {"passed", "refused", "failed", "missed"};
    return NAMES[o];
}

int exit_code(const int64_t tally[OUTCOME_COUNT]) {
    const bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (!written)
        fprintf(stderr, "%s: could not write the report\n", PROGRAM_NAME);
    if (tally[MISSED] > 0)
        return EXIT_MISSED;
    if (tally[FAILED] > 0 || !written)
        return EXIT_RUN_FAILED;
    return tally[REFUSED] > 0 ? EXIT_BAD_INPUT : EXIT_SUCCESS;
}
