find_path(VULKAN_INCLUDE_DIR vulkan/vk_layer.h)
if(NOT VULKAN_INCLUDE_DIR)
  message(STATUS "gputap: no libvulkan-dev, so the Vulkan layer is left out")
  return()
endif()

add_library(gputap_vulkan_layer MODULE layer.cpp)
target_include_directories(gputap_vulkan_layer SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_link_libraries(gputap_vulkan_layer PRIVATE gputap_compiled_unsanitized)
gputap_use_stacks(gputap_vulkan_layer)
set_target_properties(gputap_vulkan_layer PROPERTIES
  OUTPUT_NAME gputap_vulkan
  LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib/gputap>
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The loader unloads its layers with each instance, and the recording outlasts them all.
target_link_options(gputap_vulkan_layer PRIVATE
  LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

target_compile_options(gputap_vulkan_layer PRIVATE -fno-sanitize=all)  # As for the preload.
target_link_options(gputap_vulkan_layer PRIVATE -fno-sanitize=all)
add_dependencies(gputap_command gputap_vulkan_layer)

# The manifest names the library from its own folder, so a build or a prefix can be moved. The
# command finds both beside its own `bin`.
set(manifest_folder share/gputap/vulkan/implicit_layer.d)
set(library_folder ../../../../lib/gputap)
configure_file(gputap.json.in ${PROJECT_BINARY_DIR}/${manifest_folder}/gputap.json @ONLY)
install(TARGETS gputap_vulkan_layer DESTINATION lib/gputap)
install(FILES ${PROJECT_BINARY_DIR}/${manifest_folder}/gputap.json DESTINATION ${manifest_folder})
