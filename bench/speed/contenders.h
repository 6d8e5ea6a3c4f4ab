/* Who is timed: bsvd, bsvd on a plainer form of the task, and the peers in this build. */
#ifndef BSVD_SPEED_CONTENDERS_H
#define BSVD_SPEED_CONTENDERS_H

#include "job.h"

enum { MAX_CONTENDERS = 12 };

/* The first is bsvd on the task as it is, and a NULL name ends it. */
extern const contender CONTENDERS[];

/* The peers that this build lacks, each after a space. */
extern const char ABSENT_PEERS[];

#endif
