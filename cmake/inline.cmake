# Writes bsvd/inline_source.h, for bsvd/inline.h: src/inline/calls.h and all that it includes, once
# for each precision, and the public functions of src/inline/public.h.in for each size.
#
# Every name in that text gets a prefix, also those of macros and of local variables. So the two
# precisions fit in one file, and nothing of the caller's can clash with them.

set(bsvd_generated_dir ${PROJECT_BINARY_DIR}/include)

function(bsvd_read_source path result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  file(READ ${PROJECT_SOURCE_DIR}/${path} text)
  string(REGEX REPLACE " */\\*[^*]*\\*+([^/*][^*]*\\*+)*/" "" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# A header of src/, with each of its includes in place the first time. A thread of the caller's is
# alone, as the CPU's is. So on a GPU only the attributes and loop hints differ, and the lane.
function(bsvd_expand_includes path result)
  set(seen bsvd.h lane/avx2.h lane/avx512.h lane/neon.h team/warp.h)
  set(all "#include \"${path}\"")
  while(all MATCHES "#include \"([^\"]*)\"")
    set(header ${CMAKE_MATCH_1})
    set(line "${CMAKE_MATCH_0}")
    set(text "")
    if(NOT header IN_LIST seen)
      list(APPEND seen ${header})
      bsvd_read_source(src/${header} text)
      if(header MATCHES "^(lane/real|lane/prefetch|factor/shapes)")
        string(REPLACE __CUDACC__ __CUDA_ARCH__ text "${text}")
      endif()
    endif()
    string(FIND "${all}" "${line}" start)
    string(LENGTH "${line}" length)
    math(EXPR end "${start} + ${length}")
    string(SUBSTRING "${all}" 0 ${start} before)
    string(SUBSTRING "${all}" ${end} -1 after)
    set(all "${before}${text}${after}")
  endwhile()
  string(REPLACE __CUDACC__ IN_LIBRARY_KERNEL all "${all}")
  string(REPLACE "\nstatic inline " "\nHOST_DEVICE " all "${all}")
  string(REGEX REPLACE "#include <[^>]*>" "" all "${all}")
  set(${result} "${all}" PARENT_SCOPE)
endfunction()

# Leaves alone the language's words, names that start with an underscore, and the public names.
function(bsvd_prefix_names text prefix result)
  set(words
    asm bool break char const constexpr continue defined do double else enum false float for if inline
    int long nullptr operator return sizeof static static_assert struct true typedef unsigned void
    volatile while always_inline noinline unused fenv_t fegetenv fesetenv FE_DFL_ENV
    "bsvd_[a-z0-9_]*" BSVD_INLINE BSVD_SIGNED BSVD_NO_NOISE_RULE "BSVD_STATUS_[A-Z_]*"
    "BSVD_B?FLOAT[0-9]*")
  list(JOIN words "|" words)
  string(REGEX REPLACE "\"[^\"]*\"|##|#[a-z]+|[0-9][0-9A-Za-z.]*|[A-Za-z0-9_]+" "@\\0`" text "${text}")
  string(REGEX REPLACE "@([\"#0-9_]|(${words})`)" "\\1" text "${text}")
  string(REPLACE "`" "" text "${text}")
  string(REPLACE "@" ${prefix} text "${text}")
  string(REGEX REPLACE "\n\n+" "\n\n" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(bsvd_write_inline_source)
  bsvd_read_source(include/bsvd.h header)
  string(REGEX MATCHALL "enum bsvd_(status_flags|dtypes|option_flags) {[^}]*}" constants "${header}")
  list(JOIN constants ";\n" constants)
  string(REGEX REPLACE "\n\n+" "\n" constants "${constants}")
  set(all "/* Made by bsvd's build from its sources. Include bsvd/inline.h, not this file. */
#ifdef __CUDACC_RTC__
typedef int bsvd_dtype;
${constants};
#else
#pragma GCC system_header
#endif
")
  bsvd_expand_includes(inline/calls.h source)
  bsvd_read_source(src/inline/public.h.in template)
  set(letters f d)
  set(widths 32 64)
  foreach(t bits IN ZIP_LISTS letters widths)
    set(text "\n#define BSVD_REAL_BITS ${bits}\n${source}")
    foreach(n 2 3 4)
      math(EXPR nn "${n} * ${n}")
      string(CONFIGURE "${template}" functions @ONLY)
      string(APPEND text "${functions}")
    endforeach()
    bsvd_prefix_names("${text}END_STRICT_ARITHMETIC\n" bsvd_${t}_ text)
    string(APPEND all "${text}")
  endforeach()
  file(CONFIGURE OUTPUT ${bsvd_generated_dir}/bsvd/inline_source.h CONTENT "@all@" @ONLY)
endfunction()

bsvd_write_inline_source()

set(bsvd_public_headers "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${bsvd_generated_dir}>")
add_library(bsvd_headers INTERFACE)
add_library(bsvd::headers ALIAS bsvd_headers)
set_target_properties(bsvd_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(bsvd_headers INTERFACE "${bsvd_public_headers}")
target_link_libraries(bsvd_headers INTERFACE m)
