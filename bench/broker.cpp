// The wall time of a read through the broker, beside that of a bare exchange of as many bytes. Both
// servers are threads of this process. The GPU is simulated, and its cost is included.
#include <gputap/mock/mock.hpp>
#include <gputap/sources/broker_source.hpp>

#include <command/serve/broker.hpp>

#include <thread>

#include "harness.hpp"

namespace gputap::bench {
namespace {

double wall_ns_per_trip(const std::function<void()>& trip) {
  constexpr int warm_up = 200;
  constexpr int trips = 2000;
  for (int i = 0; i < warm_up; ++i) trip();
  return cpu_ns(CLOCK_MONOTONIC,
                [&] {
                  for (int i = 0; i < trips; ++i) trip();
                }) /
         trips;
}

double bare_trip_ns() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::runtime_error{"no socket can be had"};
  }
  const detail::descriptor server_end{linux_kernel{}, ends[0]};
  const std::jthread server{[&] {
    std::array<char, 64> bytes{};
    while (::recv(ends[0], bytes.data(), bytes.size(), 0) > 0) {
      ::send(ends[0], bytes.data(), bytes.size(), MSG_NOSIGNAL);
    }
  }};
  const detail::descriptor client_end{linux_kernel{}, ends[1]};
  std::array<char, 64> bytes{};
  return wall_ns_per_trip([&] {
    if (::send(ends[1], bytes.data(), 5, MSG_NOSIGNAL) != 5 ||
        ::recv(ends[1], bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
      throw std::runtime_error{"the bare round trip failed"};
    }
  });
}

// The rate limits are lifted, or they would be what is measured.
double broker_trip_ns(mock::driver driver, const std::string& counter) {
  namespace serve = command::serve;
  const mock::gpu gpu{{.driver = driver}};
  serve::event_log log{{}};
  const std::string socket = scratch_path("broker");
  const auto broker = serve::broker::start(
      command::any_kernel{gpu.kernel()},
      {.socket = socket, .most = {.dumps_per_second = 1e6, .reads_per_second = 1e6}}, log);
  if (!broker) throw std::runtime_error{broker.error().message()};
  auto source = select(broker_source{{socket}}, {counter});
  std::vector<sample> samples(source.layout()->counters.size());
  const double ns = wall_ns_per_trip([&] { source.snapshot(samples, {}); });
  if (!source.problems().empty()) throw std::runtime_error{source.problems()[0].message()};
  if (!samples.at(0).known) throw std::runtime_error{"the broker gave no reading"};
  return ns;
}

outcome against_bare_trip(mock::driver driver, const std::string& counter) {
  const double before = bare_trip_ns();
  const double ns = broker_trip_ns(driver, counter);
  return {ns, ns / ((before + bare_trip_ns()) / 2)};
}

[[maybe_unused]] const bool broker_benchmarks[] = {
    add("broker/bare",
        [] {
          const double ns = bare_trip_ns();
          return outcome{ns, ns / 1e3};
        }),
    add("broker/pmu", [] { return against_bare_trip(mock::driver::i915, "i915/rcs0-busy/"); }),
    add("broker/perfcnt",
        [] { return against_bare_trip(mock::driver::panfrost, "mali/triangles"); }),
};

}  // namespace
}  // namespace gputap::bench
