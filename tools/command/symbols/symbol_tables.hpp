// Finds the symbols that hold addresses, in .symtab, .dynsym and .gnu_debugdata.
#pragma once

#include "elf_sections.hpp"

#include <string>

namespace gputap::command {

struct function_symbol {
  std::string name{};  // Without suffixes, but still mangled.
  std::uint64_t size = 0;
  bool is_local = false;
  bool is_outdated = false;  // A version that is kept only for old programs.
};

// For each address, every symbol within whose size it lies.
std::vector<std::vector<function_symbol>> symbols_at(std::span<const std::uint64_t> addresses,
                                                     Elf* elf);

// The name by which a programmer knows the code. Among equals that is `described`, the symbol of
// the function that the debug information has there. Empty if there are no symbols.
std::string_view best_name(std::span<const function_symbol> symbols, std::string_view described);

}  // namespace gputap::command
