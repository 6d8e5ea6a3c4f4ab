/* The two forms of output. Each writes as the cases finish. */
#ifndef BSVD_SPEED_REPORT_H
#define BSVD_SPEED_REPORT_H

#include "contenders.h"
#include "measure.h"

#include <stdio.h>

/* A task and what came of it. An input that could not be read has no station, and one result. */
typedef struct race {
    task t;
    result results[MAX_CONTENDERS]; /* bsvd's is the first */
    int count;
    outcome outcome;            /* the worst of ours */
    const result *fastest_peer; /* NULL if none was timed */
} race;

void table_begin(const machine *m, const choices *chosen, const station *stations);
void table_add(const race *r);

void json_begin(FILE *to, const machine *m, const choices *chosen, const station *stations);
void json_add(const race *r);

#endif
