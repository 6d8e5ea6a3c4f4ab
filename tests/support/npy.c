#include "npy.h"

#include "npy_header.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAGIC_SIZE = 6, MAX_HEADER_SIZE = 1 << 20, CHUNK_ITEMS = 4096 };

static uint64_t decode_unsigned(const unsigned char *bytes, int size, bool big_endian) {
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

static bool read_failed(FILE *file, const char *part, char *message) {
    if (ferror(file))
        return npy_fail(message, "cannot be read: %s", strerror(errno));
    return npy_fail(message, "is truncated: it ends inside the %s", part);
}

/* Names what a file is, from first bytes that are not NumPy's. */
static bool refuse_other_format(const unsigned char *start, size_t length, char *message) {
    if (length == 0)
        return npy_fail(message, "is an empty file");
    if (length >= 4 && (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0))
        return npy_fail(message, "is a zip archive, such as .npz: unzip it, or save one array "
                                 "with numpy.save");
    size_t text = 0;
    while (text < length && (isprint(start[text]) || isspace(start[text])))
        text++;
    return npy_fail(message, "is %s .npy file: save the array with numpy.save",
                    text == length ? "a text file, not a" : "not a");
}

static bool read_header(FILE *file, npy_header *header, char *message) {
    unsigned char start[MAGIC_SIZE + 2], length_bytes[4];
    const size_t got = fread(start, 1, sizeof start, file);
    if (ferror(file))
        return read_failed(file, "header", message);
    if (got == 0 || memcmp(start, "\x93NUMPY", got < MAGIC_SIZE ? got : MAGIC_SIZE) != 0)
        return refuse_other_format(start, got, message);
    if (got < sizeof start)
        return read_failed(file, "header", message);
    const int major = start[MAGIC_SIZE], minor = start[MAGIC_SIZE + 1];
    if (major < 1 || major > 3 || minor != 0)
        return npy_fail(message, "has .npy format version %d.%d; versions 1.0 to 3.0 can be read",
                        major, minor);

    const int length_size = major == 1 ? 2 : 4;
    if (fread(length_bytes, (size_t)length_size, 1, file) != 1)
        return read_failed(file, "header", message);
    const size_t length = decode_unsigned(length_bytes, length_size, false);
    if (length > MAX_HEADER_SIZE)
        return npy_fail(message, "claims an impossible size: a header of %zu bytes", length);
    char *text = checked_alloc(1, length + 1);
    const bool ok = fread(text, 1, length, file) == length ? npy_parse_header(text, header, message)
                                                           : read_failed(file, "header", message);
    free(text);
    return ok;
}

/* Fills in all of `batch` but its data, if the file is long enough to hold that. */
static bool size_batch(FILE *file, int64_t file_size, const npy_header *header, matrices *batch,
                       char *message) {
    if (header->dims < 2)
        return npy_fail(message,
                        "holds a %d-D array, where matrices need the shape (..., rows, cols)",
                        header->dims);
    /* Like NumPy, refuse sizes whose product overflows even where another size is 0. */
    int64_t room = INT64_MAX / (int64_t)sizeof(double), count = 1;
    for (int d = 0; d < header->dims; d++) {
        room /= header->shape[d] > 0 ? header->shape[d] : 1;
        if (room == 0)
            return npy_fail(message, "claims an impossible size: more than 2^60 elements");
        if (d < header->dims - 2)
            count *= header->shape[d];
    }
    const bool narrow = header->kind == 'f' && header->item_size <= 4;
    *batch = (matrices){NULL, narrow ? BSVD_FLOAT32 : BSVD_FLOAT64, count,
                        header->shape[header->dims - 2], header->shape[header->dims - 1]};
    const int64_t claimed = count * batch->rows * batch->cols * header->item_size;
    const int64_t present = file_size - ftell(file);
    if (claimed > present)
        return npy_fail(
            message, "is truncated: its shape needs %" PRId64 " bytes of data, and it has %" PRId64,
            claimed, present);
    return true;
}

static double integer_to_double(const npy_header *header, uint64_t bits) {
    uint64_t sign = 0x80;
    for (int i = 1; i < header->item_size; i++)
        sign <<= 8;
    if (header->kind == 'b')
        return bits != 0;
    if (header->kind == 'i' && (bits & sign))
        return -(double)(sign - (bits ^ sign));
    return (double)bits;
}

static void store_item(const npy_header *header, const unsigned char *bytes, void *data,
                       int64_t at) {
    const uint64_t bits = decode_unsigned(bytes, header->item_size, header->big_endian);
    const uint32_t low_bits = (uint32_t)bits;
    if (header->kind != 'f')
        ((double *)data)[at] = integer_to_double(header, bits);
    else if (header->item_size == 2)
        ((float *)data)[at] = (float)half_to_double((uint16_t)bits, BSVD_FLOAT16);
    else if (header->item_size == 4)
        memcpy((float *)data + at, &low_bits, sizeof low_bits);
    else
        memcpy((double *)data + at, &bits, sizeof bits);
}

/* Where the file's item number `item` belongs in C order. */
static int64_t c_position(const npy_header *header, int64_t item) {
    if (!header->fortran_order)
        return item;
    int64_t position = 0;
    for (int d = 0; d < header->dims; d++) {
        position = position * header->shape[d] + item % header->shape[d];
        item /= header->shape[d];
    }
    return position;
}

static bool read_items(FILE *file, const npy_header *header, matrices *batch, char *message) {
    const int64_t items = batch->count * batch->rows * batch->cols;
    batch->data = malloc(items > 0 ? matrices_bytes(batch) : 1);
    if (!batch->data)
        return npy_fail(message, "does not fit in memory: %zu bytes", matrices_bytes(batch));
    unsigned char chunk[CHUNK_ITEMS * sizeof(double)];
    for (int64_t first = 0; first < items; first += CHUNK_ITEMS) {
        const int64_t length = items - first < CHUNK_ITEMS ? items - first : CHUNK_ITEMS;
        if (fread(chunk, (size_t)header->item_size, (size_t)length, file) != (size_t)length)
            return read_failed(file, "data", message);
        for (int64_t i = 0; i < length; i++)
            store_item(header, chunk + i * header->item_size, batch->data,
                       c_position(header, first + i));
    }
    return true;
}

bool npy_read(const char *path, matrices *out, char message[NPY_MESSAGE_SIZE]) {
    *out = (matrices){0};
    struct stat info;
    const bool exists = stat(path, &info) == 0;
    if (exists && S_ISDIR(info.st_mode))
        return npy_fail(message, "is a directory: name the .npy files in it");
    if (exists && !S_ISREG(info.st_mode))
        return npy_fail(message, "is a pipe or a device: save the array to a regular file");
    FILE *file = exists ? fopen(path, "rb") : NULL;
    if (!file)
        return npy_fail(message, "cannot be opened: %s", strerror(errno));
    npy_header header = {0};
    const bool ok = read_header(file, &header, message) &&
                    size_batch(file, info.st_size, &header, out, message) &&
                    read_items(file, &header, out, message);
    fclose(file);
    if (!ok)
        matrices_free(out);
    return ok;
}
