# Each target is built with libFuzzer for scripts/fuzz, or else with driver.c, for ctest.
option(BSVD_LIBFUZZER "Build the fuzz targets with libFuzzer (needs Clang)" OFF)
mark_as_advanced(BSVD_LIBFUZZER)

# The targets link the static library, and bsvd_support would bring the shared one.
set(support ${PROJECT_SOURCE_DIR}/tests/support)

function(bsvd_add_fuzzer name)
  add_executable(${name} ${ARGN} ${support}/portable_math.c ${support}/random.c)
  target_include_directories(${name} PRIVATE . ..)
  target_compile_definitions(${name} PRIVATE _POSIX_C_SOURCE=200809L)
  target_link_libraries(${name} PRIVATE bsvd::bsvd_static m)
  if(BSVD_LIBFUZZER)
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name} PRIVATE driver.c)
  endif()
endfunction()

bsvd_add_fuzzer(bsvd-fuzz-api
  api/arena.c api/draw.c api/idle_gpu.c api/request.c api/target.c ../c/harness/operation.c)
target_include_directories(bsvd-fuzz-api PRIVATE ../c ${PROJECT_SOURCE_DIR}/src)
target_include_directories(bsvd-fuzz-api SYSTEM PRIVATE ${CHECK_INCLUDE_DIR})
target_link_options(bsvd-fuzz-api PRIVATE LINKER:--wrap=bsvd_cuda_backend)

bsvd_add_fuzzer(bsvd-fuzz-npy
  npy.c ${support}/half.c ${support}/matrices.c ${support}/npy.c ${support}/npy_header.c)

if(BSVD_LIBFUZZER)
  # Only the checks steer the search. The kernels would draw it to slow inputs.
  target_compile_options(bsvd_host PRIVATE -fsanitize=fuzzer-no-link)
else()
  file(GLOB npy_files ${PROJECT_SOURCE_DIR}/tests/bench/npy/*)
  add_test(NAME fuzz.api COMMAND bsvd-fuzz-api 30000)
  add_test(NAME fuzz.npy COMMAND bsvd-fuzz-npy 20000 ${npy_files})
endif()
