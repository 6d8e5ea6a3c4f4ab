/* What a fuzz target defines, and how it reports a fault. */
#ifndef BSVD_FUZZ_H
#define BSVD_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Tries one input, and returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The rest are printf's arguments. */
#define insist(condition, ...)                                                                     \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__), fprintf(stderr, __VA_ARGS__),  \
                    fputc('\n', stderr), abort()))

#endif
