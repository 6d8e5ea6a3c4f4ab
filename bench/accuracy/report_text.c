#include "report.h"

#include "support/hash.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void table_begin(void) {
    puts("Errors are the worst of a batch, in eps (1.2e-7 for float32, 2.2e-16 for float64):\n"
         "  recon   |A - U S Vh| / |A|        values  error of S, over its largest value\n"
         "  orth    |U'U - I|, |Vh Vh' - I|   each    error of S, over each value itself\n"
         "  ratio   the largest of LAPACK's three test ratios; for eigh, U S Vh is V w V'");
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
    if (r < trial_lapack(t))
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

void table_add(const trial *t) {
    printf("\n%s", t->input);
    if (t->a.dtype)
        printf(", %" PRId64 " of %" PRId64 "x%" PRId64 ", %s", t->a.count, t->a.rows, t->a.cols,
               dtype_name(t->a.dtype));
    printf(": %s", OUTCOME_NAMES[t->outcome]);
    if (t->closest)
        printf(" (%s at %.3g of its bound)", t->closest, t->of_bound);
    putchar('\n');
    if (t->result_count > 0)
        print_results(t);
    for (int i = 0; i < t->problem_count; i++)
        printf("  ! %s\n", t->problems[i]);
}

enum { PROBLEMS_SHOWN = 3 };

/* The trials so far that share an input and a type, and the first few that did not pass. */
static struct summary_line {
    const char *input, *closest;
    bsvd_dtype dtype;
    int64_t trials, passed, rows, cols;
    double of_bound;
    uint64_t hash;
    char problems[PROBLEMS_SHOWN][MESSAGE_SIZE + 64];
} line;

void summary_begin(void) {
    printf("\n%-26s %-8s %11s  %-16s  %s\n", "input", "type", "passed", "hash",
           "worst error over its bound");
}

void summary_end_line(void) {
    if (line.trials == 0)
        return;
    printf("%-26s %-8s %5" PRId64 "/%-5" PRId64, basename(line.input),
           line.dtype ? dtype_name(line.dtype) : "-", line.passed, line.trials);
    if (line.hash != HASH_START)
        printf("  %016" PRIx64, line.hash);
    if (line.closest) {
        print_number(7, line.of_bound);
        printf(" at %" PRId64 "x%" PRId64 ", %s", line.rows, line.cols, line.closest);
    }
    putchar('\n');
    const int64_t problems = line.trials - line.passed;
    for (int i = 0; i < problems && i < PROBLEMS_SHOWN; i++)
        printf("  ! %s\n", line.problems[i]);
    if (problems > PROBLEMS_SHOWN)
        printf("  ! and %" PRId64 " more, which --json lists\n", problems - PROBLEMS_SHOWN);
    line.trials = 0;
}

void summary_add(const trial *t) {
    if (line.trials == 0 || line.input != t->input || line.dtype != t->a.dtype) {
        summary_end_line();
        line = (struct summary_line){t->input, .dtype = t->a.dtype, .hash = HASH_START};
    }
    const int64_t problems = line.trials++ - line.passed;
    if (t->outcome == PASSED)
        line.passed++;
    else if (!t->a.dtype)
        snprintf(line.problems[0], sizeof *line.problems, "%s", t->problems[0]);
    else if (problems < PROBLEMS_SHOWN)
        snprintf(line.problems[problems], sizeof *line.problems, "%" PRId64 "x%" PRId64 ": %s",
                 t->a.rows, t->a.cols, t->problems[0]);
    const uint64_t *hash = &t->results[0].hash;
    if (t->devices > 0) /* a line for one batch shows the same hash as the table */
        line.hash = line.trials == 1 ? *hash : hash_bytes(line.hash, hash, sizeof *hash);
    if (t->closest && (!line.closest || t->of_bound > line.of_bound)) {
        line.closest = t->closest;
        line.of_bound = t->of_bound;
        line.rows = t->a.rows;
        line.cols = t->a.cols;
    }
}
