add_library(gputap_mock STATIC
  src/clients.cpp
  src/device.cpp
  src/file_system.cpp
  src/gt.cpp
  src/kernel.cpp
  src/machine.cpp
  src/machine_state.cpp
  src/perf.cpp
  src/perf_event.cpp
  src/processes.cpp
  src/timeline.cpp
  src/timestamps.cpp
  src/work.cpp
  src/drivers/amdgpu.cpp
  src/drivers/drm.cpp
  src/drivers/i915.cpp
  src/drivers/mali_hardware.cpp
  src/drivers/msm.cpp
  src/drivers/panfrost.cpp
  src/drivers/rapl.cpp
  src/drivers/sensors.cpp
  src/drivers/usage_stats.cpp
  src/drivers/xe.cpp
  src/scenario/json.cpp
  src/scenario/load.cpp
  src/scenario/parse.cpp
  src/scenario/readers.cpp
  src/scenario/simulate.cpp
  src/tracefs/files.cpp
  src/tracefs/job_events.cpp
  src/tracefs/memory_events.cpp
  src/tracefs/ring.cpp
  src/tracefs/trace_core.cpp
  src/tracefs/trace_event.cpp)
add_library(gputap::mock ALIAS gputap_mock)
set_target_properties(gputap_mock PROPERTIES EXPORT_NAME mock POSITION_INDEPENDENT_CODE ON)
target_include_directories(gputap_mock PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(gputap_mock
  PUBLIC gputap::core
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# Each folder is compiled as one file, but for those whose private names or headers do not mix.
set_target_properties(gputap_mock PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
  UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
get_target_property(joined gputap_mock SOURCES)
list(FILTER joined EXCLUDE REGEX "/(json|load|panfrost|sensors|xe)\\.cpp")
foreach(source IN LISTS joined)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

# The built-in scenarios are compiled in, so that they need no installed files.
set(builtin_scenarios "")
foreach(name idle game desktop)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS scenarios/${name}.json)
  file(READ scenarios/${name}.json text)
  string(APPEND builtin_scenarios "{\"${name}\", R\"json(${text})json\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_scenarios.inc @ONLY CONTENT "@builtin_scenarios@")
set_source_files_properties(src/scenario/load.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

if(GPUTAP_INSTALL)
  install(TARGETS gputap_mock EXPORT gputap)
  install(DIRECTORY include/gputap TYPE INCLUDE)
else()
  # A parent project builds it only if it links it.
  set_target_properties(gputap_mock PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
