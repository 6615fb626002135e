# The same tests and plugin, with each visibility. faults.cpp stands in for the wrapped functions.
set(wrapped _Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t _ZdlPv _ZdlPvm mmap mmap64 writev
            clock_gettime)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)

function(gputap_add_survival name visibility)
  gputap_add_test(${name}
    SOURCES faults.cpp clocks.cpp delays.cpp disks.cpp kills.cpp memory.cpp processes.cpp
            sandboxes.cpp threads.cpp
    LIBS gputap::gputap)
  add_library(test-${name}-plugin MODULE ../record/plugin.cpp)
  target_link_libraries(test-${name}-plugin PRIVATE gputap::core)
  add_dependencies(test-${name} test-${name}-plugin)
  set_target_properties(test-${name} test-${name}-plugin PROPERTIES
    CXX_VISIBILITY_PRESET ${visibility})
  set_target_properties(test-${name} PROPERTIES ENABLE_EXPORTS ON)
  target_compile_definitions(test-${name} PRIVATE
    PLUGIN="$<TARGET_FILE:test-${name}-plugin>" VISIBILITY="${visibility}")
  # That check of UBSan's opens a pipe, so it reports faults when descriptors have run out.
  target_compile_options(test-${name} PRIVATE -fno-sanitize=vptr)
  # Linkers differ in which references they wrap.
  target_link_options(test-${name} PRIVATE -fuse-ld=bfd ${wrapped})
endfunction()

gputap_add_survival(survival default)
gputap_add_survival(survival-hidden hidden)

# The linter need read them only once.
set_target_properties(test-survival-hidden test-survival-hidden-plugin PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF)
