/* Both questions come down to one: can a sum of steps times bounded indices land in an interval? A
 * search from the largest step down answers it at once for any layout that nests. */
#include "api/overlap.h"

enum { SEARCH_BUDGET = 1 << 20 };

/* Axes by falling step. `reach` is the largest sum of the axes from each one on. */
typedef struct search {
    int count;
    axis axes[2 * MAX_AXES];
    int64_t reach[2 * MAX_AXES + 1];
    int budget;
} search;

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Inserts an axis into a list by falling step. */
static void insert_axis(axis *axes, int *count, axis added) {
    int at = (*count)++;
    for (; at > 0 && axes[at - 1].step < added.step; at--)
        axes[at] = axes[at - 1];
    axes[at] = added;
}

/* Axes of equal step act as one, which spares the search their combinations. */
static void add_axis(search *s, axis added) {
    if (added.step == 0)
        return;
    for (int i = 0; i < s->count; i++) {
        if (s->axes[i].step == added.step) {
            s->axes[i].last += added.last;
            return;
        }
    }
    insert_axis(s->axes, &s->count, added);
}

static overlap lands_from(search *s, int first, int64_t low, int64_t high) {
    if (high < 0 || low > s->reach[first])
        return OVERLAP_NONE;
    if (low <= 0)
        return OVERLAP_FOUND;
    /* The leading axes give only multiples of their common divisor, and the rest may not bridge the
     * gap from the nearest one. */
    int64_t divisor = 0;
    for (int i = first; i < s->count; i++) {
        divisor = common_divisor(s->axes[i].step, divisor);
        if (high - high % divisor + s->reach[i + 1] < low)
            return OVERLAP_NONE;
    }
    const axis top = s->axes[first];
    const int64_t short_by = low - s->reach[first + 1];
    for (int64_t index = short_by > 0 ? (short_by + top.step - 1) / top.step : 0;
         index <= top.last && index * top.step <= high; index++) {
        if (--s->budget < 0)
            return OVERLAP_UNDECIDED;
        const int64_t used = index * top.step;
        const overlap found = lands_from(s, first + 1, low - used, high - used);
        if (found != OVERLAP_NONE)
            return found;
    }
    return OVERLAP_NONE;
}

static overlap lands_between(search *s, int64_t low, int64_t high) {
    s->budget = SEARCH_BUDGET;
    s->reach[s->count] = 0;
    for (int i = s->count - 1; i >= 0; i--)
        s->reach[i] = s->reach[i + 1] + s->axes[i].step * s->axes[i].last;
    return lands_from(s, 0, low, high);
}

/* Two elements coincide if they agree on the axes before some axis, differ by 1 or more along that
 * one, and make up for it along the rest, where the difference may have either sign. */
overlap bsvd_overlaps_itself(const footprint *x) {
    axis sorted[MAX_AXES];
    int count = 0;
    for (int i = 0; i < x->axis_count; i++)
        insert_axis(sorted, &count, x->axes[i]);
    int64_t rest = 0;
    for (int i = count - 1; i >= 0; i--) {
        if (sorted[i].step <= rest) {
            search s = {.count = 0};
            add_axis(&s, (axis){sorted[i].step, sorted[i].last - 1});
            for (int j = i + 1; j < count; j++)
                add_axis(&s, (axis){sorted[j].step, 2 * sorted[j].last});
            const overlap found = lands_between(&s, rest - sorted[i].step, rest - sorted[i].step);
            if (found != OVERLAP_NONE)
                return found;
        }
        rest += sorted[i].step * sorted[i].last;
    }
    return OVERLAP_NONE;
}

/* Counts x's elements up from its first and y's down from its last, so that all steps add. */
overlap bsvd_overlaps(const footprint *x, const footprint *y) {
    const uintptr_t x_low = (uintptr_t)x->low, y_low = (uintptr_t)y->low;
    if (x_low + (uintptr_t)x->extent <= y_low || y_low + (uintptr_t)y->extent <= x_low)
        return OVERLAP_NONE;
    search s = {.count = 0};
    for (int i = 0; i < x->axis_count; i++)
        add_axis(&s, x->axes[i]);
    for (int i = 0; i < y->axis_count; i++)
        add_axis(&s, y->axes[i]);
    const int64_t distance = (int64_t)(y_low + (uintptr_t)y->extent - x_low) - y->width;
    return lands_between(&s, distance - x->width + 1, distance + y->width - 1);
}
