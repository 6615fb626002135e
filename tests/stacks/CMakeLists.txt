# The stack sampler and its unwinder. Some of the code here is written for one processor.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()

set(programs ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(unwinder ${PROJECT_SOURCE_DIR}/tools/command/record/stacks)
gputap_add_test(stacks-parts SOURCES parts.cpp unwinder.cpp
  ${unwinder}/unwind.cpp ${unwinder}/unwind_table.cpp LIBS gputap_command_symbols ${CMAKE_DL_LIBS})
target_compile_definitions(test-stacks-parts PRIVATE APPS_FOLDER="${programs}")

gputap_add_test(stacks SOURCES endings.cpp libraries.cpp manners.cpp odd_code.cpp
  LIBS nlohmann_json::nlohmann_json)
set_tests_properties(stacks PROPERTIES LABELS outside)
add_dependencies(test-stacks gputap_command)
target_compile_definitions(test-stacks PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>" APPS_FOLDER="${programs}")

add_subdirectory(programs)
