/* bsvd-accuracy's three forms of output. */
#ifndef BSVD_ACCURACY_REPORT_H
#define BSVD_ACCURACY_REPORT_H

#include "trial.h"

json_t *trial_json(const trial *t);

/* The table shows every solver on every batch. */
void table_begin(void);
void table_add(const trial *t);

/* The summary gives one line to all the shapes of a family. */
void summary_begin(void);
void summary_add(const trial *t);
void summary_end_line(void);

#endif
