find_package(CLI11 2.1 REQUIRED)
find_package(fmt 8 REQUIRED)

# A subcommand is a file here, a line in subcommands.hpp and an entry in main.cpp.
add_executable(gputap_command
  command/counter_sources.cpp
  command/events.cpp
  command/events/lines.cpp
  command/export.cpp
  command/json_results.cpp
  command/list.cpp
  command/report.cpp
  command/report/gpu_work.cpp
  command/report/json.cpp
  command/report/text.cpp
  command/snapshot.cpp
  command/snapshot/contents.cpp
  command/stat.cpp
  command/stat/meter.cpp
  command/stat/task.cpp
  command/stat/text.cpp
  command/kernel_choice.cpp
  command/main.cpp
  command/output.cpp
  command/stop_signals.cpp
  command/command_line.cpp)
set_target_properties(gputap_command PROPERTIES OUTPUT_NAME gputap)
target_link_libraries(gputap_command PRIVATE
  gputap_command_text gputap::export gputap::mock CLI11::CLI11)
install(TARGETS gputap_command)

# Parsing arguments takes no time to run, and optimising CLI11 takes much time to compile.
set_source_files_properties(command/command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS GPUTAP_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -Og)

# These make a few system calls and lines each time, and take seconds to optimise.
set_source_files_properties(command/counter_sources.cpp command/json_results.cpp PROPERTIES
  COMPILE_OPTIONS -Og)

# Tables and units, which the tests also call directly.
add_library(gputap_command_text STATIC command/layout.cpp command/units.cpp)
target_include_directories(gputap_command_text PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gputap_command_text PUBLIC gputap::core fmt::fmt)

add_subdirectory(command/top)
