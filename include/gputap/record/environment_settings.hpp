// What the GPUTAP_* variables ask for. docs/environment.md lists them.
#pragma once

#include <gputap/core/settings_text.hpp>
#include <gputap/record/options.hpp>

#include <functional>

namespace gputap::inline v1::detail {

struct environment_settings {
  profiler_options options{};  // Its `output` is still a pattern.
  std::vector<std::string> sources{};
  std::uint64_t one_shot_frame = 0;
};

// "run-%p.gputap" for the first capture of process 7 is "run-7.gputap"; for its second,
// "run-7-2.gputap". Empty if a % is followed by anything but p, n or %.
inline std::optional<std::string> expand_output(std::string_view pattern, int pid,
                                                std::string process, std::uint32_t nth) {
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
  return nth <= 1 ? path : numbered_path(path, nth);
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
    if (!expand_output(options.output, 0, "", 1)) {
      refuse("GPUTAP_OUTPUT", "Follow each % with p (the process id), n (its name) or another %");
    }
    if (const std::string_view list = text("GPUTAP_SOURCES");
        !list.empty() && !add_counter_names(list, settings.sources)) {
      refuse("GPUTAP_SOURCES", "Give names from `gputap list`, with commas between");
    }
    count("GPUTAP_ONE_SHOT", settings.one_shot_frame);
    count("GPUTAP_FRAMES", options.max_frames);
    duration("GPUTAP_DURATION", options.max_duration);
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

  void count(const char* name, std::uint64_t& out) {
    if (text(name).empty()) return;
    out = parse_number<std::uint64_t>(text(name)).value_or(0);
    if (out == 0) refuse(name, "Give a whole number from 1 up");
  }

  void duration(const char* name, std::chrono::nanoseconds& out) {
    if (text(name).empty()) return;
    out = duration_from(text(name)).value_or(std::chrono::nanoseconds{});
    if (out.count() == 0) refuse(name, duration_remedy);
  }

  lookup get_;
  result<> status_;
};

}  // namespace gputap::inline v1::detail
