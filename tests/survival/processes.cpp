// Forks, execs, exits and plugins.
#include <dlfcn.h>

#include <barrier>

#include "survival/host.hpp"

namespace gputap::test {
namespace {

struct scope_at_its_end {
  const char* name;
  ~scope_at_its_end() {
    GPUTAP_FRAME();
    GPUTAP_SCOPE_DYNAMIC(name);
    empty_scopes(1);
  }
};

TEST_CASE_FIXTURE(host, "children are forked at any moment of a run, a start or a stop") {
  in_real_time.crash_ring = ring;
  std::atomic<int> runs{0};
  std::atomic<bool> is_clean{true};
  std::atomic<int> threads_ready{0};
  const std::jthread cycling{[&](const std::stop_token& token) {
    while (!token.stop_requested()) {
      profiler run = start(in_real_time);
      empty_scopes(20);
      is_clean = is_clean && stop(run).named("child").empty();
      ++runs;
    }
  }};
  const std::jthread naming{[&](const std::stop_token& token) {
    for (++threads_ready; !token.stop_requested(); std::this_thread::yield()) {
      GPUTAP_FRAME();
      GPUTAP_THREAD_NAME(runs % 2 == 0 ? "even" : "odd");
    }
  }};
  REQUIRE(eventually([&] { return runs > 0 && threads_ready == 1; }));
  // The children allocate nothing, since a sanitizer's allocator may have been locked.
  const std::function<void()> child = [] {
    GPUTAP_FRAME();
    GPUTAP_SCOPE("child");
    CHILD_REQUIRE(!current_frame());
    int modules = 0;
    detail::for_each_slot([&](detail::module_slot& /*slot*/, const char* /*path*/) { ++modules; });
    CHILD_REQUIRE(modules == 1);
  };
  for (int forks = 0; forks < 100 || runs < 10; ++forks) {
    GPUTAP_SCOPE("parent");
    REQUIRE(run_child(child) == 0);
  }
  CHECK(is_clean);
}

TEST_CASE_FIXTURE(host, "a program that a child executes inherits nothing of the profiler") {
  const auto inherited = [&] {
    const std::string command =
        "(grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd) >" + folder / "seen";
    CHECK(run_child([&] {
            execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
            _exit(127);
          }) == 0);
    return read_file(folder / "seen");
  };
  const std::string without = inherited();
  CHECK_CONTAINS(without, "SigBlk");
  in_real_time.crash_ring = ring;
  profiler run = start(in_real_time);
  {
    GPUTAP_FRAME();
    CHECK(inherited() == without);
  }
  CHECK(stop(run).only("frame").ending == scope_ending::ended);
}

TEST_CASE("a program that returns while threads record" * doctest::skip()) {
  static const scope_at_its_end after{"after the profiler"};
  static const profiler run = start({.ring_bytes = 64 << 10});
  static const scope_at_its_end before{"in a static destructor"};
  thread_local const scope_at_its_end local{"in a thread-local destructor"};
  static_cast<void>(local);
  static std::atomic<int> recording{0};
  for (int i = 0; i < 3; ++i) {
    std::thread{[] {
      empty_scopes(1);
      for (++recording;; std::this_thread::sleep_for(50us)) {
        GPUTAP_FRAME();
        GPUTAP_SCOPE_DYNAMIC("for ever");
        empty_scopes(10);
      }
    }}.detach();
  }
  REQUIRE(eventually([] { return recording == 3; }));
}

TEST_CASE_FIXTURE(host, "main may return while threads record, and destructors may hold scopes") {
  REQUIRE(run_program("a program that returns while threads record") == 0);
  const played capture{path};
  CHECK_FALSE(capture.info.damage);
  CHECK(capture.info.threads.size() == 4);
  CHECK(capture.only("in a static destructor").ending == scope_ending::ended);
  CHECK(capture.only("in a thread-local destructor").ending == scope_ending::ended);
  CHECK(capture.named("after the profiler").empty());
}

// These end in the README's pattern, in which the profiler is a local variable.
void end_with(void (*ending)(int)) {
  static const scope_at_its_end earlier{"in a static destructor"};
  const profiler run = start({});
  empty_scopes(6);
  ending(0);
}
TEST_CASE("a program that calls exit" * doctest::skip()) { end_with(std::exit); }
TEST_CASE("a program that calls quick_exit" * doctest::skip()) { end_with(std::quick_exit); }

TEST_CASE_FIXTURE(host, "an exit with no stop gives a whole capture") {
  CHECK(run_program("a program that calls exit") == 0);
  const played capture{path};
  CHECK_FALSE(capture.info.damage);
  CHECK(capture.named("empty").size() == 7);
  CHECK(capture.only("in a static destructor").ending == scope_ending::ended);

  CHECK(run_program("a program that calls quick_exit") == 0);
  CHECK_FALSE(played{path}.info.damage);
  CHECK(played{path}.scopes.size() == 6);
}

TEST_CASE("a program that exits from inside the recorder" * doctest::skip()) {
  static std::atomic<bool> is_interrupted{false};
  const auto now_ns = [] {
    if (is_interrupted.exchange(false)) std::exit(7);  // As a signal handler might.
    return std::uint64_t{1};
  };
  static const profiler run =
      start({.clock = {now_ns, [](const virtual_clock::task& /*task*/) {}}});
  is_interrupted = true;
  detail::recorder_table* const recorder = detail::active_recorder();
  recorder->give_sample(recorder, "", 0, nullptr, 0);  // It reads the clock under its lock.
}

TEST_CASE_FIXTURE(host, "an exit from inside the recorder leaves a capture that opens") {
  CHECK(run_program("a program that exits from inside the recorder") == 7 << 8);
  CHECK(played{path}.info.damage);
}

TEST_CASE_FIXTURE(host, "a plugin is unloaded and loaded again while its threads live") {
  constexpr std::size_t loads = 20;
  constexpr std::size_t threads = 3;
  profiler run = start(in_real_time);
  void (*draw)(void (*)()) = nullptr;
  std::barrier turn{threads + 1};
  std::vector<std::jthread> users;
  while (users.size() < threads) {
    users.emplace_back([&] {
      for (std::size_t load = 0; load < loads; ++load) {
        turn.arrive_and_wait();
        draw([] { GPUTAP_SCOPE("callback"); });
        turn.arrive_and_wait();
        empty_scopes(1);
      }
      turn.arrive_and_wait();  // They exit after the plugin has gone.
    });
  }
  for (std::size_t load = 0; load < loads; ++load) {
    void* const plugin = dlopen(PLUGIN, RTLD_NOW | (load % 2 == 0 ? RTLD_LOCAL : RTLD_GLOBAL));
    draw = reinterpret_cast<decltype(draw)>(dlsym(plugin, "gputap_test_draw"));
    turn.arrive_and_wait();
    turn.arrive_and_wait();
    dlclose(plugin);
    CHECK(dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD) == nullptr);  // It really was unloaded.
  }
  turn.arrive_and_wait();
  users.clear();
  const played capture = stop(run);
  for (const char* const name : {"frame", "library", "callback", "empty"}) {
    CHECK(capture.named(name).size() == loads * threads);
  }
  CHECK(capture.info.threads.size() == threads);
}

TEST_CASE("no other module can take the place of the recorder's code") {
  const auto is_exported = [](auto* function) {
    Dl_info found{};
    const auto* const address = reinterpret_cast<const void*>(function);
    return dladdr(address, &found) != 0 && found.dli_saddr == address;
  };
  CHECK(is_exported(detail::check_options) == (std::string_view{VISIBILITY} == "default"));
  CHECK_FALSE(is_exported(detail::entry::mark));
  CHECK_FALSE(is_exported(detail::session_claim::take));
  CHECK_FALSE(is_exported(detail::capture_sink::open));
  CHECK_FALSE(is_exported(detail::active_session::start));
  CHECK_FALSE(is_exported(detail::elf::slot_in));
}

}  // namespace
}  // namespace gputap::test
