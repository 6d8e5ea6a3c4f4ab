#include <bsvd/inline.h>
#include <stdio.h>

int main(void) {
    const double a[4] = {0, -2, 3, 0};
    double w[2];
    const int32_t status = bsvd_eigh2d(a, w, NULL);
    printf("%.4f %.4f\n", w[0], w[1]);
    return status;
}
