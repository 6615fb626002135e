if(NOT TARGET gputap_vulkan_layer)
  message(STATUS "gputap: no libvulkan-dev, so the Vulkan tests are left out")
  return()
endif()

gputap_add_test(vulkan SOURCES driver_calls.cpp faults.cpp layer_calls.cpp meters.cpp passes.cpp
  LIBS gputap_test_recording gputap::mock ${CMAKE_DL_LIBS})
add_dependencies(test-vulkan gputap_vulkan_layer)
target_compile_definitions(test-vulkan PRIVATE LAYER="$<TARGET_FILE:gputap_vulkan_layer>")
target_include_directories(test-vulkan PRIVATE ${PROJECT_SOURCE_DIR}/tools/vulkan_layer)
target_include_directories(test-vulkan SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})

if(TARGET example-vulkan-passes)
  add_executable(test-vulkan-probe probe.cpp)
  set_target_properties(test-vulkan-probe PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(test-vulkan-probe PRIVATE gputap::core example-vulkan-device)

  add_executable(test-vulkan-shapes shapes.cpp)
  set_target_properties(test-vulkan-shapes PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_features(test-vulkan-shapes PRIVATE cxx_std_20)
  target_link_libraries(test-vulkan-shapes PRIVATE example-vulkan-device)

  add_executable(test-vulkan-statistics statistics_probe.cpp)
  set_target_properties(test-vulkan-statistics PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(test-vulkan-statistics PRIVATE gputap::core example-vulkan-device)
  target_compile_options(test-vulkan-statistics PRIVATE -O0)
  gputap_add_shaders(statistics-shaders cover.vert shade.frag)
  add_dependencies(test-vulkan-statistics statistics-shaders)
  target_include_directories(test-vulkan-statistics SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/shaders)

  gputap_add_test(lavapipe SOURCES lavapipe.cpp)
  set_tests_properties(lavapipe PROPERTIES LABELS "outside;serial" RUN_SERIAL ON)
  add_dependencies(test-lavapipe example-vulkan-passes gputap_command test-vulkan-probe
    test-vulkan-shapes test-vulkan-statistics)
  target_compile_definitions(test-lavapipe PRIVATE PROBE="$<TARGET_FILE:test-vulkan-probe>"
    SHAPES="$<TARGET_FILE:test-vulkan-shapes>" STATISTICS="$<TARGET_FILE:test-vulkan-statistics>"
    GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:example-vulkan-passes>")
endif()
