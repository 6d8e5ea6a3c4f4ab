/* What a suite needs, and the function of each that adds its tests. main.c calls such a function
 * once for each precision, with `precision` set. */
#ifndef BSVD_TESTS_SUITES_H
#define BSVD_TESTS_SUITES_H

#include "harness/expect.h"
#include "harness/inputs.h"
#include "harness/rare.h"
#include "harness/samples.h"
#include "harness/set_by_set.h"
#include "harness/sets.h"
#include "harness/shapes.h"
#include "harness/trials.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void accuracy_tests(TCase *tests);
void backward_cases_tests(TCase *tests);
void bad_batches_tests(TCase *tests);
void bad_settings_tests(TCase *tests);
void callers_tests(TCase *tests);
void concurrent_tests(TCase *tests);
void cuda_tests(TCase *tests);
void eigh_tests(TCase *tests);
void empty_tests(TCase *tests);
void every_shape_tests(TCase *tests);
void factors_tests(TCase *tests);
void forward_cases_tests(TCase *tests);
void geometry_cases_tests(TCase *tests);
void geometry_definitions_tests(TCase *tests);
void geometry_gradients_tests(TCase *tests);
void geometry_kernels_tests(TCase *tests);
void geometry_optional_tests(TCase *tests);
void geometry_same_bits_tests(TCase *tests);
void geometry_scaling_tests(TCase *tests);
void geometry_statuses_tests(TCase *tests);
void gradients_tests(TCase *tests);
void half_tests(TCase *tests);
void hard_gradients_tests(TCase *tests);
void hashes_tests(TCase *tests);
void large_kernels_tests(TCase *tests);
void guess_tests(TCase *tests);
void jacobian_tests(TCase *tests);
void kernels_tests(TCase *tests);
void large_shapes_tests(TCase *tests);
void matching_tests(TCase *tests);
void matmul_tests(TCase *tests);
void offsets_tests(TCase *tests);
void overlap_tests(TCase *tests);
void pca_tests(TCase *tests);
void pca_cases_tests(TCase *tests);
void pca_gradients_tests(TCase *tests);
void pinv_tests(TCase *tests);
void process_tests(TCase *tests);
void procrustes_tests(TCase *tests);
void properties_tests(TCase *tests);
void queries_tests(TCase *tests);
void real_data_tests(TCase *tests);
void reports_tests(TCase *tests);
void same_bits_tests(TCase *tests);
void sets_tests(TCase *tests);
void sets_cases_tests(TCase *tests);
void sets_kernels_tests(TCase *tests);
void sets_shared_tests(TCase *tests);
void simd_tests(TCase *tests);
void spectral_tests(TCase *tests);
void statuses_tests(TCase *tests);
void symmetric_tests(TCase *tests);
void thin_clouds_tests(TCase *tests);
void threads_tests(TCase *tests);
void ties_tests(TCase *tests);
void tiny_values_tests(TCase *tests);
void tuning_tests(TCase *tests);
void workspace_tests(TCase *tests);

/* Writes what hashes.txt should hold, by the back end under test. */
bool write_hashes(const char *path);

#endif
