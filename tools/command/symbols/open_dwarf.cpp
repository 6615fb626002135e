#include "open_dwarf.hpp"

#include <sys/mman.h>

namespace gputap::command {
namespace {

// A section's name may have a prefix, as ".z", and a suffix, as ".dwo".
bool is_one_of(const elf_section& section, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) {
    return section.name.find(part) != std::string_view::npos;
  });
}

std::span<char> contents_of(const Elf_Data* data) {
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<char*>(data->d_buf), data->d_size};
}

// The memory stays allocated, but its whole pages no longer take up any room.
void discard(std::span<char> bytes) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  void* first = bytes.data();
  std::size_t size = bytes.size();
  if (std::align(page, page, first, size) != nullptr)
    ::madvise(first, size - size % page, MADV_DONTNEED);
}

bool lacks_last_zero(const elf_section& section) {
  const std::span<const char> all = contents_of(elf_getdata(section.handle, nullptr));
  return !all.empty() && all.back() != '\0';
}

// Zeros among the strings show that part of the file was never written, and cut a name short.
// Other damage to an uncompressed section may go unnoticed, since it has no checksum.
bool is_damaged_string_table(const elf_section& section) {
  if (!is_one_of(section, {"debug_str", "debug_line_str"}) || is_one_of(section, {"offsets"}))
    return false;
  constexpr std::array<char, 8> hole{};
  const std::span<const char> all = contents_of(elf_getdata(section.handle, nullptr));
  return lacks_last_zero(section) ||
         (!all.empty() && ::memmem(all.data(), all.size(), hole.data(), hole.size()) != nullptr);
}

}  // namespace

// Entries hold strings too. A unit that has any functions ends with a zero.
bool has_whole_strings(Dwarf* split) {
  return std::ranges::none_of(sections_of(dwarf_getelf(split)), [](const elf_section& section) {
    return is_damaged_string_table(section) ||
           (is_one_of(section, {"debug_info", "debug_types"}) && lacks_last_zero(section));
  });
}

open_dwarf::open_dwarf(const module_file& file)
    : elf_{elf_begin(file.fd(), ELF_C_READ, nullptr), elf_end} {
  // libdw reads and unpacks every section that it knows, unless it has no contents.
  for (elf_section& section : sections_of(elf())) {
    if (!is_one_of(section, {"debug_loc", "debug_mac", "debug_frame", "debug_pub", "debug_names"}))
      continue;
    section.header.sh_type = SHT_NOBITS;
    gelf_update_shdr(section.handle, &section.header);
  }
  dwarf_.reset(dwarf_begin_elf(elf(), DWARF_C_READ, nullptr));
  if (dwarf_ && std::ranges::any_of(sections_of(elf()), is_damaged_string_table)) dwarf_.reset();
  for (const elf_section& section : sections_of(elf())) {
    if (dwarf_ && is_one_of(section, {"debug_"})) pad(section);
  }
}

// libdw holds libelf's description of a section, raw or not by its version, and so follows a move.
// It goes in pieces, so that a large section is never in memory twice.
void open_dwarf::pad(const elf_section& section) {
  constexpr std::size_t piece_bytes = std::size_t{1} << 20;
  Elf_Data* const data = elf_getdata(section.handle, nullptr);
  if (contents_of(data).empty()) return;
  std::vector<char>& moved = padded_.emplace_back();
  moved.reserve(data->d_size + padding);
  for (std::span rest = contents_of(data); !rest.empty();) {
    const std::span piece = rest.first(std::min(rest.size(), piece_bytes));
    moved.insert(moved.end(), piece.begin(), piece.end());
    discard(piece);
    rest = rest.subspan(piece.size());
  }
  moved.resize(moved.size() + padding);
  Elf_Data* const raw = elf_rawdata(section.handle, nullptr);
  if (raw != nullptr && raw->d_buf == data->d_buf) raw->d_buf = moved.data();
  data->d_buf = moved.data();
}

}  // namespace gputap::command
