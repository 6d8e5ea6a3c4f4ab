#include "shapes.h"

bool is_costly(shape size) {
    const int64_t n = short_side(size);
    return (long_side(size) + 10 * n) * n * n > 450000 || long_side(size) > 10000;
}

bool full_is_cheap(shape size) { return long_side(size) <= 131; }

int count_affordable(const shape *shapes, int count) {
    int cheap = 0;
    while (cheap < count && !is_costly(shapes[cheap]))
        cheap++;
    return on_portable() ? cheap : count;
}
