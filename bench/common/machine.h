/* The devices that a run uses. */
#ifndef BSVD_COMMON_MACHINE_H
#define BSVD_COMMON_MACHINE_H

#include "choices.h"

enum { MAX_DEVICES = 20 };

typedef struct device {
    bsvd_context context;
    char name[NAME_SIZE]; /* as --device spells it */
    char description[256];
} device;

typedef struct machine {
    device devices[MAX_DEVICES];
    int count;
    const device *peer_gpu;    /* the first GPU, where cuSOLVER and cuBLAS run; or NULL */
    char no_gpu[MESSAGE_SIZE]; /* why a GPU that was looked for is absent; or empty */
} machine;

/* Returns 0, or says what is wrong on stderr and returns the exit code. */
int machine_open(const choices *o, machine *out);

#endif
