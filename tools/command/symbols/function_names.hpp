// Makes a function's name short enough to read in a stack.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gputap::command {

// The qualified name in a C++ or Rust symbol. Nothing for any other, or if it cannot be read.
std::optional<std::string> demangled_name(std::string_view symbol);

// Any symbol without its version, and without what a compiler adds to its copies of a function.
std::string_view without_suffixes(std::string_view symbol);

// Shortens a qualified name that has no return type. Anonymous namespaces and ABI tags are left
// out. Template arguments stay if they have at most 24 characters, and no lambda or parenthesis.
std::string readable_name(std::string_view name);

}  // namespace gputap::command
