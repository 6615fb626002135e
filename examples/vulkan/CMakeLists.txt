find_path(VULKAN_INCLUDE_DIR vulkan/vk_layer.h)
find_library(VULKAN_LIBRARY vulkan)
find_program(GLSLANG_PROGRAM NAMES glslangValidator glslang)
if(NOT (VULKAN_INCLUDE_DIR AND VULKAN_LIBRARY AND GLSLANG_PROGRAM))
  message(STATUS "gputap: no libvulkan-dev or glslang-tools, so example-vulkan-passes is left out")
  return()
endif()

set(shader ${CMAKE_CURRENT_BINARY_DIR}/shaders/churn.h)
set(compile_shader ${GLSLANG_PROGRAM} -V --quiet --vn churn_code -o ${shader}
                   ${CMAKE_CURRENT_SOURCE_DIR}/churn.comp)
add_custom_command(OUTPUT ${shader} COMMAND ${compile_shader} DEPENDS churn.comp VERBATIM)
add_custom_target(example-vulkan-shaders DEPENDS ${shader})
if(NOT EXISTS ${shader})  # A linter reads the sources without building them.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/shaders)
  execute_process(COMMAND ${compile_shader})
endif()

add_library(example-vulkan-device INTERFACE)
add_dependencies(example-vulkan-device example-vulkan-shaders)
target_include_directories(example-vulkan-device INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(example-vulkan-device SYSTEM INTERFACE
  ${VULKAN_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/shaders)
target_link_libraries(example-vulkan-device INTERFACE ${VULKAN_LIBRARY})

add_executable(example-vulkan-passes passes.cpp)
target_link_libraries(example-vulkan-passes PRIVATE gputap::compiled example-vulkan-device)
