#include "elf_sections.hpp"

#include <algorithm>

namespace gputap::command {

std::vector<elf_section> sections_of(Elf* elf) {
  std::vector<elf_section> sections;
  std::size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (elf_section one; (one.handle = elf_nextscn(elf, one.handle)) != nullptr;) {
    if (gelf_getshdr(one.handle, &one.header) == nullptr) continue;
    const char* const name = elf_strptr(elf, names, one.header.sh_name);
    one.name = name == nullptr ? "" : name;
    sections.push_back(one);
  }
  return sections;
}

wanted_addresses::wanted_addresses(std::span<const std::uint64_t> addresses, Elf* elf)
    : addresses_{addresses} {
  for (const elf_section& section : sections_of(elf)) {
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0) code_.push_back(section.header);
  }
}

bool wanted_addresses::is_code(std::uint64_t address) const {
  return std::ranges::any_of(
      code_, [&](const GElf_Shdr& section) { return address - section.sh_addr < section.sh_size; });
}

position_range wanted_addresses::within(std::uint64_t begin, std::uint64_t end) const {
  const auto position_of = [&](std::uint64_t address) {
    return static_cast<std::size_t>(std::ranges::lower_bound(addresses_, address) -
                                    addresses_.begin());
  };
  const position_range found{position_of(begin), position_of(end)};
  return found.begin < found.end && is_code(begin) && is_code(end - 1) ? found : position_range{};
}

}  // namespace gputap::command
