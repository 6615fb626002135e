// What a region and `compose` cost, each beside the calls that it stands for.
#include <gputap/region.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace {

using gputap::linux_kernel;
using descriptor = gputap::detail::descriptor<linux_kernel>;

// The same group that `region_over_a_group` selects. Empty if the kernel refuses it.
std::vector<descriptor> open_software_group() {
  std::vector<descriptor> group;
  for (const std::uint64_t config :
       {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN,
        PERF_COUNT_SW_PAGE_FAULTS_MAJ}) {
    perf_event_attr attr{};
    attr.size = sizeof attr;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = config;
    attr.read_format = gputap::detail::perf_read_format;
    attr.disabled = group.empty();
    attr.exclude_kernel = 1;
    const int leader = group.empty() ? -1 : group.front().get();
    group.emplace_back(linux_kernel{}, linux_kernel::perf_event_open(attr, 0, -1, leader, 0));
    if (!group.back()) return {};
  }
  if (ioctl(group.front().get(), PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP) != 0) return {};
  return group;
}

void bare_reads(benchmark::State& state) {
  const std::vector<descriptor> group = open_software_group();
  if (group.empty()) return state.SkipWithError("the kernel refuses software perf events");
  const int leader = group.front().get();
  std::array<std::uint64_t, 7> begin{};
  std::array<std::uint64_t, 7> end{};
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(read(leader, begin.data(), sizeof begin));
    benchmark::DoNotOptimize(read(leader, end.data(), sizeof end));
  }
  if (end[0] != group.size() || end[3] == 0) state.SkipWithError("the group did not count");
}

void region_over_a_group(benchmark::State& state) {
  auto source = gputap::select(
      gputap::perf_pmu{}, {"task-clock:u", "page-faults:u", "minor-faults:u", "major-faults:u"});
  if (!source.problems().empty()) {
    return state.SkipWithError(source.problems().front().message().c_str());
  }
  gputap::measurement cost;
  for ([[maybe_unused]] auto iteration : state) {
    const gputap::region region{source, cost};
  }
  if (!cost["task-clock:u"]) state.SkipWithError("the region's values are unknown");
}

// Sources of each kind that make no system call, so that nothing hides the cost of composing them.
struct in_memory {
  static constexpr std::size_t size = 4;

  static std::vector<gputap::counter_info> counters() {
    return {{.name = "a"}, {.name = "b"}, {.name = "c"}, {.name = "d"}};
  }
  static gputap::lease enable(const gputap::selection& /*wanted*/) {
    return gputap::lease{counters()};
  }

  std::uint32_t calls = 0;
};

struct totals : in_memory {
  gputap::result<> read(std::span<gputap::reading> out) {
    for (gputap::reading& each : out) each = ++calls;
    return {};
  }
};

struct dumps : in_memory {
  gputap::result<> dump(std::span<std::uint32_t> out) {
    for (std::uint32_t& each : out) each = ++calls % 16;
    return {};
  }
};

struct events : in_memory {
  gputap::result<> drain(auto& sink) {
    sink.record({.type = static_cast<std::uint32_t>(++calls % size)});
    return {};
  }
};

// Both benchmarks run one copy of each source's code. Where two inlined copies happen to be placed
// changes their speed by more than composing does.
template <class Raw>
struct one_copy : decltype(gputap::select(Raw{})) {
  using adapter = decltype(gputap::select(Raw{}));

  one_copy() : adapter{gputap::select(Raw{})} {}

  [[gnu::noinline]] std::uint64_t snapshot(std::span<gputap::sample> out,
                                           std::span<const gputap::sample> since) {
    return adapter::snapshot(out, since);
  }
};

void written_out(benchmark::State& state) {
  one_copy<totals> first;
  one_copy<dumps> second;
  one_copy<events> third;
  std::vector<gputap::sample> samples(3 * in_memory::size);
  const std::span<gputap::sample> out{samples};
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(first.snapshot(out.subspan(0, in_memory::size), {}));
    second.snapshot(out.subspan(in_memory::size, in_memory::size), {});
    third.snapshot(out.subspan(2 * in_memory::size, in_memory::size), {});
    benchmark::ClobberMemory();
  }
}

void composed(benchmark::State& state) {
  auto sources = gputap::compose(one_copy<totals>{}, one_copy<dumps>{}, one_copy<events>{});
  std::vector<gputap::sample> samples(3 * in_memory::size);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(sources.snapshot(samples, {}));
    benchmark::ClobberMemory();
  }
}

BENCHMARK(bare_reads)->Name("region/bare_reads");
BENCHMARK(region_over_a_group)->Name("region/gputap");
BENCHMARK(written_out)->Name("compose/written_out");
BENCHMARK(composed)->Name("compose/gputap");

}  // namespace
