// What a thread does with its chain in each pass over the points. Neighbouring threads take
// neighbouring rows, and up to a warp shares a span. DIMS is the number of coordinates of rows that
// lie in registers, or 0 for any number in the workspace.
#ifndef BSVD_CUDA_POINTS_STEPS_CUH
#define BSVD_CUDA_POINTS_STEPS_CUH

#include "cuda/io/rows.cuh"
#include "cuda/runtime/queue.cuh"
#include "ops/points/gradient.h"
#include "ops/points/qr_summary.h"

namespace PRECISION {

// Up to here every pass of a pair is in registers.
constexpr int FEW_DIMS = 3;

inline bool has_halves(const points_job &job) {
    bool found = false;
    for (int part = 0; part < ROW_PARTS; part++)
        for (const operand *x : {&job.points[part], &job.gradients[part]})
            found = found || (is_asked_for(x->dtype) && element_size(x->dtype) == 2);
    return found;
}

// Records as rows, where they lie.
INLINE tile rows_in(record_array of, int64_t first, int count = 1, int step = 1) {
    return {(real *)of.data + first, count, of.fields, step, of.pitch};
}

INLINE bool is_new(const points_job &job, int64_t cloud) {
    return AT(rows_in(job.frames, cloud), 0, IS_NEW) > 0;
}

// A span with the cloud's frames, if the kernel can have any.
template <summary_kind KIND, int DIMS>
INLINE span span_of(const points_job &job, const chain &own, tile rows, bool is_even = false) {
    const bool can_be_framed = KIND == QR_SUMMARY || DIMS == 0 || DIMS == FEW_DIMS;
    return {rows,       can_be_framed ? rows_in(job.frames, own.cloud) : tile{},
            KIND,       DIMS ? DIMS : job.dims,
            own.chains, is_even};
}

// For a summary that goes straight to its record. A thread without summaries to merge must still
// have one that it can read.
INLINE summing summing_of(const points_job &job, const chain &own, const span &sp, bool merges,
                          real *spare, real *inverse_units) {
    const tile result = rows_in(job.summaries, own.record);
    return {sp,
            merges,
            sp.even || job.centres,
            merges || job.points[OF_WEIGHT].data,
            rows_in(job.known, own.first, own.count, own.chains),
            tile_part(result, 0, 0, 1, own.leads ? result.cols : 0),
            tile_of(spare, sp.rows.rows, SPARE_COLUMNS, SPAN_CHAIN),
            inverse_units};
}

template <summary_kind KIND, int DIMS, bool MERGES, typename Rows>
INLINE void sum_span(const points_view &v, const chain &own, Rows rows, const span &sp) {
    constexpr bool KEEPS = KIND == COVARIANCE_SUMMARY && DIMS > 0 && DIMS <= FEW_DIMS;
    constexpr int FIELDS = summary_size(KIND, DIMS);
    real kept[FIELDS], spare[SPAN_CHAIN * SPARE_COLUMNS], inverse_units[ROW_PARTS];
    summing st = summing_of(v.job, own, sp, MERGES, spare, inverse_units);
    if (KEEPS) // the summary in registers too
        st.summary = tile_of(kept, 1, FIELDS, 1);
    if (!MERGES)
        read_rows<DIMS>(v, own, rows, sp);
    if constexpr (KIND == QR_SUMMARY)
        summarise_by_qr(&st, v.job.pivots);
    else
        summarise_pair(&st);
    if (KEEPS && own.leads)
        tile_copy(team_of_one(), tile_part(rows_in(v.job.summaries, own.record), 0, 0, 1, FIELDS),
                  st.summary);
}

template <int DIMS, typename Rows>
INLINE void differentiate_span(const points_view &v, const chain &own, Rows rows, const span &sp) {
    const gradient_state st = {sp, rows_in(v.job.known, own.cloud),
                               rows_in(v.job.grad_summary, own.cloud)};
    const operand *out = v.job.gradients;
    const bsvd_dtype types[ROW_PARTS] = {out[OF_WEIGHT].dtype, out[OF_X].dtype, out[OF_Y].dtype};
    read_rows<DIMS>(v, own, rows, sp);
    const bool overflow = find_gradients(&st, types);
    write_rows<DIMS>(v, own, rows, sp);
    raise_if(overflow && v.job.status, v.job.status + own.cloud, BSVD_STATUS_OVERFLOW);
}

// In cuda/points/plan.cu. The tables get zeros, or their sums do; or they get those sums.
void clear_summaries(launch_queue &queue, const points_job &job);
void fill_tables(launch_queue &queue, const points_view &v, bool from_sums);

} // namespace PRECISION

#endif
