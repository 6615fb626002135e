set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
if(NOT TARGET gputap_c)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/mesa example)
endif()

add_library(test-first-driver MODULE calls.c)
add_library(test-second-driver MODULE calls.c)
add_library(test-c-calls OBJECT calls.c)
add_library(test-disabled-c-calls OBJECT calls.c)
foreach(library test-first-driver test-second-driver test-c-calls test-disabled-c-calls)
  target_link_libraries(${library} PRIVATE gputap_c)
  target_compile_options(${library} PRIVATE -pedantic -Wmissing-prototypes -Wstrict-prototypes)
endforeach()
target_compile_options(test-c-calls PRIVATE -O2)
target_compile_definitions(test-disabled-c-calls PRIVATE GPUTAP_DISABLE C_MODULE=disabled_c_calls)
target_link_options(test-second-driver PRIVATE -s LINKER:--gc-sections)

gputap_add_test_program(c-api
  SOURCES environment.cpp forked_leaks.cpp functions.cpp hosted_table.cpp live.cpp
          old_release.cpp one_shots.cpp output_files.cpp
  LIBS test-c-calls test-disabled-c-calls gputap_c gputap_test_recording gputap::mock)
add_dependencies(test-c-api test-first-driver test-second-driver)
target_compile_definitions(test-c-api PRIVATE
  FIRST_DRIVER="$<TARGET_FILE:test-first-driver>"
  SECOND_DRIVER="$<TARGET_FILE:test-second-driver>"
  C_COMPILER="${CMAKE_C_COMPILER}" CXX_COMPILER="${CMAKE_CXX_COMPILER}"
  SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_test(NAME c-api COMMAND test-c-api --test-suite-exclude=meson,old-release)
gputap_add_test_command(meson-driver COMMAND test-c-api --test-suite=meson NEEDS test-c-api)
gputap_add_test_command(old-modules COMMAND test-c-api --test-suite=old-release NEEDS test-c-api)
set_tests_properties(c-api meson-driver old-modules PROPERTIES TIMEOUT 300)
set_tests_properties(meson-driver old-modules PROPERTIES LABELS outside)
