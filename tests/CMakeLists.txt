find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)

set(GPUTAP_TEST_OPTIMIZATION "" CACHE STRING "An -O option for the tests' own C++, if it differs")
option(GPUTAP_PRECOMPILE "Compile inline code once, for Clang at -O0 with lld" OFF)
if(GPUTAP_TEST_OPTIMIZATION)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:${GPUTAP_TEST_OPTIMIZATION}>)
endif()

# Optimising these takes far longer than it saves when they run. Most drive the command or the mock,
# which are optimised in any case.
set(unoptimized_tests apps broker budgets command compare export fdinfo gl-statistics lavapipe mock page panfrost perfetto
  playing reach real-traces record-terminal sensors sources stacks stacks-parts symbols top top-terminal)

# clang-tidy looks for its settings beside those joined files.
configure_file(.clang-tidy .clang-tidy COPYONLY)

add_library(gputap_test_support STATIC support/main.cpp)
target_include_directories(gputap_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gputap_test_support PUBLIC gputap_analysis doctest::doctest rapidcheck)
target_compile_definitions(gputap_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

add_library(gputap_test_recording STATIC support/recording.cpp)
target_link_libraries(gputap_test_recording PUBLIC gputap_test_support gputap::compiled)

# This would give precompiled headers the C compiler's extension, which the other folders do not use.
set(pch_extension ${CMAKE_PCH_EXTENSION})
enable_language(C)
set(CMAKE_PCH_EXTENSION ${pch_extension})

add_library(gputap_test_no_gpu SHARED support/no_gpu.c)
target_link_libraries(gputap_test_no_gpu PRIVATE ${CMAKE_DL_LIBS})

# gputap_add_test_program(NAME SOURCES files... [LIBS targets...]) makes the program test-NAME.
# Its files are compiled and linted as one, since headers are most of what each costs.
function(gputap_add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBS")
  add_executable(test-${name} ${arg_SOURCES})
  set_target_properties(test-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  target_link_libraries(test-${name} PRIVATE gputap_test_support ${arg_LIBS})
  if(GPUTAP_TEST_OPTIMIZATION AND name IN_LIST unoptimized_tests)
    target_compile_options(test-${name} PRIVATE -O0)
  endif()
endfunction()

# The same, and CTest runs it.
function(gputap_add_test name)
  gputap_add_test_program(${name} ${ARGN})
  add_test(NAME ${name} COMMAND test-${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

# gputap_add_test_command(NAME COMMAND words... [NEEDS targets...]) makes any other test. As for the
# test programs, the target test-NAME builds what it needs, and `./dev test` relies on that.
function(gputap_add_test_command name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;NEEDS")
  add_test(NAME ${name} COMMAND ${arg_COMMAND} COMMAND_EXPAND_LISTS)
  add_custom_target(test-${name})
  if(arg_NEEDS)
    add_dependencies(test-${name} ${arg_NEEDS})
  endif()
endfunction()

foreach(folder core mock sources record frames graphics vulkan c_api export verdicts command apps outside packaging
               kernel compare broker survival fuzz manual game symbols stacks reach)
  add_subdirectory(${folder})
endforeach()

if(GPUTAP_BUILD_EXAMPLES)
  # It fails unless its figures equal the simulation's ground truth.
  gputap_add_test_command(example-mock-frames
    COMMAND example-mock-frames example.gputap NEEDS example-mock-frames)
  gputap_add_test_command(example-frame-budget
    COMMAND sh -c "\"$0\" 1500 && ! \"$0\" 1501" $<TARGET_FILE:example-frame-budget>
    NEEDS example-frame-budget)
  if(TARGET example-hud)
    # It fails unless the HUD names the scope and the pass that it made slow.
    gputap_add_test_command(example-hud COMMAND example-hud hud.ppm NEEDS example-hud)
    set_tests_properties(example-hud PROPERTIES LABELS "outside;serial" RUN_SERIAL ON)
  endif()
  gputap_add_test_command(example-own-source COMMAND example-own-source NEEDS example-own-source)
endif()

if(GPUTAP_PRECOMPILE)
  add_subdirectory(precompiled)  # It changes the targets that exist by now.
endif()
