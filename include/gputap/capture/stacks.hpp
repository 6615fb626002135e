// Call stacks, which `gputap record` adds to a capture once it has unwound and named them. Modules,
// places and stacks are each numbered from 0 in the order of their records, and come before
// whatever refers to them.
#pragma once

#include <gputap/capture/format.hpp>

namespace gputap::inline v2::detail {

// Whose code a module is. Values are only ever appended.
enum class module_owner : std::uint8_t {
  nobody,  // Code that is in no ELF file, such as a JIT compiler's.
  app,
  system,           // The C library, and any other that the app did not bring along.
  driver,           // The GPU's.
  shader_compiler,  // A library that a driver uses for nothing else.
};

// An executable or a shared library.
struct code_module {
  std::string path{};      // With "~" for the home folder.
  std::string build_id{};  // In hexadecimal. Empty if it has none.
  module_owner owner = module_owner::nobody;

  std::string_view name() const { return std::string_view{path}.substr(path.rfind('/') + 1); }
};

// What is not known is empty, or 0.
struct source_location {
  std::string function{};  // Demangled, without its parameters.
  std::string file{};      // With "~" for the home folder.
  std::uint32_t line = 0;
};

// One instruction. Its addresses are those of the module's file, as addr2line takes them.
struct code_place {
  std::uint32_t module = 0;
  std::uint64_t address = 0;           // For a caller, one less than its return address.
  std::uint64_t function_address = 0;  // By the unwind tables, or else `address`.
  // Innermost first, so all but the last were inlined. Empty where there are no symbols.
  std::vector<source_location> locations{};
};

struct call_stack {
  std::vector<std::uint32_t> places{};  // Innermost first, without gputap's own.
  bool is_whole = false;                // It reaches the thread's first function.
};

// Values are only ever appended.
enum class sample_kind : std::uint8_t {
  running,      // It stands for the CPU time from its begin to its end, when it was taken.
  asleep,       // The thread was seen there at its begin, and had left by its end.
  driver_call,  // The stack of the call with those times.
};

struct stack_sample {
  std::int32_t tid = 0;
  std::string thread{};
  sample_kind kind = sample_kind::running;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  std::uint32_t stack = 0;
  std::string call{};       // The system call that it was in, if any.
  std::string activity{};   // What that call does, in the words of a culprit.
  std::string path{};       // Its file, with "~" for the home folder.
  std::int32_t holder = 0;  // The thread that holds the mutex that it waits for, if that is known.
};

// A process that ran while one of the app's threads waited for a CPU. It may be the app itself.
struct cpu_user {
  std::int32_t pid = 0;
  std::string name{};
  double cpus = 0;  // How many it kept busy.
};

// A time for which the capture has the samples of running threads.
struct sampled_span {
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  std::optional<std::uint64_t> watched_from_ns{};  // From then on, of sleeping threads too.
  std::optional<std::uint64_t> cpu_hz{};           // Of the CPU that the frame began on.
  std::vector<cpu_user> cpu_users{};               // The busiest few, if a thread was starved.
};

template <>
struct record_kind<code_module> {
  static constexpr chunk_type type{four_letters("MODL")};
  static void fields(auto& io, auto& one) { io(one.path, one.build_id, one.owner); }
  static bool play(auto& visitor, const code_module& one) { return visitor.stacks(one); }
};

template <>
struct record_kind<source_location> {
  static void fields(auto& io, auto& one) { io(one.function, one.file, one.line); }
};

template <>
struct record_kind<code_place> {
  static constexpr chunk_type type{four_letters("PLCE")};
  static void fields(auto& io, auto& one) {
    io(one.module, one.address, one.function_address, one.locations);
  }
  static bool play(auto& visitor, const code_place& one) { return visitor.stacks(one); }
};

template <>
struct record_kind<call_stack> {
  static constexpr chunk_type type{four_letters("STCK")};
  static void fields(auto& io, auto& one) { io(one.places, one.is_whole); }
  static bool play(auto& visitor, const call_stack& one) { return visitor.stacks(one); }
};

template <>
struct record_kind<stack_sample> {
  static constexpr chunk_type type{four_letters("STSM")};
  static void fields(auto& io, auto& one) {
    io(one.tid, one.thread, one.kind, one.begin_ns, one.end_ns, one.stack, one.call, one.activity,
       one.path, one.holder);
  }
  static bool is_valid(const stack_sample& one) { return one.begin_ns <= one.end_ns; }
  static bool play(auto& visitor, const stack_sample& one) { return visitor.stacks(one); }
};

template <>
struct record_kind<cpu_user> {
  static void fields(auto& io, auto& one) { io(one.pid, one.name, one.cpus); }
  static bool is_valid(const cpu_user& one) { return one.cpus >= 0 && one.cpus <= UINT16_MAX; }
};

template <>
struct record_kind<sampled_span> {
  static constexpr chunk_type type{four_letters("STSP")};
  static void fields(auto& io, auto& one) {
    io(one.begin_ns, one.end_ns, one.watched_from_ns, one.cpu_hz, one.cpu_users);
  }
  static bool is_valid(const sampled_span& one) { return one.begin_ns <= one.end_ns; }
  static bool play(auto& visitor, const sampled_span& one) { return visitor.stacks(one); }
};

}  // namespace gputap::inline v2::detail
