/* A user's program, in C, C++ or CUDA, for tests/python/test_inline.py. It is compiled for one type
 * and size: NAME is their part of a function's name, such as 3f, and REAL the type. */
#include <bsvd/inline.h>

#define JOINED(operation, name, suffix) bsvd_##operation##name##suffix
#define EXPANDED(operation, name, suffix) JOINED(operation, name, suffix)
#define FORWARD(operation) EXPANDED(operation, NAME, )
#define BACKWARD(operation) EXPANDED(operation, NAME, _backward)

enum { MOST_OPERANDS = 7 };

typedef struct request {
    int function;
    unsigned present, flags; /* a bit for each operand */
    int status;
    REAL operands[MOST_OPERANDS][16];
} request;

BSVD_INLINE int answer(request *r) {
    REAL *x[MOST_OPERANDS];
    for (int k = 0; k < MOST_OPERANDS; k++)
        x[k] = r->present >> k & 1 ? r->operands[k] : 0;
    switch (r->function) {
    case 0:
        return FORWARD(svd)(x[0], x[1], x[2], x[3], r->flags);
    case 1:
        return BACKWARD(svd)(x[0], x[1], x[2], x[3], x[4], x[5], x[6], r->flags);
    case 2:
        return FORWARD(eigh)(x[0], x[1], x[2]);
    case 3:
        return BACKWARD(eigh)(x[0], x[1], x[2], x[3], x[4], r->flags);
    case 4:
        return FORWARD(polar)(x[0], x[1], x[2]);
    case 5:
        return BACKWARD(polar)(x[0], x[1], x[2], x[3]);
    case 6:
        return FORWARD(nearest_rotation)(x[0], x[1]);
    case 7:
        return BACKWARD(nearest_rotation)(x[0], x[1], x[2]);
    default: /* in place */
        return FORWARD(svd)(x[0], x[0], x[2], x[3], r->flags);
    }
}

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __CUDACC__
/* Neighbouring threads call different functions, and every third calls none. */
__global__ void kernel(request *requests, int count) {
    const int thread = (int)(blockIdx.x * blockDim.x + threadIdx.x), i = thread - thread / 3;
    if (thread % 3 != 2 && i < count)
        requests[i].status = answer(&requests[i]);
}
#endif

#ifndef __CUDACC_RTC__
void loop(request *requests, int count) {
    for (int i = 0; i < count; i++)
        requests[i].status = answer(&requests[i]);
}
#endif

#ifdef __cplusplus
}
#endif
