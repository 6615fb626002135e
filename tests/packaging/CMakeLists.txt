# gputap as its users meet it: installed, packaged, as a subproject, and one header at a time.
set(settings SOURCE=${PROJECT_SOURCE_DIR} BUILD=${PROJECT_BINARY_DIR} CONFIG=$<CONFIG>
  BINDIR=${CMAKE_INSTALL_BINDIR} LIBDIR=${CMAKE_INSTALL_LIBDIR} CXX=${CMAKE_CXX_COMPILER}
  CXXFLAGS=${CMAKE_CXX_FLAGS} CMAKE_GENERATOR=${CMAKE_GENERATOR})
foreach(way fetch-content find-package add-subdirectory meson compiler-alone compiled deb shell)
  gputap_add_test_command(packaging-${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/use-from-outside ${way}
    NEEDS gputap_command gputap_compiled gputap_man_page gputap_mock)
  set_tests_properties(packaging-${way} PROPERTIES
    LABELS outside TIMEOUT 900 SKIP_RETURN_CODE 77 ENVIRONMENT "${settings}")
endforeach()
add_dependencies(test-packaging-deb gputap_32bit)
if(TARGET example-stutter)
  add_dependencies(test-packaging-deb example-stutter)
endif()

gputap_add_test_command(layering COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layering ${PROJECT_SOURCE_DIR})
gputap_add_test_command(layering-faults COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layering-faults)

# The rest is only compiled, and only for this target.
add_custom_target(check-headers)

function(gputap_check_compiles name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBS;OPTIONS")
  add_library(check-${name} OBJECT EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_include_directories(check-${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(check-${name} PRIVATE ${arg_LIBS})
  target_compile_options(check-${name} PRIVATE -O0 ${arg_OPTIONS})
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)  # Unlike GCC, it has said all by the end of its parse.
    target_compile_options(check-${name} PRIVATE -fsyntax-only -Wno-unused-command-line-argument)
  endif()
  add_dependencies(check-headers check-${name})
endfunction()

# Writes a source that holds nothing but an #include of each further argument.
function(gputap_write_includes source)
  list(JOIN ARGN ">\n#include <" names)
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${source} @ONLY CONTENT "#include <@names@>\n")
endfunction()

set(headers "")
foreach(folder ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/mock/include)
  file(GLOB_RECURSE found RELATIVE ${folder} CONFIGURE_DEPENDS ${folder}/*.h ${folder}/*.hpp)
  list(APPEND headers ${found})
endforeach()

find_path(VULKAN_INCLUDE_DIR vulkan/vk_layer.h)
if(VULKAN_INCLUDE_DIR)
  include_directories(SYSTEM ${VULKAN_INCLUDE_DIR})
else()
  list(FILTER headers EXCLUDE REGEX "^gputap/graphics/vulkan")
endif()

set(sources all_headers.cpp)
gputap_write_includes(all_headers.cpp ${headers})
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)  # It checks templates further than GCC does.
  # Those of docs/api.md.
  set(public ${headers})
  list(FILTER public INCLUDE REGEX "^gputap/((sources/|mock/)?[a-z_]+|graphics/(gl|vulkan)(_meter)?|\
capture/(reader|follow|recover)|export/(perfetto|chrome_json|csv)|os/[a-z]+_kernel)\\.h(pp)?$")
  # tools/compiled/gputap.cpp and the Mesa example's gputap_c.cpp already compile these alone.
  list(REMOVE_ITEM public gputap/implementation.hpp gputap/c_implementation.hpp)
  foreach(header IN LISTS public)
    gputap_write_includes(alone/${header}.cpp ${header})
    list(APPEND sources alone/${header}.cpp)
  endforeach()
endif()
# Not the target gputap::mock, which would have to be built first.
gputap_check_compiles(each-header SOURCES ${sources} LIBS gputap::gputap gputap::export)
target_include_directories(check-each-header PRIVATE ${PROJECT_SOURCE_DIR}/mock/include)

list(FILTER headers INCLUDE
     REGEX "^gputap/((scope|region|measured_scope)\\.hpp|core/|os/|sources/)")
gputap_write_includes(core_layer.cpp ${headers})
gputap_check_compiles(no-exceptions
  SOURCES core_layer.cpp LIBS gputap::core OPTIONS -fno-exceptions -fno-rtti)

gputap_check_compiles(scope-17 SOURCES app/frame.cpp OPTIONS -pedantic -fno-exceptions -fno-rtti)
gputap_check_compiles(scope-disabled SOURCES app/frame.cpp OPTIONS -pedantic -DGPUTAP_DISABLE)
set_target_properties(check-scope-17 check-scope-disabled PROPERTIES CXX_STANDARD 17)

gputap_check_compiles(app SOURCES app/main.cpp app/scopes_only.cpp
  LIBS gputap::gputap OPTIONS -DWITH_MOCK)
target_include_directories(check-app PRIVATE ${PROJECT_SOURCE_DIR}/mock/include)

add_executable(arm-probe EXCLUDE_FROM_ALL arm_probe.cpp)
target_link_libraries(arm-probe PRIVATE gputap::core)

gputap_write_includes(c_header.c gputap/gputap.h)
gputap_check_compiles(c-11 SOURCES c_header.c OPTIONS -std=c11 -pedantic)
gputap_write_includes(c_header.cpp gputap/gputap.h gputap/scope.hpp)
gputap_check_compiles(c-header-17 SOURCES c_header.cpp OPTIONS -pedantic -fno-exceptions -fno-rtti)
set_target_properties(check-c-header-17 PROPERTIES CXX_STANDARD 17)
