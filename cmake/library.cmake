# The shared and the static library, from one set of objects.

# Keeps the launchers from needing the C++ runtime.
set(bsvd_cuda_flags --extended-lambda
    -Xcompiler=-fno-exceptions,-fno-rtti,-fno-threadsafe-statics,-Wall,-Wextra)
if(BSVD_HAVE_CUDA AND BSVD_ALL_GPUS)
  bsvd_compression_flag(bsvd_compression ${CMAKE_CUDA_COMPILER_VERSION})
  list(APPEND bsvd_cuda_flags ${bsvd_compression})
endif()

set(bsvd_objects "")

# bsvd_add_objects(name SOURCES ... [DEFINES ...] [OPTIONS ...])
function(bsvd_add_objects name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEFINES;OPTIONS" ${ARGN})
  add_library(${name} OBJECT ${ARG_SOURCES})
  target_include_directories(${name} PRIVATE include src .)
  target_compile_definitions(${name} PRIVATE ${ARG_DEFINES})
  target_compile_options(${name} PRIVATE ${ARG_OPTIONS})
  # An enclosing project may have other defaults for all of these.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF
    C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden CUDA_STANDARD 17
    CUDA_SEPARABLE_COMPILATION OFF)
  set(bsvd_objects ${bsvd_objects} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

set(bsvd_isas portable)
if(BSVD_SIMD AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND bsvd_isas fma avx2 avx512)
elseif(BSVD_SIMD AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(APPEND bsvd_isas neon)
endif()
# Code written over SIMD lanes gains nothing from the vectoriser but a longer build. `fma` is the
# scalar code again, for the vectoriser to work on.
set(bsvd_fma_flags -mavx2 -mfma -ftree-vectorize)
set(bsvd_avx2_flags -mavx2 -mfma -fno-tree-vectorize)
set(bsvd_avx512_flags -mavx512f -mavx512dq -mfma -fno-tree-vectorize)
set(bsvd_neon_flags -fno-tree-vectorize)
# Its time goes in a few short loops of any length.
set_source_files_properties(src/cpu/kernels/across_jacobi.c
  PROPERTIES COMPILE_OPTIONS -funroll-loops)
# Over scalar lanes its short loops must become vectors, choices and all, and not calls of memcpy.
# -O3 would double its time to compile, and gain nothing.
set(bsvd_guess_flags -fno-trapping-math $<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>
    $<$<CONFIG:Release>:-O2>)
set_source_files_properties(src/cpu/kernels/guess.c
  PROPERTIES COMPILE_OPTIONS "${bsvd_guess_flags}")
# See src/lane/real.h.
set_source_files_properties(src/cpu/kernels/fixed.c cuda/svd/thread.cu
  cuda/svd/slim.cu cuda/eigh/thread.cu cuda/geometry/thread.cu
  PROPERTIES COMPILE_DEFINITIONS BSVD_FIXED_SIZES)
set_source_files_properties(cuda/qr/graded.cu cuda/backward/large.cu cuda/geometry/large.cu
  cuda/points/pairs.cu cuda/points/plan.cu cuda/points/sets.cu
  PROPERTIES COMPILE_DEFINITIONS BSVD_LONG_TILES)

set(bsvd_host_defines _GNU_SOURCE)
foreach(bits 32 64)
  if(BSVD_HAVE_CUDA)
    bsvd_add_objects(bsvd_cuda_f${bits} DEFINES BSVD_REAL_BITS=${bits}
      SOURCES cuda/svd/team.cu cuda/svd/thread.cu cuda/svd/large.cu
              cuda/svd/slim.cu cuda/svd/tall.cu cuda/qr/memory.cu cuda/qr/warp.cu cuda/qr/graded.cu
              cuda/qr/panel.cu cuda/svd/expand_warp.cu cuda/svd/expand_block.cu
              cuda/eigh/thread.cu cuda/eigh/team.cu cuda/eigh/large.cu
              cuda/backward/lines.cu cuda/backward/patch.cu cuda/backward/large.cu
              cuda/matmul/direct.cu cuda/matmul/long.cu
              cuda/matmul/staged.cu cuda/matmul/tiled.cu cuda/geometry/thread.cu
              cuda/geometry/steps.cu cuda/geometry/large.cu
              cuda/points/pairs.cu cuda/points/plan.cu cuda/points/sets.cu cuda/runtime/choose.cu
      OPTIONS ${bsvd_cuda_flags})
  endif()
  foreach(isa ${bsvd_isas})
    string(TOUPPER ${isa} upper)
    list(APPEND bsvd_host_defines BSVD_HAVE_${upper})
    set(simd_sources "")
    if(NOT isa MATCHES "portable|fma")
      set(simd_sources src/cpu/kernels/fixed.c src/cpu/kernels/across_jacobi.c
          src/cpu/kernels/across_basis.c src/cpu/kernels/across_tall.c)
    endif()
    bsvd_add_objects(bsvd_${isa}_f${bits} OPTIONS ${bsvd_${isa}_flags}
      DEFINES BSVD_REAL_BITS=${bits} BSVD_LANE_${upper} BSVD_VARIANT=${isa}_f${bits}
      SOURCES src/cpu/kernels/svd.c src/cpu/kernels/eigh.c src/cpu/kernels/matmul.c
              src/cpu/kernels/decompose.c src/cpu/kernels/guess.c
              src/cpu/kernels/tall.c src/cpu/kernels/geometry.c
              src/cpu/kernels/points.c src/cpu/kernels/pack.c src/cpu/kernels/table.c
              src/cpu/kernels/large.c ${simd_sources})
  endforeach()
endforeach()

bsvd_add_objects(bsvd_host DEFINES ${bsvd_host_defines}
  SOURCES src/batch/error.c src/api/backward.c src/api/batch.c src/api/call.c src/api/shapes.c
          src/api/info.c src/api/matmul.c src/api/memory.c src/api/overlap.c src/api/settings.c
          src/api/svd.c src/api/eigh.c src/api/geometry.c src/api/operations.c src/api/points.c
          src/api/point_shapes.c
          src/cpu/backend.c src/cpu/parallel.c src/cpu/single.c)
target_include_directories(bsvd_host PRIVATE ${bsvd_generated_dir})
# The handlers through which JAX calls the library. They need nothing of JAX to build or to load.
bsvd_add_objects(bsvd_xla
  SOURCES src/xla/batches.c src/xla/handler.c src/xla/handshake.c)

set(bsvd_dependencies -pthread m)
if(BSVD_HAVE_CUDA)
  target_sources(bsvd_host PRIVATE cuda/runtime/backend.c cuda/runtime/driver.c cuda/runtime/reach.c)
  # The steps are the same in both precisions.
  bsvd_add_objects(bsvd_cuda_steps DEFINES BSVD_REAL_BITS=32 SOURCES cuda/geometry/list_steps.c)
  target_include_directories(bsvd_host SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_source_files_properties(cuda/runtime/driver.c
    PROPERTIES COMPILE_DEFINITIONS "BSVD_CUDA_ARCHITECTURES=\"${bsvd_architectures}\"")
  list(APPEND bsvd_dependencies CUDA::cudart_static)
else()
  target_sources(bsvd_host PRIVATE src/api/no_cuda.c)
endif()

add_library(bsvd SHARED ${bsvd_objects})
add_library(bsvd_static STATIC ${bsvd_objects})
foreach(library bsvd bsvd_static)
  add_library(bsvd::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC "${bsvd_public_headers}")
  target_link_libraries(${library} PRIVATE ${bsvd_dependencies})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME bsvd LINKER_LANGUAGE C
    CUDA_RUNTIME_LIBRARY None)
endforeach()
target_link_options(bsvd PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                    LINKER:--as-needed)
