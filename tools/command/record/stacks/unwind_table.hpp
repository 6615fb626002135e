// A module's unwind tables (.eh_frame), which stripped files have too.
#pragma once

#include "../../symbols/module_file.hpp"

#include <stacks/processor.hpp>

#include <elfutils/libdw.h>

#include <unordered_map>

namespace gputap::command {

// The only 32-bit processes that are sampled are x86's.
inline const stacks::processor::register_numbers& dwarf_numbers(bool is_32_bit) {
  return is_32_bit ? stacks::processor::dwarf_i386 : stacks::processor::dwarf;
}

// How to find the caller's registers at one instruction. Each is a DWARF expression.
struct unwind_rule {
  struct saved_register {
    bool is_unchanged = false;
    std::vector<Dwarf_Op> place{};  // With neither, it has no value.
  };

  std::vector<Dwarf_Op> frame_address{};  // The stack pointer before the call.
  saved_register return_address{};
  saved_register frame_pointer{};
  bool is_signal_frame = false;
};

// Addresses are those of the file. Not thread-safe.
class unwind_table {
 public:
  explicit unwind_table(const module_file& file);
  unwind_table(const unwind_table&) = delete;
  unwind_table& operator=(const unwind_table&) = delete;
  ~unwind_table() { dwarf_cfi_end(tables_); }

  bool is_32_bit() const { return is_32_bit_; }

  const unwind_rule* rule_at(std::uint64_t address);  // Null if there is none.

  // Where the function that holds it begins. Empty if the tables do not cover it.
  std::optional<std::uint64_t> function_at(std::uint64_t address);

  // Whether a call instruction may end with that byte.
  bool ends_call(std::uint64_t address);

  std::string bytes_at(std::uint64_t address, std::size_t size) const;  // Fewer if there are.

 private:
  struct segment {
    std::uint64_t address;
    std::uint64_t offset;
    std::uint64_t size;
  };

  void read_index(const segment& index);

  const module_file& file_;
  bool is_32_bit_;
  Dwarf_CFI* tables_;
  std::vector<segment> segments_;
  std::vector<std::uint64_t> functions_;  // Sorted.
  std::unordered_map<std::uint64_t, std::optional<unwind_rule>> rules_;
  std::unordered_map<std::uint64_t, bool> ends_call_;
};

}  // namespace gputap::command
