gputap_add_test(core SOURCES adapters.cpp overlap.cpp regions.cpp)

gputap_add_test_command(core-short-errors COMMAND ${CMAKE_COMMAND}
  -DCOMPILER=${CMAKE_CXX_COMPILER} -DROOT=${PROJECT_SOURCE_DIR}
  -DNO_ERROR_LIMIT=$<IF:$<STREQUAL:${CMAKE_CXX_COMPILER_ID},Clang>,-ferror-limit=0,-fmax-errors=0>
  -P ${CMAKE_CURRENT_SOURCE_DIR}/compile/short_errors.cmake)

gputap_add_test_command(core-no-exceptions COMMAND ${CMAKE_CXX_COMPILER}
  -std=c++20 -fsyntax-only -fno-exceptions -fno-rtti -I${PROJECT_SOURCE_DIR}/include
  ${CMAKE_CURRENT_SOURCE_DIR}/compile/no_exceptions.cpp)
