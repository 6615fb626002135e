# What `gputap record` preloads. It needs only the C library, for which it is optimised in every build.
gputap_add_injected(gputap_preload FILE gputap_preload EXPORTS preload.map C_ONLY
  SOURCES call_hooks.cpp frame_hooks.cpp gl_libraries.cpp hooks.cpp loader.cpp pass_hooks.cpp
  OPTIONS -O2 -fno-exceptions -fno-rtti)

# What that loads into a process that uses GL, or has scopes.
gputap_add_injected(gputap_gl_watcher FILE gputap_gl_watcher EXPORTS watcher.map PROFILER
  SOURCES watcher.cpp)

# LD_PRELOAD names one path for both word sizes, with ${PLATFORM} in it. To glibc that is i686 in a
# 32-bit process, and one of these in a 64-bit one.
if(TARGET gputap_preload_32)
  foreach(platform x86_64 haswell xeon_phi)
    set(folder ${PROJECT_BINARY_DIR}/lib/gputap/${platform})
    file(MAKE_DIRECTORY ${folder})
    file(CREATE_LINK ../libgputap_preload.so ${folder}/libgputap_preload.so SYMBOLIC)
    install(DIRECTORY ${folder} DESTINATION lib/gputap)
  endforeach()
endif()
