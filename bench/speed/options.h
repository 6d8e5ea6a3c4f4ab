/* The command line. */
#ifndef BSVD_SPEED_OPTIONS_H
#define BSVD_SPEED_OPTIONS_H

#include "common/task.h"
#include "sections.h"

/* Every combination of these is a case. */
typedef struct selection {
    common_options common;
    struct {
        const operation *op;
        pass passes;
    } operations[MAX_ITEMS];
    const layout *layouts[MAX_ITEMS];
    int64_t counts[MAX_ITEMS];
    int operation_count, layout_count, count_count;
} selection;

typedef struct options {
    selection own;     /* the cases that the command line spells out, which may be none */
    uint64_t sections; /* a bit for each line of SECTIONS */
    unsigned peers;    /* a bit for each entry of SOLVERS */
    bool peers_chosen;
    int64_t milliseconds;
    int64_t mebibytes; /* 0 means the device's default */
    const char *save;
} options;

/* After --help or bad usage it ends the program. */
void options_parse(int argc, char **argv, options *o);

/* The cases of one line of SECTIONS. */
selection options_section(const options *o, const section *line);

#endif
