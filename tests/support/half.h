/* float16 and bfloat16 as numbers, by plain arithmetic that shares no code with bsvd. */
#ifndef BSVD_SUPPORT_HALF_H
#define BSVD_SUPPORT_HALF_H

#include <bsvd.h>

double half_to_double(uint16_t bits, bsvd_dtype dtype);

/* Rounds to nearest even. NaN becomes the positive quiet one without a payload. */
uint16_t half_from_double(double value, bsvd_dtype dtype);

#endif
