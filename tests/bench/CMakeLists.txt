# ../c/CMakeLists.txt has found the check library.
find_package(Threads REQUIRED)

add_executable(bsvd-accuracy-faulty faults.c)
target_link_libraries(bsvd-accuracy-faulty PRIVATE bsvd_accuracy_objects)
target_link_options(bsvd-accuracy-faulty PRIVATE
  LINKER:--wrap=bsvd_svd,--wrap=bsvd_svd_workspace,--wrap=bsvd_matmul,--wrap=bsvd_matmul_workspace)

add_executable(bsvd-bench-tests main.c test_families.c test_measures.c test_npy.c test_program.c)
target_include_directories(bsvd-bench-tests SYSTEM PRIVATE ${CHECK_INCLUDE_DIR})
target_link_libraries(bsvd-bench-tests PRIVATE bsvd_support ${CHECK_LIBRARY} Threads::Threads
  $<$<BOOL:${SUBUNIT_LIBRARY}>:${SUBUNIT_LIBRARY}>)
target_compile_definitions(bsvd-bench-tests PRIVATE
  _POSIX_C_SOURCE=200809L
  PROGRAM="$<TARGET_FILE:bsvd-accuracy>"
  FAULTY_PROGRAM="$<TARGET_FILE:bsvd-accuracy-faulty>"
  SCRATCH_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(bsvd-bench-tests bsvd-accuracy bsvd-accuracy-faulty)

set(files ${CMAKE_CURRENT_SOURCE_DIR}/npy)
foreach(group npy families measures program)
  add_test(NAME bench.${group} COMMAND bsvd-bench-tests WORKING_DIRECTORY ${files})
  set_tests_properties(bench.${group} PROPERTIES ENVIRONMENT CK_RUN_CASE=${group})
endforeach()
foreach(script json real_data)
  add_test(NAME bench.${script} WORKING_DIRECTORY ${files}
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:bsvd-accuracy>
            -P ${CMAKE_CURRENT_SOURCE_DIR}/check_${script}.cmake)
endforeach()
set_tests_properties(bench.real_data PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
