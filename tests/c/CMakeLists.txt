# Static where possible, so that the program also runs on a machine without check.
find_path(CHECK_INCLUDE_DIR check.h)
find_library(CHECK_LIBRARY NAMES libcheck_pic.a libcheck.a check)
find_library(SUBUNIT_LIBRARY NAMES libsubunit.a subunit) # some builds of check need it
if(NOT CHECK_INCLUDE_DIR OR NOT CHECK_LIBRARY)
  message(FATAL_ERROR "The tests need the check library (on Debian: check).")
endif()
find_package(Threads REQUIRED)

set(suites
  accuracy backward_cases bad_batches bad_settings callers eigh empty every_shape factors
  forward_cases geometry_cases geometry_definitions geometry_gradients geometry_optional
  geometry_scaling geometry_statuses gradients guess half hard_gradients hashes jacobian
  large_shapes matching matmul offsets overlap pca pca_cases pca_gradients pinv procrustes
  properties real_data reports same_bits sets sets_cases sets_shared spectral statuses symmetric
  thin_clouds ties tiny_values workspace)

# hashes.txt is compiled in, so that the program needs no file beside it.
set(hashes ${CMAKE_CURRENT_SOURCE_DIR}/hashes.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${hashes})
file(STRINGS ${hashes} hash_lines REGEX "^[^#]")
list(JOIN hash_lines "\",\n\"" hash_lines)
file(CONFIGURE OUTPUT hashes.inc CONTENT "\"@hash_lines@\",\n" @ONLY)

add_library(bsvd_harness OBJECT
  harness/algebra.c
  harness/call.c
  harness/definitions.c
  harness/differences.c
  harness/expect.c
  harness/geometry.c
  harness/inputs.c
  harness/operand.c
  harness/operation.c
  harness/problem.c
  harness/rare.c
  harness/samples.c
  harness/set_by_set.c
  harness/sets.c
  harness/shapes.c
  harness/test.c
  harness/transfer.c
  harness/trials.c
  harness/victim.c)
target_include_directories(bsvd_harness PUBLIC .)
target_include_directories(bsvd_harness SYSTEM PUBLIC ${CHECK_INCLUDE_DIR})
target_compile_definitions(bsvd_harness PUBLIC _DEFAULT_SOURCE)
target_link_libraries(bsvd_harness PUBLIC bsvd_support ${CHECK_LIBRARY} Threads::Threads
  $<$<BOOL:${SUBUNIT_LIBRARY}>:${SUBUNIT_LIBRARY}>)

list(TRANSFORM suites REPLACE ".+" "suites/\\0.c" OUTPUT_VARIABLE suite_sources)
add_executable(bsvd-tests
  main.c
  suites/geometry_kernels.c
  suites/kernels.c
  suites/process.c
  suites/queries.c
  suites/sets_kernels.c
  suites/simd.c
  suites/threads.c
  suites/tuning.c
  ${suite_sources})
target_include_directories(bsvd-tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src) # for cuda/tuning.h
target_link_libraries(bsvd-tests PRIVATE bsvd_harness)

add_executable(bsvd-scarcity scarcity.c)
target_link_libraries(bsvd-scarcity PRIVATE bsvd::bsvd_static bsvd_harness)
target_link_options(bsvd-scarcity PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=free,--wrap=pthread_create)
add_test(NAME c.scarcity COMMAND bsvd-scarcity)

add_custom_target(update-hashes
  COMMAND bsvd-tests portable --write-hashes ${hashes}
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=python BSVD_LIBRARY=$<TARGET_FILE:bsvd>
          python3 -m bsvd --write-hashes python/bsvd/_check/hashes.txt
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Rewriting both files of hashes; python3 must have NumPy")

function(bsvd_add_c_test name)
  add_test(NAME c.${name} COMMAND bsvd-tests ${ARGN})
  set_tests_properties(c.${name} PROPERTIES
    SKIP_RETURN_CODE 77 TIMEOUT 1200 ENVIRONMENT OPENBLAS_NUM_THREADS=1)
  if(ARGV1 STREQUAL "cuda")
    set_tests_properties(c.${name} PROPERTIES RESOURCE_LOCK gpu)
  endif()
endfunction()

foreach(back_end portable avx2 avx512 neon cuda)
  foreach(suite IN LISTS suites ITEMS concurrent geometry_same_bits)
    bsvd_add_c_test(${back_end}.${suite} ${back_end} ${suite})
  endforeach()
endforeach()
foreach(back_end portable avx2 avx512 neon)
  bsvd_add_c_test(${back_end}.threads ${back_end} threads)
endforeach()
foreach(back_end avx2 avx512 neon)
  bsvd_add_c_test(${back_end}.simd ${back_end} simd)
endforeach()
bsvd_add_c_test(process process)
set(kernels kernels large_kernels geometry_kernels sets_kernels)
foreach(back_end portable avx2 neon cuda)
  bsvd_add_c_test(${back_end}.kernels ${back_end} ${kernels})
endforeach()
bsvd_add_c_test(cuda.tf32_override cuda reports hashes)
set_property(TEST c.cuda.tf32_override APPEND PROPERTY ENVIRONMENT NVIDIA_TF32_OVERRIDE=1)
# What a block may have of shared memory on Turing, and on GeForce cards from Ampere on.
foreach(kb 64 99)
  bsvd_add_c_test(cuda.shared_${kb}kb cuda hashes ${kernels})
  set_property(TEST c.cuda.shared_${kb}kb APPEND PROPERTY ENVIRONMENT BSVD_TEST_SHARED_KB=${kb})
endforeach()

if(BSVD_HAVE_CUDA)
  target_sources(bsvd-tests PRIVATE suites/cuda.c)
  bsvd_add_c_test(cuda.cuda cuda cuda)
endif()
