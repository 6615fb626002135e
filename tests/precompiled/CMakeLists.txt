# Clang takes longer to instantiate and instrument the library's inline code than to compile what a
# source adds to it. Here that is done once, into a precompiled header and its object file, which
# halves the time of most sources. A missing #include goes unnoticed, so only the sanitizers' builds
# use this. They must be at -O0 and link with lld, which finds symbols in libraries of any order.

# Scopes and the profiler are left out: their state belongs to each module, and tests depend on that.
set(library ${PROJECT_SOURCE_DIR}/include/gputap)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS
  ${library}/core/*.hpp ${library}/sources/*.hpp ${library}/capture/*.hpp
  ${PROJECT_SOURCE_DIR}/tools/analysis/*.hpp)
list(FILTER headers EXCLUDE REGEX "/mali_xml\\.hpp$")
list(JOIN headers "\"\n#include \"" headers)

file(CONFIGURE OUTPUT common.hpp @ONLY CONTENT [[
#pragma once
#include "@headers@"
#include <gputap/discovery.hpp>
#include <gputap/mock/mock.hpp>

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

#undef _XOPEN_SOURCE  // The C library has read it by now, and ncurses's options define it again.

// Nothing calls this. It instantiates the templates that many sources use.
inline void gputap_instantiate(const gputap::mock::kernel& simulated) {
  const auto use_sources = [](const auto& kernel) {
    static_cast<void>(gputap::default_sources(kernel));
    static_cast<void>(gputap::discover(kernel));
    static_cast<void>(gputap::select_anywhere({}, kernel));
  };
  use_sources(simulated);
  use_sources(gputap::linux_kernel{});
  std::cout << nlohmann::json::parse(std::string{}) << nlohmann::ordered_json{{"", 0}}.dump();
}
]])
file(CONFIGURE OUTPUT object.cpp CONTENT "")

# CMake would make it a system header, and so silence the warnings of all that it includes.
set(CMAKE_PCH_PROLOGUE "")
add_library(gputap_precompiled STATIC ${CMAKE_CURRENT_BINARY_DIR}/object.cpp)
get_target_property(usual_options gputap_precompiled COMPILE_OPTIONS)
target_precompile_headers(gputap_precompiled PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/common.hpp)
target_compile_features(gputap_precompiled PUBLIC cxx_std_20)
target_include_directories(gputap_precompiled PRIVATE
  ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/mock/include)
target_link_libraries(gputap_precompiled PRIVATE gputap::export)
target_compile_options(gputap_precompiled PRIVATE -fpch-codegen "SHELL:-Xclang -fno-pch-timestamp")
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/object.cpp PROPERTIES
  COMPILE_OPTIONS "-Xclang;-building-pch-with-obj")
# The object refers to libraries that a program does not link unless it calls that code.
target_link_options(gputap_precompiled INTERFACE LINKER:--gc-sections)

# A precompiled header fits only code that has the same options.
function(gputap_precompile_target target)
  foreach(property TYPE SOURCES SOURCE_DIR COMPILE_OPTIONS EXCLUDE_FROM_ALL
                   POSITION_INDEPENDENT_CODE CXX_VISIBILITY_PRESET)
    get_property(${property} TARGET ${target} PROPERTY ${property})
  endforeach()
  list(REMOVE_ITEM COMPILE_OPTIONS -O0 -Og)
  if(NOT TYPE MATCHES "EXECUTABLE|STATIC|OBJECT" OR NOT SOURCES MATCHES "\\.cpp"
     OR NOT COMPILE_OPTIONS STREQUAL usual_options OR EXCLUDE_FROM_ALL OR POSITION_INDEPENDENT_CODE
     OR CXX_VISIBILITY_PRESET OR target STREQUAL "gputap_test_support")
    return()
  endif()
  set_property(TARGET ${target} PROPERTY COMPILE_OPTIONS ${COMPILE_OPTIONS})
  target_precompile_headers(${target} REUSE_FROM gputap_precompiled)
  target_link_libraries(${target} PRIVATE gputap_precompiled)

  list(FILTER SOURCES INCLUDE REGEX "\\.c(pp)?$")
  foreach(source IN LISTS SOURCES)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${SOURCE_DIR} NORMALIZE)
    get_source_file_property(options ${source} TARGET_DIRECTORY ${target} COMPILE_OPTIONS)
    if(options OR source MATCHES "\\.c$")
      set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES
        SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

function(gputap_precompile_folder folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(target IN LISTS targets)
    gputap_precompile_target(${target})
  endforeach()
  foreach(child IN LISTS children)
    gputap_precompile_folder(${child})
  endforeach()
endfunction()

gputap_precompile_folder(${PROJECT_SOURCE_DIR})
