# Lists of GPU architectures, in the form of CMAKE_CUDA_ARCHITECTURES.

# Turing to Blackwell. Machine code also serves the later GPUs of the same major number, and the
# last entry has PTX too, for those yet to come.
set(bsvd_all_gpus 75-real 80-real 90-real 100-real 120)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(INSERT bsvd_all_gpus 4 110-real)
endif()

# Gives the numbers in the lines that a command prints, such as 90 for "9.0" or "sm_90", sorted.
function(bsvd_read_capabilities result)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE text RESULT_VARIABLE failed ERROR_QUIET)
  string(REPLACE "." "" text "${text}")
  string(REGEX MATCHALL "[0-9]+" found "${text}")
  if(failed)
    set(found "")
  endif()
  list(REMOVE_DUPLICATES found)
  list(SORT found COMPARE NATURAL)
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# Those of this machine's GPUs that bsvd supports; Hopper if it has no GPU at all. One that nvcc
# does not know gets the latest architecture before it, whose PTX the driver can compile.
function(bsvd_architectures_at_hand result)
  bsvd_read_capabilities(present nvidia-smi --query-gpu=compute_cap --format=csv,noheader)
  bsvd_read_capabilities(known ${ARGN} --list-gpu-code)
  if(NOT known)
    message(FATAL_ERROR "'${ARGN} --list-gpu-code' failed; expected a working nvcc, or BSVD_CUDA=OFF")
  endif()
  if(NOT present)
    set(present 90)
  endif()
  set(chosen "")
  foreach(gpu IN LISTS present)
    set(best "")
    foreach(architecture IN LISTS known)
      if(architecture GREATER_EQUAL 75 AND architecture LESS_EQUAL gpu)
        set(best ${architecture})
      endif()
    endforeach()
    list(APPEND chosen ${best})
  endforeach()
  list(REMOVE_DUPLICATES chosen)
  set(${result} "${chosen}" PARENT_SCOPE)
endfunction()
