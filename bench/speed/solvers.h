/* What is timed: bsvd, bsvd on a plainer form of the task, and the peers in this build. */
#ifndef BSVD_SPEED_SOLVERS_H
#define BSVD_SPEED_SOLVERS_H

#include "common/job.h"

enum { MAX_SOLVERS = 18 };

/* The first is bsvd on the task as it is, and NULL ends it. */
extern const solver *const SOLVERS[];

/* The peers that this build lacks, each after a space. */
extern const char ABSENT_PEERS[];

/* A library of CPU peers. Its speed depends on which instructions it uses, so reports tell that. */
typedef struct peer_library {
    const char *name;
    const char *(*build)(void);
} peer_library;

/* A NULL name ends it. */
extern const peer_library PEER_LIBRARIES[];

#endif
