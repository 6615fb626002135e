# With TLS descriptors, a library that is loaded late keeps its thread-local variables beside the
# program's while there is room. Otherwise each thread's first scope would call malloc.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mtls-dialect=gnu2 GPUTAP_HAS_TLS_DIALECT)

# The profiler, compiled once. Each executable or shared library needs a hidden copy of its own, so
# the library is static whatever BUILD_SHARED_LIBS says.
function(gputap_add_compiled target)
  add_library(${target} STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gputap.cpp)
  target_link_libraries(${target} PUBLIC gputap::gputap)
  target_compile_definitions(${target} PUBLIC GPUTAP_SEPARATE_COMPILATION)
  target_compile_options(${target} PRIVATE $<$<BOOL:${GPUTAP_HAS_TLS_DIALECT}>:-mtls-dialect=gnu2>)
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
