// A hook for each line of `gl_calls`.
#include "gl_calls.hpp"
#include "loader.hpp"
#include "stand_ins.hpp"

namespace gputap::preload {
namespace {

// GLVND has four functions of a name, and ANGLE two more. There are many of these hooks, and every
// process of a command loads them.
constexpr std::size_t stand_ins_each = 8;

template <std::size_t Index, class... Words>
gl_word count_call(gl_word (*real)(Words...), Words... arguments) {
  const watcher* const watching = watcher_if_loaded();
  if (watching == nullptr) return real(arguments...);
  using counter = gl_word (*)(Words..., gl_word (*)(Words...));
  return reinterpret_cast<counter>(watching->counted_calls[Index])(arguments..., real);
}

template <std::size_t Index, std::size_t... Places>
constexpr hook hook_for(std::index_sequence<Places...> /*of_arguments*/) {
  return stand_ins<count_call<Index, gl_word_at<Places>...>, stand_ins_each>::named(
      gl_calls[Index].name);
}

template <std::size_t... Indices>
constexpr auto hooks_for(std::index_sequence<Indices...> /*all*/) {
  return std::array{hook_for<Indices>(argument_places<Indices>{})...};
}

constexpr auto hooks = by_name(hooks_for(std::make_index_sequence<gl_calls.size()>{}));

}  // namespace

std::span<const hook> call_hooks() { return hooks; }

}  // namespace gputap::preload
