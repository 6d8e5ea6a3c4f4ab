#include "task.h"

const arrangement ARRANGEMENTS[] = {
    {"row-major", ROW_MAJOR, ROW_MAJOR},
    {"column-major", COLUMN_MAJOR, COLUMN_MAJOR},
    {"batch-innermost", BATCH_INNERMOST, BATCH_INNERMOST},
    {"column-major-input", COLUMN_MAJOR, ROW_MAJOR},
    {"batch-innermost-input", BATCH_INNERMOST, ROW_MAJOR},
    {.name = NULL},
};

static int64_t side(const matrices *a, char letter) {
    const int64_t k = a->rows < a->cols ? a->rows : a->cols;
    return letter == 'm' ? a->rows : letter == 'n' ? a->cols : letter == 'k' ? k : 1;
}

matrices task_shape(const task *t, slot which) {
    const char *form = slot_form(t->op, t->passes, which);
    return form ? (matrices){NULL, t->a.dtype, 1, side(&t->a, form[0]), side(&t->a, form[1])}
                : (matrices){0};
}

double task_bytes(const task *t) {
    double entries = 0;
    for (pass p = FORWARD; p <= BACKWARD; p++)
        for (slot which = 0; which < SLOT_COUNT; which++)
            if (t->passes & p && slots_moved(t->op, p) & ONLY(which)) {
                const matrices shape = task_shape(t, which);
                entries += (double)shape.rows * (double)shape.cols;
            }
    return entries * (double)dtype_size(t->a.dtype);
}

double task_floor(const task *t) { return task_bytes(t) / t->at->copy_rate; }
