# `cpack` in the build folder makes one Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
if(NOT CPACK_PACKAGE_CONTACT)
  set(CPACK_PACKAGE_CONTACT "The gputap authors")
endif()
set(CPACK_PACKAGE_VENDOR "The gputap authors")
set(CPACK_PACKAGE_DESCRIPTION "\
Shows what the CPU and the GPU did in a frame, and why one was slow. It has the
C++20 headers, and a command that records OpenGL and Vulkan programs as they
are, reports on captures, and shows who is using the GPU.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian_layout.cmake)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
# The shared libraries are found by dpkg-shlibdeps. These are what the headers include, and what
# `symbolize --download` loads.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "nlohmann-json3-dev (>= 3.10), libprotozero-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libpugixml-dev (>= 1.11), libvulkan-dev, libdebuginfod1")
include(CPack)
