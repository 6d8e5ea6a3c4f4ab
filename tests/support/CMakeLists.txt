find_path(LAPACKE_INCLUDE_DIR lapacke.h PATH_SUFFIXES openblas)
find_library(LAPACKE_LIBRARY lapacke)
find_library(OPENBLAS_LIBRARY openblas)
if(NOT LAPACKE_INCLUDE_DIR OR NOT LAPACKE_LIBRARY OR NOT OPENBLAS_LIBRARY)
  message(FATAL_ERROR "The tests and the benchmarks need LAPACKE and OpenBLAS "
                      "(on Debian: liblapacke-dev and libopenblas-dev).")
endif()

# The tests' matrices, references and error measures, which the benchmarks link too. Its headers are
# included as "support/NAME.h".
add_library(bsvd_support STATIC
  clock.c device.c families.c half.c hash.c lapack_call.c lapack_factors.c matrices.c measures.c
  npy.c npy_header.c portable_math.c random.c reference.c)
target_include_directories(bsvd_support PUBLIC ..)
target_include_directories(bsvd_support SYSTEM PRIVATE ${LAPACKE_INCLUDE_DIR})
target_compile_definitions(bsvd_support PRIVATE _POSIX_C_SOURCE=200809L)
target_link_libraries(bsvd_support
  PUBLIC bsvd::bsvd m
  PRIVATE ${LAPACKE_LIBRARY} ${OPENBLAS_LIBRARY})
if(BSVD_HAVE_CUDA)
  target_compile_definitions(bsvd_support PUBLIC BSVD_SUPPORT_CUDA)
  target_link_libraries(bsvd_support PUBLIC CUDA::cudart_static)
endif()

# The generator of matrices alone, which bench/sweeps.py loads.
add_library(bsvd_families MODULE families.c half.c matrices.c portable_math.c random.c)
target_include_directories(bsvd_families PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(bsvd_families PRIVATE m)
