/* The only memory that a call may really touch, and what a batch covers in it, by brute force.
 * Every batch given here has sizes and a type that the library has accepted. */
#ifndef BSVD_FUZZ_ARENA_H
#define BSVD_FUZZ_ARENA_H

#include "request.h"

enum { ARENA_BYTES = 1 << 16, PATTERN_COUNT = 4 };

extern unsigned char arena[ARENA_BYTES];

/* Fills it with numbers that make sense in every type: of both signs, positive, all equal, or any
 * bits at all. */
void arena_fill(int pattern);
bool arena_is_as_filled(void);

/* Any address, as the pointer that a caller might pass. */
void *pointer_at(uintptr_t address);

int width_of(int32_t dtype);

/* These two may be far beyond 64 bits. */
double matrices_in(const bsvd_batch *x);
double elements_in(const bsvd_batch *x);

bool lies_in_arena(const bsvd_batch *x);

/* The rest take batches that lie in the arena, with few enough elements to visit. */

/* Whether a byte of an output belongs to another element too. */
bool outputs_collide(const request *r);

/* The elements in row-major order, for the caller to free. Batch sizes broadcast to `like`. */
void *gathered(const bsvd_batch *x, const bsvd_batch *like);

/* Makes an integer element, counted in row-major order, part of the filling. */
void arena_put(const bsvd_batch *x, int64_t index, int64_t value);

/* Puts back what arena_fill wrote to its elements. */
void restore(const bsvd_batch *x);

#endif
