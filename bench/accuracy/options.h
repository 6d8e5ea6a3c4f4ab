/* The command line. */
#ifndef BSVD_ACCURACY_OPTIONS_H
#define BSVD_ACCURACY_OPTIONS_H

#include "common/options.h"

typedef struct options {
    common_options common; /* without families where only files are run */
    int64_t count;         /* 0 means a count that suits the shape */
    int64_t repeat_to;     /* 0 means a batch that fills a GPU, and no repeats on the CPU */
    int32_t max_sweeps;
    bool summary, sweep;
    bool eigh; /* in place of the SVD */
} options;

/* Fills in zeroed options. After --help or bad usage it ends the program. */
void options_parse(int argc, char **argv, options *o);

#endif
