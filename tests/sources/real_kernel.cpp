// perf_pmu on this machine's kernel.
#include <gputap/sources/perf_pmu.hpp>

#include "core/measure.hpp"
#include "support/support.hpp"

#include <sys/mman.h>

#include <thread>

#if defined(__x86_64__)
#include <x86intrin.h>
#endif

using namespace gputap;
using namespace gputap::test;

namespace {

// Skips if the kernel denies the events. Any other problem is a failure.
bool permitted(any_source& source) {
  const std::vector<error> problems = source.problems();
  if (problems.empty()) return true;
  const std::error_code code = problems[0].code;
  REQUIRE_MESSAGE(
      (code == std::errc::permission_denied || code == std::errc::operation_not_permitted ||
       code == std::errc::function_not_supported),
      problems[0].message());
  skip(problems[0].message());
  return false;
}

class fresh_pages {
 public:
  explicit fresh_pages(std::size_t count)
      : bytes_{count * page_size_},
        memory_{mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)} {
    REQUIRE(memory_ != MAP_FAILED);
    madvise(memory_, bytes_, MADV_NOHUGEPAGE);  // Fails only where there are no huge pages.
  }
  fresh_pages(const fresh_pages&) = delete;
  ~fresh_pages() { munmap(memory_, bytes_); }

  // Not instrumented, or a sanitizer's shadow pages would fault as well.
  [[gnu::noinline]] __attribute__((no_sanitize("address", "thread"))) void touch(
      std::size_t count) const {
    for (std::size_t i = 0; i < count; ++i)
      static_cast<volatile char*>(memory_)[i * page_size_] = 1;
  }

 private:
  std::size_t page_size_ = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  std::size_t bytes_;
  void* memory_;
};

[[gnu::noinline]] void measure_touching(any_source& source, measurement& cost, std::size_t count) {
  const fresh_pages pages{count + 1};
  const region open{source, cost};
  pages.touch(count);
}

std::size_t open_descriptors() {
  return detail::directory_names(linux_kernel{}, "/proc/self/fd").size();
}

}  // namespace

TEST_CASE("a region counts exactly the pages that it touched") {
  any_source source =
      select(perf_pmu{}, {"task-clock", "page-faults", "minor-faults", "major-faults"});
  if (!permitted(source)) return;
  measurement cost;
  // Faults in the code and the stack, and whatever a sanitizer keeps about them.
  for (int i = 0; i < 5000; ++i) measure_touching(source, cost, 1);
  for (const std::size_t count : {0U, 1U, 37U, 1000U}) {
    measure_touching(source, cost, count);
    CHECK(cost["page-faults"] == static_cast<double>(count));
    CHECK(cost["minor-faults"] == static_cast<double>(count));
    CHECK(cost["major-faults"] == 0);
    CHECK(value_of(cost, "page-faults").quality == quality::exact);
  }
  CHECK_FALSE(cost.counters()[0].simulated);
}

TEST_CASE("other threads are counted only when inherited") {
  any_source own = select(perf_pmu{}, {"page-faults"});
  any_source inherited = select(perf_pmu{perf_options{.inherit = true}}, {"page-faults"});
  if (!permitted(own)) return;
  const fresh_pages pages{4000};
  measurement alone;
  const measurement together = measure(inherited, [&] {
    alone = measure(own, [&] { std::thread{[&] { pages.touch(4000); }}.join(); });
  });
  CHECK(together["page-faults"] >= 4000);
  CHECK(alone["page-faults"].value_or(4000) < 4000);
}

TEST_CASE("task-clock lies between the thread's CPU time and the time that passed") {
  any_source source = select(perf_pmu{}, {"page-faults", "task-clock"});
  if (!permitted(source)) return;
  constexpr std::uint64_t work_ns = 5'000'000;
  const std::uint64_t before = detail::monotonic_ns();
  const measurement cost = measure(source, [] {
    const std::uint64_t start = detail::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    while (detail::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start < work_ns) {
    }
  });
  const auto passed_ns = static_cast<double>(detail::monotonic_ns() - before);
  // The three clocks differ in rate, and in where they put a context switch.
  CHECK(cost["task-clock"].value_or(0) >= 0.9 * work_ns);
  CHECK(cost["task-clock"].value_or(0) <= 1.1 * passed_ns);
  CHECK(cost.counters()[1].unit == "ns");
}

#if defined(__x86_64__)
TEST_CASE("msr/tsc/ counts no more ticks than passed") {
  any_source source = select(perf_pmu{}, {"msr/tsc/"});
  if (!std::filesystem::exists("/sys/bus/event_source/devices/msr")) {
    CHECK_CONTAINS(source.problems().at(0).message(), "there is no PMU named msr");
    return;
  }
  if (!permitted(source)) return;
  const auto before = __rdtsc();
  const measurement cost = measure(source, [] { fresh_pages{100}.touch(100); });
  const auto passed = static_cast<double>(__rdtsc() - before);
  CHECK(cost["msr/tsc/"] > 1000);  // A fault takes far more than ten ticks.
  CHECK(cost["msr/tsc/"] <= passed);
  CHECK(cost.counters()[0].counting == counter_class::free_running);
}
#endif

TEST_CASE("listing and enabling leave no descriptor open") {
  const std::size_t before = open_descriptors();
  CHECK_FALSE(perf_pmu{}.counters().empty());
  {
    any_source source = select(perf_pmu{}, {"task-clock", "page-faults"});
    if (!permitted(source)) return;
    CHECK(open_descriptors() == before + 2);
  }
  CHECK(open_descriptors() == before);
}
