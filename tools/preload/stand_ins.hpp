// Functions to hand out in place of real ones. A process can have several real functions of one
// name, and one may call another (ANGLE on the system's EGL), so each gets its own.
#pragma once

#include "loaded_module.hpp"

#include <array>
#include <atomic>
#include <utility>

namespace gputap::preload {

// `Around` takes the real function, and then its arguments.
template <auto Around>
class stand_ins;

template <class Result, class... Arguments,
          Result (*Around)(Result (*)(Arguments...), Arguments...)>
class stand_ins<Around> {
  using function = Result (*)(Arguments...);
  static constexpr std::size_t capacity = 24;

 public:
  // With none to spare it gives `real`, so the app works and those calls go unseen.
  static void* of(void* real) {
    if (void* const same = known_for(real)) return same;
    for (const bool reuses : {false, true}) {
      for (std::size_t i = 0; i < capacity; ++i) {
        void* bound = reals[i];
        const bool is_free = bound == nullptr || (reuses && !is_loaded(bound));
        if ((is_free && reals[i].compare_exchange_strong(bound, real)) || bound == real) {
          return at(i, std::make_index_sequence<capacity>{});
        }
      }
    }
    return real;
  }

  // Null unless `of` has given one for `real`. A stand-in is its own.
  static void* known_for(void* real) {
    for (std::size_t i = 0; i < capacity && reals[i] != nullptr; ++i) {
      void* const stand_in = at(i, std::make_index_sequence<capacity>{});
      if (reals[i] == real || stand_in == real) return stand_in;
    }
    return nullptr;
  }

 private:
  // Not inlined, so that a slot's own code is only a load and a jump.
  [[gnu::noinline]] static Result go_around(Arguments... arguments, void* real) {
    return Around(reinterpret_cast<function>(real), arguments...);
  }

  template <std::size_t Slot>
  static Result call(Arguments... arguments) {
    return go_around(arguments..., reals[Slot]);
  }

  template <std::size_t... Slots>
  static void* at(std::size_t slot, std::index_sequence<Slots...> /*all*/) {
    function found = nullptr;
    static_cast<void>(((slot == Slots && (found = call<Slots>) != nullptr) || ...));
    return reinterpret_cast<void*>(found);
  }

  static inline std::array<std::atomic<void*>, capacity> reals{};
};

}  // namespace gputap::preload
