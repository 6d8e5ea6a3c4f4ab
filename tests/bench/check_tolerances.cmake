# bsvd-speed and bench/speed.py judge results by the same numbers.
set(bench ${CMAKE_CURRENT_LIST_DIR}/../../bench)
file(STRINGS ${bench}/pyspeed/checks.py in_python REGEX "^[A-Z_]+ = ")
file(READ ${bench}/speed/tolerances.h header)
string(REGEX MATCHALL "[A-Z_]+ = [^;]+" in_c "${header}")
if(NOT in_c OR NOT in_c STREQUAL in_python)
  message(FATAL_ERROR "tolerances.h has\n  ${in_c}\nbut checks.py has\n  ${in_python}")
endif()
