// Defines the two ways to start a session that <gputap/profiler.hpp> declares.
#pragma once

#include <gputap/record/session/active_session.hpp>
#include <gputap/sources/defaults.hpp>

namespace gputap::inline v2::detail {

template <kernel_policy Kernel>
any_source sources_for(const profiler_options& options, const Kernel& kernel) {
  any_source all = default_sources(kernel);
  if (options.other_clients && !list_drm_devices(kernel).empty()) {
    all.add(select(drm_fdinfo{kernel, {.scope = client_scope::everyone}}, {universal::busy}));
  }
  return all;
}

template <class Kernel>
GPUTAP_DETAIL_LOCAL started_session start_with_defaults(const profiler_options& options) noexcept {
  const cancellation_block whole;
  return catching("start the profiler", [&] {
    return active_session::start(
        options, options.clock.now_ns ? any_source{} : sources_for(options, Kernel{}),
        sampling::while_events_arrive);
  });
}

template <class Sources>
GPUTAP_DETAIL_LOCAL started_session start_with(const profiler_options& options,
                                               Sources sources) noexcept {
  const cancellation_block whole;
  return catching("start the profiler", [&] {
    return active_session::start(options, std::move(sources), sampling::always);
  });
}

}  // namespace gputap::inline v2::detail
