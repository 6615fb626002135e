// What live figures cost the thread that asks for them, and the whole process.
#include <gputap/c_implementation.hpp>
#include <gputap/live.hpp>

#include <thread>

#include "harness.hpp"

namespace gputap::bench {
namespace {

constexpr std::size_t live_names = 100;
constexpr std::chrono::nanoseconds live_period{16'666'667};

void frame_of_named_scopes(int calls) {
  static const auto names = [] {
    std::array<std::string, live_names> all;
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = "engine system " + std::to_string(i);
    return all;
  }();
  GPUTAP_FRAME();
  for (const std::string& name : names) {
    for (int call = 0; call < calls; ++call) {
      GPUTAP_SCOPE_DYNAMIC(name);
    }
  }
}

// Reads what a HUD would show of each scope. Returns how many there were.
template <class Scope>
std::size_t read_scopes(std::span<const Scope> scopes) {
  std::uint64_t sum = 0;
  for (const Scope& scope : scopes)
    sum += scope.latest_ns + scope.typical_ns + static_cast<unsigned char>(scope.name[0]);
  benchmark::DoNotOptimize(sum);
  return scopes.size();
}

struct cpp_reader {
  std::size_t operator()() const { return read_scopes<live_scope>(live->figures()->scopes); }

  result<live_monitor> live = live_monitor::start();
};

struct c_reader {
  std::size_t operator()() const {
    const gputap_figures* const now = gputap_get_figures(monitor.get());
    const std::size_t count = read_scopes(std::span{now->scopes, now->scope_count});
    gputap_release_figures(now);
    return count;
  }

  std::unique_ptr<gputap_monitor, decltype(&gputap_stop_monitor)> monitor{gputap_start_monitor(0),
                                                                          gputap_stop_monitor};
};

// Fills the window of recent frames.
void warm_up(const std::function<std::size_t()>& query, int calls) {
  for (int frame = 0; frame < 600; ++frame) frame_of_named_scopes(calls);
  std::this_thread::sleep_for(std::chrono::milliseconds{200});
  if (query() != live_names) throw std::runtime_error{"the live figures lack some scopes"};
}

template <class EachFrame>
void at_60_hz(int frames, EachFrame each_frame) {
  for (auto due = std::chrono::steady_clock::now(); frames-- != 0;) {
    each_frame();
    std::this_thread::sleep_until(due += live_period);
  }
}

outcome repeated_query() {
  constexpr int queries = 100'000;
  const cpp_reader query;
  warm_up(std::cref(query), 1);
  const double ns = cpu_ns(CLOCK_THREAD_CPUTIME_ID, [&] {
    for (int i = 0; i < queries; ++i) query();
  });
  return {ns / queries, ns / queries / 1e3};
}

// The mean wall time of a query that follows a sleep, when another thread has written the figures.
template <class Reader>
outcome paced_query() {
  constexpr int frames = 60;
  const Reader query;
  warm_up(std::cref(query), 1);
  double ns = 0;
  at_60_hz(frames, [&] {
    ns += cpu_ns(CLOCK_MONOTONIC, std::cref(query)) / frames;
    frame_of_named_scopes(1);
  });
  return {ns, ns / 1e3};
}

// The figure is the percentage of one core that the profiler and the monitor add.
outcome whole_process() {
  constexpr int frames = 120;
  const auto ns_per_frame = [](auto query) {
    return cpu_ns(CLOCK_PROCESS_CPUTIME_ID,
                  [&] {
                    at_60_hz(frames, [&] {
                      query();
                      frame_of_named_scopes(10);
                    });
                  }) /
           frames;
  };
  const double alone_ns = ns_per_frame([] {});
  const cpp_reader query;
  warm_up(std::cref(query), 10);
  const double added_ns = ns_per_frame(std::cref(query)) - alone_ns;
  return {added_ns, 100 * added_ns / live_period.count()};
}

[[maybe_unused]] const bool live_benchmarks[] = {
    add("live/query", repeated_query, 5),
    add("live/query_at_60_hz", paced_query<cpp_reader>, 5),
    add("live/c_query_at_60_hz", paced_query<c_reader>, 5),
    add("live/at_60_hz", whole_process, 5),
};

}  // namespace
}  // namespace gputap::bench
