#include "unwind.hpp"

#include <dwarf.h>

namespace gputap::command {
namespace {

namespace processor = stacks::processor;
using word = std::optional<std::uint64_t>;

constexpr std::size_t deepest_stack = 128;

// The registers in one function, and the stack that they point into.
struct machine {
  std::uint64_t pc;
  std::uint64_t sp;
  word frame_pointer;
  word link;
  std::uint64_t memory_begin;
  std::span<const std::byte> memory;
  bool is_32_bit = false;

  std::size_t word_bytes() const { return is_32_bit ? 4 : 8; }

  word read(word address) const {
    std::uint64_t value = 0;
    if (!address || memory.size() < word_bytes() ||
        *address - memory_begin > memory.size() - word_bytes())
      return std::nullopt;
    std::memcpy(&value, &memory[*address - memory_begin], word_bytes());
    return value;
  }

  word in_register(std::uint64_t number) const {
    const auto is = [&](int known) { return std::cmp_equal(number, known); };
    const processor::register_numbers& dwarf = dwarf_numbers(is_32_bit);
    if (is(dwarf.sp)) return sp;
    if (is(dwarf.pc)) return pc;
    if (is(dwarf.link)) return link;
    return is(dwarf.frame_pointer) ? frame_pointer : std::nullopt;
  }

  // Knows the operations that compilers, linkers and the C library put in unwind tables.
  word evaluate(std::span<const Dwarf_Op> steps, word frame_address = {}) const {
    std::vector<std::uint64_t> values;
    const auto pop = [&] {
      const word top = values.empty() ? word{} : values.back();
      if (top) values.pop_back();
      return top;
    };
    const auto plus = [](word base, std::uint64_t offset) { return base ? *base + offset : base; };
    for (const Dwarf_Op& step : steps) {
      word next;
      if (step.atom >= DW_OP_breg0 && step.atom <= DW_OP_breg31) {
        next = plus(in_register(step.atom - DW_OP_breg0), step.number);
      } else if (step.atom >= DW_OP_lit0 && step.atom <= DW_OP_lit31) {
        next = step.atom - DW_OP_lit0;
      } else if (step.atom == DW_OP_bregx) {
        next = plus(in_register(step.number), step.number2);
      } else if (step.atom == DW_OP_call_frame_cfa) {
        next = frame_address;
      } else if (step.atom == DW_OP_plus_uconst) {
        next = plus(pop(), step.number);
      } else if (step.atom == DW_OP_deref) {
        next = read(pop());
      } else if (const word right = pop(), left = pop(); left && right) {
        if (step.atom == DW_OP_plus) next = *left + *right;
        if (step.atom == DW_OP_and) next = *left & *right;
        if (step.atom == DW_OP_ge) next = *left >= *right ? 1 : 0;
        if (step.atom == DW_OP_shl && *right < 64) next = *left << *right;
      }
      if (!next) return std::nullopt;
      values.push_back(*next);
    }
    return pop();
  }

  word restore(const unwind_rule::saved_register& saved, word now, word frame_address) const {
    return saved.is_unchanged ? now : read(evaluate(saved.place, frame_address));
  }
};

bool has_instruction(std::string_view code, std::string_view opcode, std::string_view operands) {
  for (std::size_t at = code.find(opcode); at != code.npos; at = code.find(opcode, at + 1)) {
    if (code.substr(at + opcode.size(), 1).find_first_of(operands) == 0) return true;
  }
  return false;
}

// The bytes by which an x86 function makes room for its variables, from its code so far. Empty if
// that is not one fixed amount.
word room_for_variables(std::string_view code) {
  constexpr std::size_t longest_prologue = 160;
  constexpr std::string_view to_sp = "\xc4\xcc\xd4\xdc\xf4\xfc";  // From any register but rbp.
  const std::size_t begin = code.find("\x48\x89\xe5");            // mov %rsp, %rbp
  if (begin == code.npos) return std::nullopt;
  code.remove_prefix(begin);
  for (const std::string_view sub_or_mov : {"\x48\x29", "\x4c\x29", "\x48\x89", "\x4c\x89"}) {
    if (has_instruction(code, sub_or_mov, to_sp)) return std::nullopt;
  }
  if (has_instruction(code, "\x48\x83", "\xe4") || has_instruction(code, "\x48\x81", "\xe4"))
    return std::nullopt;  // and $N, %rsp
  code = code.substr(0, longest_prologue);
  const std::size_t small = code.find("\x48\x83\xec");  // sub $N, %rsp
  const std::size_t large = code.find("\x48\x81\xec");
  if (code.find("\x48\x83\xc4\x80") < std::min(small, large)) return 128;  // add $-128, %rsp
  if (small == large) return 0;
  detail::field_reader operand{code.substr(std::min(small, large) + 3)};
  std::uint8_t byte = 0;
  std::uint32_t wide = 0;
  static_cast<void>(small < large ? operand(byte) : operand(wide));
  constexpr std::uint32_t probed_page = 4096;  // A larger frame may be made one page at a time.
  return wide == probed_page ? word{} : byte + std::uint64_t{wide};
}

// Whether the instruction that ends there is a direct call of that address.
bool calls(const code_address& caller, std::uint64_t target) {
  const std::string code = caller.table->bytes_at(caller.address - 4, 5);
  std::uint8_t opcode = 0;
  std::int32_t offset = 0;
  return detail::field_reader{code}(opcode, offset) && opcode == 0xe8 &&
         caller.address + 1 + static_cast<std::uint64_t>(offset) == target;
}

// The kernel does not show a sleeping thread's frame pointer. It points just below the function's
// return address, which lies above the variables and a few saved registers and arguments. Among the
// variables there may be stale return addresses, so the search begins after them. If their size is
// not known, the return address must be the only one that follows a call of this very function.
word find_frame_pointer(const machine& now, const code_address& in, const address_lookup& find) {
  constexpr std::uint64_t most_pushed_bytes = std::uint64_t{12} * 8;
  constexpr std::uint64_t longest_function = 64 << 10;
  const word start =
      processor::is_x86 && !now.is_32_bit ? in.table->function_at(in.address) : word{};
  if (!start) return std::nullopt;
  const word room = room_for_variables(
      in.table->bytes_at(*start, std::min(in.address - *start, longest_function)));
  const std::uint64_t first = (now.sp + room.value_or(0) + 15) / 16 * 16;
  word found;
  for (std::uint64_t above = 0; above <= (room ? most_pushed_bytes : now.memory.size());
       above += 16) {
    const word returns_to = now.read(first + above + 8);
    const std::optional<code_address> caller = returns_to ? find(*returns_to - 1) : std::nullopt;
    if (!caller || caller->table == nullptr || !caller->table->ends_call(caller->address) ||
        caller->table->rule_at(caller->address) == nullptr)
      continue;
    if (room) return first + above;
    if (caller->table != in.table || !calls(*caller, *start)) continue;
    if (std::exchange(found, first + above)) return std::nullopt;
  }
  return found;
}

}  // namespace

unwound_stack unwind(const stacks::registers& start, bool has_all_registers,
                     std::span<const std::byte> memory, const address_lookup& find) {
  machine now{start.pc, start.sp, start.frame_pointer, start.link, start.sp, memory};
  if (!has_all_registers) now.frame_pointer = now.link = std::nullopt;
  unwound_stack out;
  std::optional<std::size_t> certain;  // How many frames rest on no guess, if some do.
  for (bool is_caller = false; out.frames.size() < deepest_stack;) {
    const std::optional<code_address> in = find(now.pc - (is_caller ? 1 : 0));
    const unwind_rule* const rule =
        in && in->table != nullptr ? in->table->rule_at(in->address) : nullptr;
    // On a corrupt stack, any number may stand where a return address should.
    const bool is_plausible = !is_caller || !in || in->table == nullptr ||
                              (rule != nullptr && rule->is_signal_frame) ||
                              in->table->ends_call(in->address);
    if (!in || !is_plausible) break;
    out.frames.push_back(*in);
    if (rule == nullptr) break;
    now.is_32_bit = in->table->is_32_bit();
    const unwind_rule::saved_register& returns = rule->return_address;
    out.is_whole = !returns.is_unchanged && returns.place.empty();
    if (out.is_whole) return out;

    word frame_address = now.evaluate(rule->frame_address);
    if (!frame_address && !now.frame_pointer) {
      certain = certain.value_or(out.frames.size());
      now.frame_pointer = find_frame_pointer(now, *in, find);
      frame_address = now.evaluate(rule->frame_address);
    }
    const word returns_to = now.restore(returns, now.link, frame_address);
    if (!frame_address || !returns_to) return out;  // As at the end of the copy.
    if (*frame_address < now.sp + (is_caller ? 1 : 0)) break;
    now.frame_pointer = now.restore(rule->frame_pointer, now.frame_pointer, frame_address);
    now.link = std::nullopt;
    now.sp = *frame_address;
    now.pc = *returns_to & processor::address_bits;
    is_caller = !rule->is_signal_frame;
  }
  // A guess that leads astray may have been wrong.
  if (certain && out.frames.size() < deepest_stack) out.frames.resize(*certain);
  return out;
}

unwound_stack unwind_callers(std::uint64_t sp, bool is_32_bit, std::span<const std::byte> memory,
                             const address_lookup& find,
                             const std::function<bool(const unwound_stack&)>& plausible) {
  constexpr std::size_t largest_frame = 8 << 10;
  const machine now{0, sp, {}, {}, sp, memory, is_32_bit};
  const std::size_t step = now.word_bytes();
  for (std::size_t above = step; above <= std::min(largest_frame, memory.size()); above += step) {
    const std::uint64_t call = now.read(sp + above - step).value_or(0) - 1;
    // A call leaves the stack aligned.
    const std::optional<code_address> in = (sp + above) % 16 == 0 ? find(call) : std::nullopt;
    if (!in || in->table == nullptr || !in->table->ends_call(in->address)) continue;
    unwound_stack callers = unwind({call, sp + above, 0, 0}, false, memory.subspan(above), find);
    if (plausible(callers)) return callers;
  }
  return {};
}

}  // namespace gputap::command
