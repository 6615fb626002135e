// Functions to hand out in place of real ones. A process can have several real functions of one
// name, and one may call another (ANGLE on the system's EGL), so each gets its own.
#pragma once

#include "hooks.hpp"

#include <array>
#include <utility>

namespace gputap::preload {

// `Around` takes the real function, and then its arguments.
template <auto Around, std::size_t Capacity>
class stand_ins;

template <class Result, class... Arguments,
          Result (*Around)(Result (*)(Arguments...), Arguments...), std::size_t Capacity>
class stand_ins<Around, Capacity> {
  using function = Result (*)(Arguments...);

 public:
  static constexpr hook named(const char* name) { return {name, reals, at}; }

 private:
  // Not inlined, so that a slot's own code is only a load and a jump.
  [[gnu::noinline]] static Result go_around(Arguments... arguments, void* real) {
    return Around(reinterpret_cast<function>(real), arguments...);
  }

  template <std::size_t Slot>
  static Result call(Arguments... arguments) {
    return go_around(arguments..., reals[Slot]);
  }

  // Not a table, each entry of which every process would have to relocate.
  static void* at(std::size_t slot) {
    function found = nullptr;
    [&]<std::size_t... Slots>(std::index_sequence<Slots...> /*all*/) {
      static_cast<void>(((slot == Slots && (found = call<Slots>) != nullptr) || ...));
    }(std::make_index_sequence<Capacity>{});
    return reinterpret_cast<void*>(found);
  }

  static inline std::array<std::atomic<void*>, Capacity> reals{};
};

// Names that are given the same `Around` share its stand-ins.
template <auto Around>
constexpr hook around(const char* name) {
  return stand_ins<Around, 24>::named(name);
}

}  // namespace gputap::preload
