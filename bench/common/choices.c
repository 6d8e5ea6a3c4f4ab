#include "choices.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool parse_range(const char **text, range *sizes) {
    if (!parse_number(text, (range){1, INT32_MAX}, &sizes->first))
        return false;
    sizes->last = sizes->first;
    if (**text != '-')
        return true;
    (*text)++;
    return parse_number(text, (range){sizes->first, INT32_MAX}, &sizes->last);
}

bool add_shape(const char *item, void *to) {
    choices *o = to;
    if (o->shape_count == MAX_SHAPES)
        return usage_error("--shape: at most %d items; use ranges, as in 1-8x3", MAX_SHAPES);
    shape_range *shape = &o->shapes[o->shape_count++];
    const char *at = item;
    if (parse_range(&at, &shape->rows) && *at++ == 'x') {
        shape->square = strcmp(at, "same") == 0;
        if (shape->square || (parse_range(&at, &shape->cols) && !*at))
            return true;
    }
    return usage_error("--shape: expected sizes of 1 or more, as in 9x3 or 1-8x3, not '%s'", item);
}

static void choose_family(choices *o, const scaled_family *choice) {
    for (int i = 0; i < o->family_count; i++)
        if (strcmp(o->families[i].name, choice->name) == 0)
            return;
    o->families[o->family_count++] = *choice;
}

bool add_family(const char *item, void *to) {
    bool found = false;
    for (int kind = 0; kind < FAMILY_COUNT; kind++)
        for (int scale = 0; scale < (family_is_spectrum((family)kind) ? SCALE_COUNT : 1); scale++) {
            scaled_family choice = {(family)kind, (family_scale)scale, ""};
            snprintf(choice.name, sizeof choice.name, "%s%s", family_name(choice.kind),
                     family_scale_suffix(choice.scale));
            if (strcmp(item, choice.name) == 0 || strcmp(item, "all") == 0) {
                choose_family(to, &choice);
                found = true;
            }
        }
    return found || usage_error("--family: there is no family '%s'", item);
}

bool add_dtype(const char *item, void *to) {
    if (strcmp(item, "all") == 0)
        return parse_list("float32,float64", add_dtype, to);
    choices *o = to;
    const bsvd_dtype dtype = strcmp(item, "float32") == 0 ? BSVD_FLOAT32 : BSVD_FLOAT64;
    if (strcmp(item, dtype_name(dtype)) != 0)
        return usage_error("--dtype: expected float32 or float64, not '%s'", item);
    if (o->dtype_count == 0 || (o->dtype_count == 1 && o->dtypes[0] != dtype))
        o->dtypes[o->dtype_count++] = dtype;
    return true;
}

void print_families(void) {
    fputs("\nA LIST is separated by commas. Families marked * also come scaled near underflow and\n"
          "overflow, as NAME-tiny and NAME-huge:",
          stdout);
    for (int kind = 0; kind < FAMILY_COUNT; kind++)
        printf("%s%s%s", kind % 6 == 0 ? "\n  " : " ", family_name((family)kind),
               family_is_spectrum((family)kind) ? "*" : "");
    putchar('\n');
}

bool choices_parse(int argc, char **argv, const option *own, choices *out) {
    *out = (choices){.files = checked_alloc(argc, sizeof(char *)), .seed = 1, .threads = 1};
    bool only_files = false;
    const option shared[] = {
        {"--shape", .add = add_shape, .to = out},
        {"--family", .add = add_family, .to = out},
        {"--dtype", .add = add_dtype, .to = out},
        {"--device", .text = &out->device},
        {"--seed", .number = &out->seed, .allowed = {0, INT64_MAX}},
        {"--threads", .number = &out->threads, .allowed = {0, INT32_MAX}},
        {"--json", .flag = &out->json},
        {"--help", .flag = &out->help},
        {"-h", .flag = &out->help},
        {"--", .flag = &only_files},
        {.name = NULL},
    };
    for (int i = 1; i < argc && !out->help; i++) {
        const char *word = argv[i];
        if (only_files || word[0] != '-') {
            out->files[out->file_count++] = word;
            continue;
        }
        const option *spec = option_find(shared, word);
        if (!spec)
            spec = option_find(own, word);
        if (!spec)
            return usage_error("there is no option '%s'", word);
        const char *equals = strchr(word, '='), *value = equals ? equals + 1 : NULL;
        if (!value && !spec->flag && i + 1 < argc)
            value = argv[++i];
        if (!option_apply(spec, value))
            return false;
    }
    return true;
}

static range columns_of(const shape_range *shape, int64_t rows) {
    return shape->square ? (range){rows, rows} : shape->cols;
}

static void visit_shapes(const choices *c, const scaled_family *f, bsvd_dtype dtype,
                         batch_visitor *visit, void *state) {
    for (const shape_range *s = c->shapes; s < c->shapes + c->shape_count; s++)
        for (int64_t rows = s->rows.first; rows <= s->rows.last; rows++)
            for (range cols = columns_of(s, rows); cols.first <= cols.last; cols.first++)
                visit(state, f, (matrices){NULL, dtype, 0, rows, cols.first});
}

void choices_generate(const choices *c, batch_visitor *visit, void *state) {
    static const bsvd_dtype BOTH[] = {BSVD_FLOAT32, BSVD_FLOAT64};
    for (int i = 0; i < (c->dtype_count ? c->dtype_count : 2); i++)
        for (int f = 0; f < c->family_count; f++)
            visit_shapes(c, &c->families[f], c->dtype_count ? c->dtypes[i] : BOTH[i], visit, state);
}

static double range_length(range r) { return (double)(r.last - r.first + 1); }

int64_t choices_batch_count(const choices *c) {
    double shapes = 0;
    for (int i = 0; i < c->shape_count; i++)
        shapes += range_length(c->shapes[i].rows) * range_length(columns_of(&c->shapes[i], 1));
    const double files = c->file_count * (c->dtype_count ? c->dtype_count : 1);
    return (int64_t)fmin(files + shapes * c->family_count * (c->dtype_count ? c->dtype_count : 2),
                         0x1p62);
}
