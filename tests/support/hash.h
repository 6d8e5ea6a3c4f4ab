/* A 64-bit hash of output bits (FNV-1a over the bytes), for comparing runs and machines. */
#ifndef BSVD_SUPPORT_HASH_H
#define BSVD_SUPPORT_HASH_H

#include "matrices.h"

#define HASH_START UINT64_C(0xcbf29ce484222325)

/* Each continues `hash`, which is HASH_START or an earlier result. */
uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes);
uint64_t hash_matrices(uint64_t hash, const matrices *m);
uint64_t hash_factors(uint64_t hash, const factors *f); /* U, S, Vh, then the statuses */

#endif
