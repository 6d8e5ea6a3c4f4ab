# What BSVD_ALL_GPUS builds with each release of nvcc, for which `echo` stands in.
# Run as: cmake -P gpus.cmake
cmake_minimum_required(VERSION 3.24)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/gpus.cmake)

# As `nvcc --list-gpu-code` gives them, which is not always in order.
set(codes_11.4 35 37 50 52 53 60 61 62 70 72 75 80 86 87)
set(codes_12.6 50 52 53 60 61 62 70 72 75 80 86 87 89 90)
set(codes_12.8 ${codes_12.6} 100 101 120)
set(codes_13.0 75 80 86 87 88 89 90 100 110 103 120 121)
set(codes_99.0 80 86 87 90 90a 100 100f 110 120 121 130 132)

function(expect_gpus release CMAKE_SYSTEM_PROCESSOR)
  list(TRANSFORM codes_${release} PREPEND sm_ OUTPUT_VARIABLE codes)
  bsvd_all_architectures(found ${CMAKE_COMMAND} -E echo ${codes})
  if(NOT found STREQUAL ARGN)
    message(SEND_ERROR "nvcc ${release}, ${CMAKE_SYSTEM_PROCESSOR}: ${found}; expected ${ARGN}")
  endif()
endfunction()

expect_gpus(11.4 x86_64 75-real 80)
expect_gpus(11.4 aarch64 75-real 80-real 87)
expect_gpus(12.6 x86_64 75-real 80-real 90)
expect_gpus(12.6 aarch64 75-real 80-real 87-real 90)
expect_gpus(12.8 x86_64 75-real 80-real 90-real 100-real 120)
expect_gpus(12.8 aarch64 75-real 80-real 87-real 90-real 100-real 101-real 120)
expect_gpus(13.0 x86_64 75-real 80-real 90-real 100-real 120)
expect_gpus(13.0 aarch64 75-real 80-real 87-real 90-real 100-real 110-real 120)
expect_gpus(99.0 x86_64 80-real 90-real 100-real 120-real 130)

function(expect_compression version expected)
  bsvd_compression_flag(found ${version})
  if(NOT found STREQUAL expected)
    message(SEND_ERROR "nvcc ${version}: ${found}; expected ${expected}")
  endif()
endfunction()

expect_compression(12.6.85 -Xfatbin=-compress-all)
expect_compression(12.9.86 -Xfatbin=-compress-all)
expect_compression(13.0.88 --compress-mode=size)
