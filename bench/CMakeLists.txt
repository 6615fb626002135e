enable_language(C)
find_package(benchmark REQUIRED)
find_library(MICROPROFILE_LIBRARY microprofile REQUIRED)
find_library(TRACEEVENT_LIBRARY traceevent REQUIRED)
set(GPUTAP_TRACY_ROOT "" CACHE PATH "Where Tracy's client is installed, to compare with it")

add_library(bench-library MODULE one_scope.cpp)
target_link_libraries(bench-library PRIVATE gputap::core)

# gputap-bench compiles these itself, to time that. The target is for the linter.
add_library(bench-timed-files OBJECT EXCLUDE_FROM_ALL one_start.cpp standard_headers.cpp)
target_link_libraries(bench-timed-files PRIVATE gputap::compiled)

add_library(bench-compiled-out OBJECT frame_workload.cpp)
target_compile_definitions(bench-compiled-out PRIVATE GPUTAP_DISABLE)
target_link_libraries(bench-compiled-out PRIVATE gputap::mock)

# C has flags of its own, which may not optimise.
add_library(bench-c-scope OBJECT one_scope.c)
target_compile_options(bench-c-scope PRIVATE -O2)
target_link_libraries(bench-c-scope PRIVATE gputap::core)

# What these measure is inlined into them, and could be compiled otherwise in a larger file.
add_executable(gputap-bench frame_workload.cpp harness.cpp live.cpp regions.cpp scopes.cpp)
gputap_add_joined(gputap-bench runners captures.cpp driver_calls.cpp frames.cpp stacks.cpp hitches.cpp
  long_captures.cpp main.cpp passes.cpp peers.cpp record.cpp start_up.cpp)
gputap_add_joined(gputap-bench sources broker.cpp clients.cpp dumps.cpp one_shot.cpp tracepoints.cpp)
target_link_libraries(gputap-bench PRIVATE
  gputap::compiled gputap::mock gputap_command_broker benchmark::benchmark bench-c-scope
  bench-compiled-out ${TRACEEVENT_LIBRARY})
target_compile_definitions(gputap-bench PRIVATE
  GPUTAP_BENCH_LIBRARY="$<TARGET_FILE:bench-library>"
  GPUTAP_COMMAND="$<TARGET_FILE:gputap_command>"
  GPUTAP_COMPILER="${CMAKE_CXX_COMPILER}"
  GPUTAP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(gputap-bench bench-library gputap_command)

add_executable(bench-workers workers.cpp)
set_target_properties(bench-workers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bench-workers PRIVATE gputap::compiled)
target_compile_definitions(gputap-bench PRIVATE GPUTAP_WORKERS="$<TARGET_FILE:bench-workers>")
add_dependencies(gputap-bench bench-workers)

# The tests' stand-in for NVML, to preload into any program, and the files by which gputap finds it.
set(nvidia_files ${CMAKE_CURRENT_BINARY_DIR}/nvidia)
file(WRITE ${nvidia_files}/dev/nvidiactl "")
file(WRITE ${nvidia_files}/sys/bus/pci/drivers/nvidia/0000:0a:00.0/power/control "on\n")
add_library(nvidia_machine SHARED ../tests/sources/nvml_stand_in.cpp nvidia_machine.cpp)
set_target_properties(nvidia_machine PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 CXX_STANDARD 20
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(nvidia_machine PRIVATE NVIDIA_FILES="${nvidia_files}")
target_link_libraries(nvidia_machine PRIVATE ${CMAKE_DL_LIBS})

# The apps that `gputap record` is timed on.
find_package(OpenGL REQUIRED COMPONENTS OpenGL GLX EGL)
find_package(X11 REQUIRED)
find_package(Vulkan REQUIRED)
add_executable(bench-swaps swaps.cpp)
add_executable(bench-paced-swaps paced_swaps.cpp)
add_executable(bench-busy-frames busy_frames.cpp)
add_executable(bench-calls calls.cpp)
target_link_libraries(bench-calls PRIVATE gputap::core Vulkan::Vulkan)
foreach(app bench-busy-frames bench-calls bench-swaps bench-paced-swaps)
  set_target_properties(${app} PROPERTIES
    CXX_STANDARD 20 RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${app} PRIVATE OpenGL::OpenGL OpenGL::GLX OpenGL::EGL X11::X11)
endforeach()
add_executable(bench-vulkan-swaps vulkan_swaps.cpp)
set_target_properties(bench-vulkan-swaps PROPERTIES
  CXX_STANDARD 20 RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bench-vulkan-swaps PRIVATE Vulkan::Vulkan ${CMAKE_DL_LIBS})
target_compile_definitions(gputap-bench PRIVATE
  GPUTAP_BUSY_FRAMES="$<TARGET_FILE:bench-busy-frames>"
  GPUTAP_CALLS="$<TARGET_FILE:bench-calls>"
  GPUTAP_SWAPS="$<TARGET_FILE:bench-swaps>"
  GPUTAP_PACED_SWAPS="$<TARGET_FILE:bench-paced-swaps>"
  GPUTAP_VULKAN_SWAPS="$<TARGET_FILE:bench-vulkan-swaps>"
  GPUTAP_NVIDIA_MACHINE="$<TARGET_FILE:nvidia_machine>")
add_dependencies(gputap-bench bench-busy-frames bench-calls bench-swaps bench-paced-swaps
  bench-vulkan-swaps nvidia_machine)

# Frames of many passes, which are drawn as the test game's are, and drivers that do nothing.
find_program(GLSLANG_PROGRAM NAMES glslangValidator glslang REQUIRED)
include(../tests/game/shaders.cmake)
game_shaders(shaders corner.vert shade.frag)
add_executable(bench-passes passes/gl_frames.cpp passes/main.cpp passes/vulkan_frames.cpp ${shaders})
add_library(bench-idle-gl SHARED passes/idle_gl.cpp)
add_library(bench-idle-vulkan MODULE passes/idle_vulkan.cpp)
set_target_properties(bench-passes bench-idle-gl bench-idle-vulkan PROPERTIES CXX_STANDARD 20
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(bench-passes SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/shaders)
target_link_libraries(bench-passes PRIVATE gputap::core OpenGL::EGL Vulkan::Vulkan)
file(GENERATE OUTPUT idle_vulkan.json CONTENT [[{"file_format_version": "1.0.0",
  "ICD": {"library_path": "$<TARGET_FILE:bench-idle-vulkan>", "api_version": "1.2.0"}}]])
target_compile_definitions(gputap-bench PRIVATE
  GPUTAP_PASSES_APP="$<TARGET_FILE:bench-passes>"
  GPUTAP_IDLE_GL="$<TARGET_FILE:bench-idle-gl>"
  GPUTAP_IDLE_VULKAN="${CMAKE_CURRENT_BINARY_DIR}/idle_vulkan.json")
add_dependencies(gputap-bench bench-passes bench-idle-gl bench-idle-vulkan)

# add_peer(NAME LIBRARY SOURCES...) makes the program bench-NAME, which gputap-bench runs.
function(add_peer name library)
  add_executable(bench-${name} ${ARGN})
  set_target_properties(bench-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(bench-${name} PRIVATE .)
  target_link_libraries(bench-${name} PRIVATE gputap::core ${library})
  string(TOUPPER ${name} macro)
  target_compile_definitions(gputap-bench PRIVATE GPUTAP_${macro}="$<TARGET_FILE:bench-${name}>")
  add_dependencies(gputap-bench bench-${name})
endfunction()

add_peer(microprofile ${MICROPROFILE_LIBRARY} peers/microprofile.cpp)
if(GPUTAP_TRACY_ROOT)
  set(tracy_include ${GPUTAP_TRACY_ROOT}/include/tracy)
  add_peer(tracy ${GPUTAP_TRACY_ROOT}/lib/libTracyClient.so peers/tracy.cpp peers/tracy_scope.cpp)
  target_compile_definitions(bench-tracy PRIVATE TRACY_ENABLE)
  target_include_directories(bench-tracy SYSTEM PRIVATE ${tracy_include})
  target_compile_definitions(gputap-bench PRIVATE GPUTAP_TRACY_INCLUDE="${tracy_include}")
endif()
