#include "task.h"

#include "support/random.h"

/* The numbers in a Gaussian pool: too many for a branch predictor to learn. */
enum { POOL_ENTRIES = 1 << 18 };
/* From the start of one slot's pool to the next. A prime, so that their matrices do not line up. */
enum { POOL_OFFSET = 4099 };

const layout LAYOUTS[] = {
    {"row-major", ROW_MAJOR, ROW_MAJOR},
    {"column-major", COLUMN_MAJOR, COLUMN_MAJOR},
    {"batch-innermost", BATCH_INNERMOST, BATCH_INNERMOST},
    {"column-major-input", COLUMN_MAJOR, ROW_MAJOR},
    {"batch-innermost-input", BATCH_INNERMOST, ROW_MAJOR},
    {.name = NULL},
};

static int64_t side(const task *t, char letter) {
    const int64_t m = t->a.rows, n = t->a.cols, k = m < n ? m : n, p = t->b.data ? t->b.cols : n;
    if (letter == 'e')
        return m * n;
    return letter == 'm' ? m : letter == 'n' ? n : letter == 'k' ? k : letter == 'p' ? p : 1;
}

matrices task_shape(const task *t, slot which) {
    const char *form = slot_form(t->op, t->passes, which);
    return form ? (matrices){NULL, t->a.dtype, 1, side(t, form[0]), side(t, form[1])}
                : (matrices){0};
}

/* Gaussian pools of every shape are cut from one sequence of numbers, which is generated once. */
matrices task_pool(const task *t, slot which) {
    const matrices *given = which == IN_A ? &t->a : &t->b;
    if (which <= IN_B && given->data)
        return *given;
    static matrices sequences[2];
    matrices pool = task_shape(t, which), *numbers = &sequences[t->a.dtype == BSVD_FLOAT64];
    const int64_t entries = pool.rows * pool.cols, first = (int64_t)which * POOL_OFFSET;
    pool.count = 1 + POOL_ENTRIES / (entries > 0 ? entries : 1);
    if (first + pool.count * entries > numbers->count) {
        matrices_free(numbers);
        *numbers = matrices_new(pool.dtype, first + pool.count * entries + POOL_ENTRIES, 1, 1);
        rng random = rng_new(t->seed, 0);
        for (int64_t i = 0; i < numbers->count; i++)
            matrices_set(numbers, i, 0, 0, rng_gaussian(&random));
    }
    pool.data = matrices_view(numbers, first, 0).data;
    return pool;
}

double task_bytes(const task *t) {
    double entries = 0;
    for (pass p = FORWARD; p <= BACKWARD; p++)
        for (slot which = 0; which < SLOT_COUNT; which++)
            if (t->passes & p && pass_touches(t->op, p, which)) {
                const matrices shape = task_shape(t, which);
                entries += (double)shape.rows * (double)shape.cols;
            }
    return entries * (double)dtype_size(t->a.dtype);
}
