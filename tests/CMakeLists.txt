add_subdirectory(c)
if(BSVD_BUILD_BENCH)
  add_subdirectory(bench)
endif()
