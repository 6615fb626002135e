// Runs gputap record under Xvfb, and reads what it wrote.
#pragma once

#include <command/run_command.hpp>
#include <gputap/capture/reader.hpp>

#include <sys/prctl.h>

#include <csignal>
#include <set>

namespace gputap::test {

// The server ends with this process.
inline std::string start_xvfb() {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    execlp("Xvfb", "Xvfb", "-displayfd", std::to_string(ends[1]).c_str(), "-nolisten", "tcp",
           "-noreset", "-screen", "0", "640x600x24", nullptr);
    _exit(127);
  }
  close(ends[1]);
  std::string number;
  for (char digit = 0; read(ends[0], &digit, 1) == 1 && digit != '\n';) number += digit;
  close(ends[0]);
  return number;
}

inline bool can_run(const std::string& program = "app") {
  static const std::string display = [] {
    const char* const path = std::getenv("PATH");
    setenv("PATH", (APPS_FOLDER ":" + std::string{path == nullptr ? "" : path}).c_str(), 1);
    setenv("NEIGHBOR", APPS_FOLDER "/libneighbor.so", 1);
    setenv("LIBGL_ALWAYS_SOFTWARE", "1", 1);
    unsetenv("WAYLAND_DISPLAY");
    return start_xvfb();
  }();
  setenv("DISPLAY", (":" + display).c_str(), 1);
  const bool can = !display.empty() && shell({}, "command -v " + program).status == 0;
  if (!can) skip("it needs Xvfb, and " + program);
  return can;
}

struct recorded : capture_visitor {
  explicit recorded(const std::string& path) {
    const result<capture> opened = capture::open(path);
    REQUIRE_MESSAGE(opened, (opened ? "" : opened.error().message()));
    info = opened->info();
    REQUIRE(opened->visit(*this));
  }

  void scope_begin(const captured_scope& scope) {
    ++scopes[info.names[scope.name]];
    roles[info.names[scope.name]] = info.sites[scope.site].role;
  }
  void frame_start(const captured_frame_start& start) { ++streams[info.names[start.stream]]; }
  void one_shot(std::uint32_t /*set*/, const one_shot_trace& trace) {
    traced.insert(trace.frame);
    traces.push_back(trace);
  }
  void gpu_span(const captured_gpu_span& span) {
    queues.insert(info.names[span.queue]);
    in_software &= span.failure || span.in_software;
    if (span.failure) failures.insert(*span.failure);
    if (span.failure || span.end_ns <= span.begin_ns) return;
    timed.insert(span.frame);
    timed_on[info.names[span.queue]].insert(span.frame);
    are_wrappers &= span.is_wrapper;
    may_hold_idle |= span.may_hold_idle;
  }
  int frames() { return scopes["frame"]; }

  capture_info info;
  std::map<std::string, int> scopes;
  std::set<std::uint64_t> timed;
  std::multiset<std::uint64_t> traced;
  std::vector<one_shot_trace> traces;
  std::map<std::string, int> streams;
  std::map<std::string, scope_role> roles;
  std::map<std::string, std::set<std::uint64_t>> timed_on;  // By queue.
  bool are_wrappers = true;
  bool may_hold_idle = false;
  std::set<gpu_span_failure> failures;
  std::set<std::string> queues;
  bool in_software = true;
};

inline std::set<std::uint64_t> frames_to(std::uint64_t last,
                                         const std::set<std::uint64_t>& but = {}) {
  std::set<std::uint64_t> all;
  for (std::uint64_t frame = 1; frame <= last; ++frame) {
    if (!but.contains(frame)) all.insert(frame);
  }
  return all;
}

struct recording {
  outcome run(const std::string& script, int status = 0) const {
    outcome ran = shell(folder, "ulimit -c 0; " + script);
    INFO(script, "\n", ran.err);
    REQUIRE(ran.status == status);
    return ran;
  }

  // Also checks that it left nothing else.
  recorded record(const std::string& rest, const std::string& environment = "") {
    last = run(environment + " gputap record -o run.gputap " + rest);
    CHECK(listing() == "run.gputap\n");
    return recorded{folder / "run.gputap"};
  }

  // Those of the main stream, from which the report takes its frame rate.
  int reported_frames() const {
    const std::string report = run("gputap report --json run.gputap | tr -d '[:space:]'").out;
    const std::string key = R"("frames":{"count":)";
    const std::size_t at = report.find(key);
    REQUIRE(at != std::string::npos);
    return std::stoi(report.substr(at + key.size()));
  }

  std::string listing() const { return shell(folder, "LC_ALL=C ls -A").out; }

  scratch_folder folder;
  outcome last;
};

}  // namespace gputap::test
