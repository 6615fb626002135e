option(GPUTAP_FUZZ "Set by tests/fuzz/run, which builds only the fuzzer" OFF)
set(tools ${PROJECT_SOURCE_DIR}/tools)

add_library(gputap_fuzz_targets STATIC ${tools}/command/output.cpp ${tools}/command/stop_signals.cpp)
gputap_add_joined(gputap_fuzz_targets targets
  broker_target.cpp budget_target.cpp capture_targets.cpp commands.cpp kernel_targets.cpp
  module_targets.cpp
  ${tools}/command/record/stacks/unwind.cpp ${tools}/command/record/stacks/unwind_table.cpp)
target_compile_definitions(gputap_fuzz_targets PUBLIC GPUTAP_DATA="${PROJECT_SOURCE_DIR}/tests/data")
target_link_libraries(gputap_fuzz_targets PUBLIC
  gputap_command_page gputap_command_symbols gputap_command_text gputap::export)

# The report, the exporters and the comparison are slow to compile. The tests take the command's own
# objects, and the fuzzer compiles those files and no more of the command.
set(groups "captures|compare|page")
if(GPUTAP_FUZZ)
  get_target_property(sources gputap_command SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${tools})
    get_source_file_property(group ${source} TARGET_DIRECTORY gputap_command UNITY_GROUP)
    if(group MATCHES "^(${groups})$")
      gputap_add_joined(gputap_fuzz_targets ${group} ${source})
    endif()
  endforeach()
else()
  target_sources(gputap_fuzz_targets PRIVATE
    "$<FILTER:$<TARGET_OBJECTS:gputap_command>,INCLUDE,/unity_(${groups})_>")
  add_dependencies(gputap_fuzz_targets gputap_command)
endif()

add_executable(gputap-fuzz EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(gputap-fuzz PRIVATE gputap_fuzz_targets)
target_link_options(gputap-fuzz PRIVATE -fsanitize=fuzzer)

gputap_add_test(files
  SOURCES damage.cpp limits.cpp passes.cpp replay.cpp version_1.cpp version_2.cpp
  LIBS gputap_fuzz_targets)
