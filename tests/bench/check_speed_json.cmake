# Reads bsvd-speed's JSON with a real parser, as printed and as saved.
# Run as: cmake -DPROGRAM=... -DSAVED=... -P check_speed_json.cmake
include(${CMAKE_CURRENT_LIST_DIR}/expect_json.cmake)

set(command ${PROGRAM} --device cpu --time 1 --memory 2 --peers gesvd --dtype float32 --count 20
            --operation svd,svd-backward --shape 5x3 "quote\".npy")
execute_process(COMMAND ${command} --json OUTPUT_VARIABLE printed)
file(REMOVE ${SAVED})
execute_process(COMMAND ${command} --save ${SAVED} OUTPUT_QUIET)
file(READ ${SAVED} saved)

foreach(form printed saved)
  set(json "${${form}}")
  expect(GET bsvd-speed program)
  expect(GET 1 format)
  expect(GET cpu copies 0 device)
  expect(TYPE NUMBER copies 0 bytes_per_second)
  expect(LENGTH 3 cases)
  expect(GET 2 passed)
  expect(GET 1 refused)
  expect(GET "quote\".npy" cases 0 input)
  expect(TYPE STRING cases 0 results 0 problem)

  expect(GET svd cases 1 operation)
  expect(GET 5 cases 1 rows)
  expect(LENGTH 2 cases 1 results)
  expect(GET 20 cases 1 results 0 count)
  expect(GET 0 cases 1 results 0 workspace_bytes)
  expect(GET gesvd cases 1 results 1 solver)
  foreach(measure ns_per_matrix ns_low ns_high error)
    expect(TYPE NUMBER cases 1 results 0 ${measure})
    expect(TYPE NUMBER cases 1 results 1 ${measure})
  endforeach()

  # A, U, S and Vh hold 15 + 15 + 3 + 9 numbers. The backward has each factor's cotangent too.
  expect(GET 168 cases 1 bytes_per_matrix)
  expect(GET 276 cases 2 bytes_per_matrix)
  expect(GET svd-backward cases 2 operation)
  expect(TYPE NUMBER cases 2 floor_ns)
endforeach()
