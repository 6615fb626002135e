// Threads that outlive runs, come and go, are cancelled, or trade fibers.
#include <coroutine>
#include <deque>
#include <random>

#include "survival/host.hpp"

namespace gputap::test {
namespace {

constexpr std::int64_t heap_slack = 32 << 10;

TEST_CASE_FIXTURE(host, "1,000 starts and stops under load leak nothing, and mix up no runs") {
  std::atomic<int> rounds{0};
  const auto record = [&](const std::stop_token& token) {
    while (!token.stop_requested()) {
      GPUTAP_FRAME();
      GPUTAP_STAGES(pass, "first");
      GPUTAP_STAGE(pass, "second");
      GPUTAP_SCOPE_DYNAMIC("inner");
      if (rounds.fetch_add(1, std::memory_order_relaxed) % 8 == 0)
        std::this_thread::sleep_for(20us);
    }
  };
  const std::size_t descriptors = open_files().size();
  std::int64_t early_heap = 0;
  {
    const std::array<std::jthread, 2> threads{std::jthread{record}, std::jthread{record}};
    for (int cycle = 0; cycle < 1000; ++cycle) {
      CAPTURE(cycle);
      if (cycle == 100) early_heap = faults::heap_bytes;
      in_real_time.crash_ring = cycle % 10 == 0 ? ring : "";
      profiler run = start(in_real_time);
      const int until = rounds + 4;
      REQUIRE(eventually([&] { return rounds >= until; }));
      REQUIRE(run.stop());
      if (cycle % 7 != 0) continue;
      const played capture{path};
      CHECK_FALSE(capture.info.damage);
      CHECK_FALSE(capture.named("inner").empty());
      CHECK(capture.lost(lost_item::scope, loss_cause::not_nested) == 0);
    }
  }
  CHECK(faults::heap_bytes - early_heap < heap_slack);
  CHECK(open_files().size() == descriptors);
}

TEST_CASE_FIXTURE(host, "profilers that have ended by themselves stop in any order") {
  in_real_time.max_frames = 1;
  std::vector<profiler> runs;
  while (runs.size() < 3) {
    REQUIRE(eventually([] { return !detail::session_claim::is_taken(); }));
    runs.push_back(start(in_real_time));
    for (int i = 0; i < 2; ++i) {
      GPUTAP_FRAME();
    }
  }
  for (; !runs.empty(); runs.pop_back()) CHECK(runs.back().stop());
}

TEST_CASE_FIXTURE(host, "10,000 short-lived threads take no more memory than a few") {
  constexpr std::uint64_t threads = 10'000;
  in_real_time.max_threads = 8;
  profiler run = start(in_real_time);
  const std::int64_t heap = faults::heap_bytes;
  const std::int64_t mappings = faults::mappings_made;
  const std::size_t descriptors = open_files().size();
  {
    std::deque<std::jthread> alive;
    for (std::uint64_t i = 0; i < threads; ++i) {
      if (alive.size() == 4) alive.pop_front();
      alive.emplace_back([] {
        GPUTAP_FRAME();
        GPUTAP_SCOPE_DYNAMIC("short");
      });
    }
  }
  CHECK(faults::mappings_made - mappings <= 8);
  CHECK(eventually([&] { return open_files().size() == descriptors; }));
  CHECK(eventually([&] {
    GPUTAP_MARK("the sampler may step");
    return faults::heap_bytes - heap < 16 * heap_slack;
  }));
  const played capture = stop(run);
  CHECK(scopes_accounted_for(capture) == threads);
  CHECK(capture.info.frames_begun == threads);
}

TEST_CASE_FIXTURE(host, "while the sampler stands still, renaming a thread takes bounded memory") {
  profiler run = start(in_steps);
  const auto rename = [](int times) {
    for (int i = 0; i < times; ++i) GPUTAP_THREAD_NAME(i % 2 == 0 ? "even" : "odd");
    return faults::heap_bytes.load();
  };
  const std::int64_t heap = rename(66'000);
  CHECK(rename(66'000) - heap < heap_slack);
  std::jthread{empty_scopes, 1}.join();
  time.advance(50ms);
  std::jthread{empty_scopes, 1}.join();
  REQUIRE(run.stop());
  capture_visitor nothing;
  const std::vector<loss> losses = *capture::open(path)->visit(nothing);
  REQUIRE(losses.size() == 1);
  CHECK(losses[0].cause == loss_cause::no_ring);
  CHECK(losses[0].count == 1);
}

TEST_CASE_FIXTURE(host, "scopes in a thread's last destructors are recorded") {
  struct local {
    ~local() { GPUTAP_SCOPE("thread-local"); }
  };
  in_real_time.max_threads = 1;
  profiler run = start(in_real_time);
  pthread_key_t key{};  // Made after the recorder's, so its destructor finds the ring given up.
  REQUIRE(pthread_key_create(&key, [](void* /*value*/) { GPUTAP_SCOPE("key"); }) == 0);
  for (int i = 0; i < 10; ++i) {
    std::jthread{[&] {
      thread_local const local made_first;
      pthread_setspecific(key, &made_first);
      if (i % 2 == 0) empty_scopes(1);
    }}.join();
  }
  pthread_key_delete(key);
  const played capture = stop(run);
  CHECK(capture.named("thread-local").size() == 10);
  CHECK(capture.named("key").size() == 10);
  CHECK(capture.losses.empty());
}

TEST_CASE_FIXTURE(host, "a thread's cancellation waits until it has left the profiler") {
  in_real_time.crash_ring = ring;
  bool has_stopped = false;
  std::jthread{[&] {
    pthread_cancel(pthread_self());
    {
      result<profiler> run = profiler::start(in_real_time, {});
      {
        GPUTAP_FRAME();
      }
      has_stopped = run && run->stop();
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }}.join();
  REQUIRE(has_stopped);
  CHECK(played{path}.only("frame").ending == scope_ending::ended);
}

struct fiber {
  struct promise_type {
    fiber get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_always initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::terminate(); }
  };
  std::coroutine_handle<> handle;
};

fiber three_scopes() {
  GPUTAP_SCOPE("outer");
  co_await std::suspend_always{};
  empty_scopes(1);
  GPUTAP_SCOPE_DYNAMIC("inner");
  co_await std::suspend_always{};
}

TEST_CASE_FIXTURE(host,
                  "scopes that end out of order, or on other threads, are each counted once") {
  constexpr std::size_t fibers = 600;
  in_real_time.ring_bytes = 1 << 20;
  profiler run = start(in_real_time);
  std::mutex mutex;
  std::vector<fiber> ready;
  while (ready.size() < fibers) ready.push_back(three_scopes());
  std::minstd_rand random{9};
  const auto work = [&] {
    for (std::unique_lock lock{mutex}; !ready.empty();) {
      std::swap(ready[random() % ready.size()], ready.back());
      const fiber next = ready.back();
      ready.pop_back();
      lock.unlock();
      next.handle.resume();
      std::this_thread::yield();
      lock.lock();
      if (next.handle.done()) {
        next.handle.destroy();
      } else {
        ready.push_back(next);
      }
    }
  };
  {
    const std::array<std::jthread, 3> workers{std::jthread{work}, std::jthread{work},
                                              std::jthread{work}};
  }
  const played capture = stop(run);
  CHECK(scopes_accounted_for(capture) == 3 * fibers);
  CHECK(capture.named("empty").size() == fibers);
  CHECK(capture.lost(lost_item::scope, loss_cause::not_nested) > 0);
}

}  // namespace
}  // namespace gputap::test
