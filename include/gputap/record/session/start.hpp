// Defines the two ways to start a session that <gputap/profiler.hpp> declares.
#pragma once

#include <gputap/record/session/active_session.hpp>
#include <gputap/record/session/default_sampling.hpp>

namespace gputap::inline v2::detail {

template <class Kernel>
GPUTAP_DETAIL_LOCAL any_source open_default_sources(const profiler_options& options) {
  return sources_for(options, Kernel{});
}

template <class Kernel>
GPUTAP_DETAIL_LOCAL started_session start_with_defaults(const profiler_options& options) noexcept {
  const cancellation_block whole;
  return catching("start the profiler", [&] {
    session_sources sources;
    if (!options.clock.now_ns) sources.open_defaults = open_default_sources<Kernel>;
    return active_session::start(options, std::move(sources));
  });
}

template <class Sources>
GPUTAP_DETAIL_LOCAL started_session start_with(const profiler_options& options,
                                               Sources sources) noexcept {
  const cancellation_block whole;
  return catching("start the profiler",
                  [&] { return active_session::start(options, {.given = std::move(sources)}); });
}

}  // namespace gputap::inline v2::detail
