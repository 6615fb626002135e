// The watcher's function for each line of `gl_calls`, which times the call and makes it.
#pragma once

#include "../injected/driver_calls.hpp"
#include "frame_boundaries.hpp"

namespace gputap::preload {

inline std::string label_of(gl_object object) {
  std::optional<label_form> form;
  with_current_timer([&](frame_timer& timer) { form = timer.passes().labels_in_use(); });
  return form ? thread_state->labels.of(object, *form) : std::string{};
}

// Not inlined, so that the functions which have as many arguments share it.
template <class... Words>
[[gnu::noinline]] gl_word time_driver_call(injected::driver_function& function, bool is_scope,
                                           injected::call_bytes bytes, gl_object object,
                                           gl_word (*real)(Words...), Words... arguments) {
  const outermost_call outermost;
  if (!outermost) return real(arguments...);
  gl_word result = 0;
  const auto make = [&] {
    std::optional<detail::scope> timed;
    if (is_scope) timed.emplace(function.site, function.name, injected::origin_of(function));
    result = real(arguments...);
  };
  injected::time_driver_call(function, bytes, make, [object] { return label_of(object); });
  return result;
}

template <std::size_t Index, class... Words>
gl_word count_call(Words... arguments, gl_word (*real)(Words...)) {
  constexpr gl_call call = gl_calls[Index];
  constexpr std::array kinds = kinds_of(call.work);
  static constinit injected::driver_function functions[]{{call.name, kinds[0]},
                                                         {call.name, kinds[1]}};
  const gl_word words[]{arguments...};
  const gl_arguments<Index> given{words};
  if constexpr (std::string_view{"TtRr"}.find(call.arguments[0]) != std::string_view::npos) {
    if (given.kind() == detail::call_kind::allocate) ++target_changes;
  }
  if constexpr (std::string_view{call.name} == "glDeleteTextures") {
    const auto* const names = std::bit_cast<const std::uint32_t*>(words[1]);
    to_passes<&gl_passes::delete_textures>::call(static_cast<std::int32_t>(words[0]), names);
  }
  const auto make = [&] {
    return time_driver_call(functions[given.kind() == kinds[0] ? 0 : 1],
                            call.work == gl_work::readback, given.bytes(), given.object(), real,
                            arguments...);
  };
  if constexpr (std::string_view{call.name} == name_of(frame_call::gl_read_pixels)) {
    around_frame_call(frame_call::gl_read_pixels, make);
    return 0;
  } else {
    return make();
  }
}

template <std::size_t Index, std::size_t... Places>
auto counter_for(std::index_sequence<Places...> /*of_arguments*/) {
  using counter = gl_word (*)(gl_word_at<Places>..., gl_word (*)(gl_word_at<Places>...));
  const counter count = count_call<Index, gl_word_at<Places>...>;
  return reinterpret_cast<void (*)()>(count);
}

template <std::size_t... Indices>
auto counters_for(std::index_sequence<Indices...> /*all*/) {
  static_assert(2 * sizeof...(Indices) <= injected::most_driver_functions);
  return std::array{counter_for<Indices>(argument_places<Indices>{})...};
}

}  // namespace gputap::preload
