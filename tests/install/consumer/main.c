/* A user's C program. It prints two singular values, and then bits that careless compiler flags
 * would change. Its own code does no floating-point arithmetic. */
#include <bsvd.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 20, SIDE = 7, ENTRIES = COUNT * SIDE * SIDE };

static void check(bsvd_code code) {
    if (code != BSVD_OK) {
        fprintf(stderr, "%s\n", bsvd_last_error());
        exit(EXIT_FAILURE);
    }
}

static void print_values(void) {
    float a[2][3] = {{1, 3, 5}, {2, 4, 6}}, s[2] = {0};
    const bsvd_batch A = bsvd_row_major(a, BSVD_FLOAT32, 1, 2, 3);
    const bsvd_batch S = bsvd_vectors(s, BSVD_FLOAT32, 1, 2);
    check(bsvd_svd(NULL, &A, NULL, &S, NULL, NULL, NULL));
    printf("%.4f %.4f\n", s[0], s[1]);
}

/* The first matrix is subnormal, and the second holds a NaN. */
static void print_bits(void) {
    static uint32_t a[ENTRIES], q[ENTRIES];
    uint32_t state = 1, digest = 0;
    for (int i = 0; i < ENTRIES; i++) {
        state = state * 1664525 + 1013904223;
        a[i] = (state & 0x807fffff) | (i < SIDE * SIDE ? 0 : 0x3f800000);
    }
    a[SIDE * SIDE] = 0x7fc00000;
    const bsvd_batch A = bsvd_row_major(a, BSVD_FLOAT32, COUNT, SIDE, SIDE);
    const bsvd_batch Q = bsvd_row_major(q, BSVD_FLOAT32, COUNT, SIDE, SIDE);
    const bsvd_context context = bsvd_cpu_context(2);
    int32_t status[COUNT] = {0};
    check(bsvd_polar(&context, &A, &Q, NULL, status, NULL));
    for (int i = 0; i < ENTRIES; i++)
        digest = digest * 31 + q[i];
    printf("statuses %" PRId32 " %" PRId32 ", bits %08" PRIx32 "\n", status[0], status[1], digest);
}

int main(void) {
    print_values();
    print_bits();
    return EXIT_SUCCESS;
}
