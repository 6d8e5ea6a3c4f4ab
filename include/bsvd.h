/* bsvd: the SVD of batches of small matrices, the geometry that is built on it, their gradients,
 * and a matmul that never uses TF32.
 *
 * Within one release, a result depends on the matrix's values, shape, element type and options, and
 * on nothing else: every CPU and GPU gives the same bits. No output holds -0, and every NaN in one
 * is the positive quiet NaN without a payload.
 *
 * There is no handle and no set-up call, and any thread may call. An operation takes its context,
 * inputs, outputs, status and options, in that order. It never writes an input, and writes nothing
 * if it refuses its arguments. It keeps no pointer to a struct once it has returned.
 *
 * A program built with this header works with every later release. Those may add functions, codes,
 * flags, types, back ends and fields, and may change the last bits of results.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BSVD_H
#define BSVD_H

#include <stddef.h>
#include <stdint.h>

#define BSVD_VERSION_MAJOR 0
#define BSVD_VERSION_MINOR 1
#define BSVD_VERSION_PATCH 0
#define BSVD_VERSION (BSVD_VERSION_MAJOR * 10000 + BSVD_VERSION_MINOR * 100 + BSVD_VERSION_PATCH)

#if defined(__GNUC__)
#define BSVD_API __attribute__((visibility("default")))
#else
#define BSVD_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors: what became of a call ---- */

/* BSVD_OK says that the call ran, or on a GPU was queued. A matrix may still have failed: see the
 * status. After BSVD_ERROR_MEMORY or BSVD_ERROR_CUDA the outputs may be partly written. */
typedef int32_t bsvd_code;
enum bsvd_codes {
    BSVD_OK = 0,
    BSVD_ERROR_ARGUMENT = 1,    /* a missing argument, or a bad field, option or BSVD_* variable */
    BSVD_ERROR_SHAPE = 2,       /* a negative size, or sizes that do not fit together */
    BSVD_ERROR_TYPE = 3,        /* an unknown element type, or types that do not mix   */
    BSVD_ERROR_STRIDE = 4,      /* strides that leave the address space */
    BSVD_ERROR_POINTER = 5,     /* data that is NULL, misaligned, or out of the device's reach */
    BSVD_ERROR_OVERLAP = 6,     /* an output that shares memory with itself or another argument */
    BSVD_ERROR_UNSUPPORTED = 7, /* a size above the limit, or a CPU or GPU that this build lacks */
    BSVD_ERROR_WORKSPACE = 8,   /* less workspace than the query asks for */
    BSVD_ERROR_MEMORY = 9,      /* the CPU back end could not get its scratch memory */
    BSVD_ERROR_NO_CUDA = 10,    /* the library was built without CUDA */
    BSVD_ERROR_NO_DRIVER = 11,  /* the CUDA driver is missing or too old */
    BSVD_ERROR_NO_DEVICE = 12,  /* there is no GPU of that number */
    BSVD_ERROR_CUDA = 13        /* any other CUDA failure */
};

/* Why this thread's latest failed call failed: the function, the argument and what was expected.
 * Never NULL. The text lasts until this thread fails again or ends; a success does not clear it. */
BSVD_API const char *bsvd_last_error(void);

/* ---- Status: what became of one matrix ---- */

/* A `status` argument is NULL, or one int32_t for each matrix, in the memory of the device that
 * runs the call, dense, with the last batch dimension varying fastest. Each is overwritten with 0
 * or an OR of these flags. A flag does not fail the call, and says nothing of the other matrices.
 */
enum bsvd_status_flags {
    /* The matrix's outputs are all NaN: */
    BSVD_STATUS_NOT_FINITE = 1, /* an input holds NaN or an infinity */
    BSVD_STATUS_INVALID = 2,    /* an input is outside the operation's domain */
    /* The outputs are the best that there is: */
    BSVD_STATUS_NOT_CONVERGED = 4, /* the sweep limit was reached: see max_sweeps */
    BSVD_STATUS_NOT_UNIQUE = 8,    /* other results are as good (the SVD does not report this) */
    BSVD_STATUS_OVERFLOW = 16,     /* an output is too large for its type: it holds infinity, and
                                      any but S may hold NaN too */
    BSVD_STATUS_DROPPED_TERM = 32  /* the gradient may lack a term: values are equal or zero */
};

/* The flags that leave a matrix without a result, with room for later ones. */
#define BSVD_NO_RESULT_MASK 0x7f000003

/* ---- Batches of matrices ---- */

/* With these types, the arguments of a call have one type, but for the 16-bit ones: those are
 * computed in float32, so one of them may mix with float32. The integers are for a bsvd_selection
 * alone. Zero is never a type. */
typedef int32_t bsvd_dtype;
enum bsvd_dtypes {
    BSVD_FLOAT32 = 1,
    BSVD_FLOAT64 = 2,
    BSVD_FLOAT16 = 3,
    BSVD_BFLOAT16 = 4,
    BSVD_INT32 = 5,
    BSVD_INT64 = 6
};

#define BSVD_MAX_BATCH_DIMS 4

/* Entry (i, j) of matrix (b0, b1, ...) lies at
 *
 *     data[b0 * batch_stride[0] + b1 * batch_stride[1] + ... + i * row_stride + j * col_stride]
 *
 * Strides count elements and may be negative. An input may repeat an element, with a stride of 0
 * for example; an output may not. Outputs may interleave with other arguments but not overlap them
 * (strides so tangled that a long search cannot tell are refused too). A batch of vectors has one
 * column or one row. A call's arguments have the same batch_dims and batch sizes, unless it says
 * that they broadcast. This struct never grows. */
typedef struct bsvd_batch {
    void *data; /* aligned as its type is; may be NULL if there is no element */
    bsvd_dtype dtype;
    int32_t batch_dims; /* 0 (one matrix) to BSVD_MAX_BATCH_DIMS; later slots are not read */
    int64_t rows, cols;
    int64_t row_stride, col_stride;
    int64_t batch_size[BSVD_MAX_BATCH_DIMS];
    int64_t batch_stride[BSVD_MAX_BATCH_DIMS];
} bsvd_batch;

/* `count` matrices one after another, each row by row, as in `float a[count][rows][cols]`. These
 * constructors serve inputs and outputs alike: a call writes through `data` if it is an output. */
BSVD_API bsvd_batch bsvd_row_major(const void *data, bsvd_dtype dtype, int64_t count, int64_t rows,
                                   int64_t cols);

/* `count` matrices one after another, each column by column, as in LAPACK and cuSOLVER. */
BSVD_API bsvd_batch bsvd_col_major(const void *data, bsvd_dtype dtype, int64_t count, int64_t rows,
                                   int64_t cols);

/* `count` vectors one after another, as in `float s[count][length]`. Each is one column. */
BSVD_API bsvd_batch bsvd_vectors(const void *data, bsvd_dtype dtype, int64_t count, int64_t length);

/* The same memory with rows and columns exchanged. */
BSVD_API bsvd_batch bsvd_transposed(bsvd_batch batch);

/* ---- Where a call runs ---- */

typedef int32_t bsvd_backend;
enum bsvd_backends { BSVD_CPU = 0, BSVD_CUDA = 1 };

typedef int32_t bsvd_isa;
enum bsvd_isas {
    BSVD_ISA_DEFAULT = 0, /* the one named by the variable BSVD_ISA, or else the fastest */
    BSVD_ISA_PORTABLE = 1,
    BSVD_ISA_AVX2 = 2,
    BSVD_ISA_AVX512 = 3,
    BSVD_ISA_NEON = 4
};

/* A NULL context means the CPU with every default. Zero is the default of each field but `size`. No
 * field changes a result. The default number of threads is BSVD_NUM_THREADS, where 0 means every
 * core. Without that variable it is the least of the cores that the process may use, its cgroup's
 * CPU quota and OMP_NUM_THREADS. All these, and BSVD_ISA, are read once in a process.
 *
 * A CUDA call queues its work on `stream` and returns: the data, status and workspace must last
 * until that is done. It neither allocates nor synchronises, and can be captured in a graph. It
 * uses the thread's current CUDA context if that is on `device`, and else the device's primary one,
 * and leaves the current one as it was.
 *
 * In this struct and in bsvd_options, fields past `size` count as zero. A field or flag from a
 * later header that this library does not know is refused unless it is zero. */
typedef struct bsvd_context {
    size_t size;            /* sizeof(bsvd_context): later releases may add fields */
    bsvd_backend backend;   /* BSVD_CPU or BSVD_CUDA */
    int32_t device;         /* CUDA: the GPU's number; 0 is GPU 0, not the current one */
    int32_t threads;        /* CPU: the most to use; 0 is the default above */
    bsvd_isa isa;           /* CPU: the instruction set */
    void *stream;           /* CUDA: a cudaStream_t of `device`; NULL is the legacy default one */
    void *workspace;        /* scratch on the device that runs the call, aligned to 16 bytes */
    size_t workspace_bytes; /* at least what the operation's workspace query gives */
} bsvd_context;

/* These fill in `size`, and leave the other fields at their defaults. */
static inline bsvd_context bsvd_cpu_context(int32_t threads) {
    const bsvd_context context = {sizeof context, BSVD_CPU, 0, threads, 0, NULL, NULL, 0};
    return context;
}

static inline bsvd_context bsvd_cuda_context(int32_t device, void *stream) {
    const bsvd_context context = {sizeof context, BSVD_CUDA, device, 0, 0, stream, NULL, 0};
    return context;
}

/* ---- Options ---- */

enum bsvd_option_flags {
    /* bsvd_svd of square matrices: det U = det Vh = +1, and the last value takes det A's sign. */
    BSVD_SIGNED = 1,
    /* `tie_rtol` counts even if it is 0, which otherwise means the default. */
    BSVD_TIE_RTOL_SET = 2,
    /* The backwards of bsvd_svd, bsvd_eigh and bsvd_pca: keep numerators that are only rounding
     * error. The result is then linear in the cotangents, as a second derivative needs, but less
     * accurate at nearly equal values. */
    BSVD_NO_NOISE_RULE = 4,
    /* `pinv_rtol` counts even if it is 0. */
    BSVD_PINV_RTOL_SET = 8,
    /* bsvd_procrustes: fit a scale too. */
    BSVD_FIT_SCALE = 16,
    /* bsvd_spectral_jacobian: give the nearest positive semidefinite matrix. */
    BSVD_PROJECT = 32,
    /* bsvd_procrustes and bsvd_pca: the rows are directions. Their mean is not taken off, and the
     * translation or the mean is zero. */
    BSVD_NO_CENTER = 64
};

/* NULL options mean every default. Zero is the default of each field but `size`. An operation
 * ignores the valid options of other operations, unless it says otherwise, so one struct can serve
 * a forward and its backward.
 *
 * For gradients and BSVD_STATUS_NOT_UNIQUE, values within a threshold tau of each other count as
 * equal, and one within tau of zero as zero. By default each value has its own tau, a few times its
 * rounding error, and a pair has the larger of its two (docs/numerics.md). eps is float32's for the
 * 16-bit types. */
typedef struct bsvd_options {
    size_t size;        /* sizeof(bsvd_options): later releases may add fields */
    uint32_t flags;     /* an OR of bsvd_option_flags */
    int32_t max_sweeps; /* the Jacobi sweep limit; 0 is one that finite input does not reach; a
                           matrix that it stops has one factor that is not yet orthogonal */
    double tie_rtol;    /* makes every tau this times the largest value */
    double pinv_rtol;   /* bsvd_pinv: values up to this times the largest count as zero; by default
                           those up to min(m, n) eps times it (at least 4 eps if a side is above
                           32), or within the rounding of a 16-bit input */
} bsvd_options;

static inline bsvd_options bsvd_default_options(void) {
    const bsvd_options options = {sizeof options, 0, 0, 0, 0};
    return options;
}

/* ---- The SVD and the matrix product ---- */

/* A = U diag(S) Vh for each m x n matrix, where k = min(m, n) is at most 512:
 *
 *     u    m x k (thin) or m x m (full), orthonormal columns
 *     s    k values, descending; one below about 2^-150 (float64: 2^-1490) of the largest entry is
 *          zero
 *     vh   k x n (thin) or n x n (full), orthonormal rows; in each row the entry of largest
 *          magnitude (the first, on a tie) is positive, but for the last row under BSVD_SIGNED
 *
 * All have the batch sizes and element type of `a`, or are float32 where `a` has 16 bits; the sign
 * rule compares magnitudes as rounded to the type of `a`. A NULL output is skipped, which changes
 * no bit of the others, and a thin factor is the leading part of the full one. */
BSVD_API bsvd_code bsvd_svd(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *u,
                            const bsvd_batch *s, const bsvd_batch *vh, int32_t *status,
                            const bsvd_options *options);

/* The gradient `grad_a` (m x n) of a loss, from the factors that bsvd_svd gave (thin or full,
 * signed or not) and the loss's gradients with respect to them. Each of `grad_u`, `grad_s` and
 * `grad_vh` has the shape of its factor, or is NULL, which stands for zeros. The result is finite
 * at repeated and zero values. DROPPED_TERM says that it may lack a term there. Give `grad_s` if
 * the loss reads S, even as zeros, and NULL if not: some lost terms show only in that. A NULL
 * `grad_a` is skipped. Rounding to 16 bits spoils the gaps between values, so give the factors of
 * a 16-bit matrix as float32. */
BSVD_API bsvd_code bsvd_svd_backward(const bsvd_context *context, const bsvd_batch *u,
                                     const bsvd_batch *s, const bsvd_batch *vh,
                                     const bsvd_batch *grad_u, const bsvd_batch *grad_s,
                                     const bsvd_batch *grad_vh, const bsvd_batch *grad_a,
                                     int32_t *status, const bsvd_options *options);

/* C = A B for matrices of any size, by IEEE fused multiply-adds in an order that depends on the
 * inner length alone. The batch dimensions of `a` and `b` broadcast to those of `c` by NumPy's
 * rule. NaN and infinity spread as IEEE 754 says. */
BSVD_API bsvd_code bsvd_matmul(const bsvd_context *context, const bsvd_batch *a,
                               const bsvd_batch *b, const bsvd_batch *c);

/* ---- Geometry ----
 *
 * `a` is m x n, with k = min(m, n) at most 512. A backward takes the inputs of its operation, not
 * the outputs, and a loss's gradient with respect to each output, where NULL stands for zeros. It
 * gives the gradient with respect to each input. That is exact however the singular values repeat,
 * as long as the result is unique; if it is not, the gradient is finite and may have DROPPED_TERM.
 * A backward is linear in the gradients that it takes. A NULL output is skipped, and cannot
 * overflow. */

/* The rotation (orthogonal, det +1) nearest to each n x n matrix, in the Frobenius norm: U Vh of
 * the signed SVD. NOT_UNIQUE if the last two signed values add up to tau or less: the rank is below
 * n - 1, or the determinant is negative and the two smallest magnitudes are equal. */
BSVD_API bsvd_code bsvd_nearest_rotation(const bsvd_context *context, const bsvd_batch *a,
                                         const bsvd_batch *rotation, int32_t *status,
                                         const bsvd_options *options);
BSVD_API bsvd_code bsvd_nearest_rotation_backward(const bsvd_context *context, const bsvd_batch *a,
                                                  const bsvd_batch *grad_rotation,
                                                  const bsvd_batch *grad_a, int32_t *status,
                                                  const bsvd_options *options);

/* A = Q P, where `q` (m x n) is U Vh, with orthonormal columns or rows, and `p` (n x n) is
 * Vh' diag(S) Vh, exactly symmetric. NOT_UNIQUE, which speaks of Q, if a value is tau or less.
 * Q may be a reflection, and BSVD_SIGNED is refused: for a rotation, see above. */
BSVD_API bsvd_code bsvd_polar(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *q,
                              const bsvd_batch *p, int32_t *status, const bsvd_options *options);
BSVD_API bsvd_code bsvd_polar_backward(const bsvd_context *context, const bsvd_batch *a,
                                       const bsvd_batch *grad_q, const bsvd_batch *grad_p,
                                       const bsvd_batch *grad_a, int32_t *status,
                                       const bsvd_options *options);

/* The unit vector `v` of length n, at least 1, that makes |A v| least: the last row of the full Vh,
 * bit for bit. With S padded by zeros to length n, NOT_UNIQUE if the last two values are equal to
 * within tau. A given tie_rtol is relative to the last value but one, and can only widen that test.
 */
BSVD_API bsvd_code bsvd_null_vector(const bsvd_context *context, const bsvd_batch *a,
                                    const bsvd_batch *v, int32_t *status,
                                    const bsvd_options *options);
BSVD_API bsvd_code bsvd_null_vector_backward(const bsvd_context *context, const bsvd_batch *a,
                                             const bsvd_batch *grad_v, const bsvd_batch *grad_a,
                                             int32_t *status, const bsvd_options *options);

/* The pseudo-inverse `inverse` (n x m), with the cutoff options.pinv_rtol. The gradient is that of
 * the truncated matrix's inverse. It drops a term only if a value that is kept and one that is cut
 * count as equal. A given tie_rtol is relative to the former. */
BSVD_API bsvd_code bsvd_pinv(const bsvd_context *context, const bsvd_batch *a,
                             const bsvd_batch *inverse, int32_t *status,
                             const bsvd_options *options);
BSVD_API bsvd_code bsvd_pinv_backward(const bsvd_context *context, const bsvd_batch *a,
                                      const bsvd_batch *grad_inverse, const bsvd_batch *grad_a,
                                      int32_t *status, const bsvd_options *options);

/* Y = U diag(f(S)) Vh (m x n), where f takes a matrix's k values to k numbers. Call bsvd_svd,
 * signed or not, and pass its factors, in their order, with `values`, the numbers f(S). Give the
 * factors of a 16-bit matrix as float32. If A is square and may be symmetric, as a covariance is,
 * and f(0) is not zero, pass U through bsvd_match_factors first.
 *
 * The backward also takes `slopes`: the k x k Jacobian, with df_i / ds_j in row i and column j, or
 * just its diagonal as a vector if each f_i depends on s_i alone. It gives the whole gradient with
 * respect to A. That is exact at equal values if f treats them alike, and at zero ones if f is zero
 * there. Where f jumps at such values, the status has DROPPED_TERM. `grad_values` is the gradient
 * with respect to `values`, for the parameters of f: do not add it to `grad_a`. */
BSVD_API bsvd_code bsvd_spectral(const bsvd_context *context, const bsvd_batch *u,
                                 const bsvd_batch *vh, const bsvd_batch *values,
                                 const bsvd_batch *y, int32_t *status, const bsvd_options *options);
BSVD_API bsvd_code bsvd_spectral_backward(const bsvd_context *context, const bsvd_batch *u,
                                          const bsvd_batch *s, const bsvd_batch *vh,
                                          const bsvd_batch *values, const bsvd_batch *slopes,
                                          const bsvd_batch *grad_y, const bsvd_batch *grad_a,
                                          const bsvd_batch *grad_values, int32_t *status,
                                          const bsvd_options *options);

/* The whole Jacobian of that map, from the inputs of its backward, for a matrix of at most 256
 * entries. `jacobian` is (m n) x (m n), with dY_ij / dA_kl in row i n + j and column k n + l. If f
 * is the gradient of an energy of the singular values, it is the Hessian of that energy.
 *
 * With BSVD_PROJECT it is the nearest positive semidefinite matrix to that in the Frobenius norm,
 * and exactly symmetric. DROPPED_TERM where f jumps at equal or zero values, unless the projection
 * removes that term. */
BSVD_API bsvd_code bsvd_spectral_jacobian(const bsvd_context *context, const bsvd_batch *u,
                                          const bsvd_batch *s, const bsvd_batch *vh,
                                          const bsvd_batch *values, const bsvd_batch *slopes,
                                          const bsvd_batch *jacobian, int32_t *status,
                                          const bsvd_options *options);

/* Gives `matched_u` (n x n) to use in place of the U of a square matrix in the three calls above.
 * The SVD may give a value that is only rounding error any left vector, such as minus its right
 * one. If the factors are those of a matrix that is symmetric to within rounding, such values get
 * their right vectors as left ones. If it is positive semidefinite too, the result is V. Any other
 * U comes back bit for bit.
 *
 * Set BSVD_SIGNED for signed factors: the result is then a rotation, even where that takes minus
 * the last right vector. Each value has its own tau here, whatever tie_rtol is. For a 16-bit
 * matrix give `s` in that type, beside float32 vectors: its rounding then counts too. */
BSVD_API bsvd_code bsvd_match_factors(const bsvd_context *context, const bsvd_batch *u,
                                      const bsvd_batch *s, const bsvd_batch *vh,
                                      const bsvd_batch *matched_u, int32_t *status,
                                      const bsvd_options *options);

/* The `rotation` R (d x d, det +1), `translation` t (d) and `scale` c (1 x 1) that make the sum of
 * w_i |y_i - (c R x_i + t)|^2 least. The points are the rows of `x` and `y`, both n x d. c is 1
 * without BSVD_FIT_SCALE. NULL `weights` (n) are all ones. The batch dimensions of `y` and
 * `weights` broadcast to those of `x`; each gradient has those of `x`, and is not summed. To fit
 * one `x` to many `y`, give it their batch sizes and strides of 0.
 *
 * A point of weight zero is ignored even if it is not finite, and its gradient is zero. That of its
 * weight is the one-sided derivative, or zero if that is not finite. INVALID if a weight is
 * negative or none is positive. NOT_UNIQUE as for bsvd_nearest_rotation of the covariance, as with
 * points that are collinear to within a few eps, or if a scale is to be fitted to `x` that all
 * coincide; c is then 1. */
BSVD_API bsvd_code bsvd_procrustes(const bsvd_context *context, const bsvd_batch *x,
                                   const bsvd_batch *y, const bsvd_batch *weights,
                                   const bsvd_batch *rotation, const bsvd_batch *translation,
                                   const bsvd_batch *scale, int32_t *status,
                                   const bsvd_options *options);
BSVD_API bsvd_code bsvd_procrustes_backward(
    const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
    const bsvd_batch *weights, const bsvd_batch *grad_rotation, const bsvd_batch *grad_translation,
    const bsvd_batch *grad_scale, const bsvd_batch *grad_x, const bsvd_batch *grad_y,
    const bsvd_batch *grad_weights, int32_t *status, const bsvd_options *options);

/* ---- Sets of rows, of any length ---- */

/* Which rows of an N x d table belong to each of B sets. A member of zeros is absent.
 *
 *     indices alone    B x k: each row lists the rows of one set
 *     offsets alone    B + 1: set b has the rows from offsets[b] up to offsets[b + 1]
 *     both             the offsets cut a vector of indices in the same way
 *
 * Each is BSVD_INT32 or BSVD_INT64, in the memory of the device that runs the call, and is read
 * only there. An index of -1 picks no row. A set is INVALID if it has no row, an index that is out
 * of range, or offsets that fall or are out of range. Otherwise its results have the bits that its
 * rows alone give as a dense matrix. A table has fewer than 2^31 indices, or rows if it has none.
 *
 * In a call with a selection, `weights` has the shape of `indices`, or without those an entry for
 * each row of the table. A weight multiplies the square of its row. There can be a batch of tables,
 * to which the weights and the selection broadcast. The results, their gradients and the statuses
 * are B for each table in turn, in any batch shape that they share.
 *
 * The gradient of a table has its shape. A row gets the sum over the sets that pick it, or zero. No
 * order of the sets changes a bit of that sum. A set without a result gives its rows NaN; one with
 * bad offsets has none. Its OVERFLOW speaks of its own terms alone. docs/sets.md has a limit on how
 * far falling offsets may make long sets overlap.
 *
 * A NULL selection, or one without members, makes each table one set. This struct never grows. */
typedef struct bsvd_selection {
    bsvd_batch offsets, indices;
} bsvd_selection;

/* The principal components of each set of `points`, which are rows of at most 512 coordinates:
 *
 *     mean         d: the weighted mean
 *     variances    d, descending: the weighted mean square of the distance from it along each axis
 *     axes         d x d, orthonormal rows, with the signs of bsvd_svd's `vh`
 *
 * No covariance is formed. Weights are as for bsvd_procrustes. NOT_UNIQUE if the roots of two
 * variances are equal to within tau. The backward is finite there. It is exact for a function of
 * the other axes, and otherwise as bsvd_eigh_backward, also in what `grad_variances` shows. */
BSVD_API bsvd_code bsvd_pca(const bsvd_context *context, const bsvd_batch *points,
                            const bsvd_batch *weights, const bsvd_selection *selection,
                            const bsvd_batch *mean, const bsvd_batch *variances,
                            const bsvd_batch *axes, int32_t *status, const bsvd_options *options);
BSVD_API bsvd_code bsvd_pca_backward(const bsvd_context *context, const bsvd_batch *points,
                                     const bsvd_batch *weights, const bsvd_selection *selection,
                                     const bsvd_batch *grad_mean, const bsvd_batch *grad_variances,
                                     const bsvd_batch *grad_axes, const bsvd_batch *grad_points,
                                     const bsvd_batch *grad_weights, int32_t *status,
                                     const bsvd_options *options);

/* The unit vector `v` that makes the sum of w_i (a_i v)^2 least, over each set's rows a_i of 1 to
 * 512 columns. It is that of bsvd_null_vector, to within rounding. Weights are as for
 * bsvd_procrustes. */
BSVD_API bsvd_code bsvd_null_vector_of_sets(const bsvd_context *context, const bsvd_batch *a,
                                            const bsvd_batch *weights,
                                            const bsvd_selection *selection, const bsvd_batch *v,
                                            int32_t *status, const bsvd_options *options);
BSVD_API bsvd_code bsvd_null_vector_of_sets_backward(
    const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *weights,
    const bsvd_selection *selection, const bsvd_batch *grad_v, const bsvd_batch *grad_a,
    const bsvd_batch *grad_weights, int32_t *status, const bsvd_options *options);

/* bsvd_procrustes of each set. The selection picks the same rows of `x` and `y`. */
BSVD_API bsvd_code bsvd_procrustes_of_sets(const bsvd_context *context, const bsvd_batch *x,
                                           const bsvd_batch *y, const bsvd_batch *weights,
                                           const bsvd_selection *selection,
                                           const bsvd_batch *rotation,
                                           const bsvd_batch *translation, const bsvd_batch *scale,
                                           int32_t *status, const bsvd_options *options);
BSVD_API bsvd_code bsvd_procrustes_of_sets_backward(
    const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
    const bsvd_batch *weights, const bsvd_selection *selection, const bsvd_batch *grad_rotation,
    const bsvd_batch *grad_translation, const bsvd_batch *grad_scale, const bsvd_batch *grad_x,
    const bsvd_batch *grad_y, const bsvd_batch *grad_weights, int32_t *status,
    const bsvd_options *options);

/* ---- Symmetric matrices ---- */

/* A = V diag(w) V' for each symmetric n x n matrix, where n is at most 512. Only the lower triangle
 * of `a` is read; for the upper one, give bsvd_transposed(a).
 *
 *     w    n eigenvalues, ascending
 *     v    n x n, with their orthonormal vectors as its columns; in each column the entry of
 *          largest magnitude (the first, on a tie) is positive
 *
 * The types, and what a NULL output does, are as for bsvd_svd. */
BSVD_API bsvd_code bsvd_eigh(const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *w,
                             const bsvd_batch *v, int32_t *status, const bsvd_options *options);

/* The gradient `grad_a` (n x n, exactly symmetric) of a loss, from what bsvd_eigh gave and the
 * loss's gradients with respect to that, where NULL stands for zeros. It is finite at repeated
 * values. It is exact there for a symmetric function of the values, and for a function of the
 * projector onto all the vectors of equal values. Otherwise DROPPED_TERM says that it may lack a
 * term. `grad_w`, the options and the 16-bit types are as for bsvd_svd_backward; "the largest
 * value" is that of largest magnitude. A NULL `grad_a` is skipped, and cannot overflow. */
BSVD_API bsvd_code bsvd_eigh_backward(const bsvd_context *context, const bsvd_batch *w,
                                      const bsvd_batch *v, const bsvd_batch *grad_w,
                                      const bsvd_batch *grad_v, const bsvd_batch *grad_a,
                                      int32_t *status, const bsvd_options *options);

/* Y = V diag(f(w)) V' (n x n, exactly symmetric), from what bsvd_eigh gave, with `values`, the
 * numbers f(w). The backward is as bsvd_spectral_backward. Its `grad_a` is exactly symmetric, and
 * exact at equal values if f treats them alike. Zero and opposite values are like any others. */
BSVD_API bsvd_code bsvd_spectral_hermitian(const bsvd_context *context, const bsvd_batch *v,
                                           const bsvd_batch *values, const bsvd_batch *y,
                                           int32_t *status, const bsvd_options *options);
BSVD_API bsvd_code bsvd_spectral_hermitian_backward(
    const bsvd_context *context, const bsvd_batch *w, const bsvd_batch *v, const bsvd_batch *values,
    const bsvd_batch *slopes, const bsvd_batch *grad_y, const bsvd_batch *grad_a,
    const bsvd_batch *grad_values, int32_t *status, const bsvd_options *options);

/* ---- Workspaces ---- */

/* The workspace that the call with these arguments requires. A query checks shapes, types and
 * options as the call does. It ignores pointers and strides, and does not touch the GPU. Its answer
 * holds for these sizes and this release; a smaller batch can need more. Calls that may run at the
 * same time need one each.
 *
 * With the types above, it is always 0 bytes on the CPU, and on CUDA for matrices up to 32 x 32,
 * sets of rows, Procrustes and Jacobians above 64 x 64 aside; for bsvd_svd and bsvd_eigh it is at
 * most twice the size of `a` in the type that it is computed in, and up to 768 MiB more if both
 * sides are above 32. */
BSVD_API bsvd_code bsvd_svd_workspace(const bsvd_context *context, const bsvd_batch *a,
                                      const bsvd_batch *u, const bsvd_batch *s,
                                      const bsvd_batch *vh, const bsvd_options *options,
                                      size_t *bytes);
BSVD_API bsvd_code bsvd_svd_backward_workspace(const bsvd_context *context, const bsvd_batch *u,
                                               const bsvd_batch *s, const bsvd_batch *vh,
                                               const bsvd_batch *grad_u, const bsvd_batch *grad_s,
                                               const bsvd_batch *grad_vh, const bsvd_batch *grad_a,
                                               const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_nearest_rotation_workspace(const bsvd_context *context, const bsvd_batch *a,
                                                   const bsvd_batch *rotation,
                                                   const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_nearest_rotation_backward_workspace(
    const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *grad_rotation,
    const bsvd_batch *grad_a, const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_polar_workspace(const bsvd_context *context, const bsvd_batch *a,
                                        const bsvd_batch *q, const bsvd_batch *p,
                                        const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_polar_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                                 const bsvd_batch *grad_q, const bsvd_batch *grad_p,
                                                 const bsvd_batch *grad_a,
                                                 const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_null_vector_workspace(const bsvd_context *context, const bsvd_batch *a,
                                              const bsvd_batch *v, const bsvd_options *options,
                                              size_t *bytes);
BSVD_API bsvd_code bsvd_null_vector_backward_workspace(const bsvd_context *context,
                                                       const bsvd_batch *a,
                                                       const bsvd_batch *grad_v,
                                                       const bsvd_batch *grad_a,
                                                       const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_pinv_workspace(const bsvd_context *context, const bsvd_batch *a,
                                       const bsvd_batch *inverse, const bsvd_options *options,
                                       size_t *bytes);
BSVD_API bsvd_code bsvd_pinv_backward_workspace(const bsvd_context *context, const bsvd_batch *a,
                                                const bsvd_batch *grad_inverse,
                                                const bsvd_batch *grad_a,
                                                const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_spectral_workspace(const bsvd_context *context, const bsvd_batch *u,
                                           const bsvd_batch *vh, const bsvd_batch *values,
                                           const bsvd_batch *y, const bsvd_options *options,
                                           size_t *bytes);
BSVD_API bsvd_code bsvd_spectral_backward_workspace(
    const bsvd_context *context, const bsvd_batch *u, const bsvd_batch *s, const bsvd_batch *vh,
    const bsvd_batch *values, const bsvd_batch *slopes, const bsvd_batch *grad_y,
    const bsvd_batch *grad_a, const bsvd_batch *grad_values, const bsvd_options *options,
    size_t *bytes);
BSVD_API bsvd_code bsvd_procrustes_workspace(const bsvd_context *context, const bsvd_batch *x,
                                             const bsvd_batch *y, const bsvd_batch *weights,
                                             const bsvd_batch *rotation,
                                             const bsvd_batch *translation, const bsvd_batch *scale,
                                             const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_procrustes_backward_workspace(
    const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
    const bsvd_batch *weights, const bsvd_batch *grad_rotation, const bsvd_batch *grad_translation,
    const bsvd_batch *grad_scale, const bsvd_batch *grad_x, const bsvd_batch *grad_y,
    const bsvd_batch *grad_weights, const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_pca_workspace(const bsvd_context *context, const bsvd_batch *points,
                                      const bsvd_batch *weights, const bsvd_selection *selection,
                                      const bsvd_batch *mean, const bsvd_batch *variances,
                                      const bsvd_batch *axes, const bsvd_options *options,
                                      size_t *bytes);
BSVD_API bsvd_code bsvd_pca_backward_workspace(
    const bsvd_context *context, const bsvd_batch *points, const bsvd_batch *weights,
    const bsvd_selection *selection, const bsvd_batch *grad_mean, const bsvd_batch *grad_variances,
    const bsvd_batch *grad_axes, const bsvd_batch *grad_points, const bsvd_batch *grad_weights,
    const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_null_vector_of_sets_workspace(const bsvd_context *context,
                                                      const bsvd_batch *a,
                                                      const bsvd_batch *weights,
                                                      const bsvd_selection *selection,
                                                      const bsvd_batch *v,
                                                      const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_null_vector_of_sets_backward_workspace(
    const bsvd_context *context, const bsvd_batch *a, const bsvd_batch *weights,
    const bsvd_selection *selection, const bsvd_batch *grad_v, const bsvd_batch *grad_a,
    const bsvd_batch *grad_weights, const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_procrustes_of_sets_workspace(
    const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
    const bsvd_batch *weights, const bsvd_selection *selection, const bsvd_batch *rotation,
    const bsvd_batch *translation, const bsvd_batch *scale, const bsvd_options *options,
    size_t *bytes);
BSVD_API bsvd_code bsvd_procrustes_of_sets_backward_workspace(
    const bsvd_context *context, const bsvd_batch *x, const bsvd_batch *y,
    const bsvd_batch *weights, const bsvd_selection *selection, const bsvd_batch *grad_rotation,
    const bsvd_batch *grad_translation, const bsvd_batch *grad_scale, const bsvd_batch *grad_x,
    const bsvd_batch *grad_y, const bsvd_batch *grad_weights, const bsvd_options *options,
    size_t *bytes);
BSVD_API bsvd_code bsvd_eigh_workspace(const bsvd_context *context, const bsvd_batch *a,
                                       const bsvd_batch *w, const bsvd_batch *v,
                                       const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_eigh_backward_workspace(const bsvd_context *context, const bsvd_batch *w,
                                                const bsvd_batch *v, const bsvd_batch *grad_w,
                                                const bsvd_batch *grad_v, const bsvd_batch *grad_a,
                                                const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_spectral_hermitian_workspace(const bsvd_context *context,
                                                     const bsvd_batch *v, const bsvd_batch *values,
                                                     const bsvd_batch *y,
                                                     const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_spectral_hermitian_backward_workspace(
    const bsvd_context *context, const bsvd_batch *w, const bsvd_batch *v, const bsvd_batch *values,
    const bsvd_batch *slopes, const bsvd_batch *grad_y, const bsvd_batch *grad_a,
    const bsvd_batch *grad_values, const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_spectral_jacobian_workspace(const bsvd_context *context,
                                                    const bsvd_batch *u, const bsvd_batch *s,
                                                    const bsvd_batch *vh, const bsvd_batch *values,
                                                    const bsvd_batch *slopes,
                                                    const bsvd_batch *jacobian,
                                                    const bsvd_options *options, size_t *bytes);
BSVD_API bsvd_code bsvd_match_factors_workspace(const bsvd_context *context, const bsvd_batch *u,
                                                const bsvd_batch *s, const bsvd_batch *vh,
                                                const bsvd_batch *matched_u,
                                                const bsvd_options *options, size_t *bytes);

/* The workspace that bsvd_matmul can use. It runs with less, to the same bits, but then a few
 * products with a very long inner side keep only a part of the GPU busy. */
BSVD_API bsvd_code bsvd_matmul_workspace(const bsvd_context *context, const bsvd_batch *a,
                                         const bsvd_batch *b, const bsvd_batch *c, size_t *bytes);

/* ---- Operations by name, for bindings ---- */

enum bsvd_parameter_flags {
    BSVD_REQUIRED = 1, /* it may not be NULL */
    BSVD_OUTPUT = 2,
    BSVD_BROADCASTS = 4, /* its batch sizes need only broadcast to the call's */
    BSVD_PER_SET = 8, /* with a selection, it has a matrix for each set, and not for each table */
    BSVD_SELECTS = 16 /* it is a member of the bsvd_selection, and NULL if that is absent */
};

/* A bsvd_batch that a function takes. `sides` has a letter for its rows and one for its columns: m
 * or n for a side of the matrix, k for the shorter one, e for m times n, i for a product's inner
 * side, or 1; those of a selection's members are empty. The function's own comment has the other
 * shapes that it allows. */
typedef struct bsvd_parameter {
    const char *name;
    uint32_t flags; /* an OR of bsvd_parameter_flags */
    char sides[4];
} bsvd_parameter;

typedef struct bsvd_operation {
    const char *name;                 /* of the function, such as "bsvd_svd" */
    const bsvd_parameter *parameters; /* in its order; one with a NULL name follows the last */
} bsvd_operation;

/* Each function above that has a workspace query, from index 0 on; NULL past the last. */
BSVD_API const bsvd_operation *bsvd_operation_at(int32_t index);

/* Calls the function of this name, or its query. `batches` has an entry for each of its parameters.
 * bsvd_matmul ignores `status` and `options`. */
BSVD_API bsvd_code bsvd_call(const char *name, const bsvd_context *context,
                             const bsvd_batch *const *batches, int32_t *status,
                             const bsvd_options *options);
BSVD_API bsvd_code bsvd_call_workspace(const char *name, const bsvd_context *context,
                                       const bsvd_batch *const *batches,
                                       const bsvd_options *options, size_t *bytes);

/* ---- This build and this machine ---- */

/* The library's version, such as "0.1.0". The strings of these functions last for ever. */
BSVD_API const char *bsvd_version(void);

/* The compute capabilities that this build has GPU code for, such as "75 80 90"; NULL without CUDA.
 * This does not start CUDA. */
BSVD_API const char *bsvd_cuda_architectures(void);

/* The number of GPUs. Where there is none it writes 0, and the code tells why: BSVD_ERROR_NO_CUDA,
 * BSVD_ERROR_NO_DRIVER or BSVD_ERROR_NO_DEVICE. This starts CUDA, which does not survive a fork. */
BSVD_API bsvd_code bsvd_cuda_device_count(int32_t *count);

/* The instruction set and the most threads that a CPU call with this context would use. Either
 * output may be NULL. An instruction set that cannot run here is BSVD_ERROR_UNSUPPORTED. */
BSVD_API bsvd_code bsvd_cpu_info(const bsvd_context *context, bsvd_isa *isa, int32_t *threads);

/* "default", "portable", "avx2", "avx512" or "neon", as BSVD_ISA spells them; otherwise NULL. */
BSVD_API const char *bsvd_isa_name(bsvd_isa isa);

#ifdef __cplusplus
}
#endif

#endif
