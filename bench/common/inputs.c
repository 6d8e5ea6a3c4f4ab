#include "inputs.h"

#include "support/npy.h"

static void visit_file(const common_options *o, const char *path, input_visitor *visit,
                       void *state) {
    matrices stored;
    char message[NPY_MESSAGE_SIZE];
    if (!npy_read(path, &stored, message)) {
        visit(state, &(input){path, .problem = message});
        return;
    }
    for (int i = 0; i == 0 || i < o->dtype_count; i++) {
        input in = {path, .a = stored};
        matrices converted = {0};
        in.a.dtype = o->dtype_count > 0 ? o->dtypes[i] : stored.dtype;
        if (stored.rows == 0 || stored.cols == 0)
            in.problem = "its matrices have no entries";
        else if (in.a.dtype != stored.dtype)
            in.a = converted = matrices_converted(&stored, in.a.dtype);
        visit(state, &in);
        matrices_free(&converted);
    }
    matrices_free(&stored);
}

static range columns_of(const shape_range *shape, int64_t rows) {
    return shape->square ? (range){rows, rows} : shape->cols;
}

static void visit_shapes(const common_options *o, const scaled_family *f, bsvd_dtype dtype,
                         input_visitor *visit, void *state) {
    for (const shape_range *s = o->shapes; s < o->shapes + o->shape_count; s++)
        for (int64_t rows = s->rows.first; rows <= s->rows.last; rows++)
            for (range cols = columns_of(s, rows); cols.first <= cols.last; cols.first++) {
                const bool exists = f->kind < FAMILY_COUNT || rows == cols.first;
                visit(state, &(input){f->name,
                                      f,
                                      {NULL, dtype, 0, rows, cols.first},
                                      exists ? NULL : "this family has only square matrices"});
            }
}

matrices input_generate(const input *in, bool symmetric, int64_t count, int64_t seed) {
    const scaled_family *f = in->family;
    const matrices *a = &in->a;
    if (a->rows == a->cols && (symmetric || f->kind >= FAMILY_COUNT))
        return family_generate_symmetric(f->kind, f->scale, a->dtype, count, a->rows,
                                         (uint64_t)seed);
    return family_generate(f->kind, f->scale, a->dtype, count, a->rows, a->cols, (uint64_t)seed);
}

void inputs_visit(const common_options *o, input_visitor *visit, void *state) {
    static const bsvd_dtype BOTH[] = {BSVD_FLOAT32, BSVD_FLOAT64};
    for (int i = 0; i < o->file_count; i++)
        visit_file(o, o->files[i], visit, state);
    for (int i = 0; i < (o->dtype_count ? o->dtype_count : 2); i++)
        for (int f = 0; f < o->family_count; f++)
            visit_shapes(o, &o->families[f], o->dtype_count ? o->dtypes[i] : BOTH[i], visit, state);
}

static double length_of(range r) { return (double)(r.last - r.first + 1); }

double inputs_count(const common_options *o) {
    double shapes = 0;
    for (int i = 0; i < o->shape_count; i++)
        shapes += length_of(o->shapes[i].rows) * length_of(columns_of(&o->shapes[i], 1));
    const double generated = shapes * o->family_count;
    return o->dtype_count ? (o->file_count + generated) * o->dtype_count
                          : o->file_count + 2 * generated;
}
