// Full rings and too many threads: nothing blocks, and attempted = delivered + lost.
#include <rapidcheck.h>

#include <latch>
#include <random>
#include <thread>

#include "record/rig.hpp"

namespace gputap::test {
namespace {

struct attempts {
  std::atomic<std::uint64_t> scopes{0};
  std::atomic<std::uint64_t> frames{0};
  std::atomic<std::uint64_t> marks{0};
  std::atomic<std::uint64_t> plots{0};
};

void random_work(std::minstd_rand& random, unsigned depth, attempts& tried) {
  switch (depth == 0 ? random() % 2 : random() % 5) {
    case 0:
      GPUTAP_MARK("mark");
      ++tried.marks;
      break;
    case 1:
      GPUTAP_PLOT("plot", depth);
      ++tried.plots;
      break;
    case 2: {
      GPUTAP_STAGES(pass, "first");
      random_work(random, depth - 1, tried);
      GPUTAP_STAGE(pass, "second");
      random_work(random, depth - 1, tried);
      tried.scopes += 2;
      break;
    }
    case 3: {
      GPUTAP_SCOPE_DYNAMIC(std::to_string(random() % 7));
      random_work(random, depth - 1, tried);
      ++tried.scopes;
      break;
    }
    default: {
      GPUTAP_SCOPE("three");
      for (int i = 0; i < 3; ++i) random_work(random, depth - 1, tried);
      ++tried.scopes;
    }
  }
}

void nest(int depth, const std::function<void()>& innermost) {
  if (depth == 0) return innermost();
  GPUTAP_SCOPE("nested");
  nest(depth - 1, innermost);
}

std::uint64_t count_ended(const played& capture, bool frames) {
  return static_cast<std::uint64_t>(
      std::ranges::count_if(capture.scopes, [&](const captured_scope& scope) {
        return scope.ending == scope_ending::ended && (scope.frame != 0) == frames;
      }));
}

TEST_CASE("attempted = delivered + lost, when several threads outrun the sampler") {
  int runs_with_loss = 0;
  const auto property = [&] {
    const auto threads = *rc::gen::resize(100, rc::gen::inRange(2U, 6U));
    const auto frames = *rc::gen::resize(100, rc::gen::inRange(100, 700));
    const auto seed = *rc::gen::arbitrary<unsigned>();
    const bool real_time = *rc::gen::arbitrary<bool>();
    const rig bench;
    profiler_options options = real_time ? bench.in_real_time : bench.in_virtual_time;
    options.ring_bytes = smallest_ring + 8 * *rc::gen::inRange<std::size_t>(0, 100);
    options.max_threads = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(1, 8));

    attempts tried;
    recording run{options};
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (unsigned worker = 0; worker < threads; ++worker) {
      workers.emplace_back([&, worker] {
        std::minstd_rand random{seed + worker};
        for (int i = 0; i < frames; ++i, ++tried.frames) {
          GPUTAP_FRAME();
          random_work(random, 6, tried);
          if (!real_time && random() % 600 == 0) bench.gpu.advance(60ms);  // The sampler runs.
        }
      });
    }
    workers.clear();
    const played capture = bench.stop(run);

    RC_ASSERT(tried.scopes == count_ended(capture, false) + capture.lost(lost_item::scope));
    RC_ASSERT(tried.frames == count_ended(capture, true) + capture.lost(lost_item::frame));
    RC_ASSERT(tried.frames == capture.info.frames_begun);
    RC_ASSERT(tried.marks == capture.marks.size() + capture.lost(lost_item::mark));
    RC_ASSERT(tried.plots == capture.plots.size() + capture.lost(lost_item::plot));
    RC_ASSERT(capture.lost(lost_item::scope, loss_cause::not_nested) == 0U);
    runs_with_loss += capture.lost(lost_item::scope, loss_cause::ring_full) != 0 ? 1 : 0;
  };
  CHECK(rc::check(property));
  CHECK(runs_with_loss > 10);
}

TEST_CASE_FIXTURE(rig,
                  "a full ring drops the newest, and the scope around the gap has no self time") {
  in_virtual_time.ring_bytes = smallest_ring;
  recording run{in_virtual_time};
  {
    GPUTAP_SCOPE("outer");
    for (int i = 0; i < 10'000; ++i) {
      GPUTAP_SCOPE("early");
    }
    gpu.advance(100ms);
    GPUTAP_SCOPE("late");
  }
  const played capture = stop(run);
  const std::uint64_t lost = capture.lost(lost_item::scope, loss_cause::ring_full);
  CHECK(lost > 0);
  CHECK(capture.named("early").size() + lost == 10'000);
  REQUIRE(capture.gaps.size() == 1);
  CHECK(capture.gaps[0].events == lost);
  CHECK(capture.gaps[0].end_ns - capture.gaps[0].begin_ns == 100'000'000);
  CHECK(capture.only("outer").ending == scope_ending::ended);
  CHECK_FALSE(capture.only("outer").self_ns);
  CHECK(capture.only("late").self_ns == 0);
}

TEST_CASE_FIXTURE(rig, "scopes that are open in a full ring end, and later ones nest rightly") {
  in_virtual_time.ring_bytes = smallest_ring;
  recording run{in_virtual_time};
  nest(2000, [] {
    for (int i = 0; i < 5000; ++i) {
      GPUTAP_SCOPE("filler");
    }
  });
  gpu.advance(100ms);
  {
    GPUTAP_SCOPE("after");
  }
  const played capture = stop(run);
  CHECK(count_ended(capture, false) + capture.lost(lost_item::scope) == 7001);
  CHECK(capture.lost(lost_item::scope) == 5000 - capture.named("filler").size());
  CHECK(capture.only("after").depth == 0);
}

TEST_CASE_FIXTURE(rig, "a gap is recorded even when nothing follows it") {
  in_virtual_time.ring_bytes = smallest_ring;
  recording run{in_virtual_time};
  const auto overflow = [] {
    nest(2000, [] {
      for (int i = 0; i < 5000; ++i) {
        GPUTAP_SCOPE("filler");
      }
    });
  };
  overflow();
  std::thread{overflow}.join();
  const played capture = stop(run);
  CHECK(count_ended(capture, false) + capture.lost(lost_item::scope) == 14'000);
}

TEST_CASE_FIXTURE(rig, "records that straddle two blocks arrive whole") {
  in_virtual_time.ring_bytes = smallest_ring;
  recording run{in_virtual_time};
  constexpr int count = 30'000;
  for (int i = 0; i < count; ++i) {
    GPUTAP_PLOT("index", i);
    if (i % 1000 == 0) gpu.advance(60ms);
  }
  const played capture = stop(run);
  REQUIRE(capture.plots.size() == count);
  for (std::size_t i = 0; i < count; ++i) REQUIRE(capture.plots[i].value == i);
}

TEST_CASE_FIXTURE(rig, "a thread past the limit is counted, and gets a ring when one is free") {
  in_virtual_time.max_threads = 1;
  recording run{in_virtual_time};
  std::latch has_ring{1};
  std::latch may_exit{1};
  std::thread holder{[&] {
    GPUTAP_SCOPE("holder");
    has_ring.count_down();
    may_exit.wait();
  }};
  has_ring.wait();
  {
    GPUTAP_SCOPE("refused");
  }
  may_exit.count_down();
  holder.join();
  {
    GPUTAP_SCOPE("accepted");
  }
  const played capture = stop(run);
  CHECK(capture.outline() == "holder 0-0\naccepted 0-0\n");
  CHECK(capture.lost(lost_item::scope, loss_cause::no_ring) == 1);
  CHECK(capture.info.threads[capture.only("accepted").thread].tid == gettid());
}

TEST_CASE_FIXTURE(rig, "hundreds of workers leave room for the thread that draws") {
  constexpr std::ptrdiff_t workers = 300;
  recording run{in_virtual_time};
  std::latch have_recorded{workers};
  std::latch may_exit{1};
  std::vector<std::jthread> threads;
  while (std::ssize(threads) < workers) {
    threads.emplace_back([&] {
      GPUTAP_MARK("ready");
      have_recorded.count_down();
      may_exit.wait();
    });
  }
  have_recorded.wait();
  {
    GPUTAP_FRAME();
  }
  may_exit.count_down();
  const played capture = stop(run);
  CHECK(capture.frame_starts.size() == 1);
  CHECK(capture.losses.empty());
}

TEST_CASE_FIXTURE(rig, "threads that come and go share one ring, and stay apart in the capture") {
  in_virtual_time.max_threads = 1;
  recording run{in_virtual_time};
  for (int i = 0; i < 200; ++i) std::thread{[] { GPUTAP_SCOPE("job"); }}.join();
  const played capture = stop(run);
  REQUIRE(capture.scopes.size() == 200);
  for (std::uint32_t i = 0; i < 200; ++i) CHECK(capture.scopes[i].thread == i);
}

}  // namespace
}  // namespace gputap::test
