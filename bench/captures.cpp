// What the command costs for each scope of a capture, from its start to its exit.
#include <gputap/scope.hpp>

#include <filesystem>
#include <thread>

#include "harness.hpp"

namespace gputap::bench {
namespace {

constexpr std::uint64_t captured_frames = 5'000;
constexpr std::uint64_t scopes_per_captured_frame = 1'000;
constexpr std::chrono::milliseconds hitch{2};

// Two levels of scopes, with a hundred names. One frame in a hundred is slow, so that the report
// has verdicts to give, and scopes to keep for them.
std::string record_capture() {
  std::vector<std::string> names(100);
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = "pass " + std::to_string(i);
  names.back() = "present";
  recording run{{.output = "long.gputap", .ring_bytes = std::size_t{128} << 20}};
  for (std::uint64_t frame = 0; frame < captured_frames; ++frame) {
    GPUTAP_FRAME();
    for (const std::string& name : names) {
      GPUTAP_SCOPE_DYNAMIC(name);
      if (frame % 100 == 50 && name == names[frame / 100]) std::this_thread::sleep_for(hitch);
      repeat(scope_in_executable, scopes_per_captured_frame / names.size() - 1);
    }
  }
  run.stop();
  run.require_scopes(captured_frames * scopes_per_captured_frame);
  return scratch_path("long.gputap");
}

outcome per_scope(const std::string& verb, const std::vector<std::string>& options) {
  static const std::string capture = record_capture();
  std::vector<std::string> command{GPUTAP_COMMAND, verb, capture};
  command.insert(command.end(), options.begin(), options.end());
  return against_floor(
      [&] { return run_child(command).cpu_ns / (captured_frames * scopes_per_captured_frame); });
}

outcome export_to_perfetto() {
  const std::string trace = scratch_path("long.pftrace");
  const outcome measured = per_scope("export", {"-o", trace});
  std::filesystem::remove(trace);
  return measured;
}

[[maybe_unused]] const bool capture_benchmarks[] = {
    add(
        "command/report", [] { return per_scope("report", {}); }, 7),
    add(
        "command/report_page",
        [] { return per_scope("report", {"--html", scratch_path("long.html")}); }, 7),
    add("command/export", export_to_perfetto, 7),
};

}  // namespace
}  // namespace gputap::bench
