/* Reading and writing one element of the caller's memory, whatever its type. */
#ifndef BSVD_BATCH_ELEMENT_H
#define BSVD_BATCH_ELEMENT_H

#include <string.h>

#include "lane/half.h"

INLINE real load_element(const void *data, bsvd_dtype type, int64_t offset) {
#if BSVD_REAL_BITS == 32
    if (is_half(type)) {
        const real_bits stored = ((const uint16_t *)data)[offset];
        const lane values = half_value(bits_of(lane_zero()) | stored, type);
        real first;
        memcpy(&first, &values, sizeof first);
        return first;
    }
#endif
    (void)type;
    return ((const real *)data)[offset];
}

INLINE void store_element(void *data, bsvd_dtype type, int64_t offset, real value) {
#if BSVD_REAL_BITS == 32
    if (is_half(type)) {
        const lane_bits bits = half_bits(lane_set(value), type);
        real_bits first;
        memcpy(&first, &bits, sizeof first);
        ((uint16_t *)data)[offset] = (uint16_t)first;
        return;
    }
#endif
    (void)type;
    ((real *)data)[offset] = value;
}

#endif
