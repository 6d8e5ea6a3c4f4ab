/* Writes one JSON object, value by value. `key` is NULL inside an array. */
#ifndef BSVD_COMMON_JSON_H
#define BSVD_COMMON_JSON_H

#include "machine.h"
#include "outcome.h"

#include <stdio.h>

/* Opens the object, and puts the program, the versions, the seed and the devices in it. */
void json_start(FILE *to, const machine *m, int64_t seed);

/* Closes the array of open_line's objects, adds how many had each outcome, and closes the rest. */
void json_end(const int64_t tally[OUTCOME_COUNT]);

void open_nested(const char *key, const char *bracket);
void close_nested(const char *bracket);

/* Opens an object in an array, on a line of its own. */
void open_line(void);

/* No text is null. It may hold any bytes, as a file's name does. */
void put_text(const char *key, const char *text);

void put_integer(const char *key, int64_t value);

/* JSON has no NaN or infinity: not measured is null, and an infinite error the largest double. */
void put_number(const char *key, double value);

#endif
