# A user's project. It is no part of gputap's own build.
cmake_minimum_required(VERSION 3.21)
project(app LANGUAGES CXX)

if(GPUTAP_SOURCE)
  add_subdirectory(${GPUTAP_SOURCE} gputap)
else()
  find_package(gputap REQUIRED)
endif()

add_executable(app main.cpp frame.cpp)
target_compile_definitions(app PRIVATE WITH_MOCK)
target_link_libraries(app PRIVATE gputap::gputap gputap::mock)
set_target_properties(app PROPERTIES RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}>)
