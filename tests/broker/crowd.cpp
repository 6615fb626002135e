// Many client processes at once, of which half are killed.
#include <malloc.h>

#include <list>
#include <random>

#include "rig.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizers' name.
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace gputap::test {
namespace {

std::size_t heap_in_use() {
  if (__sanitizer_get_current_allocated_bytes != nullptr) {
    return __sanitizer_get_current_allocated_bytes();
  }
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

std::ptrdiff_t own_descriptors() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

// Begins and ends regions as it is told, or reads without end.
void obey(const std::string& socket) {
  std::optional<any_source> source;
  std::optional<region> open;
  measurement cost;
  for (std::string order; std::getline(std::cin, order);) {
    if (!source) {
      source = select(broker_source{{socket}},
                      {"i915/rcs0-busy/", "mali/triangles", "mali/active-cycles"});
    }
    while (order == "spin") measure(*source, [] {});
    if (order == "begin") open.emplace(*source, cost);
    if (order == "end") open.reset();
    std::cout << json{cost["i915/rcs0-busy/"].value_or(-1), cost["mali/triangles"].value_or(-1),
                      cost["mali/active-cycles"].value_or(-1)}
              << '\n'
              << std::flush;
  }
}

using true_counts = std::array<std::uint64_t, 3>;

struct crowd_member {
  explicit crowd_member(const std::string& socket) : process{[&] { obey(socket); }} {}

  child_process process;
  std::optional<true_counts> began;
  int windows = 0;
  int dies_at = -1;
  bool is_dead = false;
};

struct crowd_rig : two_gpus {
  true_counts truth() const {
    const mock::mali_truth counted = hardware.truth();
    return {intel.truth().busy_ns(), counted.triangles, counted.gpu_active_cycles};
  }

  // The jobs are often still running when a window begins or ends.
  void work() {
    const auto some_time = [&] { return std::chrono::microseconds{100 + random() % 3000}; };
    intel.submit({.fixed = some_time()});
    mali.submit({.engine = mock::engine_class::compute,
                 .fixed = some_time(),
                 .triangles = random() % 100'000});
    machine.advance(some_time() + 300us);
  }

  // They read all at once, while the simulation's time stands still.
  void toggle(const std::vector<crowd_member*>& chosen) {
    for (crowd_member* one : chosen) one->process.tell(one->began ? "end" : "begin");
    for (crowd_member* one : chosen) {
      const json seen = json::parse(one->process.read_until());
      const true_counts now = truth();
      if (const auto began = std::exchange(one->began, now)) {
        CHECK(seen == json{now[0] - (*began)[0], now[1] - (*began)[1], now[2] - (*began)[2]});
        ++one->windows;
        one->began.reset();
      }
    }
  }

  void play(std::list<crowd_member>& crowd) {
    constexpr int rounds = 40;
    std::vector<crowd_member*> all;
    for (crowd_member& one : crowd) all.push_back(&one);
    std::ranges::shuffle(all, random);
    for (std::size_t i = 0; i < all.size() / 2; ++i) {
      all[i]->dies_at = 1 + static_cast<int>(random() % (rounds - 1));
    }
    toggle(all);
    for (int round = 1; round < rounds; ++round) {
      work();
      std::vector<crowd_member*> chosen;
      for (crowd_member* one : all) {
        if (one->dies_at == round && random() % 2 == 0) one->process.tell("spin");
        if (!one->is_dead && one->dies_at != round && random() % 4 == 0) chosen.push_back(one);
      }
      toggle(chosen);
      for (crowd_member* one : all) {
        if (one->dies_at != round) continue;
        one->process.finish(SIGKILL);
        one->is_dead = true;
      }
    }
    CHECK(std::erase_if(all, [](const crowd_member* one) { return one->is_dead; }) == 32);
    for (crowd_member* one : all) {
      if (one->began) toggle({one});
      CHECK(one->windows > 0);
      one->process.finish();
    }
  }

  std::mt19937 random{20261225};
};

TEST_CASE_FIXTURE(crowd_rig, "64 clients each get their window's truth, and leave nothing behind") {
  std::array<std::list<crowd_member>, 2> crowds;  // Forked while there is only one thread.
  for (std::list<crowd_member>& crowd : crowds) {
    while (crowd.size() < 64) crowd.emplace_back(settings.socket);
  }
  // The simulation remembers the latest 4,096 of these.
  for (int i = 0; i < 4096; ++i) machine.kernel().perf_event_open({}, 0, 0, -1, 0);
  settings.most.arrivals_per_second = 1000;
  start();
  const std::ptrdiff_t descriptors = own_descriptors();
  const std::size_t at_start = heap_in_use();

  // Asio keeps a pool that grows with the most connections at once, so memory is judged twice.
  std::array<std::size_t, 2> after{};
  for (std::size_t i = 0; i < crowds.size(); ++i) {
    play(crowds[i]);
    wait_until([&] { return machine.open_descriptors() == 0 && own_descriptors() == descriptors; });
    CHECK_FALSE(hardware.enabled());
    machine.advance(1s);
    after[i] = heap_in_use();
  }
  MESSAGE("heap: ", at_start, " bytes at the start, then ", after[0], " and ", after[1]);
  CHECK(after[0] < at_start + (512 << 10));
  CHECK(after[1] < after[0] + (48 << 10));
  CHECK(logged() == "");
}

}  // namespace
}  // namespace gputap::test
