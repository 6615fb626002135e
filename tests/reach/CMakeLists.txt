# gputap record, on apps that are hard to reach: 32-bit, in a container, or with no presents.
gputap_add_test(reach SOURCES containers.cpp frame_choices.cpp obstacles.cpp x86_32.cpp
  LIBS nlohmann_json::nlohmann_json)
set_tests_properties(reach PROPERTIES LABELS outside)
get_directory_property(apps DIRECTORY ../apps DEFINITION apps)
get_directory_property(options DIRECTORY ${PROJECT_SOURCE_DIR}/tools DEFINITION gputap_32bit_options)
list(JOIN options " " options)
target_compile_definitions(test-reach PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  APPS_FOLDER="${apps}"
  REACH_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
  COMPILER_32BIT="${CMAKE_CXX_COMPILER} ${options}")

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  gputap_add_test_command(reach-32-bit COMMAND test-reach --no-skip --test-suite=32-bit
    NEEDS test-reach gputap_32bit)
  set_tests_properties(reach-32-bit PROPERTIES LABELS outside TIMEOUT 600)
endif()

add_executable(static-waiter waiter.c)
target_link_options(static-waiter PRIVATE -static)
set(programs static-waiter)
if(TARGET app)
  find_package(OpenGL REQUIRED COMPONENTS OpenGL GLX EGL)
  find_package(X11 REQUIRED)
  add_executable(offscreen-gl offscreen_gl.cpp)
  target_link_libraries(offscreen-gl PRIVATE OpenGL::OpenGL OpenGL::GLX OpenGL::EGL X11::X11)
  list(APPEND programs offscreen-gl)
  add_dependencies(test-reach app)
endif()
if(TARGET example-vulkan-device)
  add_executable(offscreen-vulkan offscreen_vulkan.cpp)
  target_link_libraries(offscreen-vulkan PRIVATE example-vulkan-device)
  list(APPEND programs offscreen-vulkan)
endif()
set_target_properties(${programs} PROPERTIES CXX_STANDARD 20 RUNTIME_OUTPUT_DIRECTORY ${apps})
add_dependencies(test-reach gputap_command ${programs})
