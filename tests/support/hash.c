#include "hash.h"

uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes) {
    const unsigned char *byte = data;
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ byte[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t hash_matrices(uint64_t hash, const matrices *m) {
    return hash_bytes(hash, m->data, matrices_bytes(m));
}

uint64_t hash_factors(uint64_t hash, const factors *f) {
    hash = hash_matrices(hash, &f->u);
    hash = hash_matrices(hash, &f->s);
    hash = hash_matrices(hash, &f->vh);
    return hash_bytes(hash, f->status, (size_t)f->s.count * sizeof *f->status);
}
