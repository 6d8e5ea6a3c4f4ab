#include "trials.h"

#include "inputs.h"
#include "shapes.h"

enum { SQUARE = 1, OBLONG = 2, CLOUD = 4 };

static const struct mode {
    operation op;
    uint32_t flags;
    int takes;
} modes[] = {{OP_ROTATION, 0, SQUARE},
             {OP_POLAR, 0, SQUARE | OBLONG},
             {OP_NULL_VECTOR, 0, SQUARE | OBLONG},
             {OP_PINV, 0, SQUARE | OBLONG},
             {OP_SPECTRAL, 0, SQUARE | OBLONG},
             {OP_SPECTRAL, BSVD_SIGNED, SQUARE},
             {OP_PROCRUSTES, 0, CLOUD},
             {OP_PROCRUSTES, BSVD_FIT_SCALE, CLOUD}};

/* A GPU gives a matrix a thread, a team in a warp (in classes by both sides), or a chain of
 * kernels. */
static const shape shapes[] = {{1, 1},   {2, 2},    {3, 3},   {4, 4},   {5, 2},   {9, 3},
                               {6, 1},   {1, 2},    {3, 5},   {7, 7},   {8, 9},   {12, 12},
                               {16, 13}, {21, 24},  {15, 4},  {30, 4},  {27, 10}, {15, 11},
                               {25, 14}, {31, 32},  {32, 32}, {33, 3},  {3, 33},  {200, 5},
                               {5, 200}, {5000, 3}, {40, 40}, {33, 34}, {70, 66}, {66, 70}};

/* Points by dimensions. Few dimensions stay in registers. A thread sums 8 points, a span
 * has 256, and spans are merged 256 at a time, which only the longest cloud exceeds. */
static const shape clouds[] = {{3, 3},   {8, 2},   {9, 3},   {20, 1},   {20, 4},  {100, 7},
                               {256, 2}, {257, 3}, {300, 4}, {1000, 3}, {100, 40}};
static const trial longest = {OP_PROCRUSTES, BSVD_FIT_SCALE, {70000, 2}, 3};

/* A Jacobian leaves a GPU's shared memory at 9x9 in float64, and at 13x9 in float32. */
static const trial spectral_trials[] = {
    {OP_EIGH, 0, {1, 1}, 37},
    {OP_EIGH, 0, {2, 2}, 37},
    {OP_EIGH, 0, {3, 3}, 37},
    {OP_EIGH, 0, {4, 4}, 37},
    {OP_EIGH, 0, {7, 7}, 7},
    {OP_EIGH, 0, {13, 13}, 7},
    {OP_EIGH, 0, {35, 35}, 3},
    {OP_EIGH_BACKWARD, 0, {1, 1}, 37},
    {OP_EIGH_BACKWARD, 0, {2, 2}, 37},
    {OP_EIGH_BACKWARD, 0, {3, 3}, 37},
    {OP_EIGH_BACKWARD, 0, {4, 4}, 37},
    {OP_EIGH_BACKWARD, 0, {7, 7}, 7},
    {OP_EIGH_BACKWARD, 0, {32, 32}, 3},
    {OP_EIGH_BACKWARD, 0, {35, 35}, 3},
    {OP_HERMITIAN, 0, {1, 1}, 37},
    {OP_HERMITIAN, 0, {2, 2}, 37},
    {OP_HERMITIAN, 0, {3, 3}, 37},
    {OP_HERMITIAN, 0, {4, 4}, 37},
    {OP_HERMITIAN, 0, {7, 7}, 7},
    {OP_HERMITIAN, 0, {32, 32}, 3},
    {OP_HERMITIAN, 0, {35, 35}, 3},
    {OP_JACOBIAN, 0, {1, 1}, 37},
    {OP_JACOBIAN, 0, {3, 3}, 37},
    {OP_JACOBIAN, 0, {3, 2}, 37},
    {OP_JACOBIAN, 0, {2, 3}, 37},
    {OP_JACOBIAN, 0, {2, 35}, 3},
    {OP_JACOBIAN, 0, {9, 9}, 3},
    {OP_JACOBIAN, BSVD_PROJECT, {2, 2}, 37},
    {OP_JACOBIAN, BSVD_PROJECT, {3, 2}, 37},
    {OP_JACOBIAN, BSVD_PROJECT, {4, 6}, 7},
    {OP_JACOBIAN, BSVD_PROJECT, {13, 9}, 3},
    {OP_JACOBIAN, BSVD_PROJECT | BSVD_SIGNED, {3, 3}, 37},
    {OP_MATCH, 0, {1, 1}, 37},
    {OP_MATCH, 0, {2, 2}, 37},
    {OP_MATCH, 0, {3, 3}, 37},
    {OP_MATCH, 0, {7, 7}, 7},
    {OP_MATCH, 0, {32, 32}, 3},
    {OP_MATCH, 0, {35, 35}, 3},
    {OP_MATCH, BSVD_SIGNED, {3, 3}, 37},
    {OP_MATCH, BSVD_SIGNED, {4, 4}, 37},
};

enum { MOST_TRIALS = LENGTH(modes) * (LENGTH(shapes) + LENGTH(clouds)) };

typedef struct list {
    trial trials[MOST_TRIALS];
    int length, cheap;
} list;

static void add_shape(list *all, shape size, int kind, bool slow) {
    const int entries = size.rows * size.cols;
    const int count = entries <= 64 ? 37 : is_costly(size) || entries > 2048 ? 3 : 7;
    const bool is_slow = is_costly(size) || short_side(size) > 16 || entries > 2048;
    for (int i = 0; is_slow == slow && i < LENGTH(modes); i++)
        if (modes[i].takes & kind)
            all->trials[all->length++] = (trial){modes[i].op, modes[i].flags, size, count};
}

static const list *listed(void) {
    static list all;
    if (all.length > 0)
        return &all;
    for (int slow = 0; slow < 2; slow++) {
        all.cheap = all.length;
        for (int i = 0; i < LENGTH(shapes); i++)
            add_shape(&all, shapes[i], shapes[i].rows == shapes[i].cols ? SQUARE : OBLONG, slow);
        for (int i = 0; i < LENGTH(clouds); i++)
            add_shape(&all, clouds[i], CLOUD, slow);
    }
    all.trials[all.length++] = longest;
    return &all;
}

int all_trials(void) { return listed()->length; }
int trial_count(void) { return on_portable() ? listed()->cheap : all_trials() - 1; }

int spectral_trials_end(void) { return FIRST_SPECTRAL_TRIAL + LENGTH(spectral_trials); }

trial trial_of(int number) {
    const trial t = number < FIRST_SPECTRAL_TRIAL ? listed()->trials[number]
                                                  : spectral_trials[number - FIRST_SPECTRAL_TRIAL];
    describe("%s %dx%d, flags %u", operation_name(t.op), t.size.rows, t.size.cols, t.flags);
    return t;
}

bool is_determined(trial t) { return t.op != OP_NULL_VECTOR || t.size.cols <= t.size.rows + 1; }

problem gaussian_trial(trial t) {
    return geometry_of(backward_op(t.op), gaussian(t.count, t.size.rows, t.size.cols, 211),
                       t.flags);
}

problem assorted_trial(trial t) {
    const uint64_t seed = (uint64_t)t.size.rows + t.op;
    const matrices a = assorted(t.count, t.size, seed);
    const bool is_structured = is_symmetric_op(t.op) || t.op == OP_MATCH;
    return geometry_of(backward_op(t.op), is_structured ? with_structure(a) : a, t.flags);
}

void check_both_directions(problem backward, void (*check)(problem)) {
    detail("forward");
    if (!stands_alone(backward.op))
        check(solve(forward_for(backward)));
    detail("backward");
    check(solve(backward));
}
