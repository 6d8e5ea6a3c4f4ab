// The rows of a thread's chain (ops/points/span.h), between the caller's tables and a span.
#ifndef BSVD_CUDA_IO_ROWS_CUH
#define BSVD_CUDA_IO_ROWS_CUH

#include "batch/element.h"
#include "batch/fixed_sum.h"
#include "batch/selection.h"
#include "cuda/runtime/index.cuh"
#include "ops/points/span.h"

namespace PRECISION {

struct points_view {
    batch_index tables;
    points_job job;
    fixed_sum *sums[ROW_PARTS]; // for the gradients that may be shared
    bool adds;                  // it is their second pass
};

// `count` rows or summaries of a cloud, from `first` on and `chains` apart.
struct chain {
    int64_t cloud, table, set, first, record;
    int count, chains;
    bool leads;
};

INLINE int64_t column_start(const points_view &v, const operand &x, int64_t table, int64_t set) {
    return batch_offset(v.tables, x.batch_stride, table) + set * x.col_stride;
}

INLINE integer_list indices_of(const points_view &v, int64_t table, int64_t set) {
    return list_in(&v.job.indices, column_start(v, v.job.indices, table, set));
}

INLINE entry_range range_of(const points_view &v, int64_t table, int64_t set) {
    return range_of_set(&v.job, list_in(&v.job.offsets, column_start(v, v.job.offsets, table, 0)),
                        set);
}

// Both kinds give the entry and the table's row for each row of a chain. One past its end is a
// copy of another, so that no load waits for a test.
struct dense_rows {
    static constexpr bool PICKS = false;
    int64_t first;
    int last, chains;

    __device__ explicit dense_rows(const chain &own)
        : first(own.count ? own.first : 0), last(max(own.count - 1, 0)), chains(own.chains) {}
    __device__ void look_up() {}
    __device__ int64_t entry(int i) const { return first + (int64_t)(min(i, last) * chains); }
    __device__ int64_t row(int i) const { return entry(i); }
};

struct picked_rows {
    static constexpr bool PICKS = true;
    integer_list indices;
    int64_t first;
    int places[SPAN_CHAIN];
    int64_t rows[SPAN_CHAIN];

    // With a loop for each width, all the loads are on their way together.
    __device__ void look_up() {
        const auto read = [&](bool is_wide) INLINE_LAMBDA {
            UNROLL
            for (int i = 0; i < SPAN_CHAIN; i++)
                rows[i] = integer_at({indices.data, indices.step, is_wide}, entry(i));
        };
        if (indices.data && indices.is_wide) {
            read(true);
        } else if (indices.data) {
            read(false);
        } else {
            UNROLL
            for (int i = 0; i < SPAN_CHAIN; i++)
                rows[i] = entry(i);
        }
    }
    __device__ int64_t entry(int i) const { return first + places[i]; }
    __device__ int64_t row(int i) const { return rows[i]; }
};

template <typename Rows>
INLINE bool is_out_of_range(const points_view &v, const Rows &rows, int i) {
    return Rows::PICKS && (uint64_t)rows.row(i) >= (uint64_t)v.job.points[OF_X].rows;
}

// Absent weights read as ones. A row past the chain's end has weight zero, and an index that is out
// of range a negative one. With DIMS, the tables have rows, and are of the type `real`.
template <int DIMS, typename Rows>
INLINE void read_rows(const points_view &v, const chain &own, Rows &rows, const span &sp) {
    rows.look_up();
    UNROLL
    for (int part = 0; part < spare_part(&sp); part++) {
        const operand &x = v.job.points[part];
        const tile held = columns_of_part(&sp, part);
        const bsvd_dtype type = DIMS ? REAL_DTYPE : x.dtype;
        const int64_t size = is_half(type) ? 2 : sizeof(real), step = x.row_stride * size;
        const char *start =
            (const char *)x.data + column_start(v, x, own.table, part ? 0 : own.set) * size;
        const bool is_absent = (part == OF_WEIGHT && sp.even) || ((!DIMS || !part) && !x.data);
        UNROLL
        for (int i = 0; i < held.rows; i++) {
            const bool is_bad = is_out_of_range(v, rows, i);
            const int64_t row = part == OF_WEIGHT ? rows.entry(i) : is_bad ? 0 : rows.row(i);
            UNROLL
            for (idx j = 0; j < held.cols; j++) {
                const real entry =
                    is_absent ? 1
                              : load_element(start + row * step + j * x.col_stride * size, type, 0);
                AT(held, i, j) = is_bad ? -1 : entry;
            }
            if (part == OF_WEIGHT && i >= own.count)
                AT(held, i, 0) = 0;
        }
    }
}

template <int DIMS, typename Rows>
INLINE void write_rows(const points_view &v, const chain &own, Rows &rows, const span &sp) {
    rows.look_up();
    UNROLL
    for (int part = 0; part < spare_part(&sp); part++) {
        const operand &x = v.job.gradients[part];
        const bool shares = Rows::PICKS && is_shared(&v.job, part);
        if (!x.data || (Rows::PICKS && v.adds && !shares))
            continue;
        const tile held = columns_of_part(&sp, part);
        const bsvd_dtype type = DIMS ? REAL_DTYPE : x.dtype;
        const int64_t size = is_half(type) ? 2 : sizeof(real), step = x.row_stride * size;
        char *start = (char *)x.data + column_start(v, x, own.table, part ? 0 : own.set) * size;
        UNROLL
        for (int i = 0; i < held.rows; i++) {
            const int64_t row = part == OF_WEIGHT ? rows.entry(i) : rows.row(i);
            if (i >= own.count || (part != OF_WEIGHT && is_out_of_range(v, rows, i)))
                continue;
            UNROLL
            for (idx j = 0; j < held.cols; j++) {
                if (shares)
                    take_term(&v.sums[part][(own.table * x.rows + row) * held.cols + j],
                              AT(held, i, j), v.adds, false);
                else
                    store_element(start + row * step + j * x.col_stride * size, type, 0,
                                  AT(held, i, j));
            }
        }
    }
}

} // namespace PRECISION

#endif
