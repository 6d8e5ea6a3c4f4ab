/* Who is timed: bsvd, bsvd on a plainer form of the task, and the peers in this build. */
#ifndef BSVD_SPEED_CONTENDERS_H
#define BSVD_SPEED_CONTENDERS_H

#include "job.h"

enum { MAX_CONTENDERS = 12 };

/* The first is bsvd on the task as it is, and a NULL name ends it. */
extern const contender CONTENDERS[];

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
