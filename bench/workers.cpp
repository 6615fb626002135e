// An app with 64 recording threads and 200,000 run-time names. It prints, in ns of CPU time, the
// median and the longest first scope of a thread and the longest first use of a name, and then its
// peak resident memory in bytes before the names. Given a path, it starts a profiler of its own.
#include <gputap/profiler.hpp>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <latch>
#include <thread>

namespace {

template <class Call>
std::uint64_t cpu_ns_of(Call call) {
  const std::uint64_t before = gputap::detail::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  call();
  return gputap::detail::clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
}

// Not from getrusage, whose figure may be the parent's.
double peak_resident_bytes() {
  std::ifstream status{"/proc/self/status"};
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  double kib = 0;
  status >> kib;
  return kib * 1024;
}

void jobs(int count) {
  for (int i = 0; i < count; ++i) {
    GPUTAP_SCOPE("job");
  }
}

}  // namespace

int main(int count, char** words) {
  using namespace std::chrono_literals;
  std::optional<gputap::result<gputap::profiler>> own;
  if (count > 1 && !own.emplace(gputap::profiler::start({.output = words[1]}))) return 1;

  std::vector<std::uint64_t> first_ns(64);
  std::atomic<std::size_t> begun{0};
  std::latch may_work{1};
  {
    std::vector<std::jthread> workers;
    for (std::uint64_t& ns : first_ns) {
      workers.emplace_back([&] {
        ns = cpu_ns_of([] { jobs(1); });
        ++begun;
        may_work.wait();
        for (int round = 0; round < 50; ++round, std::this_thread::sleep_for(10ms)) jobs(1000);
      });
      while (begun != workers.size()) std::this_thread::sleep_for(100us);
    }
    may_work.count_down();
  }

  const double peak_bytes = peak_resident_bytes();

  std::uint64_t longest_name_ns = 0;
  for (int i = 0; i < 200'000; ++i) {
    const std::string name = "asset " + std::to_string(i);
    longest_name_ns = std::max(longest_name_ns, cpu_ns_of([&] { GPUTAP_SCOPE_DYNAMIC(name); }));
  }
  std::ranges::sort(first_ns);
  std::printf("took %.0f %.0f %.0f %.0f\n", static_cast<double>(first_ns[first_ns.size() / 2]),
              static_cast<double>(first_ns.back()), static_cast<double>(longest_name_ns),
              peak_bytes);
}
