// --run, and the options that go with it.
#pragma once

#include "../option_values.hpp"
#include "turns.hpp"

namespace gputap::command::comparing {

class run_options {
 public:
  argument run() {
    return {"--run", &is_wanted_,
            "Run and record the commands BASE and NEW in turn, until the result is clear. Any "
            "arguments after -- are passed to both"};
  }
  argument most_runs() {
    return {"--max-runs", &most_runs_,
            "With --run, record each build at most this many times (default: 10)", "N"};
  }
  argument frames() {
    return {"--frames", &frames_, "With --run, end each run after this many frames", "N"};
  }
  argument duration() {
    return {"--duration", &duration_, "With --run, end each run after this long", "TIME"};
  }
  argument process() {
    return {"--process", &process_,
            "With --run, say which process is the game, if a launcher or a helper also draws",
            "NAME"};
  }
  argument timeout() {
    return {"--timeout", &timeout_,
            "With --run, fail if a run takes this long (default: 10min more than --duration)",
            "TIME"};
  }
  argument keep() {
    return {"--keep", &keep_in_,
            "With --run, keep the captures and logs in this folder, which must be new or empty "
            "(default: delete them)",
            "DIR"};
  }
  std::vector<std::string>* arguments() { return &arguments_; }

  // Empty without --run.
  result<std::optional<turn_plan>> plan(const std::string& base, const std::string& next) const {
    if (!is_wanted_) {
      if (!most_runs_ && !frames_ && !duration_ && !process_ && !timeout_ && !keep_in_ &&
          arguments_.empty())
        return std::optional<turn_plan>{};
      return argument_error(
          "--max-runs, --frames, --duration, --process, --timeout, --keep and -- are for --run",
          "Add --run to record two commands, or use --from and --to for a part of each capture");
    }
    if (detail::trim(base).empty() || detail::trim(next).empty() || keep_in_ == "")
      return argument_error("a command, or the folder of --keep, is empty", "Give it a value");
    const result<std::uint64_t> most = parse_count("--max-runs", most_runs_.value_or("10"));
    if (!most) return most.error();
    if (*most > highest_limit)
      return argument_error("--max-runs is over 999",
                            "Give at most 999, and make each run longer instead");
    const result<run_request> request = common_request();
    if (!request) return request.error();
    turn_plan out{{*request, *request}, *most, keep_in_};
    out.builds[0].command = detail::trim(base);
    out.builds[1].command = detail::trim(next);
    return std::optional{out};
  }

 private:
  static constexpr std::uint64_t highest_limit = 999;  // The captures' names have three digits.

  result<run_request> common_request() const {
    run_request out{"", arguments_, {}, std::chrono::minutes{10}};
    if (frames_) {
      const auto count = parse_count("--frames", *frames_);
      if (!count) return count.error();
      out.frames_due = duration_ ? 0 : *count;
      out.record_options = {"--frames", *frames_};
    }
    if (duration_) {
      const auto length = parse_duration("--duration", *duration_);
      if (!length) return length.error();
      out.timeout += *length;
      out.record_options.insert(out.record_options.end(), {"--duration", *duration_});
    }
    if (process_) out.record_options.push_back("--process=" + *process_);
    if (timeout_) {
      const auto length = parse_duration("--timeout", *timeout_);
      if (!length) return length.error();
      out.timeout = *length;
    }
    return out;
  }

  bool is_wanted_ = false;
  std::optional<std::string> most_runs_;
  std::optional<std::string> frames_;
  std::optional<std::string> duration_;
  std::optional<std::string> process_;
  std::optional<std::string> timeout_;
  std::optional<std::string> keep_in_;
  std::vector<std::string> arguments_;
};

}  // namespace gputap::command::comparing
