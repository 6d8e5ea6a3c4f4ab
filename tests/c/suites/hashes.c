/* Every back end gives the output bits whose hashes are in hashes.txt. */
#include "suites.h"

#include "support/hash.h"

static const char *const committed[] = {
#include "hashes.inc"
};

static const shape shapes[] = {
    {1, 1},      {2, 2},   {3, 3},   {4, 4},   {5, 5},   {6, 6},   {7, 7},    {8, 8},    {9, 9},
    {12, 12},    {16, 16}, {19, 19}, {24, 24}, {32, 32}, {9, 3},   {32, 2},   {20, 10},  {29, 25},
    {1, 6},      {3, 4},   {8, 9},   {11, 32}, {33, 3},  {100, 9}, {4, 129},  {513, 2},  {4097, 3},
    {2, 262145}, {33, 32}, {40, 40}, {41, 64}, {65, 33}, {65, 65}, {65, 131}, {209, 209}};

/* Inner lengths on both sides of each level of the summation tree. */
static const int inner_lengths[] = {1,    3,    63,   64,     65,     200,
                                    4096, 4097, 9000, 262144, 262145, 300000};

enum { SVD_AND_MATMUL_LINES = 2 * LENGTH(shapes) + LENGTH(inner_lengths), LINE_SIZE = 100 };

static const struct {
    grouping g;
    int longest;
} groupings[] = {
    {{OP_PCA, 0, 1, BY_OFFSETS, .style = 0}, 300},
    {{OP_PCA, 0, 2, BY_BOTH, HOLES | UNWEIGHTED, .shared_rows = 500}, 8200},
    {{OP_PCA, 0, 3, BY_INDICES, ASSORTED, .tables = SAMPLE_MATRICES + FAMILY_COUNT}, 30},
    {{OP_PCA, 0, 3, BY_BOTH, WIDE_INTEGERS, .shared_rows = 200}, 600},
    {{OP_PCA, BSVD_NO_CENTER, 4, BY_OFFSETS, ASSORTED, .tables = SAMPLE_MATRICES}, 300},
    {{OP_PCA, BSVD_NO_NOISE_RULE, 7, BY_INDICES, .style = HOLES}, 300},
    {{OP_PCA, 0, 13, BY_OFFSETS, .style = 0}, 40},
    {{OP_PCA, 0, 35, BY_OFFSETS, .style = 0}, 40},
    {{OP_NULL_VECTOR_OF_SETS, 0, 2, BY_INDICES, UNWEIGHTED, .shared_rows = 20}, 8},
    {{OP_NULL_VECTOR_OF_SETS, 0, 3, BY_BOTH, HOLES, .shared_rows = 200}, 600},
    {{OP_NULL_VECTOR_OF_SETS, 0, 4, BY_OFFSETS, ASSORTED, .tables = SAMPLE_MATRICES}, 100},
    {{OP_NULL_VECTOR_OF_SETS, 0, 9, BY_OFFSETS, .style = 0}, 300},
    {{OP_PROCRUSTES_OF_SETS, BSVD_NO_CENTER, 2, BY_OFFSETS, .style = 0}, 300},
    {{OP_PROCRUSTES_OF_SETS, BSVD_FIT_SCALE, 3, BY_BOTH, HOLES, .shared_rows = 200}, 4100},
    {{OP_PROCRUSTES_OF_SETS, BSVD_NO_CENTER | BSVD_FIT_SCALE, 3, BY_INDICES, ASSORTED,
      SAMPLE_MATRICES, 40},
     30},
    {{OP_PROCRUSTES_OF_SETS, BSVD_NO_CENTER, 5, BY_BOTH, .shared_rows = 200}, 300}};

/* For each precision. After the rare problems come the spectral trials, and then the groupings. */
static int rare_lines_end(void) { return SVD_AND_MATMUL_LINES + all_trials() + rare_count(); }
static int trial_lines_end(void) {
    return rare_lines_end() + spectral_trials_end() - FIRST_SPECTRAL_TRIAL;
}
static int line_count(void) { return trial_lines_end() + LENGTH(groupings); }

static uint64_t hash_outputs(uint64_t hash, problem solved) {
    for (argument which = 0; which < ARG_COUNT; which++)
        if (is_output(solved.op, which) && is_present(solved.arg[which]))
            hash = hash_matrices(hash, &solved.arg[which]);
    return hash;
}

static uint64_t hash_decompositions(shape size, bool backward) {
    const int64_t count = is_costly(size) ? 3 : SAMPLE_MATRICES + FAMILY_COUNT;
    const matrices a = assorted(count, size, 141);
    const problem forwards[] = {other_svd_of(a), svd_of(a)};
    uint64_t hash = HASH_START;
    for (int i = 0; i < (full_is_cheap(size) ? LENGTH(forwards) : 1); i++) {
        const problem p = solve(forwards[i]);
        hash = hash_outputs(hash, backward ? solve(random_backward_of(p, 142)) : p);
    }
    return hash;
}

static uint64_t hash_product(int inner) {
    const int side = inner > 10000 ? 2 : 9;
    const problem p = product_of(gaussian(1, side, inner, 143), gaussian(1, inner, side, 144));
    return hash_outputs(HASH_START, solve(p));
}

static uint64_t hash_geometry(problem backward) {
    if (stands_alone(backward.op))
        return hash_outputs(HASH_START, solve(backward));
    return hash_outputs(hash_outputs(HASH_START, solve(forward_for(backward))), solve(backward));
}

static void compute_line(int number, char line[LINE_SIZE]) {
    const char *type = dtype_name(precision);
    if (number < 2 * LENGTH(shapes)) {
        const shape size = shapes[number % LENGTH(shapes)];
        const bool backward = number >= LENGTH(shapes);
        snprintf(line, LINE_SIZE, "%016lx %s %s %dx%d", hash_decompositions(size, backward), type,
                 backward ? "backward" : "svd", size.rows, size.cols);
    } else if (number >= trial_lines_end()) {
        const grouping g = groupings[number - trial_lines_end()].g;
        const int longest = groupings[number - trial_lines_end()].longest;
        const problem p = sets_of(g, SET_SIZES(5, longest, 1, (int)smaller(longest / 2, 70)));
        snprintf(line, LINE_SIZE, "%016lx %s %s up to %dx%d, flags %u", hash_geometry(p), type,
                 operation_name(g.op) + strlen("bsvd_"), longest, g.dims, g.flags);
    } else if (number >= SVD_AND_MATMUL_LINES + all_trials() && number < rare_lines_end()) {
        const int rare = number - SVD_AND_MATMUL_LINES - all_trials();
        const problem p = rare_problem(rare);
        snprintf(line, LINE_SIZE, "%016lx %s %s %dx%d", hash_geometry(p), type, rare_name(rare),
                 problem_shape(p).rows, problem_shape(p).cols);
    } else if (number >= SVD_AND_MATMUL_LINES) {
        const trial t =
            trial_of(number < rare_lines_end() ? number - SVD_AND_MATMUL_LINES
                                               : number - rare_lines_end() + FIRST_SPECTRAL_TRIAL);
        snprintf(line, LINE_SIZE, "%016lx %s %s %dx%d, flags %u", hash_geometry(assorted_trial(t)),
                 type, operation_name(t.op) + strlen("bsvd_"), t.size.rows, t.size.cols, t.flags);
    } else {
        const int inner = inner_lengths[number - 2 * LENGTH(shapes)];
        snprintf(line, LINE_SIZE, "%016lx %s matmul over %d", hash_product(inner), type, inner);
    }
}

START_TEST(outputs_match_the_committed_hash) {
    require(LENGTH(committed) == 2 * line_count(), "hashes.txt has %d hashes, not %d",
            LENGTH(committed), 2 * line_count());
    const char *expected = committed[(in_float32() ? _i : line_count() + _i) % LENGTH(committed)];
    char line[LINE_SIZE];
    compute_line(_i, line);
    require(strcmp(line, expected) == 0, "got \"%s\", and hashes.txt has \"%s\"", line, expected);
}
END_TEST

void hashes_tests(TCase *tests) {
    tcase_add_loop_test(tests, outputs_match_the_committed_hash, 0, line_count());
}

bool write_hashes(const char *path) {
    const int count = line_count();
    char(*lines)[LINE_SIZE] = checked_alloc(2 * count, LINE_SIZE);
    for (int i = 0; i < 2 * count; i++) {
        precision = i < count ? BSVD_FLOAT32 : BSVD_FLOAT64;
        compute_line(i % count, lines[i]);
        end_test();
    }
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        free(lines);
        return false;
    }
    fputs(
        "# Hashes of the output bits that every back end must give (suites/hashes.c).\n"
        "# After changing the arithmetic on purpose: cmake --build BUILD --target update-hashes\n",
        file);
    for (int i = 0; i < 2 * count; i++)
        fprintf(file, "%s\n", lines[i]);
    free(lines);
    return fclose(file) == 0;
}
