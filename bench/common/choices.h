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

static inline range shape_columns(const shape_range *shape, int64_t rows) {
    return shape->square ? (range){rows, rows} : shape->cols;
}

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

/* For parse_list, where `to` is a `choices`. */
bool add_shape(const char *item, void *to);
bool add_family(const char *item, void *to);
bool add_dtype(const char *item, void *to);

/* The part of --help that lists the families. */
void print_families(void);

#endif
