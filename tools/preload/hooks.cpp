#include "hooks.hpp"

#include "loaded_module.hpp"

namespace gputap::preload {

void* hook::stand_in_for(void* real) const {
  if (void* const same = known_stand_in_for(real)) return same;
  for (const bool reuses : {false, true}) {
    for (std::size_t i = 0; i < reals.size(); ++i) {
      void* bound = reals[i];
      const bool is_free = bound == nullptr || (reuses && !is_loaded(bound));
      if ((is_free && reals[i].compare_exchange_strong(bound, real)) || bound == real) {
        return stand_in_at(i);
      }
    }
  }
  return real;
}

void* hook::known_stand_in_for(void* real) const {
  for (std::size_t i = 0; i < reals.size() && reals[i] != nullptr; ++i) {
    void* const stand_in = stand_in_at(i);
    if (reals[i] == real || stand_in == real) return stand_in;
  }
  return nullptr;
}

const hook* hook_named(const char* name) {
  if (name == nullptr) return nullptr;
  const char* const unprefixed = name[0] == 'e' ? name + 1 : name;
  if (name[0] != 'X' && (unprefixed[0] != 'g' || unprefixed[1] != 'l')) return nullptr;
  for (const std::span<const hook> table : hook_tables()) {
    const auto found = std::ranges::lower_bound(table, name, comes_before, &hook::name);
    if (found != table.end() && is_same(name, found->name)) return &*found;
  }
  return nullptr;
}

}  // namespace gputap::preload
