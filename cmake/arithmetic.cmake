# The same bits everywhere need every operation rounded as written. These flags come after the
# user's and an enclosing project's, so they win.

if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "bsvd needs GCC or Clang; the C compiler is ${CMAKE_C_COMPILER_ID}")
endif()

# Link-time optimisation could move arithmetic past the setting of the floating-point mode.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(bsvd_c_arithmetic -fno-fast-math -ffp-contract=off -fno-math-errno -fno-lto)
if(CMAKE_C_COMPILER_ID MATCHES "Clang")
  # It warns if -fno-fast-math finds contraction on.
  list(PREPEND bsvd_c_arithmetic "SHELL:-ffp-contract=off -fno-fast-math")
endif()
set(bsvd_cuda_arithmetic -fmad=false -ftz=false -prec-div=true -prec-sqrt=true
    -Xcompiler=-fno-fast-math,-fno-lto)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${bsvd_c_arithmetic}>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:${bsvd_cuda_arithmetic}>")

# Linking with -ffast-math or -Ofast adds start-up code that makes the whole process flush
# subnormal numbers. Only a later -O cancels -Ofast.
add_link_options(-fno-fast-math -fno-unsafe-math-optimizations -O2)
