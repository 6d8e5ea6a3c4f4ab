/* The named parts of a run, as the options that would ask for each. */
#ifndef BSVD_SPEED_SECTIONS_H
#define BSVD_SPEED_SECTIONS_H

#include <stdbool.h>

/* A section is one line or several. A list that is NULL has the options' default. */
typedef struct section {
    const char *name, *operations, *shapes, *dtypes;
    double weight; /* its multiple of --time */
    enum { EVERYWHERE, GPU_ONLY, CPU_ONLY } devices;
    bool without_peers;
    bool scales_threads; /* runs on 2, 4, ... threads, up to every core */
    const char *layouts, *counts;
} section;

/* A NULL name ends it. */
extern const section SECTIONS[];

#endif
