#include "unwind_table.hpp"

#include <gputap/capture/chunk_reader.hpp>

#include <dwarf.h>
#include <gelf.h>

namespace gputap::command {
namespace {

unwind_rule::saved_register saved_in(Dwarf_Frame* frame, int number) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* place = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_register(frame, number, room.data(), &place, &count) != 0) return {};
  return {count == 0 && place == nullptr, {place, place + count}};
}

std::optional<unwind_rule> read_rule(Dwarf_CFI* tables, std::uint64_t address, bool is_32_bit) {
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(tables, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner{frame, std::free};
  unwind_rule rule;
  const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame);
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  if (return_register < 0 || dwarf_frame_cfa(frame, &steps, &count) != 0) return std::nullopt;
  rule.frame_address.assign(steps, steps + count);
  rule.return_address = saved_in(frame, return_register);
  rule.frame_pointer = saved_in(frame, dwarf_numbers(is_32_bit).frame_pointer);
  return rule;
}

// Of the x86 call through a register or memory that begins with these two or more bytes, or else 0.
std::size_t indirect_call_size(std::string_view code) {
  const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(code[at]); };
  if (byte(0) != 0xff || (byte(1) >> 3 & 7) != 2) return 0;
  const int mode = byte(1) >> 6;
  if (mode == 3) return 2;
  const bool has_index = (byte(1) & 7) == 4;
  if (has_index && code.size() < 3) return 0;
  const bool has_no_base = mode == 0 && (byte(has_index ? 2 : 1) & 7) == 5;
  return (has_index ? 3U : 2U) + (mode == 2 || has_no_base ? 4U : mode == 1 ? 1U : 0U);
}

}  // namespace

unwind_table::unwind_table(const module_file& file)
    : file_{file},
      is_32_bit_{gelf_getclass(file.elf()) == ELFCLASS32},
      tables_{dwarf_getcfi_elf(file.elf())} {
  std::optional<segment> index;
  GElf_Phdr header{};
  for (int i = 0; gelf_getphdr(file.elf(), i, &header) != nullptr; ++i) {
    const segment one{header.p_vaddr, header.p_offset, header.p_filesz};
    if (header.p_type == PT_LOAD) segments_.push_back(one);
    if (header.p_type == PT_GNU_EH_FRAME) index = one;
  }
  if (index) read_index(*index);
}

// .eh_frame_hdr lists each function's start. Linkers all write it in one way: a version, three
// encodings, two 32-bit fields, and then pairs of 32-bit offsets from the index itself.
void unwind_table::read_index(const segment& index) {
  constexpr std::size_t largest = std::size_t{64} << 20;
  const std::string bytes = bytes_at(index.address, std::min<std::uint64_t>(index.size, largest));
  detail::field_reader fields{bytes};
  std::array<std::uint8_t, 4> form{};
  std::uint32_t unused = 0;
  if (!fields(form[0], form[1], form[2], form[3], unused, unused)) return;
  if (form != std::array<std::uint8_t, 4>{1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                          DW_EH_PE_datarel | DW_EH_PE_sdata4})
    return;
  for (std::int32_t start = 0; fields(start, unused);)
    functions_.push_back(index.address + static_cast<std::uint64_t>(start));
}

const unwind_rule* unwind_table::rule_at(std::uint64_t address) {
  const auto [found, is_new] = rules_.try_emplace(address);
  std::optional<unwind_rule>& rule = found->second;
  if (is_new && tables_ != nullptr) rule = read_rule(tables_, address, is_32_bit_);
  return rule ? &*rule : nullptr;
}

std::optional<std::uint64_t> unwind_table::function_at(std::uint64_t address) {
  const auto after = std::ranges::upper_bound(functions_, address);
  if (after == functions_.begin() || rule_at(address) == nullptr) return std::nullopt;
  return after[-1];
}

// On x86 that is E8 and an offset, or an indirect call. On Arm it is BL,
// or BLR and its signed forms.
bool unwind_table::ends_call(std::uint64_t address) {
  constexpr std::size_t longest = 7;
  const auto [found, is_new] = ends_call_.try_emplace(address, false);
  bool& is_call = found->second;
  const std::string bytes = is_new ? bytes_at(address + 1 - longest, longest) : std::string{};
  if (bytes.size() != longest) return is_call;
  const auto back = [&](std::size_t count) {
    return static_cast<std::uint8_t>(bytes[longest - count]);
  };
  if (!stacks::processor::is_x86)
    return is_call = back(1) >> 2 == 0x25 || (back(1) >> 1 == 0x6b && back(2) == 0x3f);
  for (std::size_t length = 2; length <= longest; ++length)
    is_call |= length == indirect_call_size(std::string_view{bytes}.substr(longest - length));
  return is_call |= back(5) == 0xe8;
}

std::string unwind_table::bytes_at(std::uint64_t address, std::size_t size) const {
  for (const segment& one : segments_) {
    const std::uint64_t into = address - one.address;
    if (address < one.address || into >= one.size) continue;
    std::string bytes(std::min<std::uint64_t>(size, one.size - into), '\0');
    const long got = detail::read_fully(file_.fd(), one.offset + into, bytes.data(), bytes.size());
    bytes.resize(static_cast<std::size_t>(std::max(got, 0L)));
    return bytes;
  }
  return {};
}

}  // namespace gputap::command
