/* The options that mean the same in every program: which matrices to run, and where. */
#ifndef BSVD_COMMON_CHOICES_H
#define BSVD_COMMON_CHOICES_H

#include "arguments.h"
#include "support/families.h"

enum { MAX_SHAPES = 64, MAX_FAMILIES = FAMILY_COUNT * SCALE_COUNT };

typedef struct shape_range {
    range rows, cols;
    bool square; /* as many columns as rows, whatever `cols` holds */
} shape_range;

typedef struct scaled_family {
    family kind;
    family_scale scale;
    char name[NAME_SIZE];
} scaled_family;

typedef struct choices {
    const char **files; /* for the caller to free */
    int file_count;
    shape_range shapes[MAX_SHAPES];
    int shape_count;
    scaled_family families[MAX_FAMILIES];
    int family_count;
    bsvd_dtype dtypes[2];
    int dtype_count;    /* 0 means a file's own type, and both for a family */
    const char *device; /* NULL means the default */
    int64_t seed, threads;
    bool json, help;
} choices;

/* Reads the command line, which may also hold the program's `own` options. */
bool choices_parse(int argc, char **argv, const option *own, choices *out);

/* Calls `visit` for each type, family and shape that is to be generated, in that order. `shape`
 * has neither data nor a count. */
typedef void batch_visitor(void *state, const scaled_family *f, matrices shape);
void choices_generate(const choices *c, batch_visitor *visit, void *state);

/* The visits that it makes, and one for each file in each type. */
int64_t choices_batch_count(const choices *c);

/* For parse_list, where `to` is a `choices`. */
bool add_shape(const char *item, void *to);
bool add_family(const char *item, void *to);
bool add_dtype(const char *item, void *to);

/* The part of --help that lists the families. */
void print_families(void);

#endif
