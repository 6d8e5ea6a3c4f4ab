#include "options.h"

#include <ctype.h>
#include <err.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
    exit(EXIT_BAD_INPUT);
}

/* Reads a decimal number from the start of `*text`, and steps over it. */
static bool read_number(const char **text, int64_t least, int64_t most, int64_t *value) {
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *value = strtoll(*text, &end, 10);
    *text = end;
    return errno == 0 && *value >= least && *value <= most;
}

int64_t parse_number(const char *option, const char *text, int64_t least, int64_t most) {
    const char *at = text;
    int64_t value;
    if (!read_number(&at, least, most, &value) || *at)
        usage_error("%s: expected a whole number from %" PRId64 " to %" PRId64 ", not '%s'", option,
                    least, most, text);
    return value;
}

void parse_list(const char *list, item_adder *add, void *to) {
    for (char *rest = strdupa(list); rest;)
        add(strsep(&rest, ","), to);
}

int next_index(const char *option, int *count) {
    if (*count == MAX_ITEMS)
        usage_error("%s: at most %d items", option, MAX_ITEMS);
    return (*count)++;
}

static bool read_range(const char **text, range *sizes) {
    if (!read_number(text, 1, INT32_MAX, &sizes->first))
        return false;
    sizes->last = sizes->first;
    if (**text != '-')
        return true;
    (*text)++;
    return read_number(text, sizes->first, INT32_MAX, &sizes->last);
}

void add_shape(const char *item, void *to) {
    common_options *o = to;
    shape_range *shape = &o->shapes[next_index("--shape", &o->shape_count)];
    const char *at = item;
    if (read_range(&at, &shape->rows) && *at++ == 'x') {
        shape->square = strcmp(at, "same") == 0;
        if (shape->square || (read_range(&at, &shape->cols) && !*at))
            return;
    }
    usage_error("--shape: expected sizes of 1 or more, as in 9x3 or 1-8x3, not '%s'", item);
}

static void add_family_once(common_options *o, const scaled_family *f) {
    for (int i = 0; i < o->family_count; i++)
        if (strcmp(o->families[i].name, f->name) == 0)
            return;
    o->families[o->family_count++] = *f;
}

/* Steps over the families that are for bench/sweeps.py alone. */
static family next_family(family kind) {
    return kind + 1 == FAMILY_COUNT ? FAMILY_END + 1 : kind + 1;
}

static bool add_families(common_options *o, const char *item, family last) {
    bool found = false;
    for (family kind = 0; kind <= last; kind = next_family(kind))
        for (int scale = 0; scale < (family_is_spectrum(kind) ? SCALE_COUNT : 1); scale++) {
            scaled_family f = {kind, (family_scale)scale, ""};
            snprintf(f.name, sizeof f.name, "%s%s", family_name(kind),
                     family_scale_suffix(f.scale));
            if (strcmp(item, f.name) == 0 || strcmp(item, "all") == 0) {
                add_family_once(o, &f);
                found = true;
            }
        }
    return found;
}

void add_family(const char *item, void *to) {
    const bool all = strcmp(item, "all") == 0;
    ((common_options *)to)->all_families |= all;
    if (!add_families(to, item, all ? FAMILY_COUNT - 1 : FAMILY_SEMIDEFINITE))
        usage_error("--family: there is no family '%s'", item);
}

void add_symmetric_families(common_options *o) {
    if (o->all_families)
        add_families(o, "all", FAMILY_SEMIDEFINITE);
}

void add_dtype(const char *item, void *to) {
    common_options *o = to;
    const bsvd_dtype dtype = strcmp(item, "float32") == 0 ? BSVD_FLOAT32 : BSVD_FLOAT64;
    if (strcmp(item, "all") == 0)
        parse_list("float32,float64", add_dtype, to);
    else if (strcmp(item, dtype_name(dtype)) != 0)
        usage_error("--dtype: expected float32 or float64, not '%s'", item);
    else if (o->dtype_count == 0 || (o->dtype_count == 1 && o->dtypes[0] != dtype))
        o->dtypes[o->dtype_count++] = dtype;
}

enum { SHAPE = 256, FAMILY, DTYPE, DEVICE, THREADS, SEED, JSON };

/* clang-format off */
static const struct argp_option OPTIONS[] = {
    {"shape", SHAPE, "LIST", .doc = "ROWSxCOLS; either may be a range, as in 1-8x3 or 2-64xsame"},
    {"family", FAMILY, "LIST", .doc = "all, or any of these; those marked * also come scaled near "
                                      "underflow and overflow, as NAME-tiny and NAME-huge:"},
    {"dtype", DTYPE, "LIST", .doc = "float32, float64 or all (default: both; for a file, its own)"},
    {"device", DEVICE, "LIST", .doc = "cpu, cpu:ISA, cuda, cuda:N, or all for the CPU and every "
                                      "GPU (default: the CPU, and GPU 0 if there is one)"},
    {"threads", THREADS, "N", .doc = "bsvd's CPU threads; 0 is the library's default (default: 1)"},
    {"seed", SEED, "N", .doc = "for the generated matrices (default: 1)"},
    {"json", JSON, .doc = "print JSON in place of the table"},
    {NULL, 'h', .flags = OPTION_HIDDEN},
    {0},
};
/* clang-format on */

static error_t parse_option(int key, char *value, struct argp_state *state) {
    common_options *o = state->input;
    if (key == ARGP_KEY_INIT) {
        argp_err_exit_status = EXIT_BAD_INPUT;
        o->seed = o->threads = 1;
    } else if (key == ARGP_KEY_ARGS) {
        o->files = state->argv + state->next;
        o->file_count = state->argc - state->next;
    } else if (key == SHAPE || key == FAMILY || key == DTYPE)
        parse_list(value, key == SHAPE ? add_shape : key == FAMILY ? add_family : add_dtype, o);
    else if (key == DEVICE)
        o->devices = value;
    else if (key == THREADS)
        o->threads = parse_number("--threads", value, 0, INT32_MAX);
    else if (key == SEED)
        o->seed = parse_number("--seed", value, 0, INT64_MAX);
    else if (key == JSON)
        o->json = true;
    else if (key == 'h')
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static char *list_families(int key, const char *text, void *unused) {
    (void)unused;
    char *help = (char *)text;
    size_t length;
    FILE *to = key == FAMILY ? open_memstream(&help, &length) : NULL;
    if (to) {
        fputs(text, to);
        for (family kind = 0; kind <= FAMILY_SEMIDEFINITE; kind = next_family(kind))
            fprintf(to, " %s%s", family_name(kind), family_is_spectrum(kind) ? "*" : "");
        fclose(to);
    }
    return help;
}

static const struct argp PARSER = {OPTIONS, parse_option, .help_filter = list_families};
const struct argp_child COMMON_OPTIONS[] = {{.argp = &PARSER}, {0}};
