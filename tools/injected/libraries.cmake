# How the libraries that `gputap record` loads into other people's programs are built.
include(CheckCXXSourceCompiles)

# A game or its container may have an older C++ library than gputap was built with.
set(CMAKE_REQUIRED_QUIET ON)
set(CMAKE_REQUIRED_FLAGS -fno-sanitize=all)
set(CMAKE_REQUIRED_LINK_OPTIONS -shared -static-libstdc++ -fno-sanitize=all)
check_cxx_source_compiles("void* make() { return new int; } int main() {}" GPUTAP_HAS_STATIC_LIBSTDCXX)

# Debian's kernel headers serve both word sizes, but lie in the 64-bit folder.
set(gputap_32bit_options -m32 -D_FILE_OFFSET_BITS=64)
if(CMAKE_LIBRARY_ARCHITECTURE)
  list(APPEND gputap_32bit_options -idirafter/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
endif()
set(gputap_32bit OFF)
if(GPUTAP_BUILD_32BIT AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND CMAKE_SIZEOF_VOID_P EQUAL 8
   AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  list(JOIN gputap_32bit_options " " CMAKE_REQUIRED_FLAGS)
  set(CMAKE_REQUIRED_LINK_OPTIONS -m32)
  check_cxx_source_compiles("#include <cerrno>\n int main() { delete new int; }" GPUTAP_HAS_M32)
  if(GPUTAP_HAS_M32)
    set(gputap_32bit ON)
  else()
    unset(GPUTAP_HAS_M32 CACHE)  # The toolchain may be installed later.
    message(STATUS "gputap: no g++-multilib, so `gputap record` cannot record 32-bit programs")
  endif()
endif()
unset(CMAKE_REQUIRED_QUIET)
unset(CMAKE_REQUIRED_FLAGS)
unset(CMAKE_REQUIRED_LINK_OPTIONS)

# gputap_make_32bit(TARGET) is for a second build of sources that a linter has already read.
function(gputap_make_32bit target)
  get_directory_property(options DIRECTORY ${PROJECT_SOURCE_DIR}/tools DEFINITION gputap_32bit_options)
  # Counts are 64-bit everywhere, and are bounded before they become sizes.
  target_compile_options(${target} PRIVATE ${options} -Wno-conversion)
  target_link_options(${target} PRIVATE -m32)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# The command does not depend on these, so that whoever builds only that does not wait for them.
add_custom_target(gputap_32bit)
if(gputap_32bit)
  gputap_add_compiled(gputap_compiled_32)
  gputap_make_32bit(gputap_compiled_32)
endif()

# gputap_add_injected(TARGET FILE name EXPORTS map SOURCES files... [JOINED] [C_ONLY] [PROFILER]
#                     [OPTIONS options...] [LINK_OPTIONS options...])
# makes lib/gputap/libNAME.so, and as TARGET_32 the same in lib/gputap/i686.
function(gputap_add_injected name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "JOINED;C_ONLY;PROFILER" "FILE;EXPORTS"
                        "SOURCES;OPTIONS;LINK_OPTIONS")
  set(targets ${name})
  if(gputap_32bit)
    list(APPEND targets ${name}_32)
  endif()
  foreach(target IN LISTS targets)
    add_library(${target} MODULE ${arg_SOURCES})
    if(arg_JOINED)
      gputap_add_joined(${target} ${name} ${arg_SOURCES})
    endif()
    if(target STREQUAL name)
      set(folder lib/gputap)
      set(profiler gputap_compiled_unsanitized)
      add_dependencies(gputap_command ${target})
      install(TARGETS ${target} LIBRARY DESTINATION ${folder})
    else()
      set(folder lib/gputap/i686)
      set(profiler gputap_compiled_32)
      gputap_make_32bit(${target})
      add_dependencies(gputap_32bit ${target})
      install(TARGETS ${target} LIBRARY DESTINATION ${folder} OPTIONAL)
    endif()
    target_link_libraries(${target} PRIVATE gputap::core $<$<BOOL:${arg_PROFILER}>:${profiler}>)
    # Other people's programs have no sanitizer's runtime.
    target_compile_options(${target} PRIVATE -fno-sanitize=all ${arg_OPTIONS})
    target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:--as-needed,--no-undefined
      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${arg_EXPORTS} ${arg_LINK_OPTIONS})
    if(GPUTAP_HAS_STATIC_LIBSTDCXX AND NOT arg_C_ONLY)
      target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--gc-sections)
    endif()
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${arg_FILE}
      LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/${folder}>
      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${arg_EXPORTS})
  endforeach()
endfunction()
