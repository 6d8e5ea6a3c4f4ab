/* The SVD of one 2 x 3 matrix, on the CPU. */
#include <bsvd.h>
#include <stdio.h>

int main(void) {
    float a[2][3] = {{1, 3, 5}, {2, 4, 6}}, u[2][2], s[2] = {0}, vh[2][3];
    bsvd_batch A = bsvd_row_major(a, BSVD_FLOAT32, 1, 2, 3);
    bsvd_batch U = bsvd_row_major(u, BSVD_FLOAT32, 1, 2, 2);
    bsvd_batch S = bsvd_vectors(s, BSVD_FLOAT32, 1, 2);
    bsvd_batch Vh = bsvd_row_major(vh, BSVD_FLOAT32, 1, 2, 3);
    if (bsvd_svd(NULL, &A, &U, &S, &Vh, NULL, NULL) != BSVD_OK) {
        fprintf(stderr, "%s\n", bsvd_last_error());
        return 1;
    }
    printf("S = %g %g\n", s[0], s[1]);
    return 0;
}
