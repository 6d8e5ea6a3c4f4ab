// From a linear index to an address. A GPU has no integer division, so the host prepares each
// divisor as a multiplication (Granlund and Montgomery's method).
#ifndef BSVD_CUDA_RUNTIME_INDEX_CUH
#define BSVD_CUDA_RUNTIME_INDEX_CUH

#include "cuda/runtime/launch.cuh"

namespace PRECISION {

// For dividends below 2^63.
struct divisor {
    int64_t value;
    uint64_t magic;
    uint32_t short_magic; // for dividend and divisor below 2^31
    int shift;
};

inline divisor divisor_of(int64_t value) {
    const int shift = value > 1 ? 64 - __builtin_clzll((uint64_t)value - 1) : 0;
    const unsigned __int128 excess = (uint64_t{1} << shift) - (uint64_t)value;
    const uint64_t fraction = (uint64_t)((excess << 64) / (uint64_t)value);
    return {value, fraction + 1, (uint32_t)(fraction >> 32) + 1, shift};
}

// Divides `index`, and returns the remainder.
INLINE int64_t split_off(int64_t &index, const divisor &by) {
    if ((index | by.value) <= INT32_MAX) {
        const uint32_t low = (uint32_t)index,
                       quotient = (__umulhi(low, by.short_magic) + low) >> by.shift;
        index = quotient;
        return low - quotient * (uint32_t)by.value;
    }
    const int64_t quotient = (int64_t)((__umul64hi(index, by.magic) + index) >> by.shift);
    const int64_t remainder = index - quotient * by.value;
    index = quotient;
    return remainder;
}

// For dividend and divisor below 2^15.
struct small_divisor {
    int value;
    unsigned magic;
};

inline small_divisor small_divisor_of(int value) {
    return {value, value > 0 ? (unsigned)divide_up(int64_t{1} << 31, value) : 0};
}

INLINE int operator/(int dividend, const small_divisor &by) {
    return (int)__umulhi(2 * dividend, by.magic);
}

struct batch_index {
    int64_t count;
    int dims;
    divisor size[BSVD_MAX_BATCH_DIMS];
};

inline batch_index batch_index_of(const batch_shape &batch) {
    batch_index index = {batch.count, batch.dims, {}};
    for (int d = 1; d < batch.dims; d++)
        index.size[d] = divisor_of(batch.size[d]);
    return index;
}

INLINE int64_t batch_offset(const batch_index &batch, const int64_t *strides, int64_t matrix) {
    int64_t offset = 0;
#pragma unroll 1
    for (int d = batch.dims - 1; d > 0; d--)
        offset += split_off(matrix, batch.size[d]) * strides[d];
    return offset + matrix * strides[0];
}

} // namespace PRECISION

#endif
