#include "options.h"

#include <string.h>

#define DEFAULT_SHAPES "3x3,9x3,8x8,16x16,32x32"
#define EIGH_SHAPES "3x3,4x4,8x8,16x16,32x32"
#define DEFAULT_FAMILIES "gaussian,geometric,graded"
#define SWEEP_SHAPES "1-32x1-32"

enum { OPERATION = FIRST_OWN_OPTION, COUNT, REPEAT_TO, MAX_SWEEPS, SUMMARY, SWEEP };

/* clang-format off */
static const struct argp_option OPTIONS[] = {
    {"operation", OPERATION, "NAME", .doc = "svd (the default), or eigh of each lower triangle"},
    {"count", COUNT, "N", .doc = "matrices in a generated batch (default: fewer if they are large)"},
    {"repeat-to", REPEAT_TO, "N", .doc = "time bsvd on the batch repeated to at least N matrices "
                                         "(default: 256 MiB of input on a GPU, and 1 on the CPU)"},
    {"max-sweeps", MAX_SWEEPS, "N", .doc = "Jacobi's sweep limit (default: the library's)"},
    {"summary", SUMMARY, .doc = "no times or GPU peers, and one line for each family or file"},
    {"sweep", SWEEP, .doc = "the same as --shape " SWEEP_SHAPES " --summary; for eigh, the squares"},
    {0},
};
/* clang-format on */

static const char HELP[] =
    "Runs batches of matrices through bsvd, LAPACK and, given a GPU, cuSOLVER, and checks "
    "bsvd against its accuracy bounds. A file holds an array of shape (..., rows, cols). Without a "
    "file, or with --shape, --family or --sweep, it generates matrices: by "
    "default " DEFAULT_FAMILIES " at " DEFAULT_SHAPES ". A LIST is separated by commas.\v"
    "Exit code: 0 all bounds met; 1 a bound missed; 2 bad usage or input; 3 could not run.";

static error_t parse_option(int key, char *value, struct argp_state *state) {
    options *o = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &o->common;
    else if (key == OPERATION && strcmp(value, "svd") != 0 && strcmp(value, "eigh") != 0)
        usage_error("--operation: expected svd or eigh, not '%s'", value);
    else if (key == OPERATION)
        o->eigh = strcmp(value, "eigh") == 0;
    else if (key == COUNT)
        o->count = parse_number("--count", value, 1, INT32_MAX);
    else if (key == REPEAT_TO)
        o->repeat_to = parse_number("--repeat-to", value, 1, INT32_MAX);
    else if (key == MAX_SWEEPS)
        o->max_sweeps = (int32_t)parse_number("--max-sweeps", value, 1, INT32_MAX);
    else if (key == SUMMARY)
        o->summary = true;
    else if (key == SWEEP)
        o->summary = o->sweep = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

void options_parse(int argc, char **argv, options *o) {
    static const struct argp PARSER = {OPTIONS, parse_option, "[FILE.npy]...", HELP,
                                       .children = COMMON_OPTIONS};
    argp_parse(&PARSER, argc, argv, 0, NULL, o);
    common_options *c = &o->common;
    const bool generates = c->file_count == 0 || c->shape_count + c->family_count > 0 || o->sweep;
    if (o->summary && o->repeat_to)
        usage_error("--repeat-to is for timing, which --summary and --sweep leave out");
    if (o->count && !generates)
        usage_error("--count is for generated matrices; to time a file on a larger batch, use "
                    "--repeat-to");
    if (o->eigh)
        add_symmetric_families(c);
    if (generates && c->shape_count == 0 && o->eigh)
        parse_list(o->sweep ? "1-32xsame" : EIGH_SHAPES, add_shape, c);
    else if (generates && c->shape_count == 0)
        parse_list(o->sweep ? SWEEP_SHAPES : DEFAULT_SHAPES, add_shape, c);
    if (generates && c->family_count == 0)
        parse_list(DEFAULT_FAMILIES, add_family, c);
}
