// Other users' clients, from a broker that shares them.
#pragma once

#include "../any_kernel.hpp"
#include "client_reports.hpp"
#include "record.hpp"

#include <gputap/sources/broker/fallback.hpp>

namespace gputap::command::monitoring {

// A broker may be unable to read processes that this user can, so their clients stay. A simulated
// machine's clients are not mixed with real ones.
inline void add_shared_clients(record& now, shared_report shared) {
  std::vector<gpu_client>& all = shared.report.clients;
  std::erase_if(now.clients, [&](const gpu_client& own) {
    return shared.simulated || std::ranges::any_of(all, [&](const gpu_client& other) {
             return own.driver == other.driver && own.device == other.device &&
                    own.id == other.id && (own.id || own.pids == other.pids);
           });
  });
  all.insert(all.end(), now.clients.begin(), now.clients.end());
  now.clients = std::move(all);
  // A process stays hidden only if neither side can read it, so the lower count is the bound.
  now.hidden_processes = now.hidden_processes == 0
                             ? shared.report.hidden_processes
                             : std::min(now.hidden_processes, shared.report.hidden_processes);
  now.simulated |= shared.simulated;
}

class shared_clients {
 public:
  // Empty where there is no such broker, and while it is away. Only the first call looks for one.
  std::optional<shared_report> refresh(const any_kernel& kernel) {
    namespace broker = detail::broker;
    if (!std::exchange(has_asked_, true) && broker::may_ask(kernel)) {
      result<broker::monitor> opened =
          broker::monitor::open(broker::socket_from_environment(), broker::service::clients, {});
      if (opened) monitor_.emplace(*std::move(opened));
    }
    if (!monitor_) return std::nullopt;
    const result<broker::answer> given = monitor_->read();
    return given ? decode_report(given->body) : std::nullopt;
  }

 private:
  bool has_asked_ = false;
  std::optional<detail::broker::monitor> monitor_;
};

}  // namespace gputap::command::monitoring
