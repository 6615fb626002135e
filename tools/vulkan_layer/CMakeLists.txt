find_path(VULKAN_INCLUDE_DIR vulkan/vk_layer.h)
if(NOT VULKAN_INCLUDE_DIR)
  message(STATUS "gputap: no libvulkan-dev, so the Vulkan layer is left out")
  return()
endif()

# The loader unloads its layers with each instance, and the recording outlasts them all.
include_directories(SYSTEM ${VULKAN_INCLUDE_DIR})
gputap_add_injected(gputap_vulkan_layer FILE gputap_vulkan EXPORTS exports.map PROFILER
  SOURCES layer.cpp LINK_OPTIONS LINKER:-z,nodelete)

# A manifest names its library from its own folder, so a build or a prefix can be moved. The
# command finds both beside its own `bin`.
set(manifest_folder share/gputap/vulkan/implicit_layer.d)
set(manifests ${PROJECT_BINARY_DIR}/${manifest_folder})
set(library_folder ../../../../lib/gputap)
set(name_suffix "")
math(EXPR bits "8 * ${CMAKE_SIZEOF_VOID_P}")
configure_file(gputap.json.in ${manifests}/gputap.json @ONLY)
install(FILES ${manifests}/gputap.json DESTINATION ${manifest_folder})

# The loader takes one layer of a name. This manifest is there only once its library is.
if(TARGET gputap_vulkan_layer_32)
  string(APPEND library_folder /i686)
  set(name_suffix _32)
  set(bits 32)
  configure_file(gputap.json.in gputap-32.json @ONLY)
  set_property(TARGET gputap_vulkan_layer_32 APPEND PROPERTY
    LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/gputap-32.json)
  add_custom_command(TARGET gputap_vulkan_layer_32 POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy gputap-32.json ${manifests})
  install(FILES ${manifests}/gputap-32.json DESTINATION ${manifest_folder} OPTIONAL)
endif()
