// Turns a copy of a thread's stack into the instructions that it was in and called from. It goes by
// the unwind tables alone, and stops where they do, so it needs no frame pointers.
#pragma once

#include "unwind_table.hpp"

#include <stacks/exchange.hpp>

#include <functional>

namespace gputap::command {

// An instruction, as its module's file has it.
struct code_address {
  std::uint32_t module = 0;
  std::uint64_t address = 0;
  unwind_table* table = nullptr;  // Null if the file cannot be read.
};

// Empty for an address that is in no module.
using address_lookup = std::function<std::optional<code_address>(std::uint64_t)>;

struct unwound_stack {
  std::vector<code_address> frames;  // Innermost first. A caller's is within its call.
  bool is_whole = false;
};

// `memory` is the stack from `start.sp` upwards. Without `has_all_registers`, only the program
// counter and the stack pointer are known.
unwound_stack unwind(const stacks::registers& start, bool has_all_registers,
                     std::span<const std::byte> memory, const address_lookup& find);

// For a thread in generated code, which has no tables. It unwinds from the first return address on
// the stack that gives callers that are `plausible`, and is empty if none does. A stale address can
// add a function that has already returned, so that test must admit only first frames whose names
// do not matter.
unwound_stack unwind_callers(std::uint64_t sp, bool is_32_bit, std::span<const std::byte> memory,
                             const address_lookup& find,
                             const std::function<bool(const unwound_stack&)>& plausible);

}  // namespace gputap::command
