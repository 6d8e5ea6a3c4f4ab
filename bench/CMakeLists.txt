find_path(LAPACKE_INCLUDE_DIR lapacke.h PATH_SUFFIXES openblas)
find_library(LAPACKE_LIBRARY lapacke)
find_library(OPENBLAS_LIBRARY openblas)
if(NOT LAPACKE_INCLUDE_DIR OR NOT LAPACKE_LIBRARY OR NOT OPENBLAS_LIBRARY)
  message(FATAL_ERROR "The tests and bsvd-accuracy need LAPACKE and OpenBLAS "
                      "(on Debian: liblapacke-dev and libopenblas-dev).")
endif()

# What the tests and the benchmarks share. Its headers are included as "support/NAME.h".
add_library(bsvd_support STATIC
  support/clock.c
  support/device.c
  support/families.c
  support/gesvd.c
  support/hash.c
  support/matrices.c
  support/measures.c
  support/npy.c
  support/npy_header.c
  support/portable_math.c
  support/random.c
  support/reference.c)
target_include_directories(bsvd_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(bsvd_support SYSTEM PRIVATE ${LAPACKE_INCLUDE_DIR})
target_compile_definitions(bsvd_support PRIVATE _POSIX_C_SOURCE=200809L)
# A fused multiply-add would change the bits of the generated matrices.
target_compile_options(bsvd_support PRIVATE -fno-fast-math -ffp-contract=off)
target_link_libraries(bsvd_support
  PUBLIC bsvd::bsvd m
  PRIVATE ${LAPACKE_LIBRARY} ${OPENBLAS_LIBRARY})
if(BSVD_HAVE_CUDA)
  target_compile_definitions(bsvd_support PUBLIC BSVD_SUPPORT_CUDA)
  target_link_libraries(bsvd_support PUBLIC CUDA::cudart_static)
endif()
