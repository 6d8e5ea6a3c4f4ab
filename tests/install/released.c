/* The released interface. This compiles only while every layout, value and signature is as it was
 * released. Add to it with each release, and change nothing that is here. */
#include <bsvd.h>

#define PIN(condition) _Static_assert(condition, #condition)
#define PIN_FIELD(type, field, offset, bytes)                                                      \
    PIN(offsetof(type, field) == (offset) && sizeof(((type *)0)->field) == (bytes))

/* The structs have no padding: the check for unknown fields would read it. */
#if SIZE_MAX == UINT64_MAX
PIN_FIELD(bsvd_batch, data, 0, 8);
PIN_FIELD(bsvd_batch, dtype, 8, 4);
PIN_FIELD(bsvd_batch, batch_dims, 12, 4);
PIN_FIELD(bsvd_batch, rows, 16, 8);
PIN_FIELD(bsvd_batch, cols, 24, 8);
PIN_FIELD(bsvd_batch, row_stride, 32, 8);
PIN_FIELD(bsvd_batch, col_stride, 40, 8);
PIN_FIELD(bsvd_batch, batch_size, 48, 32);
PIN_FIELD(bsvd_batch, batch_stride, 80, 32);
PIN(sizeof(bsvd_batch) == 112);

PIN_FIELD(bsvd_selection, offsets, 0, 112);
PIN_FIELD(bsvd_selection, indices, 112, 112);
PIN(sizeof(bsvd_selection) == 224);

PIN_FIELD(bsvd_context, size, 0, 8);
PIN_FIELD(bsvd_context, backend, 8, 4);
PIN_FIELD(bsvd_context, device, 12, 4);
PIN_FIELD(bsvd_context, threads, 16, 4);
PIN_FIELD(bsvd_context, isa, 20, 4);
PIN_FIELD(bsvd_context, stream, 24, 8);
PIN_FIELD(bsvd_context, workspace, 32, 8);
PIN_FIELD(bsvd_context, workspace_bytes, 40, 8);

PIN_FIELD(bsvd_options, size, 0, 8);
PIN_FIELD(bsvd_options, flags, 8, 4);
PIN_FIELD(bsvd_options, max_sweeps, 12, 4);
PIN_FIELD(bsvd_options, tie_rtol, 16, 8);
PIN_FIELD(bsvd_options, pinv_rtol, 24, 8);
#endif

PIN(BSVD_OK == 0 && BSVD_ERROR_ARGUMENT == 1 && BSVD_ERROR_SHAPE == 2 && BSVD_ERROR_TYPE == 3);
PIN(BSVD_ERROR_STRIDE == 4 && BSVD_ERROR_POINTER == 5 && BSVD_ERROR_OVERLAP == 6);
PIN(BSVD_ERROR_UNSUPPORTED == 7 && BSVD_ERROR_WORKSPACE == 8 && BSVD_ERROR_MEMORY == 9);
PIN(BSVD_ERROR_NO_CUDA == 10 && BSVD_ERROR_NO_DRIVER == 11 && BSVD_ERROR_NO_DEVICE == 12);
PIN(BSVD_ERROR_CUDA == 13);
PIN(BSVD_STATUS_NOT_FINITE == 1 && BSVD_STATUS_INVALID == 2 && BSVD_STATUS_NOT_CONVERGED == 4);
PIN(BSVD_STATUS_NOT_UNIQUE == 8 && BSVD_STATUS_OVERFLOW == 16 && BSVD_STATUS_DROPPED_TERM == 32);
PIN(BSVD_FLOAT32 == 1 && BSVD_FLOAT64 == 2 && BSVD_FLOAT16 == 3 && BSVD_BFLOAT16 == 4);
PIN(BSVD_INT32 == 5 && BSVD_INT64 == 6);
PIN(BSVD_CPU == 0 && BSVD_CUDA == 1);
PIN(BSVD_ISA_DEFAULT == 0 && BSVD_ISA_PORTABLE == 1 && BSVD_ISA_AVX2 == 2 && BSVD_ISA_AVX512 == 3);
PIN(BSVD_ISA_NEON == 4);
PIN(BSVD_SIGNED == 1 && BSVD_TIE_RTOL_SET == 2 && BSVD_NO_NOISE_RULE == 4);
PIN(BSVD_PINV_RTOL_SET == 8 && BSVD_FIT_SCALE == 16 && BSVD_PROJECT == 32);
PIN(BSVD_NO_CENTER == 64);
PIN(BSVD_REQUIRED == 1 && BSVD_OUTPUT == 2 && BSVD_BROADCASTS == 4);
PIN(BSVD_PER_SET == 8 && BSVD_SELECTS == 16);
PIN(BSVD_MAX_BATCH_DIMS == 4 && BSVD_NO_RESULT_MASK == 0x7f000003);

typedef const bsvd_context *C;
typedef const bsvd_batch *B;
typedef const bsvd_selection *S;
typedef const bsvd_options *O;

#define PIN_FUNCTION(result, name, ...) PIN(_Generic(name, result(*)(__VA_ARGS__) : 1, default : 0))
#define PIN_OPERATION(name, ...)                                                                   \
    PIN_FUNCTION(int32_t, name, C, __VA_ARGS__, int32_t *, O);                                     \
    PIN_FUNCTION(int32_t, name##_workspace, C, __VA_ARGS__, O, size_t *)

PIN_OPERATION(bsvd_svd, B, B, B, B);
PIN_OPERATION(bsvd_svd_backward, B, B, B, B, B, B, B);
PIN_OPERATION(bsvd_nearest_rotation, B, B);
PIN_OPERATION(bsvd_nearest_rotation_backward, B, B, B);
PIN_OPERATION(bsvd_polar, B, B, B);
PIN_OPERATION(bsvd_polar_backward, B, B, B, B);
PIN_OPERATION(bsvd_null_vector, B, B);
PIN_OPERATION(bsvd_null_vector_backward, B, B, B);
PIN_OPERATION(bsvd_pinv, B, B);
PIN_OPERATION(bsvd_pinv_backward, B, B, B);
PIN_OPERATION(bsvd_spectral, B, B, B, B);
PIN_OPERATION(bsvd_spectral_backward, B, B, B, B, B, B, B, B);
PIN_OPERATION(bsvd_procrustes, B, B, B, B, B, B);
PIN_OPERATION(bsvd_procrustes_backward, B, B, B, B, B, B, B, B, B);
PIN_OPERATION(bsvd_eigh, B, B, B);
PIN_OPERATION(bsvd_eigh_backward, B, B, B, B, B);
PIN_OPERATION(bsvd_spectral_hermitian, B, B, B);
PIN_OPERATION(bsvd_spectral_hermitian_backward, B, B, B, B, B, B, B);
PIN_OPERATION(bsvd_spectral_jacobian, B, B, B, B, B, B);
PIN_OPERATION(bsvd_match_factors, B, B, B, B);
PIN_OPERATION(bsvd_pca, B, B, S, B, B, B);
PIN_OPERATION(bsvd_pca_backward, B, B, S, B, B, B, B, B);
PIN_OPERATION(bsvd_null_vector_of_sets, B, B, S, B);
PIN_OPERATION(bsvd_null_vector_of_sets_backward, B, B, S, B, B, B);
PIN_OPERATION(bsvd_procrustes_of_sets, B, B, B, S, B, B, B);
PIN_OPERATION(bsvd_procrustes_of_sets_backward, B, B, B, S, B, B, B, B, B, B);
PIN_FUNCTION(int32_t, bsvd_matmul, C, B, B, B);
PIN_FUNCTION(int32_t, bsvd_matmul_workspace, C, B, B, B, size_t *);

PIN_FUNCTION(bsvd_batch, bsvd_row_major, const void *, int32_t, int64_t, int64_t, int64_t);
PIN_FUNCTION(bsvd_batch, bsvd_col_major, const void *, int32_t, int64_t, int64_t, int64_t);
PIN_FUNCTION(bsvd_batch, bsvd_vectors, const void *, int32_t, int64_t, int64_t);
PIN_FUNCTION(bsvd_batch, bsvd_transposed, bsvd_batch);
PIN_FUNCTION(bsvd_context, bsvd_cpu_context, int32_t);
PIN_FUNCTION(bsvd_context, bsvd_cuda_context, int32_t, void *);
PIN_FUNCTION(bsvd_options, bsvd_default_options, void);

PIN_FUNCTION(const char *, bsvd_last_error, void);
PIN_FUNCTION(const char *, bsvd_version, void);
PIN_FUNCTION(const char *, bsvd_cuda_architectures, void);
PIN_FUNCTION(const char *, bsvd_isa_name, int32_t);
PIN_FUNCTION(int32_t, bsvd_cuda_device_count, int32_t *);
PIN_FUNCTION(int32_t, bsvd_cpu_info, C, int32_t *, int32_t *);
