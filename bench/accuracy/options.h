/* The command line. */
#ifndef BSVD_ACCURACY_OPTIONS_H
#define BSVD_ACCURACY_OPTIONS_H

#include "common/choices.h"

typedef struct options {
    choices chosen;    /* without families where only files are run */
    int64_t count;     /* 0 means a count that suits the shape */
    int64_t repeat_to; /* 0 means a batch that fills a GPU, and no repeats on the CPU */
    int64_t max_sweeps;
    bool summary;
} options;

/* On bad usage it says why on stderr and returns false. */
bool options_parse(int argc, char **argv, options *out);

void options_print_help(void);

#endif
