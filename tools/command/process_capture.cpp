#include "process_capture.hpp"

#include "json_rows.hpp"
#include "units.hpp"

#include <gputap/capture/reader.hpp>

namespace gputap::command {
namespace {

struct capture_counter : capture_visitor {
  using detail_records = detail::record_list<detail::frame_candidate>;

  process_capture& counted;
  std::vector<bool> is_timed{};
  std::vector<bool> is_bounded{};

  void scope_begin(const captured_scope& scope) {
    ++(scope.frame != 0 ? counted.frames : counted.scopes);
    if (scope.frame == 0) return;
    counted.first_frame_ns =
        counted.frames == 1 ? scope.begin_ns : std::min(counted.first_frame_ns, scope.begin_ns);
    counted.last_frame_ns = std::max(counted.last_frame_ns, scope.begin_ns);
  }
  void scope_end(const captured_scope& scope) {
    if (scope.ending != scope_ending::unfinished) return;
    std::vector<std::string>& names = counted.open_scopes[scope.thread];
    names.insert(names.begin(), counted.info.names[scope.name]);
  }
  void mark(const captured_point& /*point*/) { ++counted.scopes; }
  void plot(const captured_point& /*point*/) { ++counted.scopes; }
  void one_shot(std::uint32_t /*set*/, const one_shot_trace& /*trace*/) { ++counted.one_shots; }

  void candidate(const detail::frame_candidate& seen) {
    constexpr std::size_t most = 256;
    std::erase_if(counted.candidates, [&](const detail::frame_candidate& earlier) {
      return earlier.name == seen.name && earlier.is_label == seen.is_label;
    });
    if (counted.candidates.size() < most) counted.candidates.push_back(seen);
  }

  void gpu_span(const captured_gpu_span& span) {
    ++counted.scopes;
    if (span.failure || span.frame == 0 || span.frame > counted.info.frames_begun) return;
    count_once(span.frame, is_timed, counted.timed_frames);
    if (span.may_hold_idle) count_once(span.frame, is_bounded, counted.bounded_frames);
  }

  static void count_once(std::uint64_t frame, std::vector<bool>& is_counted, std::uint64_t& count) {
    is_counted.resize(std::max<std::size_t>(is_counted.size(), frame + 1));
    if (!is_counted[frame]) ++count;
    is_counted[frame] = true;
  }
};

// After a crash or a hang, the open scopes show where the app stopped.
bool shows_open_scopes(const process_capture& capture) {
  return std::ranges::any_of(capture.info.triggers, [](const captured_trigger& why) {
    return detail::is_ending(why.kind) || why.kind == trigger_kind::hang;
  });
}

}  // namespace

result<process_capture> read_capture(const std::filesystem::path& path) {
  const result<capture> opened = capture::open(path);
  if (!opened) return opened.error();
  process_capture counted{path, opened->info()};
  capture_counter counter{{}, counted};
  if (const auto played = opened->visit(counter); !played) return played.error();
  return counted;
}

std::string describe(const captured_trigger& why) {
  return detail::concat(
      to_string(why.kind), why.frame == 0 ? "" : ", at frame " + std::to_string(why.frame),
      why.kind <= trigger_kind::hang ? " (" + format_duration(why.value) + ")" : "");
}

std::vector<std::string> lines_about(const process_capture& capture) {
  const capture_info& info = capture.info;
  const std::string bounds =
      capture.bounded_frames == 0
          ? ""
          : ", " + format_count(capture.bounded_frames) + " of them only as an upper bound";
  std::vector<std::string> lines{
      detail::concat("wrote ", capture.path.native(), ": ", format_count(capture.frames, "frame"),
                     " (", format_count(capture.timed_frames), " with GPU time", bounds, ") in ",
                     format_duration(static_cast<double>(info.end_ns - info.begin_ns)), ", from ",
                     info.process, " (pid ", std::to_string(info.pid), ")")};
  if (info.triggers.empty()) return lines;
  const captured_trigger& worst =
      capture.is_recovered() ? info.triggers[0]
                             : *std::ranges::max_element(info.triggers, {}, detail::severity_of);
  lines.push_back(detail::concat(
      "  trigger: ", describe(worst),
      info.triggers.size() == 1 ? ""
                                : ", and " + std::to_string(info.triggers.size() - 1) + " more"));
  if (!shows_open_scopes(capture)) return lines;
  for (const auto& [thread, names] : capture.open_scopes) {
    lines.push_back(detail::concat("  scopes still open on ", info.threads[thread].name, ": ",
                                   detail::join(names, " > ")));
  }
  if (capture.open_scopes.empty()) lines.emplace_back("  no scope was open");
  return lines;
}

json capture_row(const process_capture& capture) {
  json row;
  row["path"] = capture.path.native();
  row["process"] = capture.info.process;
  row["pid"] = capture.info.pid;
  row["frames"] = capture.frames;
  row["frames_with_gpu_time"] = capture.timed_frames;
  row["gpu_time_upper_bounds"] = capture.bounded_frames;
  row["duration_ns"] = capture.info.end_ns - capture.info.begin_ns;
  row["finished"] = !capture.info.damage;
  row["triggers"] = json::array();
  for (const captured_trigger& why : capture.info.triggers) {
    json& one = row["triggers"].emplace_back();
    one["kind"] = std::string{to_string(why.kind)};
    one["frame"] = why.frame;
  }
  row["open_scopes"] = json::array();
  for (const auto& [thread, names] : capture.open_scopes) {
    json& one = row["open_scopes"].emplace_back();
    one["thread"] = capture.info.threads[thread].name;
    one["tid"] = capture.info.threads[thread].tid;
    one["scopes"] = names;
  }
  return row;
}

}  // namespace gputap::command
