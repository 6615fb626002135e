// An Asio context on a thread of its own.
#pragma once

#include "log.hpp"

#include <gputap/os/signals.hpp>

#include <boost/asio/basic_stream_socket.hpp>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <thread>

namespace gputap::command::serve {

namespace asio = boost::asio;
using executor = asio::io_context::executor_type;
using timer = asio::basic_waitable_timer<steady, asio::wait_traits<steady>, executor>;
using asio_error = boost::system::error_code;

// Its owner must call `stop` before it destroys anything that a handler uses.
class event_loop {
 public:
  event_loop() = default;
  event_loop(const event_loop&) = delete;
  event_loop& operator=(const event_loop&) = delete;
  ~event_loop() { stop(); }

  executor get() { return context_.get_executor(); }

  void start(event_log& log) {
    const detail::signal_block inherited{detail::asynchronous_signals()};
    thread_ = std::thread{[this, &log] {
      const auto keep_running = asio::make_work_guard(context_);
      while (!context_.stopped()) {
        try {
          context_.run();
        } catch (const std::exception& thrown) {  // It ends one connection, and not the others.
          log.add("failed", "a request", thrown.what());
        }
      }
    }};
  }

  void stop() {
    context_.stop();
    if (thread_.joinable()) thread_.join();
  }

 private:
  asio::io_context context_{1};
  std::thread thread_;
};

// Accepts for ever. Running out of descriptors is temporary, so it then waits and tries again.
template <class Acceptor, class Handler>
void keep_accepting(Acceptor& acceptor, timer& rest, event_log& log, Handler on_socket) {
  using socket_type = asio::basic_stream_socket<typename Acceptor::protocol_type, executor>;
  acceptor.async_accept([&, on_socket](const asio_error& failure, socket_type socket) {
    if (!failure) {
      keep_accepting(acceptor, rest, log, on_socket);
      return on_socket(std::move(socket));
    }
    if (failure == asio::error::operation_aborted) return;
    log.add("failed", "to accept a connection", failure.message());
    rest.expires_after(std::chrono::milliseconds{100});
    rest.async_wait([&, on_socket](const asio_error& cancelled) {
      if (!cancelled) keep_accepting(acceptor, rest, log, on_socket);
    });
  });
}

}  // namespace gputap::command::serve
