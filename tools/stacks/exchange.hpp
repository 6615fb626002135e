// The memory through which a process hands copies of its stacks to `gputap record`, which unwinds
// them. It is a file in a private folder of /dev/shm, so the last samples outlive a crash. The two
// sides come from one build, but the process may be a 32-bit one.
//
//   free --> held --> ready ----------> wanted --> held --> free
//             ^  \      |  a late frame   ^     the command copies it
//             |   `--> pinned ------------'
//             `---------'  the oldest is overwritten
#pragma once

#include <gputap/capture/stacks.hpp>

#include <atomic>

namespace gputap::stacks {

// In the folder that GPUTAP_STACKS names, a process makes a file that ends like this, and then
// writes a byte to the FIFO whenever it has samples to hand over.
inline constexpr const char* exchange_extension = ".stacks";
inline constexpr const char* bell_name = "stacks.fifo";

inline constexpr std::size_t slot_count = 256;
inline constexpr std::size_t copied_stack_bytes = std::size_t{32} << 10;
inline constexpr std::size_t most_modules = 1024;

// Text that ends at its first null, or at its end.
template <std::size_t Size>
struct fixed_text {
  std::array<char, Size> bytes;

  std::string_view view() const { return {bytes.data(), ::strnlen(bytes.data(), Size)}; }
  // Text that does not fit is left out, since a part of a path would name another file.
  void set(std::string_view text) {
    bytes = {};
    if (text.size() <= Size) text.copy(bytes.data(), Size);
  }
};

// Those that unwinding starts from. Only the first two are known of a sleeping thread.
struct registers {
  std::uint64_t pc;
  std::uint64_t sp;
  std::uint64_t frame_pointer;
  std::uint64_t link;  // Where the processor keeps a return address in one.
};

enum class slot_state : std::uint32_t {
  free,
  held,    // One side is using it.
  ready,   // Complete, and free to be overwritten.
  pinned,  // Complete, but its thread is still asleep, so its end may move.
  wanted,  // For the command to take.
};

struct raw_sample {
  detail::sample_kind kind;
  std::int32_t tid;
  std::uint64_t begin_ns;
  std::uint64_t end_ns;
  registers at;
  std::uint32_t stack_bytes;  // Copied from `at.sp` upwards.
  std::int32_t descriptor;    // Of a running thread: the first argument of the call that it left.
  std::int32_t holder;
  fixed_text<16> thread;
  fixed_text<48> call;      // Of all but a running thread.
  fixed_text<16> activity;  // Of a sleeping thread.
  fixed_text<384> path;
  fixed_text<64> code_file;  // The name of a file that is mapped at `at.pc`, but is no module.
  alignas(8) std::uint64_t code_begin;
};

struct slot {
  std::atomic<slot_state> state;
  raw_sample sample;

  bool change(slot_state from, slot_state to) { return state.compare_exchange_strong(from, to); }
};

// Where an ELF file was loaded, and when nothing else can have been there.
struct loaded_range {
  std::uint64_t bias;
  std::uint64_t begin;
  std::uint64_t end;
  std::uint64_t since_ns;
  std::uint64_t listed_unix_ns;
  std::atomic<std::uint64_t> until_ns;  // The last time that it was seen.
  std::atomic<bool> is_gone;
  bool is_program;
  bool is_permanent;  // It was loaded with the program, so it cannot be unloaded.
  fixed_text<64> build_id;
  fixed_text<448> path;
};

// A new file's zeros are a valid one.
struct exchange {
  std::atomic<std::int32_t> pid;  // Stored last, when the whole file has been allocated.
  std::uint32_t word_bytes;
  std::uint64_t started_ns;
  std::atomic<std::uint32_t> next_slot;
  std::atomic<std::uint64_t> lost_until_ns;  // Samples up to then may be missing.
  std::atomic<std::uint32_t> module_count;   // Stored after the module.
  alignas(8) std::array<loaded_range, most_modules> modules;
  std::array<slot, slot_count> slots;
  std::array<char, 32 << 10> vdso;  // The kernel gives a 32-bit process another than the command.
  alignas(4096) std::array<std::array<std::byte, copied_stack_bytes>, slot_count> stacks;

  // Holds the oldest slot that may be overwritten. Null if the command has fallen far behind. Safe
  // in a signal handler.
  slot* take_slot(std::uint64_t now_ns) noexcept {
    constexpr int most_tries = 64;
    for (int tries = 0; tries < most_tries; ++tries) {
      slot& next = slots[next_slot++ % slot_count];
      if (next.change(slot_state::free, slot_state::held)) return &next;
      if (!next.change(slot_state::ready, slot_state::held)) continue;
      if (next.sample.end_ns > lost_until_ns) lost_until_ns = next.sample.end_ns;
      return &next;
    }
    lost_until_ns = now_ns;
    return nullptr;
  }

  std::byte* stack_of(const slot& one) noexcept {
    return stacks[static_cast<std::size_t>(&one - slots.data())].data();
  }
};

// 32-bit x86 aligns 64-bit members to 4 bytes, so each side checks that it has the same layout.
static_assert(sizeof(slot) == 616 && offsetof(slot, sample.at) == 32);
static_assert(sizeof(loaded_range) == 568 && offsetof(exchange, modules) == 40);

}  // namespace gputap::stacks
