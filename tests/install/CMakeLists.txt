add_executable(bsvd-consumer consumer/main.c released.c)
target_link_libraries(bsvd-consumer PRIVATE bsvd::bsvd)

add_test(NAME install.all_gpus COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/gpus.cmake)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CROSSCOMPILING OR NOT BSVD_INSTALL OR NOT CMAKE_CXX_COMPILER)
  message(STATUS "SKIPPED: the tests of installing need a native C++ compiler and BSVD_INSTALL")
  return()
endif()

# Only so that the linter learns how to compile it.
enable_language(CXX)
add_library(bsvd_cpp_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(bsvd_cpp_consumer PRIVATE bsvd::bsvd)

set(checks symbols find_package pkg_config add_subdirectory fetch_content_with_fast_math)
if(BSVD_HAVE_CUDA)
  list(APPEND checks choice_of_gpus)
endif()
foreach(check IN LISTS checks)
  add_test(NAME install.${check}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${check} ${PROJECT_BINARY_DIR})
  set_tests_properties(install.${check} PROPERTIES
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CMAKE_BUILD_PARALLEL_LEVEL=1")
endforeach()
