# Reads ELF files, with elfutils. That is under the LGPL, so it is linked dynamically.
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)

add_library(gputap_command_symbols STATIC)
gputap_add_joined(gputap_command_symbols symbols
  debug_files.cpp
  downloads.cpp
  dwarf_names.cpp
  dwarf_places.cpp
  elf_sections.cpp
  function_names.cpp
  module_file.cpp
  open_dwarf.cpp
  symbol_tables.cpp
  symbols.cpp)
target_link_libraries(gputap_command_symbols PUBLIC gputap_analysis fmt::fmt PkgConfig::LIBDW
  PRIVATE Boost::headers ${CMAKE_DL_LIBS})
target_link_libraries(gputap_command PRIVATE gputap_command_symbols)
