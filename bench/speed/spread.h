/* The median of some times, and how far they spread. */
#ifndef BSVD_SPEED_SPREAD_H
#define BSVD_SPEED_SPREAD_H

typedef struct spread {
    double low, median, high; /* the three quartiles */
} spread;

/* It sorts the times, of which there is at least one. */
spread spread_of(double *times, int count);

#endif
