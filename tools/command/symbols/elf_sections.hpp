// An ELF file's sections, and where its code lies.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace gputap::command {

using elf_handle = std::unique_ptr<Elf, int (*)(Elf*)>;

struct elf_section {
  Elf_Scn* handle = nullptr;
  GElf_Shdr header{};
  std::string_view name{};
};

// Those whose headers can be read.
std::vector<elf_section> sections_of(Elf* elf);

// Positions in a list, from `begin` to before `end`.
struct position_range {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// The addresses that are to be named, in rising order, and the sections of code in one file.
class wanted_addresses {
 public:
  wanted_addresses(std::span<const std::uint64_t> addresses, Elf* elf);

  std::size_t size() const { return addresses_.size(); }
  std::uint64_t operator[](std::size_t position) const { return addresses_[position]; }

  // A linker moves what it has discarded to address 0, from where it may reach over real code.
  bool is_code(std::uint64_t address) const;

  // None unless the range begins and ends in code.
  position_range within(std::uint64_t begin, std::uint64_t end) const;

 private:
  std::span<const std::uint64_t> addresses_;
  std::vector<GElf_Shdr> code_;
};

}  // namespace gputap::command
