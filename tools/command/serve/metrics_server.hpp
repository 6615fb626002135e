// Serves one page over HTTP, at /metrics, on a thread of its own.
#pragma once

#include "log.hpp"

#include <gputap/core/result.hpp>

namespace gputap::command::serve {

// Both are called on the server's thread.
struct metrics_source {
  std::function<void()> tick;  // Every second.
  std::function<std::string()> page;
};

class metrics_server {
 public:
  // `address` is "HOST:PORT", or "PORT" for the loopback. The log must outlive the server.
  static result<metrics_server> start(std::string_view address, metrics_source source,
                                      event_log& log, steady::duration timeout);

  metrics_server(metrics_server&&) noexcept;
  ~metrics_server();

  const std::string& url() const;  // With the port that the kernel chose, if it was given as 0.

 private:
  struct parts;
  explicit metrics_server(std::unique_ptr<parts> made);

  std::unique_ptr<parts> parts_;
};

}  // namespace gputap::command::serve
