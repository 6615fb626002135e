find_path(VULKAN_INCLUDE_DIR vulkan/vk_layer.h)
find_library(VULKAN_LIBRARY vulkan)
find_program(GLSLANG_PROGRAM NAMES glslangValidator glslang)
if(NOT (VULKAN_INCLUDE_DIR AND VULKAN_LIBRARY AND GLSLANG_PROGRAM))
  message(STATUS "gputap: no libvulkan-dev or glslang-tools, so example-vulkan-passes is left out")
  return()
endif()

# The target compiles each further argument, NAME.STAGE, to the array NAME_code in shaders/NAME.h.
function(gputap_add_shaders target)
  set(headers "")
  foreach(file IN LISTS ARGN)
    cmake_path(GET file STEM name)
    set(header ${CMAKE_CURRENT_BINARY_DIR}/shaders/${name}.h)
    set(compile ${GLSLANG_PROGRAM} -V --quiet --vn ${name}_code -o ${header}
                ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    add_custom_command(OUTPUT ${header} COMMAND ${compile} DEPENDS ${file} VERBATIM)
    if(NOT EXISTS ${header})  # A linter reads the sources without building them.
      file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/shaders)
      execute_process(COMMAND ${compile})
    endif()
    list(APPEND headers ${header})
  endforeach()
  add_custom_target(${target} DEPENDS ${headers})
endfunction()

gputap_add_shaders(example-vulkan-shaders churn.comp)

add_library(example-vulkan-device INTERFACE)
add_dependencies(example-vulkan-device example-vulkan-shaders)
target_include_directories(example-vulkan-device INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(example-vulkan-device SYSTEM INTERFACE
  ${VULKAN_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/shaders)
target_link_libraries(example-vulkan-device INTERFACE ${VULKAN_LIBRARY})

add_executable(example-vulkan-passes passes.cpp)
target_link_libraries(example-vulkan-passes PRIVATE gputap::compiled example-vulkan-device)
