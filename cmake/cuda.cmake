# Decides whether to build the CUDA back end, and for which GPUs. Sets BSVD_HAVE_CUDA.

set(BSVD_HAVE_CUDA FALSE)
string(TOUPPER "${BSVD_CUDA}" bsvd_cuda_choice)
if(NOT bsvd_cuda_choice MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "BSVD_CUDA is '${BSVD_CUDA}'; expected AUTO, ON or OFF")
endif()

if(NOT bsvd_cuda_choice STREQUAL "OFF")
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    find_program(BSVD_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
                 PATH_SUFFIXES bin)
    if(BSVD_NVCC)
      set(CMAKE_CUDA_COMPILER ${BSVD_NVCC} CACHE FILEPATH "CUDA compiler" FORCE)
    endif()
  endif()
  if(CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX})
    set(BSVD_HAVE_CUDA TRUE)
  elseif(bsvd_cuda_choice STREQUAL "ON")
    message(FATAL_ERROR "BSVD_CUDA is ON but nvcc was not found: put it on PATH, or set CUDACXX")
  endif()
endif()

if(NOT BSVD_HAVE_CUDA)
  message(STATUS "bsvd: building without CUDA (BSVD_CUDA=${BSVD_CUDA})")
  return()
endif()

# Unless told, build for the GPUs in this machine. With none, build for Hopper, with PTX for later.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE bsvd_gpus RESULT_VARIABLE bsvd_gpus_failed ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" bsvd_gpus "${bsvd_gpus}")
  string(REPLACE "." "" bsvd_gpus "${bsvd_gpus}")
  list(REMOVE_DUPLICATES bsvd_gpus)
  if(bsvd_gpus_failed OR NOT bsvd_gpus)
    set(bsvd_gpus 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${bsvd_gpus}" CACHE STRING "GPU architectures to build for")
endif()

enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
message(STATUS "bsvd: building with CUDA for architectures ${CMAKE_CUDA_ARCHITECTURES}")
