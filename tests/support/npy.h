/* A reader for NumPy's .npy files. */
#ifndef BSVD_SUPPORT_NPY_H
#define BSVD_SUPPORT_NPY_H

#include "matrices.h"

enum { NPY_MESSAGE_SIZE = 256 };

/* Reads an array of shape (..., rows, cols) as a new batch, with the batch dimensions merged in
 * C order. It takes format versions 1 to 3, C or Fortran order, and either byte order. float32 and
 * float64 keep their bits, float16 becomes float32, and integers and bools become float64.
 *
 * On failure it returns false, leaves `out` empty, and puts the cause in `message`. */
bool npy_read(const char *path, matrices *out, char message[NPY_MESSAGE_SIZE]);

#endif
