/* What the programs' tables share. All of it goes to stdout. */
#ifndef BSVD_COMMON_TEXT_H
#define BSVD_COMMON_TEXT_H

#include "machine.h"
#include "outcome.h"

/* A path without its folders, for lines that must stay short. */
const char *short_name(const char *input);

void print_machine(const machine *m, const choices *o);

/* How many `things`, such as "batches", had each outcome. */
void print_tally(const int64_t tally[OUTCOME_COUNT], const char *things);

/* Three or more significant digits, and an exponent only for very large numbers. */
void print_number(int width, double x);

#endif
