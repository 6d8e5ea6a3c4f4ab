# Static where possible, so that the programs also run on a machine without Jansson.
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY NAMES libjansson.a jansson)
if(NOT JANSSON_INCLUDE_DIR OR NOT JANSSON_LIBRARY)
  message(FATAL_ERROR "The benchmarks need Jansson (on Debian: libjansson-dev).")
endif()

# What the two programs share. Its headers are included as "common/NAME.h".
add_library(bsvd_common STATIC
  common/expected.c common/inputs.c common/job.c common/machine.c common/operand.c
  common/operations.c common/options.c common/report.c common/task.c)
target_compile_definitions(bsvd_common PUBLIC _GNU_SOURCE)
target_include_directories(bsvd_common PUBLIC .)
target_include_directories(bsvd_common SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR} ${LAPACKE_INCLUDE_DIR})
target_link_libraries(bsvd_common PUBLIC bsvd_support ${JANSSON_LIBRARY})

# Object libraries, so that the tests can link the same programs against a faulty bsvd.
add_library(bsvd_accuracy_objects OBJECT
  accuracy/main.c accuracy/options.c accuracy/progress.c accuracy/report_json.c
  accuracy/report_text.c accuracy/solve.c accuracy/trial.c accuracy/verdict.c)
add_library(bsvd_speed_objects OBJECT
  speed/check.c speed/compare.c speed/main.c speed/measure.c speed/options.c speed/report.c
  speed/save.c speed/sections.c speed/solvers.c)
foreach(program accuracy speed)
  target_link_libraries(bsvd_${program}_objects PUBLIC bsvd_common)
  add_executable(bsvd-${program})
  target_link_libraries(bsvd-${program} PRIVATE bsvd_${program}_objects)
endforeach()

if(BSVD_HAVE_CUDA)
  target_sources(bsvd_speed_objects PRIVATE speed/inline.cu)
  target_compile_definitions(bsvd_speed_objects PRIVATE BSVD_INLINE_KERNEL)
  set_target_properties(bsvd_speed_objects PROPERTIES CUDA_STANDARD 17)
endif()
if(BSVD_HAVE_CUDA AND TARGET CUDA::cusolver AND TARGET CUDA::cublas)
  target_sources(bsvd_common PRIVATE common/cublas.c common/cusolver.c)
  target_compile_definitions(bsvd_common PUBLIC BSVD_GPU_PEERS)
  target_link_libraries(bsvd_common PUBLIC CUDA::cusolver CUDA::cublas)
elseif(BSVD_HAVE_CUDA)
  message(STATUS "cuSOLVER or cuBLAS is missing: the benchmarks will have no GPU peers")
endif()

find_package(Eigen3 QUIET NO_MODULE)
if(TARGET Eigen3::Eigen)
  include(CheckLanguage)
  check_language(CXX)
endif()
if(TARGET Eigen3::Eigen AND CMAKE_CXX_COMPILER)
  enable_language(CXX)
  add_library(bsvd_with_eigen INTERFACE)
  target_include_directories(bsvd_with_eigen INTERFACE ${PROJECT_SOURCE_DIR}/include)
  target_compile_features(bsvd_with_eigen INTERFACE cxx_std_17)
  target_compile_options(bsvd_with_eigen INTERFACE -Wall -Wextra -Wpedantic -Wshadow)
  # bsvd and OpenBLAS choose their instructions at run time, but Eigen when it is compiled.
  if(NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-m(arch|cpu)=")
    include(CheckCXXCompilerFlag)
    check_cxx_compiler_flag(-march=native BSVD_CXX_HAS_NATIVE)
    target_compile_options(bsvd_with_eigen INTERFACE $<$<BOOL:${BSVD_CXX_HAS_NATIVE}>:-march=native>)
  endif()
  # GCC 12 takes the undefined vectors in its own AVX-512 header for mistakes, and likewise Eigen's
  # loops over whole vectors, which a matrix smaller than one never enters.
  target_compile_options(bsvd_with_eigen INTERFACE
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-array-bounds>")
  target_link_libraries(bsvd_with_eigen INTERFACE Eigen3::Eigen)
  # sets.py loads this one.
  add_library(bsvd_eigen_pca MODULE speed/eigen_pca.cpp)
  target_link_libraries(bsvd_eigen_pca PRIVATE bsvd_with_eigen)
  # A shared library, so that the programs that use it still link as C.
  add_library(bsvd_eigen SHARED speed/eigen.cpp)
  target_link_libraries(bsvd_eigen PRIVATE bsvd_with_eigen)
  target_compile_definitions(bsvd_speed_objects PUBLIC BSVD_EIGEN)
  target_link_libraries(bsvd_speed_objects PUBLIC bsvd_eigen)
else()
  message(STATUS "Eigen or a C++ compiler is missing: bsvd-speed will not time Eigen")
endif()
