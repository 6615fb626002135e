// How the GL preload and the Vulkan layer record, as code in an app that did not ask for it.
#pragma once

#include "preserving_errno.hpp"
#include "stack_sampler.hpp"

#include <gputap/hosted/holds.hpp>
#include <gputap/os/fork.hpp>
#include <gputap/record/scopes/profiler_calls.hpp>

#include <cstdio>
#include <mutex>

namespace gputap::injected {

inline void start_sampling() noexcept {
  stack_sampler.start();
  if (stack_sampler.is_loaded || ::secure_getenv("GPUTAP_STACKS") == nullptr) return;
  detail::report_problem(detail::make_error(
      std::errc::no_such_file_or_directory, "sample call stacks",
      "libgputap_stacks.so could not be loaded", "Install all of gputap's lib/gputap"));
}

// The first call in each process takes a hold that lasts until it exits, or says why it cannot.
inline void start_recording() noexcept {
  struct first_call : std::once_flag {};
  std::call_once(detail::process_local<first_call>(), [] {
    const result<> held = detail::acquire_hold().status;
    if (held) return start_sampling();
    detail::ran_without_throwing(
        [&] { std::fprintf(stderr, "gputap: %s\n", held.error().message().c_str()); });
  });
}

}  // namespace gputap::injected
