/* The command line. */
#ifndef BSVD_ACCURACY_OPTIONS_H
#define BSVD_ACCURACY_OPTIONS_H

#include "support/families.h"

enum { EXIT_MISSED = 1, EXIT_BAD_INPUT = 2, EXIT_RUN_FAILED = EXIT_OUT_OF_MEMORY };

enum { MAX_DEVICES = 20, MAX_SHAPES = 64, MAX_FAMILIES = FAMILY_COUNT * SCALE_COUNT };
enum { NAME_SIZE = 32, MESSAGE_SIZE = 512 };

typedef struct range {
    int64_t first, last;
} range;

typedef struct shape_range {
    range rows, cols;
} shape_range;

typedef struct scaled_family {
    family kind;
    family_scale scale;
    char name[NAME_SIZE];
} scaled_family;

typedef struct options {
    const char **files; /* for the caller to free */
    int file_count;
    shape_range shapes[MAX_SHAPES];
    int shape_count;
    scaled_family families[MAX_FAMILIES];
    int family_count; /* 0 where only files are run */
    bsvd_dtype dtypes[2];
    int dtype_count;    /* 0 means a file's own type, and both for a family */
    const char *device; /* NULL means the default */
    int64_t count;      /* 0 means a count that suits the shape */
    int64_t repeat_to;  /* 0 means a batch that fills a GPU, and no repeats on the CPU */
    int64_t seed, threads, max_sweeps;
    bool summary, json, help;
} options;

/* On bad usage it says why on stderr and returns false. */
bool options_parse(int argc, char **argv, options *out);

void options_print_help(void);

/* Reads a decimal number within `allowed` from the start of `*text`, and steps over it. */
bool parse_number(const char **text, range allowed, int64_t *value);

/* Calls `add` on each item of a comma-separated list, until one returns false. */
bool parse_list(const char *list, bool (*add)(const char *item, void *to), void *to);

/* Prints a message about bad usage, with printf's formats, and returns false. */
bool usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
