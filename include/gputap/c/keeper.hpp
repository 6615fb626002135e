// A driver may swap in one library and flush in another, as Mesa does, and both must see one
// one-shot trace. So the first C module to record is the keeper: it stays loaded, and the others
// call it through a table. They find it as they find a profiler, by an ELF note (modules.hpp).
#pragma once

#include <gputap/c/error_text.hpp>

#include <dlfcn.h>

__asm__(
    ".ifndef .Lgputap_keeper_note_v2\n"
    ".pushsection .note.gputap,\"aGR\",%note,gputap_keeper_note_v2,comdat\n"
    ".balign 4\n"
    ".Lgputap_keeper_note_v2:\n"
    ".long 7,4,4\n"
    ".ascii \"gputap\\0\\0\"\n"
    ".long gputap_keeper_v2-.\n"
    ".popsection\n"
    ".endif\n");

namespace gputap::inline v2::detail {

// It only grows.
struct keeper_table {
  std::size_t size;  // Check it before calling anything that is appended below `finish_trace`.
  bool (*retain)(error_text*) noexcept;
  void (*release)() noexcept;
  bool (*arm)(error_text*) noexcept;
  bool (*follow_frame)() noexcept;  // Returns whether the current frame is being traced.
  void (*flag)(const char* name, bool (*signaled)(void*), void* context,
               void (*destroy)(void*)) noexcept;
  void (*finish_trace)() noexcept;
};

[[gnu::used, gnu::visibility("hidden")]] inline const keeper_table* known_keeper __asm__(
    "gputap_keeper_v2") = nullptr;

// Calls `visit(its known_keeper)` for each loaded module that has the C implementation.
template <class Visit>
void for_each_c_module(Visit visit) noexcept {
  const auto in_module = [](const elf::loaded_module* loaded, std::size_t /*size*/, void* context) {
    constexpr elf::slot_note wanted{7, 4, 4, "gputap", 0};
    constexpr std::size_t header_size = offsetof(elf::slot_note, distance);
    for (std::uint16_t i = 0; i < loaded->segment_count; ++i) {
      const elf::segment& notes = loaded->segments[i];
      if (notes.type != elf::note_segment) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      auto* const bytes = reinterpret_cast<char*>(loaded->bias + notes.address);
      for (std::size_t at = 0; at + sizeof wanted <= notes.memory_size; at += 4) {
        if (__builtin_memcmp(bytes + at, &wanted, header_size) != 0) continue;
        const std::int32_t distance = reinterpret_cast<const elf::slot_note*>(bytes + at)->distance;
        (*static_cast<Visit*>(context))(
            *reinterpret_cast<const keeper_table**>(bytes + at + header_size + distance));
      }
    }
    return 0;
  };
  elf::for_each_module(in_module, &visit);
}

// Tells every module of the keeper, who is `candidate` unless there is one already.
GPUTAP_DETAIL_LOCAL inline void agree_on_keeper(const keeper_table* candidate) noexcept {
  const auto with_modules_locked = [](const elf::loaded_module* /*first*/, std::size_t /*size*/,
                                      void* context) {
    const keeper_table* chosen = *static_cast<const keeper_table**>(context);
    for_each_c_module([&](const keeper_table*& known) {
      if (const keeper_table* found = __atomic_load_n(&known, __ATOMIC_ACQUIRE)) chosen = found;
    });
    const auto tell = [&](const keeper_table*& known) {
      __atomic_store_n(&known, chosen, __ATOMIC_RELEASE);
    };
    if (chosen == nullptr) return 1;
    for_each_c_module(tell);
    tell(known_keeper);  // Even if its note has been stripped.
    return 1;
  };
  elf::for_each_module(with_modules_locked, static_cast<void*>(&candidate));
}

// Null until some module has recorded. A module looks once, and from then on is told.
GPUTAP_DETAIL_LOCAL inline const keeper_table* keeper() noexcept {
  static bool has_looked = false;
  if (!__atomic_load_n(&has_looked, __ATOMIC_ACQUIRE)) {
    agree_on_keeper(nullptr);
    __atomic_store_n(&has_looked, true, __ATOMIC_RELEASE);
  }
  return __atomic_load_n(&known_keeper, __ATOMIC_ACQUIRE);
}

GPUTAP_DETAIL_LOCAL inline const keeper_table& keeper_or(const keeper_table& own) noexcept {
  if (keeper() == nullptr) {
    const char* path = "";
    for_each_slot([&](const module_slot& slot, const char* its_path) {
      if (&slot == &this_module) path = its_path;
    });
    if (path[0] != '\0') ::dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    agree_on_keeper(&own);
  }
  return *keeper();
}

}  // namespace gputap::inline v2::detail
