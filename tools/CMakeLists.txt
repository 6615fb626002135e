find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(fmt 8 REQUIRED)

# gputap_add_joined(TARGET GROUP FILES...) adds files that are compiled and linted as one, since
# headers are most of what each costs. Their private names must differ.
function(gputap_add_joined target group)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
endfunction()

# What the command makes of a capture: summaries, verdicts and comparisons.
add_library(gputap_analysis INTERFACE)
target_include_directories(gputap_analysis INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gputap_analysis INTERFACE gputap::core)

# A subcommand is a file here, a line in subcommands.hpp and an entry in main.cpp. A file goes in
# the group whose headers it shares. No subcommand includes another's folder: what several need is
# a file in command/, or in one of its folders findings/, monitor/, process/ and symbols/.
add_executable(gputap_command command/command_line.cpp)
gputap_add_joined(gputap_command captures
  command/export.cpp
  command/export/folded_stacks.cpp
  command/export/frame_rows.cpp
  command/export/sampled_stacks.cpp
  command/export/traces.cpp
  command/findings/culprit_wording.cpp
  command/findings/findings.cpp
  command/findings/wording.cpp
  command/record/verdicts.cpp
  command/report.cpp
  command/report/budgets/check.cpp
  command/report/budgets/json.cpp
  command/report/budgets/lists.cpp
  command/report/budgets/syntax.cpp
  command/report/budgets/text.cpp
  command/report/frames_json.cpp
  command/report/frames_text.cpp
  command/report/json.cpp
  command/report/tables.cpp
  command/report/text.cpp)
gputap_add_joined(gputap_command page command/report/page.cpp command/report/page_tables.cpp)
gputap_add_joined(gputap_command compare
  command/compare.cpp
  command/compare/failure.cpp
  command/compare/json.cpp
  command/compare/recorded_run.cpp
  command/compare/text.cpp
  command/compare/turns.cpp)
gputap_add_joined(gputap_command live
  command/events.cpp
  command/events/lines.cpp
  command/kernel_choice.cpp
  command/list.cpp
  command/process/task.cpp
  command/snapshot.cpp
  command/snapshot/contents.cpp
  command/stat.cpp
  command/stat/meter.cpp
  command/stat/text.cpp)
gputap_add_joined(gputap_command record
  command/process_capture.cpp
  command/record.cpp
  command/record/advice.cpp
  command/record/captures.cpp
  command/record/endings.cpp
  command/record/environment.cpp
  command/record/family.cpp
  command/record/follow.cpp
  command/record/frame_options.cpp
  command/record/limits.cpp
  command/record/live/live_ring.cpp
  command/record/live/live_view.cpp
  command/record/live/status_line.cpp
  command/record/logs.cpp
  command/record/obstacles.cpp
  command/record/output_name.cpp
  command/record/process_facts.cpp
  command/record/requests.cpp
  command/record/run_folders.cpp
  command/record/stacks/process_stacks.cpp
  command/record/stacks/stack_collector.cpp
  command/record/stacks/unwind.cpp
  command/record/stacks/unwind_table.cpp
  command/record/summary.cpp
  command/record/trigger_table.cpp
  command/recover.cpp)
gputap_add_joined(gputap_command symbolize
  command/symbolize.cpp
  command/symbolize/place_table.cpp)
gputap_add_joined(gputap_command process
  command/main.cpp
  command/output.cpp
  command/stop_signals.cpp)
set_target_properties(gputap_command PROPERTIES OUTPUT_NAME gputap)
target_link_libraries(gputap_command PRIVATE
  gputap_command_cold gputap_command_page gputap_command_text gputap::export gputap::mock CLI11::CLI11)
install(TARGETS gputap_command)

# Parsing arguments takes no time to run, and optimising CLI11 takes much time to compile.
set_source_files_properties(command/command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS GPUTAP_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -Og)

# These make a few system calls and lines each time, and take seconds to optimise.
add_library(gputap_command_cold OBJECT)
gputap_add_joined(gputap_command_cold cold command/counter_sources.cpp command/list/json.cpp
  command/serve.cpp command/snapshot/json.cpp command/stat/json.cpp)
target_compile_options(gputap_command_cold PRIVATE -Og)
target_link_libraries(gputap_command_cold PRIVATE
  gputap_command_text gputap::compiled gputap::export gputap::mock)

# Tables and units, which the tests also call directly.
add_library(gputap_command_text STATIC)
gputap_add_joined(gputap_command_text text command/layout.cpp command/progress.cpp command/units.cpp)
target_link_libraries(gputap_command_text PUBLIC gputap_analysis fmt::fmt)

add_subdirectory(command/monitor)
add_subdirectory(command/report/page)
add_subdirectory(command/serve)
add_subdirectory(command/symbols)
add_subdirectory(command/top)
include(injected/libraries.cmake)
add_subdirectory(stacks)
add_subdirectory(preload)
add_subdirectory(vulkan_layer)
