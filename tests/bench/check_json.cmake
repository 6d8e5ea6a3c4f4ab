# Reads bsvd-accuracy's JSON with a real parser. Run as: cmake -DPROGRAM=... -P check_json.cmake
set(odd_name "quote\" backslash\\ tab\t é.npy")
execute_process(
  COMMAND ${PROGRAM} --json --device cpu hard.npy ${odd_name}
          --family graded --shape 5x3 --dtype float32 --count 20
  OUTPUT_VARIABLE json RESULT_VARIABLE code)
if(NOT code EQUAL 2)
  message(FATAL_ERROR "the exit code is ${code}, not 2:\n${json}")
endif()

include(${CMAKE_CURRENT_LIST_DIR}/expect_json.cmake)

expect(GET bsvd-accuracy program)
expect(GET 1 format)
expect(GET cpu devices 0 name)
expect(LENGTH 3 batches)
expect(GET 2 passed)
expect(GET 1 refused)
expect(GET 0 missed)

expect(GET 6 batches 0 count)
expect(GET 2 batches 0 not_finite)
expect(GET 1.5 batches 2 gesvd_factor)
expect(GET 1 batches 0 gesvd_factor)
expect(GET 1 batches 0 results 0 statuses overflow)
expect(GET 3 batches 0 results 1 timed_count)

expect(GET "${odd_name}" batches 1 input)
expect(GET refused batches 1 outcome)
expect(LENGTH 1 batches 1 problems)

expect(GET bsvd batches 2 results 0 solver)
expect(GET gesvd batches 2 results 1 solver)
expect(TYPE NULL batches 2 results 0 problem)
expect(TYPE NULL batches 2 results 0 matmul problem)
expect(TYPE STRING batches 2 results 0 hash)
expect(TYPE NUMBER batches 2 results 0 matmul reconstruction)
expect(TYPE NULL batches 2 cublas_tf32 reconstruction)
foreach(measure reconstruction orthogonality values_of_itself ns_per_matrix)
  expect(TYPE NUMBER batches 2 results 0 ${measure})
  expect(TYPE NUMBER batches 2 results 1 ${measure})
endforeach()
