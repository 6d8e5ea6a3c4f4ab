/* Stand-ins for libm functions whose last bits differ between C libraries. */
#ifndef BSVD_SUPPORT_PORTABLE_MATH_H
#define BSVD_SUPPORT_PORTABLE_MATH_H

/* The natural logarithm of a positive finite number, to a few units in the last place. */
double portable_log(double x);

/* A positive `base` to the power `exponent`. The relative error is a few eps times the larger of
 * 1 and the result's logarithm. */
double portable_pow(double base, double exponent);

#endif
