// Arrays in the caller's workspace. The same code measures a workspace and lays it out.
#ifndef BSVD_CUDA_RUNTIME_WORKSPACE_CUH
#define BSVD_CUDA_RUNTIME_WORKSPACE_CUH

#include "cuda/runtime/launch.cuh"

namespace PRECISION {

class workspace {
  public:
    // With no memory, it only measures.
    workspace() = default;
    workspace(void *memory, int64_t matrices) : base((real *)memory), count(matrices) {}

    // An array with so many reals for each matrix.
    real *take(int64_t reals) {
        real *taken = base ? base + used * count : nullptr;
        used += reals;
        return taken;
    }

    int64_t reals_per_matrix() const { return used; }

  private:
    real *base = nullptr;
    int64_t count = 0, used = 0;
};

// Such an array as an operand, column by column or row by row.
inline operand dense_operand(real *data, const batch_shape &batch, int64_t rows, int64_t cols,
                             bool by_columns = true) {
    return operand_over(data, REAL_DTYPE, &batch, rows, cols, by_columns ? 1 : cols,
                        by_columns ? rows : 1, rows * cols);
}

} // namespace PRECISION

#endif
