// Other users' clients, from a broker that shares them.
#pragma once

#include "../any_kernel.hpp"
#include "../serve/client_reports.hpp"

#include <gputap/sources/broker/fallback.hpp>

namespace gputap::command::top {

class shared_clients {
 public:
  // Empty where there is no such broker, and while it is away. Only the first call looks for one.
  std::optional<serve::shared_report> refresh(const any_kernel& kernel) {
    namespace broker = detail::broker;
    if (!std::exchange(has_asked_, true) && broker::may_ask(kernel)) {
      result<broker::monitor> opened =
          broker::monitor::open(broker::socket_from_environment(), broker::service::clients, {});
      if (opened) monitor_.emplace(*std::move(opened));
    }
    if (!monitor_) return std::nullopt;
    const result<broker::answer> given = monitor_->read();
    return given ? serve::decode_report(given->body) : std::nullopt;
  }

 private:
  bool has_asked_ = false;
  std::optional<detail::broker::monitor> monitor_;
};

}  // namespace gputap::command::top
