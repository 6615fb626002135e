// How the GL preload and the Vulkan layer record, as code in an app that did not ask for it.
#pragma once

#include "../stacks/sampler.hpp"
#include "preserving_errno.hpp"

#include <gputap/hosted/holds.hpp>
#include <gputap/os/fork.hpp>

#include <cstdio>
#include <mutex>

namespace gputap::injected {

// The first call in each process takes a hold that lasts until it exits, or says why it cannot.
inline void start_recording() noexcept {
  struct first_call : std::once_flag {};
  std::call_once(detail::process_local<first_call>(), [] {
    const result<> held = detail::acquire_hold().status;
    if (held) return gputap_stacks_start();
    detail::ran_without_throwing(
        [&] { std::fprintf(stderr, "gputap: %s\n", held.error().message().c_str()); });
  });
}

}  // namespace gputap::injected
