# What meson.build builds, for a driver that uses CMake.
enable_language(C)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(gputap_c STATIC gputap/gputap_c.cpp)
target_link_libraries(gputap_c PUBLIC gputap::gputap)
target_link_options(gputap_c INTERFACE LINKER:--exclude-libs,libgputap_c.a)

add_library(example-toy-driver MODULE driver.c)
target_link_libraries(example-toy-driver PRIVATE gputap_c)

add_executable(example-toy-app app.c)
target_link_libraries(example-toy-app PRIVATE ${CMAKE_DL_LIBS})
