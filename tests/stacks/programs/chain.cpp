// Chains of calls for the unwinder's tests. Each ends by copying the stack.
#include "chain.hpp"

#include "spin.hpp"

#include <alloca.h>

using gputap::test::keep;
using gputap::test::stack_copy;

// Notes its registers. It leaves the frame pointer as it was, as most C libraries' functions do.
extern "C" void in_library(stack_copy& into, void (*last)(stack_copy&));
asm(R"(.pushsection .text
       .globl in_library
       .type in_library, @function
     in_library:
       .cfi_startproc
       sub $8, %rsp
       .cfi_def_cfa_offset 16
       mov %rsp, 8(%rdi)
       lea 1f(%rip), %rax
       mov %rax, (%rdi)
       mov %rbp, 16(%rdi)
       call *%rsi
     1:add $8, %rsp
       .cfi_def_cfa_offset 8
       ret
       .cfi_endproc
       .size in_library, . - in_library
       .popsection)");

namespace {

// From where `in_library` stood.
void copy_bytes(stack_copy& into) {
  into.size = std::min<std::uint64_t>(into.top - into.sp, into.bytes.size());
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::copy_n(reinterpret_cast<const std::byte*>(into.sp), into.size, into.bytes.data());
}

}  // namespace

PLANTED void in_copy(stack_copy& into) { in_library(into, copy_bytes); }

// Leaves frames behind, as any call that has returned does.
PLANTED void in_stale(int depth) {  // NOLINT(misc-no-recursion)
  if (depth > 0) in_stale(depth - 1);
  keep(nullptr);
}

PLANTED void in_fixed(stack_copy& into) {
  std::array<char, 400> untouched;
  keep(&untouched);
  in_library(into, copy_bytes);
}

PLANTED void in_growing(stack_copy& into) {
  keep(alloca(into.bytes.size() / 64 + into.size));
  in_library(into, copy_bytes);
}

PLANTED void in_middle(stack_copy& into, void (*inner)(stack_copy&)) {
  in_stale(80);
  inner(into);
}

PLANTED void in_middle_direct(stack_copy& into) {
  in_stale(80);
  in_growing(into);
}

// NOLINTNEXTLINE(misc-no-recursion)
PLANTED void in_deep(stack_copy& into, int depth) {
  depth == 0 ? in_copy(into) : in_deep(into, depth - 1);
}

PLANTED void in_outer(stack_copy& into, gputap::test::chain which) {
  using enum gputap::test::chain;
  into.top = reinterpret_cast<std::uint64_t>(__builtin_dwarf_cfa()) - 8;
  if (which == plain) in_middle(into, in_copy);
  if (which == fixed_frame) in_middle(into, in_fixed);
  if (which == growing_frame) in_middle_direct(into);
  if (which == growing_frame_by_pointer) in_middle(into, in_growing);
  if (which == deep) in_deep(into, 300);
}
