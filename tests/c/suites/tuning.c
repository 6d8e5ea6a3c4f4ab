/* Which GPU kernel a shape gets. All give the same bits, so no other test sees a wrong choice.
 * These need no GPU. */
#include "suites.h"

#include "cuda/tuning.h"

enum { SMALL_SLOT = 1 << 10 };

static void expect_class(kernel_class found, kernel_class wanted) {
    require(found.family == wanted.family && found.rows == wanted.rows && found.cols == wanted.cols,
            "got family %d for %dx%d; expected family %d for %dx%d", found.family, found.rows,
            found.cols, wanted.family, wanted.rows, wanted.cols);
}

static const struct {
    int m, n, w_cols;
    kernel_family family;
    int rows, cols;
} svds[] = {{3, 3, 3, SVD_THREAD, 3, 3},      {5, 3, 3, SVD_THREAD, 6, 3},
            {9, 3, 9, SVD_FULL, 9, 3},        {10, 3, 10, SVD_TEAM, 12, 4},
            {17, 3, 3, SVD_TEAM, 24, 4},      {6, 5, 5, SVD_TEAM, 7, 7},
            {9, 8, 8, SVD_TEAM, 9, 9},        {11, 11, 11, SVD_TEAM, 12, 12},
            {12, 12, 12, SVD_GUESS, 12, 12},  {17, 17, 17, SVD_GUESS, 20, 20},
            {32, 13, 13, SVD_GUESS, 32, 16},  {32, 32, 32, SVD_GUESS, 32, 32},
            {33, 3, 3, SVD_SLIM, 512, 3},     {512, 4, 4, SVD_SLIM, 512, 4},
            {513, 4, 4, SVD_TALL, 0, 0},      {33, 3, 33, SVD_TALL, 0, 0},
            {33, 5, 5, SVD_TALL, 0, 0},       {33, 32, 32, SVD_TALL, 0, 0},
            {33, 33, 33, SVD_BLOCK, 0, 0},    {65, 64, 64, SVD_TALL, 0, 0},
            {176, 128, 128, SVD_BLOCK, 0, 0}, {177, 128, 128, SVD_TALL, 0, 0},
            {5, 0, 5, SVD_TEAM, 7, 7}};

START_TEST(kernels_of_svds) {
    describe("%dx%d", svds[_i].m, svds[_i].n);
    expect_class(svd_class(svds[_i].m, svds[_i].n, svds[_i].w_cols),
                 (kernel_class){svds[_i].family, svds[_i].rows, svds[_i].cols, 0});
}
END_TEST

static const struct {
    geometry_kind kind;
    int m, n;
    kernel_family family;
    int rows, cols;
} operations[] = {
    {KIND_ROTATION, 3, 3, OP_THREAD, 3, 3},     {KIND_ROTATION, 5, 5, SVD_TEAM, 7, 7},
    {KIND_ROTATION, 10, 10, SVD_TEAM, 10, 10},  {KIND_ROTATION, 17, 17, SVD_GUESS, 20, 20},
    {KIND_POLAR, 3, 3, OP_THREAD, 3, 3},        {KIND_POLAR, 9, 3, OP_THREAD, 9, 3},
    {KIND_POLAR, 3, 9, SVD_TEAM, 12, 4},        {KIND_NULL_VECTOR, 5, 3, OP_THREAD, 9, 3},
    {KIND_NULL_VECTOR, 8, 9, SVD_TEAM, 9, 9},   {KIND_PINV, 32, 12, SVD_GUESS, 32, 12},
    {KIND_PINV, 33, 3, OP_STEPS, 0, 0},         {KIND_SPECTRAL, 32, 32, OP_STEPS, 0, 0},
    {KIND_PINV, 4096, 1, OP_STEPS, 0, 0},       {KIND_PINV, 4097, 1, OP_LARGE, 0, 0},
    {KIND_NULL_VECTOR, 129, 3, OP_LARGE, 0, 0}, {KIND_NULL_VECTOR, 3, 33, OP_STEPS, 0, 0},
    {KIND_POLAR, 33, 33, OP_LARGE, 0, 0},       {KIND_FRAMES, 3, 3, OP_THREAD, 3, 3},
    {KIND_FIT, 24, 24, SVD_GUESS, 24, 24},      {KIND_FIT, 25, 25, SVD_GUESS, 32, 32},
    {KIND_EIGH, 4, 4, OP_THREAD, 4, 4},         {KIND_HERMITIAN, 3, 3, OP_THREAD, 3, 3},
    {KIND_JACOBIAN, 3, 2, OP_THREAD, 3, 2},     {KIND_JACOBIAN, 3, 3, OP_THREAD, 3, 3},
    {KIND_JACOBIAN, 2, 3, OP_STEPS, 0, 0},      {KIND_MATCH, 2, 2, OP_THREAD, 2, 2}};

START_TEST(kernels_of_geometry) {
    describe("kind %d, %dx%d", operations[_i].kind, operations[_i].m, operations[_i].n);
    expect_class(
        geometry_class(form_for(operations[_i].kind, false, operations[_i].m, operations[_i].n),
                       SMALL_SLOT),
        (kernel_class){operations[_i].family, operations[_i].rows, operations[_i].cols, 0});
}
END_TEST

START_TEST(kernels_of_eigh) {
    expect_class(eigh_class(8), (kernel_class){EIGH_THREAD, 8, 8, 0});
    expect_class(eigh_class(9), (kernel_class){EIGH_TEAM, 12, 12, 0});
    expect_class(eigh_class(25), (kernel_class){EIGH_TEAM, 32, 32, 0});
    expect_class(eigh_class(33), whole_family(SVD_BLOCK));
}
END_TEST

START_TEST(large_slots_leave_shared_memory) {
    const geometry_form square = form_for(KIND_FIT, true, 32, 32);
    const geometry_form tall = form_for(KIND_POLAR, true, 1000, 3);
    ck_assert_int_eq(geometry_class(square, 47 << 10).family, SVD_GUESS);
    ck_assert_int_eq(geometry_class(square, 48 << 10).family, OP_LARGE);
    ck_assert_int_eq(geometry_class(tall, 25 << 10).family, OP_STEPS);
    ck_assert_int_eq(geometry_class(tall, 26 << 10).family, OP_LARGE);
}
END_TEST

static const struct {
    int m, n;
    qr_family in_float32, in_float64;
} qrs[] = {{64, 32, QR_IN_WARP, QR_IN_WARP},       {128, 32, QR_IN_WARP, QR_IN_PANELS},
           {512, 5, QR_IN_WARP, QR_IN_WARP},       {512, 11, QR_IN_PANELS, QR_IN_PANELS},
           {1024, 64, QR_IN_PANELS, QR_IN_PANELS}, {1025, 2, QR_IN_MEMORY, QR_IN_MEMORY}};

START_TEST(kernels_of_qrs) {
    describe("%dx%d", qrs[_i].m, qrs[_i].n);
    ck_assert_int_eq(qr_family_for(qrs[_i].m, qrs[_i].n, 4), qrs[_i].in_float32);
    ck_assert_int_eq(qr_family_for(qrs[_i].m, qrs[_i].n, 8), qrs[_i].in_float64);
}
END_TEST

/* An earlier class that held it would leave it compiled for nothing. */
START_TEST(no_class_is_hidden) {
    const kernel_class c = KERNEL_CLASSES[_i];
    if (c.family == OP_THREAD)
        expect_class(
            geometry_class(form_for(__builtin_ctz(c.kinds), false, c.rows, c.cols), SMALL_SLOT), c);
    else
        expect_class(find_class(c.family, c.rows, c.cols), c);
}
END_TEST

/* Only the square classes of a team have the code for a signed SVD. */
START_TEST(squares_get_square_classes) {
    const kernel_class found = geometry_class(form_for(KIND_ROTATION, false, _i, _i), SMALL_SLOT);
    ck_assert_int_eq(found.rows, found.cols);
    ck_assert_int_eq(svd_class(_i, _i, _i).rows == svd_class(_i, _i, _i).cols, _i != 1);
}
END_TEST

void tuning_tests(TCase *tests) {
    tcase_add_loop_test(tests, kernels_of_svds, 0, LENGTH(svds));
    tcase_add_loop_test(tests, kernels_of_geometry, 0, LENGTH(operations));
    tcase_add_test(tests, kernels_of_eigh);
    tcase_add_test(tests, large_slots_leave_shared_memory);
    tcase_add_loop_test(tests, kernels_of_qrs, 0, LENGTH(qrs));
    tcase_add_loop_test(tests, no_class_is_hidden, 0, CLASS_COUNT);
    tcase_add_loop_test(tests, squares_get_square_classes, 0, WARP_SIDE + 1);
}
