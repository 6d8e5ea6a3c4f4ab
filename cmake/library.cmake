# The shared and the static library, from one set of objects.

find_package(Threads REQUIRED)

# The same bits everywhere need every operation rounded as written. These flags come after the
# user's, so they win.
set(bsvd_c_arithmetic -fno-fast-math -ffp-contract=off -fno-math-errno)
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
  # Masks take & and | in every instruction set, also where they are bool.
  list(APPEND bsvd_c_arithmetic -Wno-unknown-warning-option -Wno-bitwise-instead-of-logical)
endif()
set(bsvd_cuda_arithmetic -fmad=false -ftz=false -prec-div=true -prec-sqrt=true)
# Keeps the launchers from needing the C++ runtime.
set(bsvd_cuda_host -Xcompiler=-fno-exceptions,-fno-rtti,-fno-threadsafe-statics,-Wall,-Wextra)

set(bsvd_objects "")

# bsvd_add_objects(name SOURCES ... [DEFINES ...] [OPTIONS ...])
function(bsvd_add_objects name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEFINES;OPTIONS" ${ARGN})
  add_library(${name} OBJECT ${ARG_SOURCES})
  target_include_directories(${name} PRIVATE include src)
  target_compile_definitions(${name} PRIVATE ${ARG_DEFINES})
  target_compile_options(${name} PRIVATE ${ARG_OPTIONS}
    "$<$<COMPILE_LANGUAGE:C>:${bsvd_c_arithmetic}>"
    "$<$<COMPILE_LANGUAGE:CUDA>:${bsvd_cuda_arithmetic};${bsvd_cuda_host}>")
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CUDA_STANDARD 17
    C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  set(bsvd_objects ${bsvd_objects} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

set(bsvd_isas portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND bsvd_isas fma avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(APPEND bsvd_isas neon)
endif()
# Code written over SIMD lanes gains nothing from the vectoriser but a longer build. `fma` is the
# scalar code again, for the vectoriser to work on.
set(bsvd_fma_flags -mavx2 -mfma)
set(bsvd_avx2_flags -mavx2 -mfma -fno-tree-vectorize)
set(bsvd_avx512_flags -mavx512f -mavx512dq -mfma -fno-tree-vectorize)
set(bsvd_neon_flags -fno-tree-vectorize)
# Its time goes in a few short loops of any length.
set_source_files_properties(src/cpu/kernels/across_jacobi.c
  PROPERTIES COMPILE_OPTIONS -funroll-loops)

set(bsvd_host_defines _GNU_SOURCE)
foreach(bits 32 64)
  if(BSVD_HAVE_CUDA)
    bsvd_add_objects(bsvd_cuda_f${bits} DEFINES BSVD_REAL_BITS=${bits}
      SOURCES cuda/svd_group.cu cuda/svd_thread.cu cuda/svd_block.cu cuda/svd_general.cu
              cuda/svd_slim.cu cuda/svd_tall.cu cuda/qr.cu cuda/qr_warp.cu cuda/expand_warp.cu
              cuda/backward_group.cu cuda/backward_lines.cu cuda/backward_patch.cu
              cuda/backward_large.cu cuda/matmul_direct.cu cuda/matmul_long.cu
              cuda/matmul_staged.cu cuda/matmul_tiled.cu cuda/geometry_thread.cu
              cuda/geometry_group.cu cuda/geometry_large.cu cuda/points.cu cuda/choose.cu
      OPTIONS --extended-lambda)
  endif()
  foreach(isa ${bsvd_isas})
    string(TOUPPER ${isa} upper)
    list(APPEND bsvd_host_defines BSVD_HAVE_${upper})
    set(simd_sources "")
    if(NOT isa MATCHES "portable|fma")
      set(simd_sources src/cpu/kernels/fixed.c src/cpu/kernels/one.c
          src/cpu/kernels/across_jacobi.c src/cpu/kernels/across_polish.c
          src/cpu/kernels/across_qr.c)
    endif()
    bsvd_add_objects(bsvd_${isa}_f${bits} OPTIONS ${bsvd_${isa}_flags}
      DEFINES BSVD_REAL_BITS=${bits} BSVD_LANE_${upper} BSVD_VARIANT=${isa}_f${bits}
      SOURCES src/cpu/kernels/svd.c src/cpu/kernels/backward.c src/cpu/kernels/matmul.c
              src/cpu/kernels/decompose.c src/cpu/kernels/tall.c src/cpu/kernels/geometry.c
              src/cpu/kernels/points.c src/cpu/kernels/pack.c src/cpu/kernels/table.c
              ${simd_sources})
  endforeach()
endforeach()

bsvd_add_objects(bsvd_host DEFINES ${bsvd_host_defines}
  SOURCES src/error.c src/api/backward.c src/api/batch.c src/api/call.c src/api/factor_shapes.c
          src/api/info.c src/api/matmul.c src/api/memory.c src/api/overlap.c src/api/settings.c
          src/api/svd.c src/api/geometry.c src/api/geometry_calls.c src/api/procrustes.c
          src/api/fit_passes.c src/cpu/backend.c src/cpu/parallel.c)
include(cmake/xla.cmake)
set(bsvd_dependencies Threads::Threads m)
if(BSVD_HAVE_CUDA)
  target_sources(bsvd_host PRIVATE cuda/backend.c cuda/driver.c cuda/reach.c)
  target_include_directories(bsvd_host SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  list(APPEND bsvd_dependencies CUDA::cudart_static)
else()
  target_sources(bsvd_host PRIVATE src/api/no_cuda.c)
endif()

add_library(bsvd SHARED ${bsvd_objects})
add_library(bsvd_static STATIC ${bsvd_objects})
foreach(library bsvd bsvd_static)
  add_library(bsvd::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library} PRIVATE ${bsvd_dependencies})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME bsvd LINKER_LANGUAGE C)
endforeach()
target_link_options(bsvd PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                    LINKER:--as-needed)

if(SKBUILD)
  install(TARGETS bsvd LIBRARY DESTINATION bsvd)
else()
  include(GNUInstallDirs)
  set_target_properties(bsvd PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  install(TARGETS bsvd bsvd_static)
  install(FILES include/bsvd.h TYPE INCLUDE)
endif()
