#include "symbol_tables.hpp"

#include "function_names.hpp"

#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

#include <elfutils/libdwelf.h>
#include <sys/mman.h>

namespace gputap::command {
namespace {

using symbol_lists = std::vector<std::vector<function_symbol>>;

// A linker may fold thousands of small functions into one.
constexpr std::size_t most_aliases = 64;

// Empty if zeros follow it. They are a hole in the file, which may have taken the name's end.
std::string_view name_at(Elf* elf, std::size_t table, std::size_t offset) {
  const char* const text = elf_strptr(elf, table, offset);
  if (text == nullptr) return {};
  const std::string_view name = text;
  const char* const next = elf_strptr(elf, table, offset + name.size() + 1);
  return next != nullptr && *next == '\0' ? std::string_view{} : name;
}

void add_symbols(Elf* elf, const wanted_addresses& wanted, symbol_lists& found) {
  GElf_Ehdr header{};
  // On 32-bit Arm an address's lowest bit marks Thumb code.
  const std::uint64_t mark = gelf_getehdr(elf, &header) != nullptr && header.e_machine == EM_ARM;
  for (const elf_section& table : sections_of(elf)) {
    if (table.header.sh_type != SHT_SYMTAB && table.header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* const data = elf_getdata(table.handle, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const int type = GELF_ST_TYPE(symbol.st_info);
      if ((type != STT_FUNC && type != STT_NOTYPE) || symbol.st_shndx == SHN_UNDEF) continue;
      const std::uint64_t begin = symbol.st_value & ~mark;
      const position_range held = wanted.within(begin, begin + symbol.st_size);
      for (std::size_t at = held.begin; at < held.end; ++at) {
        const std::string_view name = name_at(elf, table.header.sh_link, symbol.st_name);
        if (name.empty() || found[at].size() == most_aliases) continue;
        found[at].push_back({.name = std::string{without_suffixes(name)},
                             .size = symbol.st_size,
                             .is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                             .is_outdated = name.find('@') != name.find("@@")});
      }
    }
  }
}

// The section is an ELF file, packed with xz. libdw unpacks one only from a descriptor.
void add_packed_symbols(const elf_section& section, const wanted_addresses& wanted,
                        symbol_lists& found) {
  const Elf_Data* const data = elf_rawdata(section.handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return;
  const detail::descriptor<linux_kernel> copy{{}, ::memfd_create("symbols", MFD_CLOEXEC)};
  if (::write(copy.get(), data->d_buf, data->d_size) != static_cast<ssize_t>(data->d_size)) return;
  const elf_handle unpacked{dwelf_elf_begin(copy.get()), elf_end};
  add_symbols(unpacked.get(), wanted, found);
}

}  // namespace

symbol_lists symbols_at(std::span<const std::uint64_t> addresses, Elf* elf) {
  const wanted_addresses wanted{addresses, elf};
  symbol_lists found(addresses.size());
  add_symbols(elf, wanted, found);
  for (const elf_section& section : sections_of(elf)) {
    if (section.name == ".gnu_debugdata") add_packed_symbols(section, wanted, found);
  }
  return found;
}

std::string_view best_name(std::span<const function_symbol> symbols, std::string_view described) {
  const auto best = std::ranges::min_element(symbols, {}, [&](const function_symbol& one) {
    const std::string_view name = one.name;
    const std::size_t underscores = name.starts_with("_Z") ? 0 : name.find_first_not_of('_');
    return std::tuple{one.size,    underscores, one.is_outdated, name != described, one.is_local,
                      name.size(), name};
  });
  return best == symbols.end() ? std::string_view{} : best->name;
}

}  // namespace gputap::command
