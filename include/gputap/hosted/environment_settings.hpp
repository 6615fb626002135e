// What the GPUTAP_* variables ask for. docs/reference/library.md lists them.
#pragma once

#include <gputap/hosted/trigger_text.hpp>

#include <functional>

namespace gputap::inline v2::detail {

struct environment_settings {
  profiler_options options{};    // Its `output` and `crash_ring` are still patterns.
  std::string log{};             // A pattern too.
  bool needs_crash_ring = true;  // Or else it records without one, if there can be none.
  bool may_replace = true;       // Whether an earlier process's capture may be replaced.
  std::vector<std::string> sources{};
  std::uint64_t one_shot_frame = 0;
};

// In process 7, "run-%p.gputap" gives "run-7.gputap". Empty if a % is followed by anything but p, n
// or %.
inline std::optional<std::string> expand_output(std::string_view pattern, int pid,
                                                std::string process) {
  std::replace(process.begin(), process.end(), '/', '_');
  std::string path;
  while (!pattern.empty()) {
    const bool has_more = pattern.find('%') != std::string_view::npos;
    path += take_until(pattern, '%');
    if (!has_more) break;
    const std::string_view letter = pattern.substr(0, 1);
    if (letter != "p" && letter != "n" && letter != "%") return std::nullopt;
    path += letter == "p" ? std::to_string(pid) : letter == "n" ? process : "%";
    pattern.remove_prefix(1);
  }
  return path;
}

class settings_reader {
 public:
  using lookup = std::function<const char*(const char*)>;

  explicit settings_reader(lookup get) : get_{std::move(get)} {}

  // `options.output` is empty when nothing is to be recorded.
  result<environment_settings> read() {
    environment_settings settings;
    profiler_options& options = settings.options;
    const char* const output = get_("GPUTAP_OUTPUT");
    options.output = output == nullptr ? "" : output;
    if (options.output.empty()) return settings;
    options.crash_ring = text("GPUTAP_CRASH_RING");
    settings.log = text("GPUTAP_LOG");
    settings.needs_crash_ring = !is_on("GPUTAP_CRASH_RING_OPTIONAL");
    settings.may_replace = !is_on("GPUTAP_NO_CLOBBER");
    for (const char* const name : {"GPUTAP_OUTPUT", "GPUTAP_CRASH_RING", "GPUTAP_LOG"}) {
      if (expand_output(text(name), 0, "")) continue;
      refuse(name, "Follow each % with p (the process id), n (its name) or another %");
    }
    if (const std::string_view list = text("GPUTAP_SOURCES");
        !list.empty() && !add_counter_names(list, settings.sources)) {
      refuse("GPUTAP_SOURCES", "Give names from `gputap list`, with commas between");
    }
    count("GPUTAP_ONE_SHOT", settings.one_shot_frame);
    count("GPUTAP_FRAMES", options.max_frames);
    duration("GPUTAP_DURATION", options.max_duration);
    options.other_clients = is_on("GPUTAP_OTHER_CLIENTS");
    options.flight = flight();
    if (!status_) return status_.error();
    return settings;
  }

 private:
  std::string_view text(const char* name) const {
    const char* const value = get_(name);
    return value == nullptr ? "" : trim(value);
  }

  void refuse(const char* name, std::string_view remedy) {
    if (!status_) return;
    status_ = make_error(std::errc::invalid_argument, "start the profiler from the environment",
                         concat(name, " is `", text(name), "`"), std::string{remedy});
  }

  std::optional<flight_options> flight() {
    const std::string_view slow = text("GPUTAP_SLOW");
    const std::string_view thresholds = text("GPUTAP_THRESHOLDS");
    if (slow.empty() && thresholds.empty() && text("GPUTAP_HANG").empty()) return std::nullopt;
    flight_options wanted;
    if (!slow.empty() && !read_slow(slow, wanted)) refuse("GPUTAP_SLOW", slow_remedy);
    if (!read_thresholds(thresholds, wanted)) {
      refuse("GPUTAP_THRESHOLDS", "Give bounds such as gpu.memory>2e9, with commas between");
    }
    duration("GPUTAP_HANG", wanted.hang);
    count("GPUTAP_FRAMES_BEFORE", wanted.frames_before, 0);
    count("GPUTAP_FRAMES_AFTER", wanted.frames_after, 0);
    count("GPUTAP_MAX_FILES", wanted.max_files);
    count("GPUTAP_MAX_BYTES", wanted.max_bytes);
    if (text("GPUTAP_COOL_DOWN") == "0") {
      wanted.cool_down = {};
    } else {
      duration("GPUTAP_COOL_DOWN", wanted.cool_down);
    }
    return wanted;
  }

  bool is_on(const char* name) {
    if (!text(name).empty() && text(name) != "0" && text(name) != "1") refuse(name, "Give 0 or 1");
    return text(name) == "1";
  }

  template <class Count>
  void count(const char* name, Count& out, unsigned least = 1) {
    if (text(name).empty()) return;
    const std::optional<Count> given = parse_number<Count>(text(name));
    out = given.value_or(0);
    if (!given || out < least) {
      refuse(name, concat("Give a whole number from ", std::to_string(least), " up"));
    }
  }

  void duration(const char* name, std::chrono::nanoseconds& out) {
    if (text(name).empty()) return;
    out = duration_from(text(name)).value_or(std::chrono::nanoseconds{});
    if (out.count() == 0) refuse(name, duration_remedy);
  }

  lookup get_;
  result<> status_;
};

}  // namespace gputap::inline v2::detail
