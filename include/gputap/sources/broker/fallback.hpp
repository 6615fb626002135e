// When sources that are chosen for the user turn to the broker.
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

// It has counters, and none was refused for a lack of privilege.
inline bool is_complete(const counter_layout& layout) {
  return !layout.counters.empty() && std::ranges::none_of(layout.skipped, [](const error& problem) {
    return problem.code == std::errc::permission_denied ||
           problem.code == std::errc::operation_not_permitted ||
           problem.code == std::errc::read_only_file_system;
  });
}

// Takes the place of a source that was refused, or found nothing. If the broker has nothing either,
// its problems are added, unless this machine simply has no such source.
template <kernel_policy Kernel, class AskBroker>
any_source instead_of(any_source direct, const Kernel& kernel, AskBroker ask_broker) {
  const counter_layout& layout = *direct.layout();
  if (is_complete(layout) || !may_ask(kernel)) return direct;
  any_source shared = ask_broker();
  if (shared.layout()->counters.size() > layout.counters.size()) return shared;
  const bool was_expected = !layout.skipped.empty() || socket_from_environment() != standard_socket;
  if (layout.counters.empty() && was_expected) direct.add(std::move(shared));
  return direct;
}

// Removes from `names` those that the broker offers, and returns them.
inline std::vector<std::string> take_offered(std::vector<std::string>& names,
                                             std::span<const counter_info> offered) {
  std::vector<std::string> taken;
  std::erase_if(names, [&](const std::string& name) {
    if (names_matching(offered, {name}).empty()) return false;
    taken.push_back(name);
    return true;
  });
  return taken;
}

}  // namespace gputap::inline v2::detail::broker
