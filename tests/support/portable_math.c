/* Only correctly rounded operations appear here, and the build forbids fusing them. */
#include "portable_math.h"

#include <float.h>
#include <math.h>

_Static_assert(FLT_EVAL_METHOD == 0, "excess precision would change the generated matrices");

static const double LN_2 = 0x1.62e42fefa39efp-1;

double portable_log(double x) {
    int exponent;
    double fraction = frexp(x, &exponent);
    if (fraction < 0.7071) {
        fraction *= 2;
        exponent--;
    }
    /* log(fraction) = 2 atanh(z), and |z| < 0.172. */
    const double z = (fraction - 1) / (fraction + 1);
    double series = 0;
    for (int power = 23; power > 0; power -= 2)
        series = series * (z * z) + 1.0 / power;
    return 2 * z * series + exponent * LN_2;
}

static double portable_exp(double x) {
    const int exponent = (int)(x / LN_2 + (x < 0 ? -0.5 : 0.5));
    const double rest = x - exponent * LN_2;
    double series = 1;
    for (int power = 15; power > 0; power--)
        series = 1 + series * rest / power;
    return ldexp(series, exponent);
}

double portable_pow(double base, double exponent) {
    return portable_exp(exponent * portable_log(base));
}
