// When the sources that gputap chooses by itself are read through the broker instead.
#pragma once

#include <gputap/core/any_source.hpp>
#include <gputap/os/snapshot_kernel.hpp>
#include <gputap/sources/broker_source.hpp>

namespace gputap::inline v2::detail::broker {

// A simulation or a snapshot is not the machine that a broker serves. A socket that the user has
// named counts even if it is missing, so that they are told.
template <kernel_policy Kernel>
bool may_ask(const Kernel& kernel) {
  if (kernel.simulated() || is_replay(kernel)) return false;
  const std::string socket = socket_from_environment();
  file_status status;
  return socket == standard_socket ? linux_kernel::stat(socket.c_str(), status) != -ENOENT
                                   : !socket.empty();
}

inline bool was_denied(const counter_layout& layout) {
  return std::ranges::any_of(layout.skipped, [](const error& problem) {
    return problem.code == std::errc::permission_denied ||
           problem.code == std::errc::operation_not_permitted ||
           problem.code == std::errc::read_only_file_system;
  });
}

// The rule for falling back. If `direct` has no counters, or was denied some, `open_shared()` opens
// the same through the broker, and whichever has more counters is returned. If neither has any, the
// broker's problems are reported too, unless the machine simply has no such source.
template <class OpenShared>
any_source fall_back(any_source direct, bool may_ask_broker, OpenShared open_shared) {
  const counter_layout& layout = *direct.layout();
  if (!may_ask_broker || (!layout.counters.empty() && !was_denied(layout))) return direct;
  any_source shared = open_shared();
  if (shared.layout()->counters.size() > layout.counters.size()) return shared;
  const bool was_expected = !layout.skipped.empty() || socket_from_environment() != standard_socket;
  if (layout.counters.empty() && was_expected) direct.add(std::move(shared));
  return direct;
}

}  // namespace gputap::inline v2::detail::broker
