# gputap record, on other people's apps and on small ones of our own.
set(apps ${CMAKE_CURRENT_BINARY_DIR}/bin)
gputap_add_test(apps SOURCES driver_calls.cpp passes.cpp record_test.cpp)
set_tests_properties(apps PROPERTIES LABELS outside)
add_dependencies(test-apps gputap_command)
target_compile_definitions(test-apps PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  APPS_FOLDER="${apps}"
  CMAKE_COMMAND="${CMAKE_COMMAND}"
  TOOLS_BUILD_FOLDER="${PROJECT_BINARY_DIR}/tools")
add_subdirectory(binding)

find_package(OpenGL QUIET COMPONENTS OpenGL GLX EGL)
find_package(X11 QUIET)
if(NOT TARGET OpenGL::GLX OR NOT TARGET OpenGL::EGL OR NOT TARGET X11::X11)
  message(STATUS "gputap: no libgl-dev, libopengl-dev, libegl-dev or libx11-dev, "
                 "so some tests of record will skip")
  return()
endif()
set(gl_libraries OpenGL::OpenGL OpenGL::GLX OpenGL::EGL X11::X11 Threads::Threads ${CMAKE_DL_LIBS})

add_library(app-code OBJECT app.cpp)
set_target_properties(app-code PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(app-code PUBLIC ${gl_libraries})
add_executable(app)
add_library(app-plugin MODULE)
target_link_libraries(app PRIVATE app-code)
target_link_libraries(app-plugin PRIVATE app-code)

add_executable(host host.cpp)
target_link_libraries(host PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(host PRIVATE APP_PLUGIN="$<TARGET_FILE:app-plugin>")

add_executable(scoped-app scoped_app.cpp)
target_link_libraries(scoped-app PRIVATE gputap::compiled ${gl_libraries})
target_compile_options(scoped-app PRIVATE -O0)

add_executable(calling-app calling_app.cpp)
target_link_libraries(calling-app PRIVATE ${gl_libraries})

add_executable(pass-app pass_app.cpp)
target_link_libraries(pass-app PRIVATE ${gl_libraries})

add_library(neighbor MODULE neighbor.cpp)
target_link_libraries(neighbor PRIVATE ${CMAKE_DL_LIBS})

set(programs app app-plugin calling-app host pass-app scoped-app neighbor)
set_target_properties(app-code ${programs} PROPERTIES CXX_STANDARD 20
  RUNTIME_OUTPUT_DIRECTORY ${apps} LIBRARY_OUTPUT_DIRECTORY ${apps})
add_dependencies(test-apps ${programs})
