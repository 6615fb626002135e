# Compiles misuse.cpp once, and checks that each misuse gives one short error that names its fault.
set(most_bytes 1600)  # For an error with all its notes, not counting the path to the sources.

set(source ${CMAKE_CURRENT_LIST_DIR}/misuse.cpp)
set(ENV{LC_ALL} C)
execute_process(
  COMMAND ${COMPILER} -std=c++20 -fsyntax-only -w -fno-diagnostics-color ${NO_ERROR_LIMIT}
          -DGPUTAP_MISUSE -I${ROOT}/include ${source}
  ERROR_VARIABLE output)
string(REPLACE "${ROOT}/" "" output "${output}")

# The characters that would split a CMake list go first.
string(REGEX REPLACE "[][;]" " " output "${output}")
string(REGEX MATCHALL "error: [^\n]*" errors "${output}")
file(READ ${source} text)
string(REGEX MATCHALL "// expect: [^\n]*" expectations "${text}")

foreach(expectation IN LISTS expectations)
  string(REPLACE "// expect: " "" expected "${expectation}")
  set(index 0)
  set(position -1)
  foreach(error IN LISTS errors)
    string(FIND "${error}" "${expected}" position)
    if(position GREATER_EQUAL 0)
      list(REMOVE_AT errors ${index})
      break()
    endif()
    math(EXPR index "${index} + 1")
  endforeach()
  if(position LESS 0)
    message(FATAL_ERROR "No error says \"${expected}\":\n${output}")
  endif()
endforeach()
if(errors OR NOT expectations)
  message(FATAL_ERROR "There are more errors than misuses: ${errors}\n${output}")
endif()

string(REPLACE "error: " ";" stretches "${output}")
foreach(stretch IN LISTS stretches)
  string(LENGTH "${stretch}" bytes)
  if(bytes GREATER most_bytes)
    message(FATAL_ERROR "An error takes ${bytes} bytes, more than ${most_bytes}:\n${stretch}")
  endif()
endforeach()
