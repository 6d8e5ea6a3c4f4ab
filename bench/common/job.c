#include "job.h"

#include "expected.h"
#include "support/device.h"

/* Calls bsvd on the job's slots or, given `bytes`, raises that to the workspace which it needs. */
static bool call_bsvd(const job *j, const entry_point *entry, size_t *bytes) {
    const bsvd_options options = {
        .size = sizeof options, .flags = j->t.op->flags, .max_sweeps = j->t.max_sweeps};
    const bsvd_options *given = options.flags || options.max_sweeps ? &options : NULL;
    const bsvd_batch *batches[MAX_PARAMETERS];
    bsvd_batch transposed;
    for (int i = 0; i < MAX_PARAMETERS; i++)
        batches[i] = entry->arguments[i] < SLOT_COUNT ? &j->slots[entry->arguments[i]] : NULL;
    if (entry->arguments[0] == TRANSPOSED_A) {
        transposed = bsvd_transposed(j->slots[IN_A]);
        batches[0] = &transposed;
    }
    size_t needed = 0;
    if (!library_succeeded(
            bytes ? bsvd_call_workspace(entry->function, &j->context, batches, given, &needed)
                  : bsvd_call(entry->function, &j->context, batches, j->status, given)))
        return false;
    if (bytes && needed > *bytes)
        *bytes = needed;
    return true;
}

bool run_bsvd(job *j, size_t *workspace_bytes) {
    return (!(j->t.passes & FORWARD) || call_bsvd(j, &j->t.op->forward, workspace_bytes)) &&
           (!(j->t.passes & BACKWARD) || call_bsvd(j, &j->t.op->backward, workspace_bytes));
}

const solver BSVD = {"bsvd", run_bsvd, .is_bsvd = true};

static void use_order(job *j, storage_order order) {
    for (slot which = 0; which < SLOT_COUNT; which++)
        j->operands[which].order = order;
}

void use_row_major(job *j) { use_order(j, ROW_MAJOR); }
void use_column_major(job *j) { use_order(j, COLUMN_MAJOR); }

void use_column_major_with_v(job *j) {
    use_column_major(j);
    j->operands[OUT_VH].order = ROW_MAJOR;
}

job job_new(const solver *who, const task *t) {
    job j = {who, *t, .context = t->on->context};
    j.context.threads = t->threads;
    for (slot which = 0; which < SLOT_COUNT; which++) {
        const bool is_input = which == IN_A || which == IN_B || which == GRAD_A || which == GRAD_B;
        j.operands[which] =
            (operand){task_shape(t, which), is_input ? t->layout->inputs : t->layout->outputs};
    }
    if (who->adapt)
        who->adapt(&j);
    return j;
}

bool bsvd_accepts(const task *t, int64_t count) {
    job j = job_new(&BSVD, t);
    for (slot which = 0; which < SLOT_COUNT; which++) {
        j.slots[which] = matrices_batch(&j.operands[which].all);
        j.slots[which].batch_size[0] = count;
    }
    return run_bsvd(&j, &j.workspace_bytes);
}

double job_bytes(const job *j) {
    double entries = 0;
    for (const operand *x = j->operands; x < j->operands + SLOT_COUNT; x++)
        entries += (double)x->all.rows * (double)x->all.cols;
    return entries * (double)dtype_size(j->t.a.dtype);
}

static size_t round_up(size_t x, size_t unit) { return (x + unit - 1) / unit * unit; }

/* The matrices from the start of one batch to the next. On a GPU each batch is aligned as an
 * allocation of its own would be. */
static int64_t batch_step(const job *j) {
    const bool padded = is_gpu(j->t.on) && j->batches > 1 && job_bytes(j) < 1 << 20;
    return padded ? (int64_t)round_up((size_t)j->count, ALIGNMENT / sizeof(float)) : j->count;
}

static bool lay_out(job *j) {
    device *on = j->t.on;
    const int64_t total = j->batches * batch_step(j);
    const double bytes = (double)total * job_bytes(j) + (double)j->count * sizeof *j->status;
    if (bytes > 0x1p48)
        return device_fail("the batch takes %.3g bytes", bytes);
    if (!buffer_reserve(on, &on->data, (size_t)bytes + (size_t)SLOT_COUNT * ALIGNMENT))
        return false;
    char *next = on->data.start;
    for (slot which = 0; which < SLOT_COUNT; which++) {
        operand *x = &j->operands[which];
        if (!x->all.dtype)
            continue;
        const bool over_a =
            which == OUT_U && j->who->overwrites_input && j->t.op->kind == KIND_EIGH;
        x->all.data = over_a ? j->operands[IN_A].all.data : next;
        x->all.count = total;
        j->slots[which] = operand_batch(x, 0, j->count);
        next += round_up(matrices_bytes(&x->all), ALIGNMENT);
    }
    j->status = (int32_t *)next;
    return true;
}

/* call_bsvd on every batch at once, and on the padding between them. */
static bool call_on_all(const job *j, const entry_point *entry, size_t *bytes) {
    job whole = *j;
    whole.status = NULL;
    for (slot which = 0; which < SLOT_COUNT; which++)
        whole.slots[which].batch_size[0] = j->operands[which].all.count;
    return call_bsvd(&whole, entry, bytes);
}

/* The calls that prepare the inputs may need more workspace than the timed ones. */
static bool reserve_workspace(job *j) {
    device *on = j->t.on;
    j->workspace_bytes = 0;
    if (!j->who->run(j, &j->workspace_bytes))
        return false;
    size_t *bytes = &j->context.workspace_bytes;
    *bytes = j->workspace_bytes;
    const bool ok = (j->t.passes != BACKWARD || call_on_all(j, &j->t.op->forward, bytes)) &&
                    (!takes_factors(j->t.op) || call_on_all(j, decompose_given(j->t.op), bytes)) &&
                    buffer_reserve(on, &on->workspace, *bytes);
    j->context.workspace = on->workspace.start;
    return ok;
}

static bool fill_slot(const job *j, slot which) {
    const operand *x = &j->operands[which];
    if (!x->all.dtype)
        return true;
    if (which > IN_B && (which < GRAD_OUT_0 || which > GRAD_OUT_2))
        return device_fill(&j->context, x->all.data, 0xff, matrices_bytes(&x->all));
    const matrices pool = task_pool(&j->t, which);
    return operand_fill(&j->context, x, &pool);
}

/* Fills a slot with a function of the given values, which repeat as the pool of A does. */
static bool fill_from_values(const job *j, slot which, double (*function)(double)) {
    const matrices *s = &j->operands[GIVEN_S].all;
    const int64_t period = task_pool(&j->t, IN_A).count;
    matrices values = matrices_new(s->dtype, period < s->count ? period : s->count, s->rows, 1);
    bool ok = operand_read(&j->context, &j->operands[GIVEN_S], 0, &values);
    for (int64_t b = 0; b < values.count; b++)
        for (int64_t i = 0; i < values.rows; i++)
            matrices_set(&values, b, i, 0, function(matrices_get(&values, b, i, 0)));
    ok = ok && operand_fill(&j->context, &j->operands[which], &values);
    matrices_free(&values);
    return ok;
}

bool job_load(job *j, int64_t count, int64_t batches) {
    j->count = count;
    j->batches = batches;
    j->next = 0;
    bool ok = lay_out(j) && reserve_workspace(j);
    for (int which = SLOT_COUNT - 1; ok && which >= 0; which--) /* A last, since V may share it */
        ok = fill_slot(j, which);
    if (takes_factors(j->t.op))
        ok = ok && call_on_all(j, decompose_given(j->t.op), NULL) &&
             fill_from_values(j, GIVEN_VALUES, spectral_function) &&
             fill_from_values(j, GIVEN_SLOPES, spectral_slope);
    if (j->t.passes == BACKWARD)
        ok = ok && call_on_all(j, &j->t.op->forward, NULL);
    /* bsvd must write each status; a peer need not have any. */
    const bool reports = j->who->is_bsvd && j->t.op->kind != KIND_PRODUCT;
    return ok && device_fill(&j->context, j->status, reports ? 0xff : 0,
                             (size_t)count * sizeof *j->status);
}

bool job_call(void *argument) {
    job *j = argument;
    const int64_t first = j->next * batch_step(j);
    for (slot which = 0; which < SLOT_COUNT; which++) {
        const operand *x = &j->operands[which];
        if (x->all.dtype)
            j->slots[which].data =
                (char *)x->all.data +
                (size_t)(first * j->slots[which].batch_stride[0]) * dtype_size(x->all.dtype);
    }
    j->next = j->next + 1 < j->batches ? j->next + 1 : 0;
    return j->who->run(j, NULL);
}
