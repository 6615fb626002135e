cmake_minimum_required(VERSION 3.21)
project(gputap VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Header-only GPU profiling for Linux")

option(GPUTAP_BUILD_TOOLS "Build the gputap command" ${PROJECT_IS_TOP_LEVEL})
option(GPUTAP_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GPUTAP_BUILD_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GPUTAP_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(GPUTAP_BUILD_32BIT "With the command, build what records 32-bit x86 programs" ON)
option(GPUTAP_INSTALL "Install the library with the project" ${PROJECT_IS_TOP_LEVEL})
option(GPUTAP_WERROR "Treat warnings in gputap's own programs as errors" OFF)

math(EXPR gputap_number
  "${PROJECT_VERSION_MAJOR} * 10000 + ${PROJECT_VERSION_MINOR} * 100 + ${PROJECT_VERSION_PATCH}")
file(STRINGS include/gputap/version.h gputap_stated REGEX "VERSION_NUMBER ${gputap_number}$")
if(NOT gputap_stated)
  message(FATAL_ERROR "Set GPUTAP_VERSION_NUMBER to ${gputap_number} in include/gputap/version.h")
endif()

include(GNUInstallDirs)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# These apply to this folder's programs only; nothing here reaches a user's targets.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow)
# At -O3, GCC 12 sees an impossible overlap in the standard library's own "text" + std::string
# (its bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options($<$<CONFIG:Release>:-Wno-restrict>)
endif()
if(GPUTAP_WERROR)
  add_compile_options(-Werror)
endif()

# One target per layer, so that each needs only its own packages.
function(gputap_add_layer name)
  add_library(gputap_${name} INTERFACE)
  add_library(gputap::${name} ALIAS gputap_${name})
  set_target_properties(gputap_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(gputap_${name} INTERFACE ${ARGN})
  if(GPUTAP_INSTALL)
    install(TARGETS gputap_${name} EXPORT gputap)
  endif()
endfunction()

# Scopes, regions, sources and the capture reader.
find_package(Threads REQUIRED)
gputap_add_layer(core Threads::Threads ${CMAKE_DL_LIBS})
target_compile_features(gputap_core INTERFACE cxx_std_20)
target_include_directories(gputap_core INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

if(GPUTAP_BUILD_TOOLS OR GPUTAP_BUILD_TESTS OR GPUTAP_BUILD_BENCH OR GPUTAP_BUILD_EXAMPLES)
  set(gputap_need REQUIRED)
else()
  set(gputap_need QUIET)
endif()
set(gputap_dependencies "find_dependency(Threads)\n")

# The profiler: header-only, and as gputap::compiled.
gputap_add_layer(gputap gputap::core)
add_subdirectory(tools/compiled)

# The exporters and the simulated GPU.
find_package(nlohmann_json 3.10 ${gputap_need})
if(nlohmann_json_FOUND)
  add_subdirectory(mock)
  find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
  if(PROTOZERO_INCLUDE_DIR)
    gputap_add_layer(export gputap::core nlohmann_json::nlohmann_json)
    target_include_directories(gputap_export SYSTEM INTERFACE
      $<BUILD_INTERFACE:${PROTOZERO_INCLUDE_DIR}>)
    string(APPEND gputap_dependencies "find_package(nlohmann_json 3.10 QUIET)\n")
  elseif(gputap_need STREQUAL REQUIRED)
    message(FATAL_ERROR "protozero was not found. Install libprotozero-dev, or run ./dev")
  endif()
endif()

# Tables of Mali counter names. Only the tests insist on it.
if(GPUTAP_BUILD_TESTS)
  find_package(pugixml 1.11 REQUIRED)
else()
  find_package(pugixml 1.11 QUIET)
endif()
if(pugixml_FOUND)
  gputap_add_layer(mali_xml gputap::core pugixml::pugixml)
  string(APPEND gputap_dependencies "find_package(pugixml 1.11 QUIET)\n")
endif()

if(GPUTAP_BUILD_TOOLS OR GPUTAP_BUILD_TESTS OR GPUTAP_BUILD_BENCH)
  add_subdirectory(tools)
endif()
if(GPUTAP_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(GPUTAP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GPUTAP_BUILD_BENCH)
  add_subdirectory(bench)
endif()
add_subdirectory(tools/install)
