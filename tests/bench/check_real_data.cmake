# Runs bsvd-accuracy on every batch in $BSVD_DATA/matrices, in both precisions and on every device.
# The covariances go through eigh too.
file(GLOB files "$ENV{BSVD_DATA}/matrices/*.npy")
if(NOT DEFINED ENV{BSVD_DATA} OR NOT files)
  message("SKIPPED: set BSVD_DATA to a folder that holds matrices/*.npy")
  return()
endif()
set(svd_files ${files})
file(GLOB eigh_files "$ENV{BSVD_DATA}/matrices/*covariances*.npy")
foreach(operation svd eigh)
  if(${operation}_files)
    execute_process(COMMAND ${PROGRAM} --operation ${operation} --summary --dtype float32,float64
                            ${${operation}_files} COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
