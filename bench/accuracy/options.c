#include "options.h"

#include <stdio.h>

#define DEFAULT_SHAPES "3x3,9x3,8x8,16x16,32x32"
#define DEFAULT_FAMILIES "gaussian,geometric,graded"
#define SWEEP_SHAPES "1-32x1-32"

const char PROGRAM_NAME[] = "bsvd-accuracy";

void options_print_help(void) {
    fputs("Usage: bsvd-accuracy [OPTION]... [FILE.npy]...\n"
          "\n"
          "Runs batches of matrices through bsvd, LAPACK's gesvd and, given a GPU, cuSOLVER, and\n"
          "checks bsvd against its accuracy bounds. A file holds an array of shape\n"
          "(..., rows, cols). Without a file, or with --shape, --family or --sweep, it generates\n"
          "matrices.\n"
          "\n"
          "  --shape LIST     ROWSxCOLS, where either may be a range, as in 1-8x3 or 2-64xsame\n"
          "                   (default: " DEFAULT_SHAPES ")\n"
          "  --family LIST    names from below, or all (default: " DEFAULT_FAMILIES ")\n"
          "  --count N        matrices in a generated batch (default: fewer for larger shapes)\n"
          "  --seed N         for the generated matrices (default: 1)\n"
          "  --dtype LIST     float32, float64 or all (default: both, and for a file its own)\n"
          "  --device LIST    cpu, cpu:ISA, cuda, cuda:N, or all for the CPU and every GPU\n"
          "                   (default: the CPU, and GPU 0 if there is one)\n"
          "  --threads N      bsvd's CPU threads; 0 is the library's default (default: 1)\n"
          "  --repeat-to N    time bsvd on the batch repeated to at least N matrices\n"
          "                   (default: 256 MiB of input on a GPU, no repeats on the CPU;\n"
          "                   1 means no repeats)\n"
          "  --max-sweeps N   bsvd's Jacobi sweep limit (default: the library's)\n"
          "  --summary        judge only, with no times or GPU peers, and print one line for\n"
          "                   each family or file\n"
          "  --sweep          the same as --shape " SWEEP_SHAPES " --summary\n"
          "  --json           print JSON in place of the table\n"
          "  -h, --help       print this\n",
          stdout);
    print_families();
    puts("\nExit code: 0 all bounds met; 1 a bound missed; 2 bad usage or input; 3 could not run.");
}

static bool fill_defaults(options *o, bool sweep) {
    choices *c = &o->chosen;
    o->summary |= sweep;
    if (o->summary && o->repeat_to)
        return usage_error("--repeat-to is for timing, which --summary and --sweep leave out");
    if (c->file_count > 0 && c->shape_count == 0 && c->family_count == 0 && !sweep)
        return o->count == 0 || usage_error("--count is for generated matrices; to time a file "
                                            "on a larger batch, use --repeat-to");
    return (c->shape_count > 0 ||
            parse_list(sweep ? SWEEP_SHAPES : DEFAULT_SHAPES, add_shape, c)) &&
           (c->family_count > 0 || parse_list(DEFAULT_FAMILIES, add_family, c));
}

bool options_parse(int argc, char **argv, options *out) {
    *out = (options){0};
    bool sweep = false;
    const range batch_sizes = {1, INT32_MAX};
    const option own[] = {
        {"--count", .number = &out->count, .allowed = batch_sizes},
        {"--repeat-to", .number = &out->repeat_to, .allowed = batch_sizes},
        {"--max-sweeps", .number = &out->max_sweeps, .allowed = {1, INT32_MAX}},
        {"--summary", .flag = &out->summary},
        {"--sweep", .flag = &sweep},
        {.name = NULL},
    };
    return choices_parse(argc, argv, own, &out->chosen) &&
           (out->chosen.help || fill_defaults(out, sweep));
}
