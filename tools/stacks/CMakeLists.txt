# The stack sampler, which the GL watcher and the Vulkan layer share. Its signal handler must
# outlast both, and must not bind a symbol.
gputap_add_injected(gputap_stacks FILE gputap_stacks EXPORTS exports.map JOINED
  SOURCES sampler.cpp timer_signal.cpp LINK_OPTIONS LINKER:-z,nodelete,-z,now)
foreach(target gputap_stacks gputap_stacks_32)
  if(TARGET ${target})
    target_link_libraries(${target} PRIVATE rt)
  endif()
endforeach()
