// A file's debug information, in a form that libdw can read safely even if it is damaged.
#pragma once

#include "elf_sections.hpp"
#include "module_file.hpp"

#include <elfutils/libdw.h>

namespace gputap::command {

// For a .dwo file, which libdw opens by itself: whether each string in it is whole, and so ends
// within its section.
bool has_whole_strings(Dwarf* split);

// A reader of its own for a file, so that all that it has read is freed with it.
class open_dwarf {
 public:
  // libdw checks where a string or a number begins, but not always where it ends. So this many
  // zeros follow each section, which is more than the longest number.
  static constexpr std::size_t padding = 32;

  explicit open_dwarf(const module_file& file);

  Elf* elf() const { return elf_.get(); }
  Dwarf* dwarf() const { return dwarf_.get(); }  // Null if it has none.

 private:
  void pad(const elf_section& section);

  std::vector<std::vector<char>> padded_;
  elf_handle elf_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace gputap::command
