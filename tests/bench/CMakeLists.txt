# ../c/CMakeLists.txt has found the check library.
find_package(Threads REQUIRED)

set(wrapped bsvd_call bsvd_call_workspace LAPACKE_sgesvd_work)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
foreach(program accuracy speed)
  add_executable(bsvd-${program}-faulty faults.c)
  target_link_libraries(bsvd-${program}-faulty PRIVATE bsvd_${program}_objects)
  target_link_options(bsvd-${program}-faulty PRIVATE ${wrapped})
endforeach()

add_executable(bsvd-bench-tests
  main.c run.c test_accuracy.c test_families.c test_measures.c test_npy.c test_speed.c)
target_include_directories(bsvd-bench-tests SYSTEM PRIVATE ${CHECK_INCLUDE_DIR})
target_link_libraries(bsvd-bench-tests PRIVATE bsvd_support ${CHECK_LIBRARY} Threads::Threads
  $<$<BOOL:${SUBUNIT_LIBRARY}>:${SUBUNIT_LIBRARY}>)
target_compile_definitions(bsvd-bench-tests PRIVATE
  _POSIX_C_SOURCE=200809L
  ACCURACY_PROGRAM="$<TARGET_FILE:bsvd-accuracy>"
  FAULTY_ACCURACY_PROGRAM="$<TARGET_FILE:bsvd-accuracy-faulty>"
  FAULTY_SPEED_PROGRAM="$<TARGET_FILE:bsvd-speed-faulty>"
  SPEED_PROGRAM="$<TARGET_FILE:bsvd-speed>"
  SCRATCH_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(bsvd-bench-tests bsvd-accuracy bsvd-accuracy-faulty bsvd-speed bsvd-speed-faulty)

set(files ${CMAKE_CURRENT_SOURCE_DIR}/npy)
foreach(case npy families measures accuracy speed)
  add_test(NAME bench.${case} COMMAND bsvd-bench-tests WORKING_DIRECTORY ${files})
  set_tests_properties(bench.${case} PROPERTIES ENVIRONMENT CK_RUN_CASE=${case})
endforeach()
# The long ones start first.
set_tests_properties(bench.accuracy bench.speed PROPERTIES COST 100)
foreach(script json real_data)
  add_test(NAME bench.${script} WORKING_DIRECTORY ${files}
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:bsvd-accuracy>
            -P ${CMAKE_CURRENT_SOURCE_DIR}/check_${script}.cmake)
endforeach()
add_test(NAME bench.speed_json WORKING_DIRECTORY ${files}
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:bsvd-speed>
          -DSAVED=${CMAKE_CURRENT_BINARY_DIR}/speed.json
          -P ${CMAKE_CURRENT_SOURCE_DIR}/check_speed_json.cmake)
add_test(NAME bench.tolerances
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_tolerances.cmake)
set_tests_properties(bench.real_data PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
