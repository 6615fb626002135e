find_package(PkgConfig REQUIRED)
pkg_check_modules(ncursesw REQUIRED IMPORTED_TARGET ncursesw)

# All of top that needs no terminal, which the tests also call directly.
add_library(gputap_command_top STATIC)
gputap_add_joined(gputap_command_top screen
  draw.cpp draw_device.cpp draw_table.cpp history.cpp json.cpp line.cpp rows.cpp view.cpp
  widgets.cpp)
target_link_libraries(gputap_command_top PUBLIC gputap_command_monitor gputap::export)

# terminal.cpp is last, so that the macros of curses reach no other file.
gputap_add_joined(gputap_command top ../top.cpp terminal.cpp)
target_link_libraries(gputap_command PRIVATE gputap_command_top PkgConfig::ncursesw)
