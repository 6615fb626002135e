# The command's shell completion and man page.
cmake_path(GET CMAKE_INSTALL_FULL_BINDIR PARENT_PATH beside_bin)
if(NOT CMAKE_INSTALL_BINDIR MATCHES "^[^/]+/?$" AND NOT beside_bin STREQUAL CMAKE_INSTALL_PREFIX)
  message(WARNING "gputap record looks for lib/gputap in ${beside_bin}, and will not find it there. "
                  "Make CMAKE_INSTALL_BINDIR a folder directly in the prefix")
endif()

set(share ${CMAKE_INSTALL_DATAROOTDIR})
install(FILES gputap.bash DESTINATION ${share}/bash-completion/completions RENAME gputap)
install(FILES gputap.zsh DESTINATION ${share}/zsh/site-functions RENAME _gputap)
install(FILES gputap.fish DESTINATION ${share}/fish/vendor_completions.d)

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "gputap: no CMAKE_CROSSCOMPILING_EMULATOR, so the man page is left out")
  return()
endif()
set(run_command $<TARGET_FILE:gputap_command>)
if(CMAKE_CROSSCOMPILING)
  list(PREPEND run_command ${CMAKE_CROSSCOMPILING_EMULATOR})
endif()
set(page ${CMAKE_CURRENT_BINARY_DIR}/gputap.1)
add_custom_command(OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${run_command}" -DVERSION=${PROJECT_VERSION} -DOUTPUT=${page}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/write_manual.cmake
  DEPENDS gputap_command gputap.1.in write_manual.cmake VERBATIM)
add_custom_target(gputap_man_page ALL DEPENDS ${page})
install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
