/* The header of a .npy file: a Python dictionary literal with the type, order and shape. */
#ifndef BSVD_SUPPORT_NPY_HEADER_H
#define BSVD_SUPPORT_NPY_HEADER_H

#include "npy.h"

enum { NPY_MAX_DIMS = 64 }; /* NumPy's own limit */

typedef struct npy_header {
    char kind;     /* 'f' float, 'i' signed, 'u' unsigned or 'b' bool */
    int item_size; /* 1, 2, 4 or 8 bytes */
    bool big_endian, fortran_order;
    int dims;
    int64_t shape[NPY_MAX_DIMS];
} npy_header;

/* Parses `text`, and refuses element types that are not real numbers. */
bool npy_parse_header(const char *text, npy_header *header, char message[NPY_MESSAGE_SIZE]);

/* Writes `message`, with printf's formats, and returns false. */
bool npy_fail(char message[NPY_MESSAGE_SIZE], const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
