gputap_add_test(sources
  SOURCES event_syntax.cpp ground_truth.cpp perf_faults.cpp perf_pmu.cpp real_kernel.cpp
  LIBS gputap::mock)
gputap_add_test(panfrost
  SOURCES panfrost.cpp panfrost_faults.cpp
  LIBS gputap::mock gputap::mali_xml gputap_test_recording)
gputap_add_test(tracefs SOURCES trace_pages.cpp tracefs.cpp LIBS gputap::mock)

add_library(nvml_stand_in MODULE nvml_stand_in.cpp)
add_library(old_nvml_stand_in MODULE nvml_stand_in.cpp)
target_compile_definitions(old_nvml_stand_in PRIVATE OLD_NVML)
foreach(stand_in nvml_stand_in old_nvml_stand_in)
  target_compile_features(${stand_in} PRIVATE cxx_std_20)
  # Like the real library, it has types of its own and no C++ signatures for UBSan to compare.
  target_compile_options(${stand_in} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
endforeach()
gputap_add_test(sensors
  SOURCES broker_link.cpp budget.cpp nvml_device.cpp nvml_snapshot.cpp nvml_usage.cpp
          sysfs_sensors.cpp throttling.cpp
  LIBS gputap::mock)
target_include_directories(test-sensors PRIVATE ${PROJECT_SOURCE_DIR}/tools)
add_dependencies(test-sensors nvml_stand_in old_nvml_stand_in)
target_compile_definitions(test-sensors PRIVATE
  NVML_STAND_IN="$<TARGET_FILE:nvml_stand_in>"
  OLD_NVML_STAND_IN="$<TARGET_FILE:old_nvml_stand_in>")
add_executable(test-nvml-exit nvml_exit.cpp)
target_link_libraries(test-nvml-exit PRIVATE gputap::gputap)
target_compile_definitions(test-nvml-exit PRIVATE NVML_STAND_IN="$<TARGET_FILE:nvml_stand_in>")
add_dependencies(test-nvml-exit nvml_stand_in)
add_dependencies(test-sensors test-nvml-exit)
target_compile_definitions(test-sensors PRIVATE NVML_EXIT="$<TARGET_FILE:test-nvml-exit>")
gputap_add_test(fdinfo SOURCES fdinfo.cpp recorded_clients.cpp table.cpp LIBS gputap::mock gputap_test_recording)
