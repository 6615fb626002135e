# The test game, which includes and links nothing of gputap, and the checker of `./dev test-gpu`.
find_path(GLES3_INCLUDE_DIR GLES3/gl3.h)
find_path(XLIB_INCLUDE_DIR X11/Xlib.h)
find_path(VULKAN_INCLUDE_DIR vulkan/vk_layer.h)
find_library(EGL_LIBRARY EGL)
find_library(GLES_LIBRARY GLESv2)
find_library(VULKAN_LIBRARY vulkan)
find_program(GLSLANG_PROGRAM NAMES glslangValidator glslang)
if(NOT (GLES3_INCLUDE_DIR AND XLIB_INCLUDE_DIR AND VULKAN_INCLUDE_DIR AND EGL_LIBRARY
        AND GLES_LIBRARY AND VULKAN_LIBRARY AND GLSLANG_PROGRAM))
  message(STATUS "gputap: no libegl-dev, libgles-dev, libx11-dev, libvulkan-dev or glslang-tools, "
                 "so the test game is left out")
  return()
endif()

include(shaders.cmake)
game_shaders(shaders pass.comp material.comp corner.vert shade.frag)

add_library(game-loop OBJECT main.cpp)

# There is a program for each API, so that a machine needs only one of their libraries.
add_executable(game-gl gl_renderer.cpp)
add_executable(game-vulkan vulkan_renderer.cpp ${shaders})
target_include_directories(game-vulkan SYSTEM PRIVATE
  ${VULKAN_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/shaders)
target_link_libraries(game-gl PRIVATE game-loop)
target_link_libraries(game-vulkan PRIVATE game-loop ${VULKAN_LIBRARY})

# The same sources with frame pointers, which a linter need not read again.
add_executable(game-gl-fp main.cpp gl_renderer.cpp)
set_target_properties(game-gl-fp PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

foreach(target game-gl game-gl-fp)
  target_include_directories(${target} SYSTEM PRIVATE ${GLES3_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${EGL_LIBRARY} ${GLES_LIBRARY})
endforeach()

# They are built as games are. Options of their own also keep them from the precompiled header,
# which includes gputap.
foreach(target game-loop game-gl game-vulkan game-gl-fp)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE -O2 -g
    $<IF:$<STREQUAL:${target},game-gl-fp>,-fno-omit-frame-pointer,-fomit-frame-pointer>)
  target_include_directories(${target} SYSTEM PRIVATE ${XLIB_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

add_executable(gputap-test-gpu check/main.cpp check/recorded_passes.cpp)
target_compile_features(gputap-test-gpu PRIVATE cxx_std_20)
target_compile_options(gputap-test-gpu PRIVATE -O0)
target_include_directories(gputap-test-gpu PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(gputap-test-gpu PRIVATE
  gputap::core nlohmann_json::nlohmann_json Threads::Threads)
add_dependencies(gputap-test-gpu gputap_command game-gl game-gl-fp game-vulkan)

add_dependencies(test-perfetto game-gl)
target_compile_definitions(test-perfetto PRIVATE GAME_GL="$<TARGET_FILE:game-gl>")

gputap_add_test(game SOURCES game_test.cpp LIBS nlohmann_json::nlohmann_json)
set_tests_properties(game PROPERTIES LABELS outside)
gputap_add_test_command(game-verdicts
  COMMAND test-game --no-skip --test-suite=serial NEEDS test-game)
set_tests_properties(game-verdicts PROPERTIES LABELS "outside;serial" TIMEOUT 600 RUN_SERIAL ON)
add_dependencies(test-game gputap-test-gpu)
target_compile_options(test-game PRIVATE -O0)
target_compile_definitions(test-game PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>")

gputap_add_test(game-gates SOURCES gates.cpp LIBS nlohmann_json::nlohmann_json)
set_tests_properties(game-gates PROPERTIES LABELS outside)
add_dependencies(test-game-gates gputap_command game-gl scripted-app)
target_compile_options(test-game-gates PRIVATE -O0)
target_compile_definitions(test-game-gates PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>")

gputap_add_test(record-terminal SOURCES ../outside/record_test.cpp)
set_tests_properties(record-terminal PROPERTIES LABELS outside)
add_dependencies(test-record-terminal gputap_command game-gl scripted-app)
target_compile_definitions(test-record-terminal PRIVATE
  SCRIPTED_APP="$<TARGET_FILE:scripted-app>"
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>")
