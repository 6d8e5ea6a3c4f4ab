/* The options that both programs take. Bad usage ends the program with a message on stderr. */
#ifndef BSVD_COMMON_OPTIONS_H
#define BSVD_COMMON_OPTIONS_H

#include "support/families.h"

#include <argp.h>

enum { EXIT_MISSED = 1, EXIT_BAD_INPUT = 2, EXIT_RUN_FAILED = EXIT_OUT_OF_MEMORY };
enum { NAME_SIZE = 32, MESSAGE_SIZE = 512, MAX_ITEMS = 64 };

typedef struct range {
    int64_t first, last;
} range;

typedef struct shape_range {
    range rows, cols;
    bool square; /* as many columns as rows, whatever `cols` holds */
} shape_range;

typedef struct scaled_family {
    family kind;
    family_scale scale;
    char name[NAME_SIZE];
} scaled_family;

typedef struct common_options {
    char **files;
    shape_range shapes[MAX_ITEMS];
    scaled_family families[(FAMILY_COUNT + SYMMETRIC_FAMILY_COUNT) * SCALE_COUNT];
    bsvd_dtype dtypes[2]; /* none means a file's own type, and both for a family */
    int file_count, shape_count, family_count, dtype_count;
    const char *devices; /* NULL means the default */
    int64_t seed, threads;
    bool json, all_families;
} common_options;

/* The children of a program's argp. The first child's input is a zeroed common_options. */
extern const struct argp_child COMMON_OPTIONS[];

/* A program's own options have keys from this one on. */
enum { FIRST_OWN_OPTION = 512 };

_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The value of an option that takes a whole number. */
int64_t parse_number(const char *option, const char *text, int64_t least, int64_t most);

/* Calls `add` on each item of a comma-separated list. */
typedef void item_adder(const char *item, void *to);
void parse_list(const char *list, item_adder *add, void *to);

/* For these, `to` is a common_options. */
item_adder add_shape, add_family, add_dtype;

/* For an operation on symmetric matrices, `--family all` has the families that only they have. */
void add_symmetric_families(common_options *o);

/* Counts one more item of an option's list, which holds MAX_ITEMS, and returns its index. */
int next_index(const char *option, int *count);

#endif
