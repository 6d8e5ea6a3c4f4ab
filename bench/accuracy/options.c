#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_SHAPES "3x3,9x3,8x8,16x16,32x32"
#define DEFAULT_FAMILIES "gaussian,geometric,graded"
#define SWEEP_SHAPES "1-32x1-32"

void options_print_help(void) {
    fputs("Usage: bsvd-accuracy [OPTION]... [FILE.npy]...\n"
          "\n"
          "Runs batches of matrices through bsvd, LAPACK's gesvd and, given a GPU, cuSOLVER, and\n"
          "checks bsvd against its accuracy bounds. A file holds an array of shape\n"
          "(..., rows, cols). Without a file, or with --shape, --family or --sweep, it generates\n"
          "matrices.\n"
          "\n"
          "  --shape LIST     ROWSxCOLS, where either may be a range, as in 1-8x3\n"
          "                   (default: " DEFAULT_SHAPES ")\n"
          "  --family LIST    names from below, or all (default: " DEFAULT_FAMILIES ")\n"
          "  --count N        matrices in a generated batch (default: fewer for larger shapes)\n"
          "  --seed N         for the generated matrices (default: 1)\n"
          "  --dtype LIST     float32, float64 (default: both, and for a file its own)\n"
          "  --device LIST    cpu, cpu:ISA, cuda, cuda:N, or all for the CPU and every GPU\n"
          "                   (default: the CPU, and GPU 0 if there is one)\n"
          "  --threads N      bsvd's CPU threads; 0 is the library's default (default: 1)\n"
          "  --repeat-to N    time bsvd on the batch repeated to N matrices\n"
          "                   (default: 256 MiB of input on a GPU, no repeats on the CPU;\n"
          "                   1 times the batch as it is)\n"
          "  --max-sweeps N   bsvd's Jacobi sweep limit (default: the library's)\n"
          "  --summary        judge only, with no times or GPU peers, and print one line for\n"
          "                   each family or file\n"
          "  --sweep          the same as --shape " SWEEP_SHAPES " --summary\n"
          "  --json           print JSON in place of the table\n"
          "  -h, --help       print this\n"
          "\n"
          "A LIST is separated by commas. Families marked * also come scaled near underflow and\n"
          "overflow, as NAME-tiny and NAME-huge:",
          stdout);
    for (int kind = 0; kind < FAMILY_COUNT; kind++)
        printf("%s%s%s", kind % 6 == 0 ? "\n  " : " ", family_name((family)kind),
               family_is_spectrum((family)kind) ? "*" : "");
    puts("\n\n"
         "Exit code: 0 all bounds met; 1 a bound missed; 2 bad usage or input; 3 could not run.");
}

bool usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("bsvd-accuracy: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\nTry 'bsvd-accuracy --help'.\n", stderr);
    va_end(arguments);
    return false;
}

bool parse_number(const char **text, range allowed, int64_t *value) {
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *value = strtoll(*text, &end, 10);
    *text = end;
    return errno == 0 && *value >= allowed.first && *value <= allowed.last;
}

bool parse_list(const char *list, bool (*add)(const char *item, void *to), void *to) {
    char *copy = checked_alloc(1, strlen(list) + 1);
    memcpy(copy, list, strlen(list) + 1);
    bool ok = true;
    for (char *item = copy, *next; ok && item; item = next) {
        next = strchr(item, ',');
        if (next)
            *next++ = '\0';
        ok = add(item, to);
    }
    free(copy);
    return ok;
}

static bool parse_range(const char **text, range *sizes) {
    if (!parse_number(text, (range){1, INT32_MAX}, &sizes->first))
        return false;
    sizes->last = sizes->first;
    if (**text != '-')
        return true;
    (*text)++;
    return parse_number(text, (range){sizes->first, INT32_MAX}, &sizes->last);
}

static bool add_shape(const char *item, void *to) {
    options *o = to;
    if (o->shape_count == MAX_SHAPES)
        return usage_error("--shape: at most %d items; use ranges, as in 1-8x3", MAX_SHAPES);
    shape_range *shape = &o->shapes[o->shape_count++];
    const char *at = item;
    if (parse_range(&at, &shape->rows) && *at++ == 'x' && parse_range(&at, &shape->cols) && !*at)
        return true;
    return usage_error("--shape: expected sizes of 1 or more, as in 9x3 or 1-8x3, not '%s'", item);
}

static void choose_family(options *o, const scaled_family *choice) {
    for (int i = 0; i < o->family_count; i++)
        if (strcmp(o->families[i].name, choice->name) == 0)
            return;
    o->families[o->family_count++] = *choice;
}

static bool add_family(const char *item, void *to) {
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

static bool add_dtype(const char *item, void *to) {
    options *o = to;
    const bsvd_dtype dtype = strcmp(item, "float32") == 0 ? BSVD_FLOAT32 : BSVD_FLOAT64;
    if (strcmp(item, dtype_name(dtype)) != 0)
        return usage_error("--dtype: expected float32 or float64, not '%s'", item);
    if (o->dtype_count == 0 || (o->dtype_count == 1 && o->dtypes[0] != dtype))
        o->dtypes[o->dtype_count++] = dtype;
    return true;
}

/* One option. Exactly one of `flag`, `text`, `add` and `number` says what it sets. */
typedef struct option {
    const char *name;
    bool *flag;
    const char **text;
    bool (*add)(const char *item, void *to);
    int64_t *number;
    range allowed;
} option;

static bool apply(const option *spec, const char *value, options *o) {
    if (spec->flag) {
        *spec->flag = true;
        return !value || usage_error("%s takes no value", spec->name);
    }
    if (!value)
        return usage_error("%s needs a value", spec->name);
    if (spec->add)
        return parse_list(value, spec->add, o);
    if (spec->text) {
        *spec->text = value;
        return true;
    }
    const char *at = value;
    if (parse_number(&at, spec->allowed, spec->number) && !*at)
        return true;
    return usage_error("%s: expected a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                       spec->name, spec->allowed.first, spec->allowed.last, value);
}

static bool fill_defaults(options *o, bool sweep) {
    o->summary |= sweep;
    if (o->summary && o->repeat_to)
        return usage_error("--repeat-to is for timing, which --summary and --sweep leave out");
    if (o->file_count > 0 && o->shape_count == 0 && o->family_count == 0 && !sweep)
        return o->count == 0 || usage_error("--count is for generated matrices; to time a file "
                                            "on a larger batch, use --repeat-to");
    return (o->shape_count > 0 ||
            parse_list(sweep ? SWEEP_SHAPES : DEFAULT_SHAPES, add_shape, o)) &&
           (o->family_count > 0 || parse_list(DEFAULT_FAMILIES, add_family, o));
}

bool options_parse(int argc, char **argv, options *out) {
    *out = (options){.files = checked_alloc(argc, sizeof(char *)), .seed = 1, .threads = 1};
    bool sweep = false, only_files = false;
    const range batch_sizes = {1, INT32_MAX};
    const option specs[] = {
        {"--shape", .add = add_shape},
        {"--family", .add = add_family},
        {"--dtype", .add = add_dtype},
        {"--device", .text = &out->device},
        {"--count", .number = &out->count, .allowed = batch_sizes},
        {"--repeat-to", .number = &out->repeat_to, .allowed = batch_sizes},
        {"--seed", .number = &out->seed, .allowed = {0, INT64_MAX}},
        {"--threads", .number = &out->threads, .allowed = {0, INT32_MAX}},
        {"--max-sweeps", .number = &out->max_sweeps, .allowed = {1, INT32_MAX}},
        {"--summary", .flag = &out->summary},
        {"--sweep", .flag = &sweep},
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
        const size_t length = strcspn(word, "=");
        const option *spec = specs;
        while (spec->name && (strncmp(spec->name, word, length) != 0 || spec->name[length]))
            spec++;
        if (!spec->name)
            return usage_error("there is no option '%s'", word);
        const char *value = word[length] ? word + length + 1 : NULL;
        if (!value && !spec->flag && i + 1 < argc)
            value = argv[++i];
        if (!apply(spec, value, out))
            return false;
    }
    return out->help || fill_defaults(out, sweep);
}
