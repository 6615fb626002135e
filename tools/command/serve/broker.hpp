// Serves a machine's privileged counters on a Unix socket, on threads of its own.
#pragma once

#include "../any_kernel.hpp"
#include "log.hpp"

namespace gputap::command::serve {

struct broker_settings {
  std::string socket{};
  std::optional<std::uint32_t> group{};  // Who may connect, besides this user and root.
  bool shares_clients = false;           // Whether they learn of other users' clients.
  limits most{};
};

class broker {
 public:
  // It is serving once this returns. The log must outlive it.
  static result<broker> start(const any_kernel& kernel, const broker_settings& settings,
                              event_log& log);

  broker(broker&&) noexcept;
  ~broker();  // Closes every connection, releases the hardware and removes the socket.

 private:
  struct parts;
  explicit broker(std::unique_ptr<parts> made);

  std::unique_ptr<parts> parts_;
};

}  // namespace gputap::command::serve
