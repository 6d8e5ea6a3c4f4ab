/* The files in npy/ are NumPy's own, from write_npy_files.py. Damaged ones are made here. */
#include "suites.h"
#include "support/npy.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED true
#elif defined(__has_feature)
#define IS_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define IS_SANITIZED false
#endif

static char message[NPY_MESSAGE_SIZE];

static matrices read_or_fail(const char *path) {
    matrices m;
    ck_assert_msg(npy_read(path, &m, message), "%s: %s", path, message);
    return m;
}

/* Zeros follow the bytes, in a hole that takes no room. */
static bool read_padded(const void *bytes, size_t size, off_t zeros, matrices *m) {
    char path[] = SCRATCH_FOLDER "/npy-XXXXXX";
    const int file = mkstemp(path);
    ck_assert_int_ge(file, 0);
    ck_assert_int_eq(write(file, bytes, size), (ssize_t)size);
    ck_assert_int_eq(ftruncate(file, (off_t)size + zeros), 0);
    close(file);
    const bool ok = npy_read(path, m, message);
    unlink(path);
    return ok;
}

static bool read_bytes(const void *bytes, size_t size, matrices *m) {
    return read_padded(bytes, size, 0, m);
}

static void assert_refused(const void *bytes, size_t size, const char *cause) {
    matrices m;
    ck_assert(!read_bytes(bytes, size, &m));
    ck_assert_ptr_null(m.data);
    assert_contains(message, cause);
}

/* A version 1 file with this header and 16 zero bytes of data. Returns its size. */
static size_t with_header(const char *header, char file[512]) {
    memset(file, 0, 512);
    snprintf(file, 512, "\x93NUMPY\1%c%c%c%s", 0, (int)strlen(header), 0, header);
    return 10 + strlen(header) + 16;
}

static const struct {
    const char *path;
    bsvd_dtype dtype;
    int count, rows;
} COUNTING[] = {
    {"version_1.npy", BSVD_FLOAT32, 6, 4},          {"version_2.npy", BSVD_FLOAT32, 6, 4},
    {"version_3.npy", BSVD_FLOAT32, 6, 4},          {"float64.npy", BSVD_FLOAT64, 6, 4},
    {"big_endian.npy", BSVD_FLOAT32, 6, 4},         {"fortran.npy", BSVD_FLOAT32, 6, 4},
    {"fortran_big_endian.npy", BSVD_FLOAT64, 6, 4}, {"one_matrix.npy", BSVD_FLOAT32, 1, 4},
    {"six_batch_dims.npy", BSVD_FLOAT32, 6, 4},     {"empty_batch.npy", BSVD_FLOAT32, 0, 4},
    {"empty_matrices.npy", BSVD_FLOAT32, 6, 0},
};

START_TEST(reads_every_layout) {
    matrices m = read_or_fail(COUNTING[_i].path);
    ck_assert_int_eq(m.dtype, COUNTING[_i].dtype);
    ck_assert_int_eq(m.count, COUNTING[_i].count);
    ck_assert_int_eq(m.rows, COUNTING[_i].rows);
    ck_assert_int_eq(m.cols, 5);
    for (int at = 0; at < m.count * m.rows * 5; at++)
        ck_assert_double_eq(matrices_get(&m, at / 20, at / 5 % 4, at % 5), at);
    matrices_free(&m);
}
END_TEST

static const struct {
    const char *path;
    bsvd_dtype dtype;
    double entries[4];
} CONVERTED[] = {
    {"int8.npy", BSVD_FLOAT64, {-128, 1, 100, 127}},
    {"int16.npy", BSVD_FLOAT64, {-32768, 1, 100, 32767}},
    {"int32.npy", BSVD_FLOAT64, {-0x1p31, 1, 100, 0x1p31 - 1}},
    {"int64.npy", BSVD_FLOAT64, {-0x1p63, 1, 100, 0x1p63}},
    {"uint8.npy", BSVD_FLOAT64, {0, 1, 100, 255}},
    {"uint16.npy", BSVD_FLOAT64, {0, 1, 100, 65535}},
    {"uint32.npy", BSVD_FLOAT64, {0, 1, 100, 0x1p32 - 1}},
    {"uint64.npy", BSVD_FLOAT64, {0, 1, 100, 0x1p64}},
    {"int32_big_endian.npy", BSVD_FLOAT64, {-2, 1, 70000, -70000}},
    {"bool.npy", BSVD_FLOAT64, {1, 0, 0, 1}},
    {"float16.npy", BSVD_FLOAT32, {-1.5, 0x1p-24, 65504, -INFINITY}},
};

START_TEST(converts_other_real_types) {
    matrices m = read_or_fail(CONVERTED[_i].path);
    ck_assert_int_eq(m.dtype, CONVERTED[_i].dtype);
    for (int at = 0; at < 4; at++)
        ck_assert_double_eq(matrices_get(&m, 0, at / 2, at % 2), CONVERTED[_i].entries[at]);
    matrices_free(&m);
}
END_TEST

static const char *const UNREADABLE[][2] = {
    {"complex.npy", "complex numbers"},
    {"object.npy", "Python objects"},
    {"structured.npy", "structured array"},
    {"strings.npy", "strings"},
    {"long_double.npy", "extended-precision"},
    {"vector.npy", "1-D array"},
    {"scalar.npy", "0-D array"},
    {"archive.npz", ".npz"},
    {"../write_npy_files.py", "text file"},
    {".", "directory"},
    {"absent.npy", "No such file"},
    {"/dev/null", "pipe or a device"},
};

START_TEST(names_the_cause) {
    matrices m;
    ck_assert(!npy_read(UNREADABLE[_i][0], &m, message));
    assert_contains(message, UNREADABLE[_i][1]);
}
END_TEST

START_TEST(every_prefix_is_truncated) {
    char bytes[1024];
    FILE *file = fopen(_i ? "version_2.npy" : "version_1.npy", "rb");
    ck_assert_ptr_nonnull(file);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    ck_assert_uint_eq(size, 128 + 120 * sizeof(float));
    for (size_t length = 0; length < size; length++)
        assert_refused(bytes, length, length ? "truncated" : "empty file");
}
END_TEST

#define UP_TO_SHAPE "{'descr': '<f4', 'fortran_order': False, 'shape': "

static const char *const BAD_HEADERS[][2] = {
    {UP_TO_SHAPE "(1000000000000, 3, 3)}", "needs 36000000000000 bytes of data, and it has 16"},
    {UP_TO_SHAPE "(4294967296, 4294967296, 1)}", "impossible size"},
    {UP_TO_SHAPE "(0, 4294967296, 4294967296)}", "impossible size"},
    {UP_TO_SHAPE "(99999999999999999999, 1, 1)}", "impossible size"},
    {UP_TO_SHAPE "(-1, 2, 2)}", "sizes that are 0 or more"},
    {UP_TO_SHAPE "(2 2)}", "malformed"},
    {UP_TO_SHAPE "(2, 2)", "malformed"},
    {UP_TO_SHAPE "(2, 2), 'extra': 1}", "the keys"},
    {UP_TO_SHAPE "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,"
                 "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)}",
     "more than 64 dimensions"},
    {"{'descr': '<f4', 'shape': (2, 2)}", "the keys"},
    {"{'descr': '<f4', 'fortran_order': 1, 'shape': (2, 2)}", "True or False"},
    {"{'descr': '<f4", "a type"},
    {"{'descr': ''}", "a type"},
    {"", "a dictionary"},
};

START_TEST(refuses_bad_headers) {
    char file[512];
    assert_refused(file, with_header(BAD_HEADERS[_i][0], file), BAD_HEADERS[_i][1]);
}
END_TEST

START_TEST(refuses_bad_preambles) {
    assert_refused("\x93NUMPY\4\0\0\0", 10, "version 4.0");
    assert_refused("\x93NUMPY\2\0\xff\xff\xff\xff", 12, "impossible size");
    assert_refused("\x89PNG\r\n\x1a\n", 8, "is not a .npy file");
}
END_TEST

START_TEST(reads_other_writers_headers) {
    char file[512];
    const size_t size =
        with_header("{\"shape\":(1L,2L,2L),\"fortran_order\":True,\"descr\":\"=f4\"}\n", file);
    matrices m;
    ck_assert_msg(read_bytes(file, size, &m), "%s", message);
    ck_assert(m.dtype == BSVD_FLOAT32 && m.count == 1 && m.rows == 2 && m.cols == 2);
    matrices_free(&m);
}
END_TEST

/* Lets the process grow by 32 MiB, and returns the limit that it had. */
static struct rlimit cap_memory(void) {
    char pages[64];
    FILE *file = fopen("/proc/self/statm", "r");
    ck_assert(file && fgets(pages, sizeof pages, file));
    fclose(file);
    struct rlimit before;
    ck_assert_int_eq(getrlimit(RLIMIT_AS, &before), 0);
    const rlim_t used = strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
    const struct rlimit cap = {used + (32 << 20), before.rlim_max};
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &cap), 0);
    return before;
}

static void assert_pipe_refused(const void *bytes, size_t size) {
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(write(ends[1], bytes, size), (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    matrices m;
    ck_assert(!npy_read(path, &m, message));
    assert_contains(message, "is a pipe");
    close(ends[0]);
    close(ends[1]);
}

/* Only a file that has the data gets as far as the allocation, which then fails with a message. */
START_TEST(a_claimed_size_is_not_allocated) {
    if (IS_SANITIZED) {
        puts("SKIPPED: a sanitizer cannot run under a memory cap");
        fflush(stdout);
        return;
    }
    char file[512];
    const size_t size = with_header(UP_TO_SHAPE "(256, 512, 512)}", file);
    const struct rlimit before = cap_memory();
    assert_refused(file, size, "is truncated");
    assert_refused("\x93NUMPY\2\0\0\0\0\x10", 12, "impossible size");
    assert_pipe_refused(file, size);
    matrices m;
    ck_assert(!read_padded(file, size, 256 << 20, &m));
    assert_contains(message, "does not fit in memory");
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &before), 0);
}
END_TEST

/* To open it would be to wait for a writer. */
START_TEST(a_named_pipe_is_not_opened) {
    char path[sizeof SCRATCH_FOLDER + 32];
    snprintf(path, sizeof path, "%s/fifo-%ld", SCRATCH_FOLDER, (long)getpid());
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    matrices m;
    const bool ok = npy_read(path, &m, message);
    unlink(path);
    ck_assert(!ok);
    assert_contains(message, "is a pipe");
}
END_TEST

void add_npy_tests(TCase *tests) {
    tcase_add_loop_test(tests, reads_every_layout, 0, LENGTH(COUNTING));
    tcase_add_loop_test(tests, converts_other_real_types, 0, LENGTH(CONVERTED));
    tcase_add_loop_test(tests, names_the_cause, 0, LENGTH(UNREADABLE));
    tcase_add_loop_test(tests, every_prefix_is_truncated, 0, 2);
    tcase_add_loop_test(tests, refuses_bad_headers, 0, LENGTH(BAD_HEADERS));
    tcase_add_test(tests, refuses_bad_preambles);
    tcase_add_test(tests, reads_other_writers_headers);
    tcase_add_test(tests, a_claimed_size_is_not_allocated);
    tcase_add_test(tests, a_named_pipe_is_not_opened);
}
