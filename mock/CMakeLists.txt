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
  src/timeline.cpp
  src/work.cpp
  src/drivers/drm.cpp
  src/drivers/i915.cpp
  src/drivers/rapl.cpp
  src/drivers/xe.cpp)
add_library(gputap::mock ALIAS gputap_mock)
set_target_properties(gputap_mock PROPERTIES EXPORT_NAME mock POSITION_INDEPENDENT_CODE ON)
target_include_directories(gputap_mock PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(gputap_mock
  PUBLIC gputap::core
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(PROJECT_IS_TOP_LEVEL)
  install(TARGETS gputap_mock EXPORT gputap)
  install(DIRECTORY include/gputap TYPE INCLUDE)
else()
  # A parent project builds it only if it links it.
  set_target_properties(gputap_mock PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
