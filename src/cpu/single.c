#include "cpu/single.h"

#include <bsvd/inline.h>
#include <string.h>

typedef union matrix {
    double d[16];
    float f[16];
} matrix;

/* Between an operand and a dense matrix, by their bits. */
static inline void copy(operand x, matrix *dense, bool loads) {
    const int64_t size = element_size(x.dtype);
    char *near = (char *)dense;
    for (int64_t i = 0; i < x.rows && x.data; i++)
        for (int64_t j = 0; j < x.cols; j++, near += size) {
            char *far = (char *)x.data + (i * x.row_stride + j * x.col_stride) * size;
            if (size == sizeof(float))
                memcpy(loads ? near : far, loads ? far : near, sizeof(float));
            else
                memcpy(loads ? near : far, loads ? far : near, sizeof(double));
        }
}

bool bsvd_svd_of_one(const svd_job *job) {
    const int64_t n = job->a.cols;
    if (job->batch.count != 1 || job->a.rows != n || n < 2 || n > 4 || job->a.dtype != job->dtype ||
        job->task.max_sweeps != default_sweep_limit(n))
        return false;
    matrix a = {{0}}, u, s, vh;
    copy(job->a, &a, true);
    const uint32_t flags = job->task.is_signed ? BSVD_SIGNED : 0;
    const int32_t status = job->dtype == BSVD_FLOAT32
                               ? (n == 2   ? bsvd_svd2f
                                  : n == 3 ? bsvd_svd3f
                                           : bsvd_svd4f)(a.f, u.f, s.f, vh.f, flags)
                               : (n == 2   ? bsvd_svd2d
                                  : n == 3 ? bsvd_svd3d
                                           : bsvd_svd4d)(a.d, u.d, s.d, vh.d, flags);
    copy(job->w, &u, false);
    copy(job->s, &s, false);
    copy(operand_transposed(job->v), &vh, false);
    if (job->status)
        *job->status = status;
    return true;
}
