/* Progress on stderr, once a run has taken a second: one line that is rewritten on a terminal, and
 * a line every ten seconds elsewhere. */
#ifndef BSVD_ACCURACY_PROGRESS_H
#define BSVD_ACCURACY_PROGRESS_H

#include "support/matrices.h"

void progress_start(double batches);
void progress_next_batch(const char *input, const matrices *a);

/* `done` is the part of the stage that is finished, from 0 to 1. */
void progress_stage(const char *stage, double done);

/* Takes the line off a terminal, before other output. */
void progress_clear(void);

#endif
