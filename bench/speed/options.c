#include "options.h"

#include "contenders.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_SHAPES "3x3,8x8,16x16,32x32"
enum { DEFAULT_MILLISECONDS = 30 };

const char PROGRAM_NAME[] = "bsvd-speed";

static void print_names(void) {
    puts("\nSections:");
    for (const section *s = SECTIONS; s->name; s++)
        if (s->title)
            printf("  %-10s %s\n", s->name, s->title);
    fputs("\nOperations. Those marked * also come as NAME-backward and NAME-both:", stdout);
    for (const operation *op = OPERATIONS; op->name; op++)
        printf("%s%s%s", (op - OPERATIONS) % 6 == 0 ? "\n  " : " ", op->name,
               op->backward ? "*" : "");
    fputs("\nLayouts:\n ", stdout);
    for (const arrangement *a = ARRANGEMENTS; a->name; a++)
        printf(" %s", a->name);
    fputs("\nPeers in this build:\n ", stdout);
    for (const contender *c = CONTENDERS; c->name; c++)
        if (!c->ours)
            printf(" %s", c->name);
    putchar('\n');
}

void options_print_help(void) {
    printf(
        "Usage: bsvd-speed [OPTION]... [FILE.npy]...\n"
        "\n"
        "Checks and times bsvd beside its peers. By default it runs every section. A file,\n"
        "--operation, --shape, --family, --layout or --count chooses cases of your own instead. A\n"
        "file holds an array of shape (..., rows, cols), which is repeated to fill the batch.\n"
        "\n"
        "  --section LIST    names from below, or all\n"
        "  --operation LIST  names from below, or all (default: svd)\n"
        "  --shape LIST      ROWSxCOLS, where either may be a range, as in 1-8x3 or 2-64xsame\n"
        "                    (default: " DEFAULT_SHAPES ")\n"
        "  --family LIST     names from below, or all (default: gaussian)\n"
        "  --layout LIST     names from below (default: row-major)\n"
        "  --count LIST      matrices in a batch (default: enough to fill the device)\n"
        "  --dtype LIST      float32, float64 or all (default: both, a section's, or a file's)\n"
        "  --device LIST     cpu, cpu:ISA, cuda, cuda:N, or all for the CPU and every GPU\n"
        "                    (default: the CPU, and GPU 0 if there is one)\n"
        "  --threads N       bsvd's CPU threads; 0 is the library's default (default: 1)\n"
        "  --peers LIST      names from below, all or none (default: all)\n"
        "  --time N          milliseconds of timed calls for each contender (default: %d)\n"
        "  --memory N        MiB of data to work on (default: 1024 on a GPU, 512 on the CPU)\n"
        "  --seed N          for the generated matrices (default: 1)\n"
        "  --json            print JSON in place of the table\n"
        "  --save FILE       print the table, and write the JSON to a file\n"
        "  -h, --help        print this\n",
        DEFAULT_MILLISECONDS);
    print_names();
    print_families();
    puts("\nExit code: 0 all right; 1 a wrong result of bsvd; 2 bad usage or input; 3 could not "
         "run.");
}

static bool has_room(const char *name, int items) {
    return items < MAX_ITEMS || usage_error("%s: at most %d items", name, MAX_ITEMS);
}

static bool add_operation(const char *item, void *to) {
    selection *s = to;
    const int before = s->operation_count;
    for (const operation *op = OPERATIONS; op->name; op++)
        for (pass p = FORWARD; p <= (op->backward ? BOTH : FORWARD); p++) {
            const size_t length = strlen(op->name);
            if (strcmp(item, "all") == 0 || (strncmp(item, op->name, length) == 0 &&
                                             strcmp(item + length, pass_suffix(p)) == 0)) {
                if (!has_room("--operation", s->operation_count))
                    return false;
                s->operations[s->operation_count].op = op;
                s->operations[s->operation_count++].passes = p;
            }
        }
    return s->operation_count > before ||
           usage_error("--operation: there is no operation '%s'", item);
}

static bool add_layout(const char *item, void *to) {
    selection *s = to;
    if (!has_room("--layout", s->layout_count))
        return false;
    for (const arrangement *a = ARRANGEMENTS; a->name; a++)
        if (strcmp(item, a->name) == 0) {
            s->layouts[s->layout_count++] = a;
            return true;
        }
    return usage_error("--layout: there is no layout '%s'", item);
}

static bool add_count(const char *item, void *to) {
    selection *s = to;
    return has_room("--count", s->count_count) &&
           option_apply(&(option){"--count", .number = &s->counts[s->count_count++],
                                  .allowed = {1, INT32_MAX}},
                        item);
}

static bool add_section(const char *item, void *to) {
    uint64_t named = 0;
    for (int i = 0; SECTIONS[i].name; i++)
        if (strcmp(item, SECTIONS[i].name) == 0 || strcmp(item, "all") == 0)
            named |= (uint64_t)1 << i;
    *(uint64_t *)to |= named;
    return named || usage_error("--section: there is no section '%s'", item);
}

static bool add_peer(const char *item, void *to) {
    unsigned named = 0;
    for (int i = 0; CONTENDERS[i].name; i++)
        if (!CONTENDERS[i].ours &&
            (strcmp(item, CONTENDERS[i].name) == 0 || strcmp(item, "all") == 0))
            named |= 1u << i;
    options *o = to;
    o->peers |= named;
    o->peers_chosen = true;
    return named || strcmp(item, "none") == 0 ||
           usage_error("--peers: this build has no peer '%s'", item);
}

/* Where nothing was chosen: the SVD, row-major, in a batch that fills the device. */
static void fill_defaults(selection *s) {
    if (s->operation_count == 0)
        add_operation("svd", s);
    if (s->layout_count == 0)
        s->layouts[s->layout_count++] = ARRANGEMENTS;
    if (s->count_count == 0)
        s->counts[s->count_count++] = 0;
    if (s->chosen.shape_count > 0 && s->chosen.family_count == 0)
        add_family("gaussian", &s->chosen);
}

/* After a forgotten name, --save would take the next option or the first file of matrices. */
static bool names_a_report(const char *path) {
    const char *suffix = strrchr(path, '.');
    return *path && *path != '-' && !(suffix && strcasecmp(suffix, ".npy") == 0);
}

bool options_parse(int argc, char **argv, options *out) {
    *out = (options){.milliseconds = DEFAULT_MILLISECONDS};
    selection *own = &out->own;
    choices *c = &own->chosen;
    const option table[] = {
        {"--section", .add = add_section, .to = &out->sections},
        {"--operation", .add = add_operation, .to = own},
        {"--layout", .add = add_layout, .to = own},
        {"--count", .add = add_count, .to = own},
        {"--peers", .add = add_peer, .to = out},
        {"--time", .number = &out->milliseconds, .allowed = {1, 60000}},
        {"--memory", .number = &out->mebibytes, .allowed = {1, 1 << 20}},
        {"--save", .text = &out->save},
        {.name = NULL},
    };
    if (!choices_parse(argc, argv, table, c))
        return false;
    if (!out->peers_chosen)
        add_peer("all", out);
    if (out->save && !names_a_report(out->save))
        return usage_error("--save: expected a name for the JSON report, not '%s'", out->save);
    if (c->json && out->save)
        return usage_error("--save goes with the table; with --json, redirect the output");
    const bool varied = own->operation_count + own->layout_count + own->count_count > 0;
    if (c->shape_count == 0 && (c->family_count > 0 || (varied && c->file_count == 0)))
        parse_list(DEFAULT_SHAPES, add_shape, c);
    if (c->shape_count + c->file_count == 0 && !out->sections)
        add_section("all", &out->sections);
    fill_defaults(own);
    return true;
}

selection options_section(const options *o, const section *line) {
    selection s = {.chosen = o->own.chosen};
    s.chosen.file_count = s.chosen.shape_count = s.chosen.family_count = 0;
    parse_list(line->operations, add_operation, &s);
    parse_list(line->shapes, add_shape, &s.chosen);
    if (line->layouts)
        parse_list(line->layouts, add_layout, &s);
    if (line->counts)
        parse_list(line->counts, add_count, &s);
    if (line->dtypes && s.chosen.dtype_count == 0)
        parse_list(line->dtypes, add_dtype, &s.chosen);
    fill_defaults(&s);
    return s;
}
