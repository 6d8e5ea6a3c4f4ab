# Asks the JSON text in `json` a question of string(JSON), and stops at a wrong answer.
function(expect query expected)
  string(JSON actual ${query} "${json}" ${ARGN})
  if(NOT actual STREQUAL expected)
    message(FATAL_ERROR "${query} ${ARGN} is '${actual}', not '${expected}':\n${json}")
  endif()
endfunction()
