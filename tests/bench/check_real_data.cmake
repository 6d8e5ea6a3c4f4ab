# Runs bsvd-accuracy on every batch in $BSVD_DATA/matrices, in both precisions and on every device.
# A shape that the library refuses is let through; a file that cannot be read is not.
file(GLOB files "$ENV{BSVD_DATA}/matrices/*.npy")
if(NOT DEFINED ENV{BSVD_DATA} OR NOT files)
  message("SKIPPED: set BSVD_DATA to a folder that holds matrices/*.npy")
  return()
endif()
execute_process(COMMAND ${PROGRAM} --summary --dtype float32,float64 ${files}
                OUTPUT_VARIABLE report ECHO_OUTPUT_VARIABLE RESULT_VARIABLE code)
string(REGEX REPLACE "! [0-9]+x[0-9]+: bsvd_svd_workspace" "" report "${report}")
if(NOT code MATCHES "^[02]$" OR report MATCHES "  ! " OR report MATCHES "\n0 of")
  message(FATAL_ERROR "bsvd-accuracy exits with ${code}")
endif()
