# The profiler, compiled once. Each executable or shared library needs a hidden copy of its own, so
# the library is static whatever BUILD_SHARED_LIBS says.
function(gputap_add_compiled target)
  add_library(${target} STATIC EXCLUDE_FROM_ALL gputap.cpp)
  target_link_libraries(${target} PUBLIC gputap::gputap)
  target_compile_definitions(${target} PUBLIC GPUTAP_SEPARATE_COMPILATION)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

gputap_add_compiled(gputap_compiled)
add_library(gputap::compiled ALIAS gputap_compiled)
if(GPUTAP_INSTALL)
  set_target_properties(gputap_compiled PROPERTIES EXPORT_NAME compiled EXCLUDE_FROM_ALL OFF)
  install(TARGETS gputap_compiled EXPORT gputap)
endif()

# For the libraries that go into other people's programs, which have no sanitizer's runtime.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  gputap_add_compiled(gputap_compiled_unsanitized)
  target_compile_options(gputap_compiled_unsanitized PRIVATE -fno-sanitize=all)
else()
  add_library(gputap_compiled_unsanitized ALIAS gputap_compiled)
endif()
