#include "options.h"

#include "solvers.h"

#include <string.h>

#define DEFAULT_SHAPES "3x3,8x8,16x16,32x32"

static bool matches(const char *item, const char *name) {
    return strcmp(item, name) == 0 || strcmp(item, "all") == 0;
}

static void add_operation(const char *item, void *to) {
    selection *s = to;
    const int before = s->operation_count;
    for (const operation *op = OPERATIONS; op->name; op++)
        for (pass p = FORWARD; p <= (op->backward.function ? BOTH : FORWARD); p++) {
            char name[NAME_SIZE];
            snprintf(name, sizeof name, "%s%s", op->name, pass_suffix(p));
            if (matches(item, name)) {
                const int index = next_index("--operation", &s->operation_count);
                s->operations[index].op = op;
                s->operations[index].passes = p;
            }
        }
    if (s->operation_count == before)
        usage_error("--operation: there is no operation '%s'", item);
}

static void add_layout(const char *item, void *to) {
    selection *s = to;
    const layout *named = LAYOUTS;
    while (named->name && strcmp(item, named->name) != 0)
        named++;
    if (!named->name)
        usage_error("--layout: there is no layout '%s'", item);
    s->layouts[next_index("--layout", &s->layout_count)] = named;
}

static void add_count(const char *item, void *to) {
    selection *s = to;
    s->counts[next_index("--count", &s->count_count)] = parse_number("--count", item, 1, INT32_MAX);
}

static void add_section(const char *item, void *to) {
    uint64_t named = 0;
    for (int i = 0; SECTIONS[i].name; i++)
        named |= (uint64_t)matches(item, SECTIONS[i].name) << i;
    if (!named)
        usage_error("--section: there is no section '%s'", item);
    ((options *)to)->sections |= named;
}

static void add_peer(const char *item, void *to) {
    options *o = to;
    unsigned named = 0;
    for (int i = 0; SOLVERS[i]; i++)
        named |= (unsigned)(!SOLVERS[i]->is_bsvd && matches(item, SOLVERS[i]->name)) << i;
    if (!named && strcmp(item, "none") != 0)
        usage_error("--peers: this build has no peer '%s'", item);
    o->peers |= named;
    o->peers_chosen = true;
}

/* After a forgotten name, --save would take the next option or the first file of matrices. */
static const char *report_path(const char *path) {
    const char *suffix = strrchr(path, '.');
    if (!*path || *path == '-' || (suffix && strcasecmp(suffix, ".npy") == 0))
        usage_error("--save: expected a name for the JSON report, not '%s'", path);
    return path;
}

enum { SECTION = FIRST_OWN_OPTION, OPERATION, LAYOUT, COUNT, PEERS, TIME, MEMORY, SAVE };

/* clang-format off */
static const struct argp_option OPTIONS[] = {
    {"section", SECTION, "LIST", .doc = "all, or any of these:"},
    {"operation", OPERATION, "LIST", .doc = "all, or any of these; those marked * also come as "
                                            "NAME-backward and NAME-both (default: svd):"},
    {"layout", LAYOUT, "LIST", .doc = "any of these (default: row-major):"},
    {"count", COUNT, "LIST", .doc = "matrices in a batch (default: enough to fill the device)"},
    {"peers", PEERS, "LIST", .doc = "all (the default), none, or any that this build has:"},
    {"time", TIME, "N", .doc = "milliseconds of timed calls for each solver (default: 30)"},
    {"memory", MEMORY, "N", .doc = "MiB of data to work on (default: 1024 on a GPU, else 512)"},
    {"save", SAVE, "FILE", .doc = "print the table, and write the JSON to a file"},
    {0},
};
/* clang-format on */

static const char HELP[] =
    "Checks and times bsvd beside its peers. By default it runs every section. A file, "
    "--operation, --shape, --family, --layout or --count chooses cases of your own instead, which "
    "are Gaussian matrices of " DEFAULT_SHAPES " unless you say otherwise. A file holds an array "
    "of shape (..., rows, cols), which is repeated to fill the batch. A LIST is separated by "
    "commas.\v"
    "Exit code: 0 all right; 1 a wrong result of bsvd; 2 bad usage or input; 3 could not run.";

static error_t parse_option(int key, char *value, struct argp_state *state) {
    options *o = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &o->own.common;
    else if (key == SECTION || key == PEERS)
        parse_list(value, key == SECTION ? add_section : add_peer, o);
    else if (key == OPERATION || key == LAYOUT || key == COUNT)
        parse_list(value,
                   key == OPERATION ? add_operation
                   : key == LAYOUT  ? add_layout
                                    : add_count,
                   &o->own);
    else if (key == TIME)
        o->milliseconds = parse_number("--time", value, 1, 60000);
    else if (key == MEMORY)
        o->mebibytes = parse_number("--memory", value, 1, 1 << 20);
    else if (key == SAVE)
        o->save = report_path(value);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* Adds the names that an option takes to its line of --help. */
static char *list_names(int key, const char *text, void *unused) {
    (void)unused;
    char *help = (char *)text;
    size_t length;
    FILE *to = key >= SECTION && key <= PEERS ? open_memstream(&help, &length) : NULL;
    if (!to)
        return help;
    fputs(text, to);
    for (const section *s = SECTIONS; key == SECTION && s->name; s++)
        if (s == SECTIONS || strcmp(s->name, s[-1].name) != 0)
            fprintf(to, " %s", s->name);
    for (const operation *op = OPERATIONS; key == OPERATION && op->name; op++)
        fprintf(to, " %s%s", op->name, op->backward.function ? "*" : "");
    for (const layout *l = LAYOUTS; key == LAYOUT && l->name; l++)
        fprintf(to, " %s", l->name);
    for (int i = 0; key == PEERS && SOLVERS[i]; i++)
        if (!SOLVERS[i]->is_bsvd)
            fprintf(to, " %s", SOLVERS[i]->name);
    fclose(to);
    return help;
}

/* Where nothing was chosen: the SVD, row-major, in a batch that fills the device. */
static void fill_defaults(selection *s) {
    if (s->operation_count == 0)
        add_operation("svd", s);
    if (s->layout_count == 0)
        add_layout("row-major", s);
    if (s->count_count == 0)
        s->counts[s->count_count++] = 0;
    if (s->common.shape_count > 0 && s->common.family_count == 0)
        add_family("gaussian", &s->common);
}

void options_parse(int argc, char **argv, options *o) {
    static const struct argp PARSER = {OPTIONS, parse_option,   "[FILE.npy]...",
                                       HELP,    COMMON_OPTIONS, .help_filter = list_names};
    *o = (options){.milliseconds = 30};
    argp_parse(&PARSER, argc, argv, 0, NULL, o);
    selection *own = &o->own;
    common_options *c = &own->common;
    if (!o->peers_chosen)
        add_peer("all", o);
    if (c->json && o->save)
        usage_error("--save goes with the table; with --json, redirect the output");
    const bool varied = own->operation_count + own->layout_count + own->count_count > 0;
    if (c->shape_count == 0 && (c->family_count > 0 || (varied && c->file_count == 0)))
        parse_list(DEFAULT_SHAPES, add_shape, c);
    if (c->shape_count + c->file_count == 0 && !o->sections)
        add_section("all", o);
    for (int i = 0; i < own->operation_count; i++)
        if (own->operations[i].op->symmetric)
            add_symmetric_families(c);
    fill_defaults(own);
}

selection options_section(const options *o, const section *line) {
    selection s = {.common = o->own.common};
    s.common.file_count = s.common.shape_count = s.common.family_count = 0;
    parse_list(line->operations, add_operation, &s);
    parse_list(line->shapes, add_shape, &s.common);
    if (line->layouts)
        parse_list(line->layouts, add_layout, &s);
    if (line->counts)
        parse_list(line->counts, add_count, &s);
    if (line->dtypes && s.common.dtype_count == 0)
        parse_list(line->dtypes, add_dtype, &s.common);
    fill_defaults(&s);
    return s;
}
