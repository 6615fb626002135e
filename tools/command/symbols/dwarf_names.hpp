// Names the functions that debug information describes.
#pragma once

#include <elfutils/libdw.h>

#include <string>
#include <unordered_map>
#include <vector>

namespace gputap::command {

// An attribute's text, which may be that of the entry's declaration. Empty if it has none.
std::string_view text_of(Dwarf_Die entry, unsigned attribute);

// The mangled name, or else the plain one.
std::string_view symbol_of(Dwarf_Die function);

// It must not outlive the entries that it was given.
class dwarf_names {
 public:
  // As `demangled_name` would give it. Empty if it is not known.
  const std::string& name_of(Dwarf_Die function);

 private:
  std::string qualified_name(Dwarf_Die entry, int depth);
  std::vector<Dwarf_Die> scopes_around(Dwarf_Die entry);

  // Both go by an entry's place in memory.
  std::unordered_map<const void*, std::string> names_;
  std::unordered_map<const void*, std::vector<Dwarf_Die>> children_;
};

}  // namespace gputap::command
