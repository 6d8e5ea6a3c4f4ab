/* The file of --save. The report grows in memory, so only a whole one replaces an earlier one. */
#ifndef BSVD_SPEED_SAVE_H
#define BSVD_SPEED_SAVE_H

#include <stdbool.h>
#include <stdio.h>

/* Where to write the report; or NULL, with errno set, if `path` cannot be written. */
FILE *save_open(const char *path);

/* Closes the report, and stores it. On failure it sets errno. */
bool save_close(FILE *report);

#endif
