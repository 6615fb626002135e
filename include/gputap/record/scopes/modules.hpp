// How modules find each other with no exported symbol: each keeps a hidden slot, and advertises it
// in an ELF note. Also C++17, and leaves <link.h> and its thousands of macros out of users' files.
#pragma once

#include <gputap/record/scopes/abi.hpp>

// The linker keeps one copy of the note in each module.
__asm__(
    ".ifndef .Lgputap_note_v2\n"
    ".pushsection .note.gputap,\"aGR\",%note,gputap_note_v2,comdat\n"
    ".balign 4\n"
    ".Lgputap_note_v2:\n"
    ".long 7,4,3\n"
    ".ascii \"gputap\\0\\0\"\n"
    ".long gputap_slot_v2-.\n"
    ".popsection\n"
    ".endif\n");

namespace gputap {
inline namespace v2 {
namespace detail {

// It needs no relocation, so it may be written while its module is still being loaded.
[[gnu::used, gnu::aligned(64),
  gnu::visibility("hidden")]] inline module_slot this_module __asm__("gputap_slot_v2") = {
    session_state::unknown, nullptr, 0, 0, nullptr};

namespace elf {

#if __SIZEOF_POINTER__ == 8
struct segment {
  uint32_t type, flags;
  uint64_t offset, address, physical_address, file_size, memory_size, alignment;
};
#else
struct segment {
  uint32_t type, offset, address, physical_address, file_size, memory_size, flags, alignment;
};
#endif

struct loaded_module {  // The start of dl_phdr_info.
  uintptr_t bias;
  const char* path;  // Empty for the executable.
  const segment* segments;
  uint16_t segment_count;
};

struct slot_note {
  uint32_t name_size, data_size, type;
  char name[8];
  int32_t distance;  // From here to the slot.
};

inline constexpr uint32_t note_segment = 4;

// The C library holds its list of modules locked throughout, and lets calls nest. So a child
// that is forked during a module's first scope or first start may inherit that lock.
int for_each_module(int (*visit)(const loaded_module*, size_t, void*),
                    void* context) __asm__("dl_iterate_phdr");

// It tries every word, since mold puts notes of different alignments in one segment, and then
// nothing tells where the next begins.
GPUTAP_DETAIL_LOCAL inline module_slot* slot_in(const loaded_module& loaded,
                                                const segment& notes) noexcept {
  uintptr_t at = loaded.bias + notes.address;
  const uintptr_t end = at + notes.memory_size;
  // NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers.
  for (; at + sizeof(slot_note) <= end; at += alignof(slot_note)) {
    const auto& note = *reinterpret_cast<const slot_note*>(at);
    if (note.name_size == 7 && note.data_size == 4 && note.type == 3 &&
        __builtin_memcmp(note.name, "gputap", 7) == 0) {
      return reinterpret_cast<module_slot*>(at + offsetof(slot_note, distance) +
                                            static_cast<uintptr_t>(intptr_t{note.distance}));
    }
  }
  // NOLINTEND(performance-no-int-to-ptr)
  return nullptr;
}

}  // namespace elf

// Calls `visit(slot, path)` for each loaded module that has a slot.
template <class Visit>
GPUTAP_DETAIL_LOCAL void for_each_slot(Visit visit) noexcept {
  const auto in_module = [](const elf::loaded_module* loaded, size_t /*size*/, void* context) {
    for (uint16_t i = 0; i < loaded->segment_count; ++i) {
      if (loaded->segments[i].type != elf::note_segment) continue;
      if (module_slot* const slot = elf::slot_in(*loaded, loaded->segments[i])) {
        (*static_cast<Visit*>(context))(*slot, loaded->path);
      }
    }
    return 0;
  };
  elf::for_each_module(in_module, &visit);
}

// A module looks once. From then on, whoever starts or stops a session tells it.
GPUTAP_DETAIL_COLD void look_for_session() noexcept {
  uint64_t state = session_state::idle;
  recorder_table* recorder = nullptr;
  for_each_slot([&](module_slot& slot, const char* /*path*/) {
    if (__atomic_load_n(&slot.claimed, __ATOMIC_ACQUIRE) == 0) return;
    const uint64_t found = __atomic_load_n(&slot.state, __ATOMIC_ACQUIRE);
    if ((found & session_state::running) == 0) return;
    state = found;
    recorder = __atomic_load_n(&slot.recorder, __ATOMIC_RELAXED);
  });
  // Whatever has been told meanwhile is newer.
  recorder_table* no_recorder = nullptr;
  uint64_t no_state = session_state::unknown;
  __atomic_compare_exchange_n(&this_module.recorder, &no_recorder, recorder, false,
                              __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  __atomic_compare_exchange_n(&this_module.state, &no_state, state, false, __ATOMIC_RELEASE,
                              __ATOMIC_RELAXED);
}

// Null when no profiler runs.
GPUTAP_DETAIL_HOT recorder_table* active_recorder() noexcept {
  uint64_t state = __atomic_load_n(&this_module.state, __ATOMIC_ACQUIRE);
  if (state == session_state::idle) return nullptr;
  if (state == session_state::unknown) {
    look_for_session();
    state = __atomic_load_n(&this_module.state, __ATOMIC_ACQUIRE);
  }
  return state == session_state::idle ? nullptr
                                      : __atomic_load_n(&this_module.recorder, __ATOMIC_ACQUIRE);
}

}  // namespace detail
}  // namespace v2
}  // namespace gputap
