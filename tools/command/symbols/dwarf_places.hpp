// Finds the functions, files and lines of addresses in debug information.
#pragma once

#include "elf_sections.hpp"

#include <gputap/capture/stacks.hpp>

#include <elfutils/libdw.h>

#include <filesystem>

namespace gputap::command {

struct described_place {
  // Innermost first. A function's name may be empty, as in assembly code. Paths are as found.
  std::vector<detail::source_location> locations{};
  std::string symbol{};  // Of the last of those.
};

// One for each address. Each unit that holds any is read once, and no other is. `folder` is
// where the file really is.
std::vector<described_place> describe_places(std::span<const std::uint64_t> addresses, Dwarf* dwarf,
                                             const std::filesystem::path& folder);

}  // namespace gputap::command
