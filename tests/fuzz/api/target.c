/* Fuzzes the checks of every entry point and workspace query. A request goes to the queries and
 * to the idle GPU whatever it holds. It runs on the CPU only if all its memory lies in the arena,
 * and it is small or has nothing to write. */
#include "arena.h"
#include "draw.h"
#include "fuzz.h"
#include "idle_gpu.h"

#include <math.h>
#include <string.h>

enum { MOST_WORK = 40000, REASON_SIZE = 512, UNANSWERED = 77 };

typedef struct outcome {
    bsvd_code code;
    size_t bytes;             /* a query's answer */
    char reason[REASON_SIZE]; /* the message after the function's name */
} outcome;

static outcome outcome_of(bsvd_code code, const char *function, const char *suffix) {
    outcome out = {.code = code};
    if (code == BSVD_OK)
        return out;
    char start[64];
    const int length = snprintf(start, sizeof start, "%s%s: ", function, suffix);
    const char *message = bsvd_last_error();
    insist(strncmp(message, start, (size_t)length) == 0 && strstr(message, "; expected "),
           "%s says \"%s\"", start, message);
    snprintf(out.reason, sizeof out.reason, "%s", message + length);
    return out;
}

static outcome ask(const request *r) {
    size_t bytes = UNANSWERED;
    outcome out = outcome_of(make_query(r, &bytes), operation_name(r->op), "_workspace");
    insist(out.code == BSVD_OK ? bytes <= PTRDIFF_MAX : bytes == UNANSWERED,
           "a query gives code %d and %zu bytes", out.code, bytes);
    out.bytes = out.code == BSVD_OK ? bytes : 0;
    return out;
}

static bool is_about_memory(bsvd_code code) {
    return code == BSVD_ERROR_POINTER || code == BSVD_ERROR_STRIDE || code == BSVD_ERROR_OVERLAP ||
           code == BSVD_ERROR_WORKSPACE;
}

/* A query checks all but the memory and the processor, and words its refusal as the call does. */
static outcome call_after(const request *r, const outcome *query) {
    const outcome call = outcome_of(make_call(r), operation_name(r->op), "");
    const bool agree = query->code != BSVD_OK
                           ? call.code == query->code && strcmp(call.reason, query->reason) == 0
                           : call.code == BSVD_OK || is_about_memory(call.code) ||
                                 strstr(call.reason, "context.isa");
    insist(agree, "%s: the query gives %d (%s), and the call %d (%s)", operation_name(r->op),
           query->code, query->reason, call.code, call.reason);
    return call;
}

/* ---- Facts about a request whose shapes are accepted ---- */

static bool has_matrices(const request *r) { return matrices_in(lead_batch(r)) > 0; }

static bool writes(const request *r) {
    FOR_PRESENT(r, each) {
        if (each->written && elements_in(&each->batch) > 0)
            return true;
    }
    return false;
}

static bool is_in_arena(const request *r) {
    FOR_PRESENT(r, each) {
        if (!lies_in_arena(&each->batch))
            return false;
    }
    return true;
}

static bool is_aligned(const request *r) {
    FOR_PRESENT(r, each) {
        const bsvd_batch *x = &each->batch;
        if (elements_in(x) > 0 && (uintptr_t)x->data % (uintptr_t)width_of(x->dtype) != 0)
            return false;
    }
    return true;
}

/* A long side counts even if the other is 0. */
static bool is_small(const request *r) {
    double work = 0;
    FOR_PRESENT(r, each) {
        const double rows = (double)each->batch.rows + 1, cols = (double)each->batch.cols + 1;
        work += rows * cols * fmin(rows, cols) * matrices_in(lead_for(r, each));
    }
    const bsvd_batch *lead = lead_batch(r);
    if (takes_selection(r->op))
        work += matrices_in(lead) * (double)sets_in_table(r) * pow((double)lead->cols, 3);
    return has_matrices(r) && work <= MOST_WORK;
}

/* ---- The calls ---- */

static void try_on_idle_gpu(request r, source *from, const outcome *on_cpu) {
    if (r.context.size == ABSENT_SIZE)
        r.context = (bsvd_context){.size = sizeof r.context};
    r.context.backend = BSVD_CUDA;
    const outcome query = ask(&r);
    if (on_cpu->code == BSVD_OK && query.code != BSVD_OK)
        insist(query.code == BSVD_ERROR_UNSUPPORTED, "only the GPU refuses: %s", query.reason);
    draw_workspace(from, &r.context, query.bytes);
    const int64_t jobs_before = idle_gpu_jobs;
    const outcome call = call_after(&r, &query);
    const bool has_work = call.code == BSVD_OK && writes(&r);
    insist((idle_gpu_jobs > jobs_before) == has_work, "%s gives code %d, and %s job",
           operation_name(r.op), call.code, has_work ? "no" : "a needless");
    if (call.code == BSVD_OK && r.op != OP_MATMUL)
        insist(r.context.workspace_bytes >= query.bytes, "too little workspace is accepted");
}

/* Solves the same problem again on plain copies, each in an allocation of its exact size. */
static void compare_with_dense(const request *r) {
    request dense = *r;
    FOR_PRESENT(r, each) {
        const bsvd_batch *x = &each->batch, *lead = lead_for(r, each);
        bsvd_batch *copy = &dense.slots[each - r->slots].batch;
        *copy = bsvd_row_major(gathered(x, lead), (bsvd_dtype)x->dtype, (int64_t)matrices_in(lead),
                               x->rows, x->cols);
        if (each->written && copy->data)
            memset(copy->data, 0xa5, (size_t)elements_in(x) * (size_t)width_of(x->dtype));
    }
    insist(make_call(&dense) == BSVD_OK, "the dense call fails: %s", bsvd_last_error());
    FOR_PRESENT(r, each) {
        const bsvd_batch *copy = &dense.slots[each - r->slots].batch;
        void *found = gathered(&each->batch, lead_for(r, each));
        const size_t bytes = (size_t)elements_in(copy) * (size_t)width_of(copy->dtype);
        insist(!found || memcmp(found, copy->data, bytes) == 0,
               "%s: slot %td differs from the dense call's", operation_name(r->op),
               each - r->slots);
        free(found);
        free(copy->data);
    }
}

static void check_results(const request *r, const outcome *call) {
    const bsvd_code expected = !is_aligned(r)       ? BSVD_ERROR_POINTER
                               : outputs_collide(r) ? BSVD_ERROR_OVERLAP
                                                    : BSVD_OK;
    insist(call->code == expected, "%s gives %d (%s), and not %d", operation_name(r->op),
           call->code, call->reason, expected);
    if (call->code != BSVD_OK)
        return;
    compare_with_dense(r);
    FOR_PRESENT(r, each) {
        if (each->written)
            restore(&each->batch);
    }
}

static void try_on_cpu(const request *r, source *from, const outcome *query) {
    const bool is_accepted = query->code == BSVD_OK;
    insist(query->bytes == 0, "the CPU asks for %zu bytes", query->bytes);
    if (is_accepted && has_matrices(r) && !(is_in_arena(r) && (is_small(r) || !writes(r))))
        return;
    if (is_accepted && is_small(r))
        draw_selection(from, r);
    const outcome call = call_after(r, query);
    if (is_accepted && is_small(r) && call.code != BSVD_ERROR_UNSUPPORTED)
        check_results(r, &call);
}

static void try_cpu_info(const request *r) {
    int32_t isa = -1, threads = -1;
    const outcome info = outcome_of(make_cpu_query(r, &isa, &threads), "bsvd_cpu_info", "");
    insist(info.code == BSVD_OK ? isa > BSVD_ISA_DEFAULT && threads > 0
                                : isa == -1 && threads == -1,
           "bsvd_cpu_info gives code %d, isa %d and %d threads", info.code, isa, threads);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    source from = {data, size};
    arena_fill(draw_below(&from, PATTERN_COUNT));
    const request r = draw_request(&from);
    const outcome query = ask(&r);
    try_on_idle_gpu(r, &from, &query);
    try_on_cpu(&r, &from, &query);
    try_cpu_info(&r);
    insist(arena_is_as_filled(), "%s writes outside its outputs", operation_name(r.op));
    return 0;
}
