/* How the programs read a command line. A function that fails has said why on stderr. */
#ifndef BSVD_COMMON_ARGUMENTS_H
#define BSVD_COMMON_ARGUMENTS_H

#include "support/matrices.h"

/* Each program defines it. */
extern const char PROGRAM_NAME[];

enum { EXIT_MISSED = 1, EXIT_BAD_INPUT = 2, EXIT_RUN_FAILED = EXIT_OUT_OF_MEMORY };
enum { NAME_SIZE = 32, MESSAGE_SIZE = 512 };

typedef struct range {
    int64_t first, last;
} range;

/* One option. Exactly one of `flag`, `text`, `add` and `number` says what it sets. */
typedef struct option {
    const char *name; /* NULL ends a table */
    bool *flag;
    const char **text;
    bool (*add)(const char *item, void *to); /* for each item of a list */
    void *to;
    int64_t *number;
    range allowed;
} option;

/* The entry for a word such as "--count" or "--count=5"; or NULL. */
const option *option_find(const option *table, const char *word);

/* `value` is NULL if none was given. */
bool option_apply(const option *spec, const char *value);

/* Reads a decimal number within `allowed` from the start of `*text`, and steps over it. It is
 * silent on failure. */
bool parse_number(const char **text, range allowed, int64_t *value);

/* Calls `add` on each item of a comma-separated list, until one returns false. */
bool parse_list(const char *list, bool (*add)(const char *item, void *to), void *to);

/* Prints a message about bad usage, with printf's formats, and returns false. */
bool usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
