#include "half.h"

#include <math.h>

enum { SIGN = 0x8000 };

typedef struct format {
    int fraction_bits, lowest_exponent, infinity;
} format;

static format format_of(bsvd_dtype dtype) {
    return dtype == BSVD_FLOAT16 ? (format){10, -14, 0x7c00} : (format){7, -126, 0x7f80};
}

double half_to_double(uint16_t bits, bsvd_dtype dtype) {
    const format f = format_of(dtype);
    const int code = bits & (SIGN - 1), field = code >> f.fraction_bits;
    const int binade = field > 0 ? field - 1 : 0;
    double size = code == f.infinity ? INFINITY : NAN;
    if (code < f.infinity)
        size =
            ldexp(code - (binade << f.fraction_bits), f.lowest_exponent + binade - f.fraction_bits);
    return bits & SIGN ? -size : size;
}

uint16_t half_from_double(double value, bsvd_dtype dtype) {
    const format f = format_of(dtype);
    if (isnan(value))
        return (uint16_t)(f.infinity | 1 << (f.fraction_bits - 1));
    const double size = fabs(value), exponent = fmin(fmax(logb(size), f.lowest_exponent), 1024);
    const double code = ldexp(exponent - f.lowest_exponent, f.fraction_bits) +
                        rint(ldexp(size, f.fraction_bits - (int)exponent));
    return (uint16_t)((signbit(value) ? SIGN : 0) | (int)fmin(code, f.infinity));
}
