// What the survival tests start from: a place for captures, a clock to step, and child processes.
#pragma once

#include <gputap/profiler.hpp>

#include <sys/wait.h>

#include <map>
#include <set>

#include "record/played.hpp"
#include "survival/faults.hpp"

// For a forked child, whose other checks nobody would hear of.
#define CHILD_REQUIRE(...)                                                                \
  do {                                                                                    \
    if (__VA_ARGS__) break;                                                               \
    std::cerr << __FILE__ << ':' << __LINE__ << ": in a child: " << #__VA_ARGS__ << '\n'; \
    _exit(1);                                                                             \
  } while (false)

namespace gputap::test {

using namespace std::chrono_literals;

// Runs the profiler's task on the thread that advances it, and allocates nothing in doing so.
class stepped_clock {
 public:
  virtual_clock get() {
    return {[this] { return now_ns(); },
            [this](virtual_clock::task task) {
              task_ = std::move(task);
              due_ns_ = 0;
            }};
  }

  std::uint64_t now_ns() const { return now_ns_; }

  void advance(std::chrono::nanoseconds by) {
    const std::uint64_t until_ns = now_ns_ + static_cast<std::uint64_t>(by.count());
    while (due_ns_ && *due_ns_ <= until_ns) {
      now_ns_ = std::max(now_ns(), *due_ns_);
      due_ns_ = task_(now_ns_);
    }
    now_ns_ = until_ns;
  }

 private:
  std::atomic<std::uint64_t> now_ns_{1'000'000'000};
  std::optional<std::uint64_t> due_ns_;
  virtual_clock::task task_;
};

// Memory that a child and its parent both see.
template <class Value>
class shared {
 public:
  shared()
      : value_{new(mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                        -1, 0)) Value{}} {}
  shared(const shared&) = delete;
  shared& operator=(const shared&) = delete;
  ~shared() { munmap(value_, sizeof(Value)); }

  Value& operator*() const { return *value_; }
  Value* operator->() const { return value_; }

 private:
  Value* value_;
};

// Its limit only turns a hang into a failure.
template <class Condition>
bool eventually(Condition holds) {
  const auto limit = std::chrono::steady_clock::now() + 60s;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(100us);
  }
  return true;
}

inline pid_t start_child(const std::function<void()>& body) {
  std::cout.flush();
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child != 0) return child;
  alarm(120);
  body();
  _exit(0);
}

inline int wait_status(pid_t child, int flags = 0) {
  int status = -1;
  REQUIRE(waitpid(child, &status, flags) == child);
  return status;
}

inline int run_child(const std::function<void()>& body) { return wait_status(start_child(body)); }

// What each of this process's descriptors leads to.
inline std::multiset<std::string> open_files() {
  std::multiset<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
    std::error_code gone;
    files.insert(std::filesystem::read_symlink(entry, gone));
  }
  return files;
}

inline bool has_thread_named(const std::string& name) {
  return std::ranges::any_of(
      std::filesystem::directory_iterator{"/proc/self/task"},
      [&](const auto& task) { return read_file(task.path() / "comm") == name + "\n"; });
}

inline profiler start(const profiler_options& options, any_source sources = {}) {
  result<profiler> started = profiler::start(options, std::move(sources));
  if (!started) FAIL(started.error().message());
  return *std::move(started);
}

inline void empty_scopes(std::uint64_t count) {
  for (std::uint64_t i = 0; i < count; ++i) {
    GPUTAP_SCOPE("empty");
  }
}

// The scopes that a capture holds or counts as lost, each once.
inline std::uint64_t scopes_accounted_for(const played& capture) {
  const auto is_delivered = [](const captured_scope& scope) {
    return scope.frame == 0 && scope.ending != scope_ending::lost;
  };
  return static_cast<std::uint64_t>(std::ranges::count_if(capture.scopes, is_delivered)) +
         capture.lost(lost_item::scope);
}

// A total that grows by one with each read. `token` lives for as long as the source does.
struct counting_source {
  std::shared_ptr<int> token = std::make_shared<int>();

  static std::vector<counter_info> counters() { return {{.name = "reads"}}; }
  static result<lease> enable(const selection& /*wanted*/) { return lease{counters()}; }
  result<> read(std::span<reading> out) const {
    out[0] = static_cast<std::uint64_t>(++*token);
    return {};
  }
};

struct host {
  scratch_folder folder;
  std::string path = folder / "run.gputap";
  std::string ring = folder / "ring";
  stepped_clock time;
  profiler_options in_real_time{.output = path, .ring_bytes = 64 << 10, .history_bytes = 1 << 20};
  profiler_options in_steps = [&] {
    profiler_options options = in_real_time;
    options.clock = time.get();
    return options;
  }();

  played stop(profiler& run) const {
    const result<> stopped = run.stop();
    if (!stopped) FAIL(stopped.error().message());
    return played{path};
  }

  // Every file in the folder, and its bytes.
  std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> all;
    for (const auto& entry : std::filesystem::directory_iterator{folder.path()}) {
      all[entry.path().filename()] = read_file(entry.path());
    }
    return all;
  }

  // A capture, a crash ring and an older ring, for a start to fail upon. The rings are only heads.
  void leave_earlier_files() const {
    write_file(path,
               detail::concat(detail::bytes_of(detail::capture_magic), std::string(112, 'x')));
    write_file(ring, detail::concat(detail::bytes_of(detail::history_magic), "the last crash"));
    write_file(ring + ".old",
               detail::concat(detail::bytes_of(detail::history_magic), "the crash before"));
  }

  // Runs a test that is marked as skipped, alone in a new process. Gives its wait status.
  int run_program(const std::string& test) const {
    const std::string program = std::filesystem::read_symlink("/proc/self/exe");
    const std::string filter = "--test-case=" + test;
    return run_child([&] {
      CHILD_REQUIRE(chdir(folder.path().c_str()) == 0);
      execl(program.c_str(), program.c_str(), "--no-skip", "--minimal", filter.c_str(), nullptr);
      _exit(127);
    });
  }
};

}  // namespace gputap::test
