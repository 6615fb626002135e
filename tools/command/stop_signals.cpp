#include "stop_signals.hpp"

#include <gputap/os/signals.hpp>

#include <poll.h>
#include <unistd.h>

#include <atomic>

namespace gputap::command {
namespace {

std::atomic<bool> requested{false};

}  // namespace

void catch_stop_signals() {
  struct sigaction ask{};  // Without SA_RESTART, so that a write to a full pipe returns.
  ask.sa_handler = [](int /*number*/) { requested = true; };
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    struct sigaction before{};
    ::sigaction(number, nullptr, &before);
    if (number != SIGHUP || before.sa_handler != SIG_IGN) ::sigaction(number, &ask, nullptr);
  }
}

bool stop_requested() { return requested; }

void wait_unless_stopped(std::chrono::nanoseconds longest) {
  sigset_t usual;
  pthread_sigmask(SIG_BLOCK, nullptr, &usual);
  const detail::signal_block until_waiting{detail::asynchronous_signals()};
  if (requested) return;
  const timespec limit{longest.count() / 1'000'000'000, longest.count() % 1'000'000'000};
  pollfd reader{STDOUT_FILENO, 0, 0};
  if (::ppoll(&reader, 1, &limit, &usual) > 0) requested = true;
}

}  // namespace gputap::command
