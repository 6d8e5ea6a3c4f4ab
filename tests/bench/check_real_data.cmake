# Runs bsvd-accuracy on every batch in $BSVD_DATA/matrices, in both precisions and on every device.
file(GLOB files "$ENV{BSVD_DATA}/matrices/*.npy")
if(NOT DEFINED ENV{BSVD_DATA} OR NOT files)
  message("SKIPPED: set BSVD_DATA to a folder that holds matrices/*.npy")
  return()
endif()
execute_process(COMMAND ${PROGRAM} --summary --dtype float32,float64 ${files}
                RESULT_VARIABLE code)
if(NOT code EQUAL 0)
  message(FATAL_ERROR "bsvd-accuracy exits with ${code}")
endif()
