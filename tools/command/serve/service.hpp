// What the broker offers. A service and its monitors belong to one thread, and know no socket.
#pragma once

#include "../any_kernel.hpp"
#include "limits.hpp"
#include "protocol.hpp"

namespace gputap::command::serve {

namespace protocol = detail::broker;

// One connection's share of a source. The hardware is released with the last that needs it.
class monitor {
 public:
  virtual ~monitor() = default;
  virtual protocol::grant granted() const = 0;
  virtual std::string answer() = 0;  // An encoded protocol::answer.
};

struct service_pace {
  rate_limit each_connection;
  // Of `refresh`. Empty if monitors share nothing, and each reads for itself.
  std::optional<rate_limit> refreshes{};
  std::chrono::nanoseconds longest_rest{};  // Between refreshes, while there are monitors. 0: any.
};

class service {
 public:
  virtual ~service() = default;
  virtual service_pace pace() const = 0;
  virtual result<std::vector<counter_info>> offer() = 0;

  // Each name is one of the offer.
  virtual result<std::unique_ptr<monitor>> open(const std::vector<std::string>& names,
                                                std::uint32_t uid) = 0;

  // Reads what the monitors share, and credits every one. False if there are none.
  virtual bool refresh() { return false; }
};

std::unique_ptr<service> make_pmu_service(const any_kernel& kernel, const limits& most);
std::unique_ptr<service> make_perfcnt_service(const any_kernel& kernel, const limits& most);
std::unique_ptr<service> make_event_service(const any_kernel& kernel, const limits& most,
                                            bool shares_clients);
std::unique_ptr<service> make_client_service(const any_kernel& kernel, bool shares_clients);

}  // namespace gputap::command::serve
