/* Fuzzes the .npy reader. The input is the file. */
#include "support/npy.h"
#include "fuzz.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

/* The reader takes a path, so the bytes go to a file without a name, by its descriptor. */
static bool read_bytes(const uint8_t *data, size_t size, matrices *out, char *message) {
    static FILE *file;
    file = file ? file : tmpfile();
    insist(file && pwrite(fileno(file), data, size, 0) == (ssize_t)size &&
               ftruncate(fileno(file), (off_t)size) == 0,
           "a temporary file cannot be written");
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
    return npy_read(path, out, message);
}

static void check_refusal(const matrices *m, const char *message) {
    insist(!m->data && m->count == 0, "a refusal leaves a batch");
    const size_t length = strnlen(message, NPY_MESSAGE_SIZE);
    insist(length > 0 && length < NPY_MESSAGE_SIZE - 1, "a message of %zu characters", length);
    for (size_t i = 0; i < length; i++)
        insist(isprint((unsigned char)message[i]), "the message holds the byte %d", message[i]);
    insist(strstr(message, "does not fit") != message,
           "it tried to allocate what the header claims");
}

static void check_batch(const matrices *m, size_t file_size) {
    insist(m->data && (m->dtype == BSVD_FLOAT32 || m->dtype == BSVD_FLOAT64), "no data or type");
    insist(m->count >= 0 && m->rows >= 0 && m->cols >= 0, "a negative size");
    const double entries = (double)m->count * (double)m->rows * (double)m->cols;
    insist(entries < (double)file_size, "%g entries from %zu bytes", entries, file_size);
}

/* Without its last byte a file is truncated, unless that byte was not part of the array. */
static void check_shortened(const matrices *whole, const uint8_t *data, size_t size) {
    char message[NPY_MESSAGE_SIZE];
    matrices m;
    if (read_bytes(data, size - 1, &m, message))
        insist(matrices_bytes(&m) == matrices_bytes(whole) &&
                   memcmp(m.data, whole->data, matrices_bytes(&m)) == 0,
               "a byte past the array changes it");
    else
        insist(strstr(message, "truncated"), "a shortened file %s", message);
    matrices_free(&m);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char message[NPY_MESSAGE_SIZE] = "";
    matrices m;
    if (read_bytes(data, size, &m, message)) {
        check_batch(&m, size);
        check_shortened(&m, data, size);
    } else {
        check_refusal(&m, message);
    }
    matrices_free(&m);
    return 0;
}
