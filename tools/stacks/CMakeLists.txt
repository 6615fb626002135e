# The stack sampler, which the GL watcher and the Vulkan layer share. Its signal handler must
# outlast both, and must not bind a symbol.
add_library(gputap_stacks SHARED)
gputap_add_joined(gputap_stacks stacks sampler.cpp timer_signal.cpp)
target_link_libraries(gputap_stacks PRIVATE gputap::gputap rt ${CMAKE_DL_LIBS})
target_compile_options(gputap_stacks PRIVATE -fno-sanitize=all)  # As for the preload.
target_link_options(gputap_stacks PRIVATE -fno-sanitize=all
  LINKER:-z,nodelete,-z,now,--as-needed,--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gputap_stacks PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/lib/gputap>
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
install(TARGETS gputap_stacks LIBRARY DESTINATION lib/gputap)

# gputap_use_stacks(TARGET) links a library that lies in the same folder, wherever that is moved.
function(gputap_use_stacks target)
  target_link_libraries(${target} PRIVATE gputap_stacks)
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
endfunction()
