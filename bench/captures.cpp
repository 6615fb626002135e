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

// Two levels of scopes. The hundred outer ones of a frame take the next of the names in turn. One
// frame in a hundred is slow, so that the report has verdicts to give, and scopes to keep for them.
std::string record_capture(std::size_t name_count) {
  constexpr std::uint64_t outer_scopes = 100;
  std::vector<std::string> names(name_count);
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = "pass " + std::to_string(i);
  names.back() = "present";
  const std::string file = "names-" + std::to_string(name_count) + ".gputap";
  recording run{{.output = file, .ring_bytes = std::size_t{128} << 20}};
  for (std::uint64_t frame = 0; frame < captured_frames; ++frame) {
    GPUTAP_FRAME();
    for (std::uint64_t i = 0; i < outer_scopes; ++i) {
      GPUTAP_SCOPE_DYNAMIC(names[(frame * outer_scopes + i) % name_count]);
      if (frame % 100 == 50 && i == frame / 100) std::this_thread::sleep_for(hitch);
      repeat(scope_in_executable, scopes_per_captured_frame / outer_scopes - 1);
    }
  }
  run.stop();
  run.require_scopes(captured_frames * scopes_per_captured_frame);
  return scratch_path(file);
}

const std::string& usual_capture() {
  static const std::string path = record_capture(100);
  return path;
}

// `captures` is how many of them the command reads.
outcome per_scope(std::vector<std::string> command, double captures = 1) {
  command.insert(command.begin(), GPUTAP_COMMAND);
  return against_floor([&] {
    return run_child(command).cpu_ns / (captures * captured_frames * scopes_per_captured_frame);
  });
}

outcome report_many_names() {
  static const std::string path = record_capture(100'000);
  return per_scope({"report", path});
}

// Any machine meets these, as it must for the command to succeed.
outcome check_budgets() {
  return per_scope({"report", usual_capture(), "--budget", "p99 < 1min, scope:present < 1min"});
}

outcome export_to_perfetto() {
  const std::string trace = scratch_path("long.pftrace");
  const outcome measured = per_scope({"export", usual_capture(), "-o", trace});
  std::filesystem::remove(trace);
  return measured;
}

// The text would be hundreds of megabytes, so it is not stored.
outcome export_to_text(const std::string& format) {
  return per_scope({"export", usual_capture(), "--format", format, "-o", "/dev/null"});
}

[[maybe_unused]] const bool capture_benchmarks[] = {
    add(
        "command/report", [] { return per_scope({"report", usual_capture()}); }, 7),
    add(
        "command/report_page",
        [] { return per_scope({"report", usual_capture(), "--html", scratch_path("long.html")}); },
        7),
    add("command/report_many_names", report_many_names, 5),
    add("command/report_budget", check_budgets, 5),
    add(
        "command/compare",
        [] { return per_scope({"compare", usual_capture(), usual_capture()}, 2); }, 5),
    add("command/export", export_to_perfetto, 7),
    add(
        "command/export_csv", [] { return export_to_text("csv"); }, 3),
    add(
        "command/export_json", [] { return export_to_text("json"); }, 3),
};

}  // namespace
}  // namespace gputap::bench
