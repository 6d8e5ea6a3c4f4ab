/* Sizes, strides and addresses are unsigned here, so that absurd ones wrap without harm. */
#include "draw.h"

#include "arena.h"
#include "support/random.h"

#include <math.h>
#include <string.h>

enum { MOST_AXES = BSVD_MAX_BATCH_DIMS + 2, MOST_FAULTS = 3 };

int draw_below(source *from, int limit) {
    if (from->left == 0)
        return 0;
    from->left--;
    return *from->next++ % limit;
}

static bool one_in(source *from, int times) { return draw_below(from, times) == times - 1; }

/* Near a power of two, where the limits are. */
static uint64_t draw_large(source *from) {
    const uint64_t power = UINT64_C(1) << draw_below(from, 64);
    return power + (uint64_t)draw_below(from, 3) - 1;
}

static int64_t draw_any(source *from) {
    const uint64_t size = one_in(from, 2) ? draw_large(from) : (uint64_t)draw_below(from, 10);
    return (int64_t)(one_in(from, 4) ? -size : size);
}

static int64_t draw_size(source *from, int usual, int rare) {
    const int kind = draw_below(from, 16);
    if (kind >= 14)
        return (int64_t)(draw_large(from) & INT64_MAX);
    return kind >= 12 ? draw_below(from, rare) : 1 + draw_below(from, usual);
}

/* ---- Shapes ---- */

typedef struct plan {
    int64_t m, n, inner;
    bool full_u, full_vh;
    bool has_offsets, has_indices;
    int64_t sets, picks; /* in a table; but without offsets, the picks of each set */
    bsvd_batch per_set;  /* the batch sizes of what each set has */
    bsvd_batch model;    /* the type and the batch sizes */
    uintptr_t unused;    /* the first address that no argument has yet */
    uintptr_t spacing;   /* above 1, arguments interleave as the members of a struct do */
    bool is_tangled;     /* all share a small space, with any strides */
} plan;

/* The sets are one more batch dimension, or share the only one with the tables. A few selections
 * are long enough for a set of several spans. */
static void draw_sets(source *from, plan *p) {
    const int members = draw_below(from, 4);
    p->has_offsets = members & 1;
    p->has_indices = members & 2;
    if (!members)
        return;
    p->sets = draw_size(from, 4, 40);
    p->picks = draw_size(from, 12, 72);
    if (one_in(from, 4))
        *(p->has_indices ? &p->picks : &p->m) = 250 + 2 * draw_below(from, 256);
    uint64_t count = (uint64_t)p->sets;
    if (p->model.batch_dims == BSVD_MAX_BATCH_DIMS || one_in(from, 2))
        while (p->per_set.batch_dims > 0)
            count *= (uint64_t)p->per_set.batch_size[--p->per_set.batch_dims];
    p->per_set.batch_size[p->per_set.batch_dims++] = (int64_t)(count & INT64_MAX);
}

static plan draw_plan(source *from, operation op) {
    plan p = {.unused = (uintptr_t)arena};
    p.m = draw_size(from, 5, 72);
    p.n = draw_size(from, 5, 72);
    if (needs_square(op) || one_in(from, 4))
        p.n = p.m;
    p.inner = draw_size(from, 5, 256);
    p.full_u = one_in(from, 4);
    p.full_vh = one_in(from, 4);
    p.model.dtype = BSVD_FLOAT32 + draw_below(from, 4);
    p.model.batch_dims = draw_below(from, BSVD_MAX_BATCH_DIMS + 1);
    for (int d = 0; d < p.model.batch_dims; d++)
        p.model.batch_size[d] = draw_size(from, 3, d == 0 ? 40 : 2);
    p.spacing = one_in(from, 4) ? SLOT_COUNT * 2 : 1;
    p.is_tangled = one_in(from, 4);
    p.per_set = p.model;
    if (takes_selection(op))
        draw_sets(from, &p);
    return p;
}

static int64_t side_of(const plan *p, const parameter *x, int axis) {
    switch (x->form[axis]) {
    case 'm':
        return p->m;
    case 'n':
        return p->n;
    case 'e':
        return (int64_t)((uint64_t)p->m * (uint64_t)p->n & INT64_MAX);
    case 'i':
        return p->inner;
    case 'k':
        if (p->full_u && (x->which == ARG_U || x->which == ARG_GRAD_U))
            return p->m;
        if (p->full_vh && (x->which == ARG_VH || x->which == ARG_GRAD_VH))
            return p->n;
        return smaller(p->m, p->n);
    default:
        return 1;
    }
}

static bool is_given(source *from, const plan *p, operation op, const parameter *x) {
    if (x->role == SELECTS)
        return x->which == ARG_OFFSETS ? p->has_offsets : p->has_indices;
    return x->role == REQUIRED || x->which == lead_of(op) || !one_in(from, 4);
}

static bsvd_batch draw_shape(source *from, const plan *p, operation op, const parameter *of) {
    bsvd_batch x = of->is_per_set ? p->per_set : p->model;
    x.rows = side_of(p, of, 0);
    x.cols = side_of(p, of, 1);
    const bool is_per_pick =
        p->has_indices &&
        (of->which == ARG_INDICES || of->which == ARG_WEIGHTS || of->which == ARG_GRAD_WEIGHTS);
    if (of->which == ARG_OFFSETS)
        x.rows = (int64_t)(((uint64_t)p->sets + 1) & INT64_MAX);
    if (is_per_pick)
        x.rows = p->picks;
    if (is_per_pick && !p->has_offsets) {
        x.rows = p->sets;
        x.cols = p->picks;
    } else if ((is_vector(op, of->which) || of->role == SELECTS) && one_in(from, 2)) {
        x = bsvd_transposed(x);
    }
    if (of->role == SELECTS)
        x.dtype = one_in(from, 2) ? BSVD_INT64 : BSVD_INT32;
    if (width_of(x.dtype) == 2 && one_in(from, 4))
        x.dtype = BSVD_FLOAT32;
    if (of->broadcasts && one_in(from, 2)) {
        const int dropped = draw_below(from, x.batch_dims + 1);
        x.batch_dims -= dropped;
        for (int d = 0; d < x.batch_dims; d++)
            x.batch_size[d] = one_in(from, 2) ? 1 : x.batch_size[d + dropped];
    }
    return x;
}

/* ---- Layouts ---- */

typedef struct axis {
    uint64_t size;
    int64_t *stride;
} axis;

/* Innermost first, for row-major order. Returns how many there are. */
static int axes_of(bsvd_batch *x, axis *axes) {
    int count = 0;
    axes[count++] = (axis){(uint64_t)x->cols, &x->col_stride};
    axes[count++] = (axis){(uint64_t)x->rows, &x->row_stride};
    for (int d = x->batch_dims - 1; d >= 0; d--)
        axes[count++] = (axis){(uint64_t)x->batch_size[d], &x->batch_stride[d]};
    return count;
}

static void tangle(source *from, bsvd_batch *x) {
    axis axes[MOST_AXES];
    for (int i = axes_of(x, axes) - 1; i >= 0; i--)
        *axes[i].stride = draw_below(from, 256) - 128;
    x->data = arena + ARENA_BYTES / 2 + draw_below(from, 256) * width_of(x->dtype);
}

/* The axes nest in any order, with gaps, in either direction. An input's may have no stride. */
static void lay_out(source *from, plan *p, slot *s, bool is_dense) {
    axis axes[MOST_AXES];
    const int count = axes_of(&s->batch, axes);
    const uint64_t width = (uint64_t)width_of(s->batch.dtype);
    const bool interleaves = p->spacing > 1 && !is_dense;
    uint64_t extent = interleaves ? p->spacing * 4 / width : 1, first = 0;
    for (int i = 0; i < count; i++) {
        const int other = is_dense ? i : i + draw_below(from, count - i);
        const axis next = axes[other];
        axes[other] = axes[i];
        const int twist = is_dense ? 0 : draw_below(from, 8);
        const uint64_t step = twist == 7 && !s->written ? 0 : extent + (twist == 6);
        const uint64_t reach = next.size > 0 ? step * (next.size - 1) : 0;
        *next.stride = (int64_t)(twist == 5 ? -step : step);
        first += twist == 5 ? reach : 0;
        extent += reach;
    }
    s->batch.data = pointer_at(p->unused + first * width);
    p->unused += interleaves ? 8 : (extent * width + 7) / 8 * 8;
}

/* ---- Settings and faults ---- */

static double draw_tolerance(source *from) {
    static const double values[] = {0, 1e-3, 0.5, 1, 1e300, 5e-324, -0.0};
    return values[draw_below(from, LENGTH(values))];
}

static void draw_settings(source *from, request *r, const plan *p) {
    r->context.size = one_in(from, 4) ? ABSENT_SIZE : sizeof r->context;
    r->context.threads = one_in(from, 16) ? INT32_MAX : draw_below(from, 3);
    r->context.isa = draw_below(from, 2) ? BSVD_ISA_PORTABLE : BSVD_ISA_DEFAULT;
    r->options.size = one_in(from, 4) ? ABSENT_SIZE : sizeof r->options;
    r->options.flags = (uint32_t)draw_below(from, 2 * BSVD_NO_CENTER);
    if (p->m != p->n)
        r->options.flags &= ~(uint32_t)BSVD_SIGNED;
    r->options.max_sweeps = one_in(from, 16) ? INT32_MAX : draw_below(from, 3);
    r->options.tie_rtol = draw_tolerance(from);
    r->options.pinv_rtol = draw_tolerance(from);
}

static size_t draw_struct_size(source *from) {
    return one_in(from, 2) ? (size_t)draw_any(from) : 8 * (size_t)draw_below(from, 12);
}

static void spoil_settings(source *from, request *r) {
    static const double bad_tolerances[] = {-1, NAN, INFINITY, -5e-324};
    const int32_t number = (int32_t)draw_any(from);
    int32_t *const numbers[] = {&r->context.backend, &r->context.device, &r->context.threads,
                                &r->context.isa, &r->options.max_sweeps};
    switch (draw_below(from, 7)) {
    case 0:
        *numbers[draw_below(from, LENGTH(numbers))] = number;
        break;
    case 1:
        r->options.flags ^= (uint32_t)number;
        break;
    case 2:
        r->context.size = draw_struct_size(from);
        break;
    case 3:
        r->options.size = draw_struct_size(from);
        break;
    case 4:
        r->tail = 1;
        break;
    case 5:
        r->context.stream = arena;
        break;
    default:
        *(number % 2 ? &r->options.tie_rtol : &r->options.pinv_rtol) =
            bad_tolerances[draw_below(from, LENGTH(bad_tolerances))];
    }
}

static void spoil_batch(source *from, request *r, slot *s) {
    bsvd_batch *x = &s->batch;
    const int d = draw_below(from, BSVD_MAX_BATCH_DIMS);
    const int64_t number = draw_any(from);
    int64_t *const numbers[] = {&x->rows,       &x->cols,       &x->batch_size[d],
                                &x->row_stride, &x->col_stride, &x->batch_stride[d]};
    const int kind = draw_below(from, 6 + LENGTH(numbers));
    if (kind == 0)
        s->present = false;
    else if (kind == 1)
        x->dtype = (int32_t)number;
    else if (kind == 2)
        x->batch_dims = (int32_t)number;
    else if (kind == 3)
        x->data = pointer_at((uintptr_t)number);
    else if (kind == 4)
        x->data = pointer_at((uintptr_t)x->data + (uintptr_t)number);
    else if (kind == 5)
        x->data = r->slots[draw_below(from, SLOT_COUNT)].batch.data;
    else
        *numbers[kind - 6] = number;
}

/* The library takes only its address, and its sizes from `lead` and the selection. */
static void shape_status(slot *status, const bsvd_batch *lead, int64_t sets) {
    bsvd_batch *x = &status->batch;
    *x = (bsvd_batch){
        .data = x->data, .dtype = BSVD_FLOAT32, .rows = sets, .cols = 1, .row_stride = 1};
    x->batch_dims = (int32_t)larger(0, smaller(lead->batch_dims, BSVD_MAX_BATCH_DIMS));
    memcpy(x->batch_size, lead->batch_size, sizeof x->batch_size);
    uint64_t stride = (uint64_t)sets;
    for (int d = x->batch_dims - 1; d >= 0; stride *= (uint64_t)x->batch_size[d--])
        x->batch_stride[d] = (int64_t)stride;
}

request draw_request(source *from) {
    request r = {.op = (operation)draw_below(from, OP_COUNT)};
    const int faults = one_in(from, 2) ? 1 + draw_below(from, MOST_FAULTS) : 0;
    plan p = draw_plan(from, r.op);
    draw_settings(from, &r, &p);

    slot *status = &r.slots[STATUS_SLOT];
    status->written = true;
    status->present = r.op != OP_MATMUL && one_in(from, 2);
    shape_status(status, &p.model, p.has_offsets || p.has_indices ? p.sets : 1);
    lay_out(from, &p, status, true);
    int count = 0;
    FOR_ALL_PARAMETERS(r.op, each) {
        slot *s = &r.slots[count++];
        s->written = each->role == OUTPUT;
        s->is_per_set = each->is_per_set;
        s->present = is_given(from, &p, r.op, each);
        s->batch = draw_shape(from, &p, r.op, each);
        if (p.is_tangled)
            tangle(from, &s->batch);
        else
            lay_out(from, &p, s, false);
    }
    for (int i = 0; i < faults; i++) {
        const int victim = draw_below(from, count + 2);
        if (victim > count)
            spoil_settings(from, &r);
        else
            spoil_batch(from, &r, victim == count ? status : &r.slots[victim]);
    }
    if (r.context.backend == BSVD_CUDA)
        r.context.backend = BSVD_CPU;
    shape_status(status, lead_batch(&r), sets_in_table(&r));
    status->present = status->present && status->batch.data;
    return r;
}

/* In or just outside the range from 0 to `limit`, at the end of a type's range, or any at all. */
static int64_t faulty_integer(rng *r, int64_t limit) {
    const int64_t near = rng_below(r, smaller(limit, INT32_MAX) + 4) - 2,
                  any = (int64_t)rng_bits(r);
    const int64_t choices[] = {
        near,      near,      near,      -1,        limit,
        INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX, near + (INT64_C(1) << 32),
        any};
    return choices[rng_below(r, LENGTH(choices))];
}

void draw_selection(source *from, const request *r) {
    const bsvd_batch *offsets = selection_member(r, ARG_OFFSETS);
    const bsvd_batch *indices = selection_member(r, ARG_INDICES);
    const int64_t rows = lead_batch(r)->rows, ends = sets_in_table(r) + 1;
    const int64_t limit = indices ? indices->rows * indices->cols : rows;
    rng random = rng_new((uint64_t)draw_below(from, 256), 0);
    const int in_offsets = 1 << draw_below(from, 6), in_indices = 1 << draw_below(from, 12);
    for (int64_t i = 0, at = 0; offsets && i < (int64_t)elements_in(offsets); i++) {
        at = i % ends ? smaller(at + rng_below(&random, 2 * limit / (ends - 1) + 2), limit) : 0;
        arena_put(offsets, i, rng_below(&random, in_offsets) ? at : faulty_integer(&random, limit));
    }
    for (int64_t i = 0; indices && i < (int64_t)elements_in(indices); i++)
        arena_put(indices, i,
                  rng_below(&random, in_indices) ? rng_below(&random, rows + 1) - 1
                                                 : faulty_integer(&random, rows));
}

void draw_workspace(source *from, bsvd_context *context, size_t needed) {
    const bool is_good = !one_in(from, 4);
    context->workspace = arena + ARENA_BYTES;
    context->workspace_bytes = needed;
    if (!is_good && one_in(from, 2))
        context->workspace_bytes += (size_t)draw_any(from);
    else if (!is_good)
        context->workspace =
            pointer_at((one_in(from, 2) ? (uintptr_t)arena : 0) + (uintptr_t)draw_any(from));
}
