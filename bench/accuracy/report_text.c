/* The table, which shows every solver on every batch, and the summary, which gives one line to all
 * the shapes of a family. */
#include "report.h"

#include "common/text.h"
#include "support/hash.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void table_end(const int64_t tally[OUTCOME_COUNT]) { print_tally(tally, "batches"); }

static void print_title(const trial *t) {
    printf("%s", t->input);
    if (t->a.dtype)
        printf(", %" PRId64 " of %" PRId64 "x%" PRId64 ", %s", t->a.count, t->a.rows, t->a.cols,
               dtype_name(t->a.dtype));
}

static void table_begin(const machine *m, const options *o) {
    print_machine(m, &o->chosen);
    puts("Errors are the worst of a batch, in eps (1.2e-7 for float32, 2.2e-16 for float64):\n"
         "  recon   |A - U S Vh| / |A|        values  error of S, over its largest value\n"
         "  orth    |U'U - I|, |Vh Vh' - I|   each    error of S, over each value itself\n"
         "  ratio   the largest of LAPACK's three test ratios");
}

static void print_statuses(const result *r) {
    const int64_t counts[] = {r->not_finite, r->not_converged, r->overflowed};
    const char *const names[] = {"not finite", "not converged", "overflowed"};
    const char *separator = "";
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        if (counts[i] > 0) {
            printf("%s%" PRId64 " %s", separator, counts[i], names[i]);
            separator = ", ";
        }
    puts(*separator ? "" : "all 0");
}

static void print_result(const trial *t, const result *r) {
    printf("  %-8s %-12s", r->solver, r->device);
    if (r->failure[0]) {
        printf("did not run: %s\n", r->failure);
        return;
    }
    const svd_errors *e = &r->errors;
    print_number(8, e->reconstruction);
    print_number(8, e->orthogonality);
    print_number(8, fmax(e->residual_ratio, fmax(e->u_ratio, e->vh_ratio)));
    print_number(8, r->values.of_largest);
    print_number(9, t->graded ? r->values.of_itself : NAN);
    print_number(11, r->nanoseconds);
    if (r < trial_gesvd(t))
        printf("  %016" PRIx64 "  ", r->hash);
    else
        printf("%20s", "");
    print_statuses(r);
}

static void print_product(const char *by, const rebuilt *product) {
    if (product->failure[0]) {
        printf("%s did not run (%s)", by, product->failure);
    } else if (!isnan(product->error)) {
        printf("%s ", by);
        print_number(0, product->error);
    }
}

static void print_results(const trial *t) {
    if (t->not_finite > 0 || t->too_large > 0)
        printf("  left out of errors and times: %" PRId64 " not finite, %" PRId64
               " with S too large for the type\n",
               t->not_finite, t->too_large);
    printf("  %-8s %-12s%8s%8s%8s%8s%9s%11s  %-16s  %s\n", "solver", "device", "recon", "orth",
           "ratio", "values", "each", "ns/matrix", "hash", "statuses");
    for (int i = 0; i < t->result_count; i++)
        print_result(t, &t->results[i]);
    if (isnan(t->results[0].product.error))
        return;
    print_product("  recon as (U * S) Vh, by bsvd_matmul", &t->results[0].product);
    print_product(", by cuBLAS", &t->cublas);
    print_product(", by cuBLAS with TF32", &t->cublas_tf32);
    putchar('\n');
}

static void table_add(const trial *t, const verdict *v) {
    putchar('\n');
    print_title(t);
    printf(": %s", outcome_name(v->outcome));
    if (v->closest)
        printf(" (%s at %.3g of its bound)", v->closest, v->of_bound);
    putchar('\n');
    if (t->result_count > 0)
        print_results(t);
    for (int i = 0; i < v->problem_count; i++)
        printf("  ! %s\n", v->problems[i]);
}

const report REPORT_TABLE = {table_begin, table_add, table_end};

enum { PROBLEMS_SHOWN = 3 };

/* The trials so far that share an input and a type, and the first few that did not pass. */
static struct {
    const char *input, *closest;
    bsvd_dtype dtype;
    int64_t trials, passed, rows, cols;
    double of_bound;
    uint64_t hash;
    char problems[PROBLEMS_SHOWN][MESSAGE_SIZE + 64];
} group;

static void summary_begin(const machine *m, const options *o) {
    print_machine(m, &o->chosen);
    printf("\n%-26s %-8s %11s  %-16s  %s\n", "input", "type", "passed", "hash",
           "worst error over its bound");
}

static void summary_flush(void) {
    if (group.trials == 0)
        return;
    printf("%-26s %-8s %5" PRId64 "/%-5" PRId64, short_name(group.input),
           group.dtype ? dtype_name(group.dtype) : "-", group.passed, group.trials);
    if (group.hash != HASH_START)
        printf("  %016" PRIx64, group.hash);
    if (group.closest) {
        print_number(7, group.of_bound);
        printf(" at %" PRId64 "x%" PRId64 ", %s", group.rows, group.cols, group.closest);
    }
    putchar('\n');
    const int64_t problems = group.trials - group.passed;
    for (int i = 0; i < problems && i < PROBLEMS_SHOWN; i++)
        printf("  ! %s\n", group.problems[i]);
    if (problems > PROBLEMS_SHOWN)
        printf("  ! and %" PRId64 " more, which --json lists\n", problems - PROBLEMS_SHOWN);
    group.trials = 0;
}

static void summary_add(const trial *t, const verdict *v) {
    if (group.trials == 0 || group.input != t->input || group.dtype != t->a.dtype) {
        summary_flush();
        memset(&group, 0, sizeof group);
        group.input = t->input;
        group.dtype = t->a.dtype;
        group.hash = HASH_START;
    }
    const int64_t problems = group.trials++ - group.passed;
    if (v->outcome == PASSED)
        group.passed++;
    else if (!t->a.dtype)
        snprintf(group.problems[0], sizeof *group.problems, "%s", v->problems[0]);
    else if (problems < PROBLEMS_SHOWN)
        snprintf(group.problems[problems], sizeof *group.problems, "%" PRId64 "x%" PRId64 ": %s",
                 t->a.rows, t->a.cols, v->problems[0]);
    const uint64_t *hash = &t->results[0].hash;
    if (t->devices > 0) /* a line for one batch shows the same hash as the table */
        group.hash = group.trials == 1 ? *hash : hash_bytes(group.hash, hash, sizeof *hash);
    if (v->closest && (!group.closest || v->of_bound > group.of_bound)) {
        group.closest = v->closest;
        group.of_bound = v->of_bound;
        group.rows = t->a.rows;
        group.cols = t->a.cols;
    }
}

static void summary_end(const int64_t tally[OUTCOME_COUNT]) {
    summary_flush();
    table_end(tally);
}

const report REPORT_SUMMARY = {summary_begin, summary_add, summary_end};
