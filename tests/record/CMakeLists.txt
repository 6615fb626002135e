add_library(test-linked-library SHARED plugin.cpp)
add_library(test-plain-plugin MODULE plugin.cpp)
add_library(test-stripped-plugin MODULE plugin.cpp)
foreach(library test-linked-library test-plain-plugin test-stripped-plugin)
  target_link_libraries(${library} PRIVATE gputap::core)
endforeach()
set_target_properties(test-stripped-plugin PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_options(test-stripped-plugin PRIVATE -ffunction-sections -fdata-sections)
target_link_options(test-stripped-plugin PRIVATE -s LINKER:--gc-sections)

gputap_add_test(record
  SOURCES abi.cpp bursts.cpp capture_file.cpp crash_ring.cpp disabled.cpp flight.cpp
          flight_vs_stream.cpp modules.cpp one_shot.cpp overload.cpp packed_events.cpp
          profiler.cpp records.cpp scopes.cpp thread_watch.cpp
  LIBS gputap_test_recording gputap::mock test-linked-library)
add_dependencies(test-record test-plain-plugin test-stripped-plugin)
set_source_files_properties(modules.cpp PROPERTIES COMPILE_DEFINITIONS
  "GPUTAP_PLAIN_PLUGIN=\"$<TARGET_FILE:test-plain-plugin>\";GPUTAP_STRIPPED_PLUGIN=\"$<TARGET_FILE:test-stripped-plugin>\"")
# These two test what happens between files.
set_source_files_properties(disabled.cpp modules.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
