add_executable(example-mock-frames mock_frames.cpp)
target_link_libraries(example-mock-frames PRIVATE gputap::compiled gputap::mock)

add_executable(example-slow-frame slow_frame.cpp)
target_link_libraries(example-slow-frame PRIVATE gputap::compiled gputap::mock)

add_executable(example-frame-budget frame_budget.cpp)
target_link_libraries(example-frame-budget PRIVATE gputap::compiled gputap::mock)

add_executable(example-own-source own_source.cpp)
target_link_libraries(example-own-source PRIVATE gputap::core)

find_path(GLES3_INCLUDE_DIR GLES3/gl3.h)
find_library(EGL_LIBRARY EGL)
find_library(GLES_LIBRARY GLESv2)
if(GLES3_INCLUDE_DIR AND EGL_LIBRARY AND GLES_LIBRARY)
  add_executable(example-gles-frames gles_frames.cpp)
  target_include_directories(example-gles-frames SYSTEM PRIVATE ${GLES3_INCLUDE_DIR})
  target_link_libraries(example-gles-frames PRIVATE gputap::compiled ${EGL_LIBRARY} ${GLES_LIBRARY})

  find_package(PkgConfig)
  if(PkgConfig_FOUND)
    pkg_check_modules(IMGUI QUIET IMPORTED_TARGET imgui)
  endif()
  if(IMGUI_FOUND)
    add_executable(example-hud hud/main.cpp)
    target_include_directories(example-hud PRIVATE .)
    target_include_directories(example-hud SYSTEM PRIVATE ${GLES3_INCLUDE_DIR})
    target_link_libraries(example-hud PRIVATE
      gputap::compiled PkgConfig::IMGUI ${EGL_LIBRARY} ${GLES_LIBRARY})
  else()
    message(STATUS "gputap: no libimgui-dev, so example-hud is left out")
  endif()
else()
  message(STATUS "gputap: no libegl-dev or libgles-dev, so example-gles-frames is left out")
endif()

add_subdirectory(mesa)
add_subdirectory(vulkan)
