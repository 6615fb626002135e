# The headers, the docs, and the files by which CMake and pkg-config find the library.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/gputap TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE
        DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/gputap)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/gputap)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gputap)
file(CONFIGURE OUTPUT gputapConfig.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
@gputap_dependencies@
include("${CMAKE_CURRENT_LIST_DIR}/gputapTargets.cmake")
]])
write_basic_package_version_file(gputapConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT gputap NAMESPACE gputap:: FILE gputapTargets.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gputapConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/gputapConfigVersion.cmake
        DESTINATION ${package_folder})

# Paths start from the file's own folder, so that the prefix can be moved.
function(gputap_install_pkg_config name description fields)
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
includedir=${pcfiledir}/@to_headers@
libdir=${pcfiledir}/..

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
@fields@]])
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# No -std here: C and C++17 files include the headers too.
gputap_install_pkg_config(gputap "${PROJECT_DESCRIPTION}" [[
Cflags: -I${includedir} -pthread
Libs: -pthread -ldl
]])
gputap_install_pkg_config(gputap-compiled "gputap, with the profiler compiled once" [[
Requires: gputap
Cflags: -DGPUTAP_SEPARATE_COMPILATION
Libs: -L${libdir} -lgputap_compiled
]])
if(TARGET gputap_mock)
  gputap_install_pkg_config(gputap-mock "A simulated GPU, for testing code that uses gputap" [[
Requires: gputap
Libs: -L${libdir} -lgputap_mock
]])
endif()
