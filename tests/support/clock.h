#ifndef BSVD_SUPPORT_CLOCK_H
#define BSVD_SUPPORT_CLOCK_H

/* Seconds on a monotonic clock, from an arbitrary start. */
double clock_seconds(void);

#endif
