// What differs between processors, for the sampler and the unwinder. Stacks are sampled on x86
// and 64-bit Arm.
#pragma once

#include "exchange.hpp"

#include <sys/auxv.h>
#include <ucontext.h>

namespace gputap::stacks::processor {

// The first Linux that delivers a CPU timer's signal only as a thread returns to user code. Before
// that, one could interrupt a system call.
struct kernel_version {
  int major = 0;
  int minor = 0;

  auto operator<=>(const kernel_version&) const = default;
};

// In the unwind tables.
struct register_numbers {
  int frame_pointer = -1;
  int sp = -1;
  int pc = -1;
  int link = -1;
};

inline constexpr register_numbers dwarf_i386{5, 4, 8};

#if defined(__x86_64__)

inline constexpr bool is_supported = true;
inline constexpr bool is_x86 = true;
inline constexpr kernel_version first_safe_kernel{5, 10};
inline constexpr register_numbers dwarf{6, 7, 16};
inline constexpr std::uint64_t address_bits = ~std::uint64_t{0};

inline registers registers_in(const ucontext_t& context) {
  const auto value = [&](int name) {
    return static_cast<std::uint64_t>(context.uc_mcontext.gregs[name]);
  };
  return {value(REG_RIP), value(REG_RSP), value(REG_RBP), 0};
}

// The first argument of the system call that has just returned, or else -1. That instruction
// leaves its return address in rcx.
inline std::int32_t argument_of_call(const ucontext_t& context) {
  const auto& all = context.uc_mcontext.gregs;
  return all[REG_RCX] == all[REG_RIP] ? static_cast<std::int32_t>(all[REG_RDI]) : -1;
}

[[gnu::always_inline]] inline registers registers_here() {
  registers now{};
  asm volatile("mov %%rbp, %2\n mov %%rsp, %1\n lea 0(%%rip), %%rax\n mov %%rax, %0"
               : "=m"(now.pc), "=m"(now.sp), "=m"(now.frame_pointer)
               :
               : "rax");
  return now;
}

// Not by memcpy, which a sanitizer in the app would check against the stack's red zones.
inline void copy_stack(std::byte* to, std::uint64_t from, std::size_t size) {
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

#elif defined(__i386__)

inline constexpr bool is_supported = true;
inline constexpr kernel_version first_safe_kernel{5, 10};

inline registers registers_in(const ucontext_t& context) {
  const auto value = [&](int name) {
    return static_cast<std::uint32_t>(context.uc_mcontext.gregs[name]);
  };
  return {value(REG_EIP), value(REG_ESP), value(REG_EBP), 0};
}

// Every system call is made by the few instructions at this address in the vDSO.
inline const unsigned long system_call_entry = ::getauxval(AT_SYSINFO);

inline std::int32_t argument_of_call(const ucontext_t& context) {
  constexpr std::uint64_t entry_bytes = 16;
  const bool is_in_call = registers_in(context).pc - system_call_entry < entry_bytes;
  return is_in_call ? context.uc_mcontext.gregs[REG_EBX] : -1;
}

[[gnu::always_inline]] inline registers registers_here() {
  std::uint32_t pc = 0;
  std::uint32_t sp = 0;
  std::uint32_t frame_pointer = 0;
  asm volatile("call 1f\n 1: pop %0\n mov %%esp, %1\n mov %%ebp, %2"
               : "=a"(pc), "=c"(sp), "=d"(frame_pointer));
  return {pc, sp, frame_pointer, 0};
}

inline void copy_stack(std::byte* to, std::uint64_t from, std::size_t size) {
  auto address = static_cast<std::uintptr_t>(from);
  asm volatile("rep movsb" : "+D"(to), "+S"(address), "+c"(size) : : "memory");
}

#elif defined(__aarch64__)

inline constexpr bool is_supported = true;
inline constexpr bool is_x86 = false;
inline constexpr kernel_version first_safe_kernel{5, 16};
inline constexpr register_numbers dwarf{29, 31, -1, 30};
inline constexpr std::uint64_t address_bits = (std::uint64_t{1} << 48) - 1;  // Without a signature.

inline registers registers_in(const ucontext_t& context) {
  const mcontext_t& all = context.uc_mcontext;
  return {all.pc, all.sp, all.regs[29], all.regs[30]};
}

inline std::int32_t argument_of_call(const ucontext_t& /*context*/) {
  return -1;  // The result has replaced it.
}

[[gnu::always_inline]] inline registers registers_here() {
  registers now{};
  asm volatile("adr x9, .\n mov x10, sp\n stp x9, x10, [%0]\n stp x29, x30, [%0, 16]"
               :
               : "r"(&now)
               : "x9", "x10", "memory");
  return now;
}

inline void copy_stack(std::byte* to, std::uint64_t from, std::size_t size) {
  for (std::size_t at = 0; at + 8 <= size; at += 8) {
    const std::uint64_t word = *reinterpret_cast<const volatile std::uint64_t*>(from + at);
    __builtin_memcpy(to + at, &word, sizeof word);
  }
}

#else

inline constexpr bool is_supported = false;
inline constexpr bool is_x86 = false;
inline constexpr kernel_version first_safe_kernel{};
inline constexpr register_numbers dwarf{};
inline constexpr std::uint64_t address_bits = 0;

inline registers registers_in(const ucontext_t& /*context*/) { return {}; }
inline std::int32_t argument_of_call(const ucontext_t& /*context*/) { return -1; }
inline registers registers_here() { return {}; }
inline void copy_stack(std::byte* /*to*/, std::uint64_t /*from*/, std::size_t /*size*/) {}

#endif

}  // namespace gputap::stacks::processor
