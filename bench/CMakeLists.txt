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
  support/half.c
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

if(BSVD_BUILD_BENCH)
  # An object library, so that the tests can link the same program against a faulty bsvd.
  add_library(bsvd_accuracy_objects OBJECT
    accuracy/machine.c
    accuracy/main.c
    accuracy/options.c
    accuracy/progress.c
    accuracy/rebuild.c
    accuracy/report_json.c
    accuracy/report_text.c
    accuracy/rules.c
    accuracy/run_bsvd.c
    accuracy/timing.c
    accuracy/trial.c
    accuracy/verdict.c)
  target_compile_definitions(bsvd_accuracy_objects PRIVATE _POSIX_C_SOURCE=200809L)
  target_link_libraries(bsvd_accuracy_objects PUBLIC bsvd_support)
  if(BSVD_HAVE_CUDA AND TARGET CUDA::cusolver AND TARGET CUDA::cublas)
    target_sources(bsvd_accuracy_objects PRIVATE accuracy/run_cublas.c accuracy/run_cusolver.c)
    target_compile_definitions(bsvd_accuracy_objects PRIVATE BSVD_GPU_PEERS)
    target_link_libraries(bsvd_accuracy_objects PUBLIC CUDA::cusolver CUDA::cublas)
  elseif(BSVD_HAVE_CUDA)
    message(STATUS "cuSOLVER or cuBLAS is missing: bsvd-accuracy will have no GPU peers")
  endif()

  add_executable(bsvd-accuracy)
  target_link_libraries(bsvd-accuracy PRIVATE bsvd_accuracy_objects)
endif()
