// A broker that hangs holds no call up for ever.
#include <gputap/sources/broker/link.hpp>

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "support/support.hpp"

namespace gputap::test {
namespace {

TEST_CASE("connecting, sending and receiving time out although signals keep interrupting them") {
  using detail::broker::link;
  constexpr std::uint64_t patience_ns = 30'000'000;
  const scratch_folder folder;
  const std::string path = folder / "hung.sock";
  const sockaddr_un address = detail::broker::socket_address(path).value_or(sockaddr_un{});
  const detail::descriptor listener{linux_kernel{}, ::socket(AF_UNIX, SOCK_STREAM, 0)};
  REQUIRE(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  REQUIRE(::listen(listener.get(), 1) == 0);
  result<link> sender = link::connect(path, patience_ns);
  result<link> receiver = link::connect(path, patience_ns);
  REQUIRE((sender && receiver));

  struct sigaction ignoring{};
  struct sigaction before{};
  ignoring.sa_handler = [](int /*signal*/) {};
  REQUIRE(::sigaction(SIGURG, &ignoring, &before) == 0);
  std::atomic<bool> is_over = false;
  std::atomic<bool> gave_up = false;
  std::thread interrupter{[&, target = ::pthread_self()] {
    for (int sent = 0; !is_over && !gave_up; gave_up = ++sent == 20'000) {
      ::pthread_kill(target, SIGURG);
      std::this_thread::sleep_for(std::chrono::microseconds{200});
    }
  }};
  const auto timed_out = [](const auto& outcome) {
    return !outcome && outcome.error().code == std::errc::timed_out;
  };
  CHECK(timed_out(link::connect(path, patience_ns)));  // The queue is full.
  CHECK(timed_out(sender->ask(std::string(std::size_t{8} << 20, 'x'))));
  CHECK(timed_out(receiver->ask("x")));
  CHECK_FALSE(gave_up.load());
  is_over = true;
  interrupter.join();
  ::sigaction(SIGURG, &before, nullptr);
}

}  // namespace
}  // namespace gputap::test
