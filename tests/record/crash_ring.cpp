// The crash ring, with real processes that die, and the thread times that frames carry.
#include <gputap/capture/recover.hpp>
#include <gputap/gpu_span.hpp>

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "record/rig.hpp"

namespace gputap::test {
namespace {

struct crash_rig : rig {
  std::string ring = folder / "ring";
  std::string recovered = folder / "recovered.gputap";

  crash_rig() {
    for (profiler_options* const options : {&in_real_time, &in_virtual_time}) {
      options->crash_ring = ring;
      options->ring_bytes = smallest_ring;
      options->history_bytes = 1 << 20;
    }
  }

  // Gives the child's wait status.
  static int run_child(const std::function<int()>& body) {
    const pid_t child = fork();
    if (child == 0) _exit(body());
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
  }

  static int die(int signal) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(signal, SIG_DFL);
    return std::raise(signal);
  }

  void crash(const profiler_options& options, int signal = SIGKILL) const {
    const int status = run_child([&] {
      const recording run{options};
      GPUTAP_SCOPE("main loop");
      for (int i = 0; i < 99; ++i) {
        GPUTAP_FRAME();
        gpu.advance(10ms);
      }
      GPUTAP_FRAME();
      gpu_span span = gpu_span::issue("blit", "copy");
      GPUTAP_SCOPE("first used just now");
      span.finish(10, 20);  // Its last word is 0.
      return die(signal);
    });
    REQUIRE(WTERMSIG(status) == signal);
  }

  played recover_it() const {
    const result<> made = recover(ring, recovered);
    if (!made) FAIL(made.error().message());
    return played{recovered};
  }

  std::string refusal() const { return recording::refusal(in_virtual_time).value().message(); }
};

TEST_CASE_FIXTURE(crash_rig, "a crash ring holds up to the last event, and what was open") {
  for (int way = 0; way < 8; ++way) {
    CAPTURE(way);
    profiler_options options = (way & 1) != 0 ? in_real_time : in_virtual_time;
    if ((way & 2) != 0) options.flight.emplace();
    crash(options, (way & 4) != 0 ? SIGSEGV : SIGKILL);
    const played capture = recover_it();
    CHECK(capture.open_scopes() == "first used just now;frame;main loop;");
    CHECK(capture.frame_starts.size() == 100);
    CHECK(capture.spans.at(0).end_ns == 20);
    CHECK(capture.info.triggers.at(0).kind == trigger_kind::crash);
    CHECK(capture.info.triggers.at(0).frame == 100);
    CHECK_FALSE(capture.info.damage);
    CHECK(std::filesystem::exists(ring + ".old") == (way != 0));
  }
}

TEST_CASE_FIXTURE(crash_rig, "a kill at any moment loses nothing that a thread had recorded") {
  using progress = std::array<std::atomic<std::uint64_t>, 2>;
  void* const shared =
      mmap(nullptr, sizeof(progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::minstd_rand random{7};
  in_real_time.ring_bytes = 4 << 20;  // Never full, however the threads are scheduled.
  in_real_time.history_bytes = 4 << 20;
  for (int round = 0; round < 24; ++round) {
    CAPTURE(round);
    progress& done = *new (shared) progress{};
    const std::uint64_t fatal = 1 + random() % 8000;
    if (round == 12) in_real_time.flight.emplace();
    const int status = run_child([&] {
      const recording run{in_real_time};
      const auto count = [&](std::size_t thread) {
        for (std::uint64_t i = 1; i <= 20'000; ++i) {
          GPUTAP_SCOPE("step");
          GPUTAP_PLOT_DYNAMIC(std::to_string(thread), static_cast<double>(i));
          done[thread] = i;
          if (i % 512 == 0) std::this_thread::yield();
        }
      };
      const std::jthread first{count, 0};
      const std::jthread second{count, 1};
      while (done[0] + done[1] < fatal) std::this_thread::yield();
      return die(SIGKILL);
    });
    REQUIRE(WTERMSIG(status) == SIGKILL);
    const played capture = recover_it();
    std::array<std::uint64_t, 2> last{};
    bool is_unbroken = true;
    for (const captured_point& point : capture.plots) {
      is_unbroken &=
          point.value == static_cast<double>(++last[capture.info.names[point.name] == "1"]);
    }
    CHECK(is_unbroken);
    CHECK(last[0] - done[0] <= 1);
    CHECK(last[1] - done[1] <= 1);
    CHECK(capture.losses.empty());
  }
  munmap(shared, sizeof(progress));
}

TEST_CASE_FIXTURE(crash_rig, "open scopes outlast rings and a history that have wrapped") {
  run_child([&] {
    const recording run{in_virtual_time};
    GPUTAP_SCOPE("outer");
    for (int i = 1; i <= 150'000; ++i) {
      GPUTAP_MARK("tick");
      if (i % 1000 == 0) gpu.advance(5ms);
    }
    GPUTAP_SCOPE("inner");
    return die(SIGKILL);
  });
  const played capture = recover_it();
  CHECK(capture.open_scopes() == "inner;outer;");
  CHECK(capture.marks.size() > 100'000);
  CHECK(capture.marks.size() < 140'000);
  CHECK(capture.marks.back().time_ns == gpu.now_ns() + 745'000'000);
}

TEST_CASE_FIXTURE(crash_rig, "a live ring is left alone by a child, and removed by a stop") {
  std::optional<recording> run{std::in_place, in_virtual_time};
  GPUTAP_MARK("parent");
  CHECK(run_child([&] {
          const std::string before = read_file(ring);  // In the parent, this would drop its lock.
          GPUTAP_MARK("child");
          run.reset();
          const result<> made = recover(ring, recovered);
          if (made || !contains(made.error().cause, "is still recording")) return 1;
          if (!contains(refusal(), "another process is recording")) return 2;
          return read_file(ring) == before ? 0 : 3;
        }) == 0);
  CHECK(stop(*run).marks.size() == 1);
  CHECK_FALSE(std::filesystem::exists(ring));
}

TEST_CASE_FIXTURE(crash_rig, "a crash ring harms no other file, and needs its space up front") {
  write_file(ring, "precious");
  CHECK_CONTAINS(refusal(), "another kind of file is there");
  CHECK(read_file(ring) == "precious");
  CHECK_CONTAINS(recover(ring, recovered).error().cause, "not a gputap crash ring");
  std::filesystem::remove(ring);
  CHECK(run_child([&] {
          const rlimit small{100'000, 100'000};
          setrlimit(RLIMIT_FSIZE, &small);
          return contains(refusal(), "lower `history_bytes`") ? 0 : 1;
        }) == 0);
  in_virtual_time.output = folder / "./ring";
  CHECK_CONTAINS(refusal(), "same file as `output`");
  CHECK(std::filesystem::is_empty(folder.path()));

  crash(in_real_time);
  write_file(ring + ".old", "precious");
  in_virtual_time.output = path;
  CHECK_CONTAINS(refusal(), "another kind of file is there");
  CHECK(read_file(ring + ".old") == "precious");
  write_file(recovered, "precious");
  CHECK_CONTAINS(recover(ring, recovered).error().cause, "not a gputap capture");
  CHECK(read_file(recovered) == "precious");
  write_file(recovered, "");
  std::filesystem::permissions(recovered, std::filesystem::perms{0640});
  CHECK(recover(ring, recovered));
  CHECK(std::filesystem::status(recovered).permissions() == std::filesystem::perms{0640});
  std::filesystem::remove(recovered);
  CHECK_CONTAINS(recover(ring, ring).error().cause, "the crash ring itself");
  REQUIRE(mkfifo(recovered.c_str(), 0600) == 0);
  CHECK_CONTAINS(recover(ring, recovered).error().cause, "not a regular file");
  CHECK(recover(ring, folder / "none/out").error().operation == "write " + folder / "none/out");
}

TEST_CASE_FIXTURE(crash_rig, "a ring that is cut or changed gives a capture or an error") {
  in_virtual_time.max_threads = 1;  // For a small file.
  crash(in_virtual_time);
  const std::string intact = read_file(ring);
  std::vector<std::size_t> used;
  for (std::size_t at = 0; at < intact.size(); ++at) {
    if (intact[at] != 0 || at < sizeof(detail::history_header)) used.push_back(at);
  }
  std::minstd_rand random{7};
  int opened = 0;
  constexpr int rounds = 300;
  const std::string earlier = detail::concat(detail::bytes_of(detail::capture_magic), "earlier");
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = intact;
    const std::size_t at = used[random() % (round % 3 == 0 ? 300 : used.size())];
    bytes[at] = static_cast<char>(random());
    if (round % 10 == 0) bytes.resize(random() % bytes.size());
    write_file(ring, bytes);
    write_file(recovered, earlier);
    if (const result<> made = recover(ring, recovered)) {
      opened += played{recovered}.info.version == detail::capture_version ? 1 : 0;
    } else {
      CHECK_FALSE(made.error().remedy.empty());
      CHECK(read_file(recovered) == earlier);
    }
  }
  CHECK(opened > 0);
  CHECK(opened < rounds);
}

TEST_CASE_FIXTURE(crash_rig, "a changed time or name in a ring is noticed") {
  crash(in_virtual_time);
  REQUIRE(recover_it().info.problems.empty());
  std::fstream file{ring, std::ios::in | std::ios::out | std::ios::binary};
  std::string bytes(4 << 20, '\0');
  file.read(bytes.data(), std::ssize(bytes));
  file.clear();
  const auto change = [&](std::size_t at) {
    file.seekp(static_cast<std::streamoff>(at)).put(static_cast<char>(bytes.at(at) ^ 1)).flush();
  };
  SUBCASE("a time ends the history there") {
    change(bytes.rfind("CLCK") + 24);  // In its nanoseconds.
    const played capture = recover_it();
    CHECK(capture.frame_starts.size() > 80);
    REQUIRE(capture.info.problems.size() == 1);
    CHECK(capture.info.problems[0].cause.starts_with("its history is damaged"));
  }
  SUBCASE("a name is an error") {
    change(bytes.find("main loop"));
    const result<> made = recover(ring, recovered);
    REQUIRE_FALSE(made);
    CHECK(made.error().cause == "the crash ring is damaged");
  }
}

TEST_CASE_FIXTURE(rig, "on the real kernel a spin is running time, and a sleep is not") {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
  };
  const auto before = descriptors();
  recording run{in_real_time};
  for (int frame = 0; frame < 3; ++frame) {
    GPUTAP_FRAME();
    const std::uint64_t until = detail::clock_ns(CLOCK_THREAD_CPUTIME_ID) + 20'000'000;
    while (frame == 0 && detail::clock_ns(CLOCK_THREAD_CPUTIME_ID) < until) continue;
    if (frame == 1) std::this_thread::sleep_for(40ms);
  }
  std::jthread{[] { GPUTAP_FRAME(); }}.join();
  const std::vector<captured_frame_start> starts = stop(run).frame_starts;
  CHECK(*starts.at(1).times.running_ns - *starts.at(0).times.running_ns >= 20'000'000);
  CHECK(*starts.at(2).times.running_ns - *starts.at(1).times.running_ns < 20'000'000);
  CHECK(starts[2].times.run_queue_ns >= starts[0].times.run_queue_ns);
  CHECK(descriptors() == before);
}

}  // namespace
}  // namespace gputap::test
