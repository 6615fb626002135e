// gputap record: a capture of a command's frames, with no change to its code.
#include "counter_sources.hpp"
#include "option_values.hpp"
#include "output.hpp"
#include "record/advice.hpp"
#include "record/endings.hpp"
#include "record/environment.hpp"
#include "record/follow.hpp"
#include "record/frame_options.hpp"
#include "record/game.hpp"
#include "record/live/live_view.hpp"
#include "record/requests.hpp"
#include "record/stacks/stack_collector.hpp"
#include "record/summary.hpp"
#include "subcommands.hpp"

#include <gputap/core/exceptions.hpp>
#include <gputap/hosted/trigger_text.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/signals.hpp>

namespace gputap::command {
namespace {

struct record_plan {
  std::vector<std::string> events{};
  record_limits limits{};
  std::uint64_t one_shot_frame = 0;
  std::string slow{};
  std::string hang{};
  std::string passes{};  // For GPUTAP_PASSES.
  frame_options frames_from{};

  bool is_flight() const { return !slow.empty() || !hang.empty(); }
};

// docs/reference/library.md lists what the library reads.
std::vector<record_setting> settings_for(const record_plan& plan, const capture_folder& folder,
                                         const stack_collector& stacks,
                                         const user_requests& requests) {
  const auto unless_zero = [](auto number, const char* unit = "") {
    return number == 0 ? "" : std::to_string(number) + unit;
  };
  std::vector<record_setting> settings{
      {"GPUTAP_OUTPUT", folder.output_pattern()},
      {"GPUTAP_NO_CLOBBER", "1"},  // Processes in different pid namespaces can share a name.
      {"GPUTAP_CRASH_RING", folder.ring_pattern()},
      {"GPUTAP_CRASH_RING_OPTIONAL", "1"},
      {"GPUTAP_LOG", folder.log_pattern()},
      {"GPUTAP_STACKS", stacks.setting()},
      {"GPUTAP_TRACE_REQUESTS", requests.setting()},
      {"GPUTAP_PASSES", plan.passes},
      {"GPUTAP_FRAME_CALL", plan.frames_from.call.value_or("")},
      {"GPUTAP_FRAME_LABEL", plan.frames_from.label.value_or("")},
      {"GPUTAP_OTHER_CLIENTS", "1"},
      {"GPUTAP_SLOW", plan.slow},
      {"GPUTAP_HANG", plan.hang},
      {"GPUTAP_SOURCES", detail::join(plan.events, ",")},
      {"GPUTAP_FRAMES", unless_zero(plan.limits.frames)},
      {"GPUTAP_DURATION", unless_zero(plan.limits.duration.count(), "ns")},
      {"GPUTAP_DELAY", unless_zero(plan.limits.delay.count(), "ns")},
      {"GPUTAP_ONE_SHOT", unless_zero(plan.one_shot_frame)}};
  if (!plan.is_flight()) settings.push_back({"GPUTAP_THRESHOLDS", ""});
  return settings;
}

// Enables them for a moment, as the command's processes will.
result<> check_events(const std::vector<std::string>& names) {
  if (names.empty()) return {};
  // A driver may leave a thread behind, which must not take the signals meant for the command.
  const detail::signal_block inherited{fatal_signals()};
  any_source trial = open_counters(names, any_kernel{linux_kernel{}}, {.pid = ::getpid()});
  return check_enabled(names, trial, /*has_task=*/true);
}

// Only a capture that has frames, and was written without a failure, may replace an existing file.
// Any other may still hold counters.
result<> move_captures(capture_folder& folder, folder_contents contents, std::string_view process,
                       record_summary& summary) {
  summary.problems.insert(summary.problems.end(), contents.unreadable.begin(),
                          contents.unreadable.end());
  put_game_first(contents.captures, process);
  std::vector<process_capture> triggered;
  for (process_capture& capture : contents.captures) {
    if (!capture.info.triggers.empty()) {
      triggered.push_back(std::move(capture));
      continue;
    }
    const bool may_replace =
        capture.frames != 0 && (!capture.info.damage || summary.failures.empty());
    const bool is_output = summary.captures.empty() && is_of_process(capture, process) &&
                           (may_replace || !folder.output_exists());
    if (capture.is_empty() && !is_output) continue;
    const std::string label = capture.info.process + "-" + std::to_string(capture.info.pid);
    const result<bool> is_placed =
        is_output || folder.names_each_process() ? folder.move_to_output(capture) : false;
    if (!is_placed) return is_placed.error();
    if (!*is_placed) {
      if (const result<> moved = folder.move_beside_output(capture, label); !moved) return moved;
    }
    if (is_output && !*is_placed) {
      summary.problems.push_back(output_taken(folder.output(), capture.path));
    }
    summary.captures.push_back(std::move(capture));
  }
  std::ranges::sort(triggered, {}, [](const process_capture& each) { return each.info.end_ns; });
  for (process_capture& capture : triggered) {
    if (capture.is_recovered() && capture.is_empty()) continue;
    const bool is_crash = capture.info.triggers[0].kind == trigger_kind::crash;
    const result<> moved = capture.is_recovered()
                               ? folder.move_beside_output(capture, is_crash ? "crash" : "end")
                               : folder.move_to_next_number(capture);
    if (!moved) return moved;
    summary.captures.push_back(std::move(capture));
  }
  return {};
}

// The processes know only the hidden folder, and none of record's flags.
void add_failures(const std::vector<process_log>& logs, const capture_folder& folder,
                  record_summary& summary) {
  if (::access(folder.path().c_str(), F_OK) != 0) {
    summary.failures.push_back(
        detail::errno_error(errno, "record to " + folder.output().native(),
                            "Choose a folder that the command does not remove"));
  }
  for (const process_log& log : logs) {
    for (const error& failure : log.failures) {
      const error shown{
          failure.code,
          detail::concat("record ", log.info.process, " to ", folder.output().native()),
          failure.cause, failure.remedy};
      if (std::ranges::count(summary.failures, shown) == 0) summary.failures.push_back(shown);
    }
  }
}

void explain_captures(const record_plan& plan, const std::vector<process_log>& logs,
                      const obstacle_watch& obstacles, const std::optional<error>& why_no_frames,
                      record_summary& summary) {
  const auto add = [&](std::string operation, std::string cause, std::string remedy) {
    error problem{{}, std::move(operation), std::move(cause), std::move(remedy)};
    if (std::ranges::count(summary.problems, problem) == 0) summary.problems.push_back(problem);
  };
  const std::string& program = summary.command.front();
  for (const process_capture& capture : summary.captures) {
    for (const error& problem : capture.info.problems) {
      add(problem.operation, problem.cause, problem.remedy);
    }
    if (!capture.info.damage) continue;
    add("finish " + capture.path.native(),
        summary.failures.empty() ? capture.info.process + " crashed or was killed first"
                                 : "it could not be written to its end",
        "The capture opens, without its last moments");
  }
  for (const process_log& log : logs) {
    for (const error& problem : log.info.problems) {
      add(problem.operation, problem.cause, problem.remedy);
    }
  }
  const std::vector<error> met = obstacles.explain(logs);
  summary.problems.insert(summary.problems.end(), met.begin(), met.end());
  if (!summary.failures.empty() || (!met.empty() && !why_no_frames && summary.captures.empty()))
    return;
  if (plan.limits.delay.count() != 0 && logs.empty() && summary.captures.empty()) {
    add("record " + program,
        "it drew no GL or Vulkan frame after the delay, so nothing was written",
        "Leave out --delay if the app has GPUTAP_FRAME but never swaps or presents, since that "
        "macro does not end a delay. Otherwise shorten it");
  } else if (plan.is_flight() && !logs.empty()) {
    if (!summary.captures.empty() || !summary.triggers.empty()) return;
    add("record " + program, "nothing triggered --slow or --hang, so nothing was written",
        "Lower --slow or --hang, or record without them to see whether it draws frames");
  } else if (!summary.captures.empty() &&
             !is_of_process(summary.captures.front(), plan.limits.process)) {
    add("record " + plan.limits.process, "no process of that name recorded anything",
        "Give --process one of the names below");
  } else if (!summary.captures.empty() && summary.captures.front().frames == 0 &&
             summary.captures.front().info.frames_begun != 0) {
    add("record " + program, "all its frames were lost", "`gputap report` says why");
  } else if (why_no_frames) {
    summary.problems.push_back(*why_no_frames);
  } else if (summary.captures.empty()) {
    summary.problems.push_back(obstacles.explain_silence());
  } else if (plan.one_shot_frame != 0 && summary.captures.front().one_shots == 0) {
    add("trace frame " + std::to_string(plan.one_shot_frame), "the capture has no trace of it",
        "Give --one-shot a frame that the app reaches, a few before the recording ends");
  }
}

error why_given_up(const std::string& program, const record_limits& limits,
                   std::chrono::nanoseconds quiet) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(quiet).count();
  return {{},
          "record " + program + " for --duration",
          "record ended it after " + std::to_string(seconds) + " s in which nothing was recorded",
          limits.process.empty()
              ? "To wait for a game that starts later, name it with --process, or use --frames"
              : "To wait for longer, use --frames"};
}

// For a user who will not see what record prints.
void keep_beside(const std::string& capture, const std::vector<std::string>& lines) {
  const result<> kept = keep_lines(lines, name_beside(capture, ".txt"));
  if (!kept) print_warning(kept.error());
}

class record_command final : public subcommand {
 public:
  description describe() override {
    return {
        "record",
        "Run an unmodified OpenGL or Vulkan app, and record its frames to a capture file",
        {{"-o,--output", &path_,
          "Write the capture to this file (default: the app's name and the time, ending in "
          ".gputap). In the name, %n stands for the app's name and %p for its process id",
          "FILE"},
         {"-e,--event", &events_,
          "Also sample these counters, which `gputap list` names. May be repeated", "EVENT,..."},
         {"--delay", &delay_, "Wait this long before recording, to skip a loading screen", "TIME"},
         {"--frames", &frames_,
          "Stop the app after recording this many frames (default: record until it exits)", "N"},
         {"--duration", &duration_, "Stop the app after recording for this long", "TIME"},
         {"--process", &process_,
          "Say which process is the game, if a launcher or a helper also draws (default: gputap "
          "guesses). The run ends when that process reaches --frames or --duration",
          "NAME"},
         {"--frame-call", &frames_from_.call,
          "Begin a frame at each call of this function, such as glFinish or vkQueueSubmit, instead "
          "of at each swap or present. Use it for an app that renders off screen",
          "NAME"},
         {"--frame-label", &frames_from_.label,
          "Begin a frame at each debug label that matches this pattern, in which * matches any "
          "text",
          "PATTERN"},
         {"--one-shot", &one_shot_,
          "Read the GPU counters rapidly during frame N, so that each of its passes gets its own "
          "values",
          "N"},
         {"--slow", &slow_,
          "Keep the recent frames in memory, and save a capture only around a slow one. LIMIT is a "
          "frame time (20ms), a frame rate (50fps), a multiple of the median frame time (2x), or "
          "a time and a multiple (20ms,2x). With `call`, it saves only when the app or SIGUSR1 "
          "asks",
          "LIMIT"},
         {"--hang", &hang_,
          "Keep the recent frames in memory, and save a capture only when a frame has not ended "
          "after this long",
          "TIME"},
         {"--no-stacks", &no_stacks_,
          "Do not sample call stacks. The report then cannot name the app's functions"},
         {"--no-passes", &no_passes_,
          "Do not time each render pass and dispatch. Whole frames and submissions are still "
          "timed"},
         {"--no-statistics", &no_statistics_,
          "Do not collect pipeline statistics, such as the vertices and fragments of each pass"},
         {"--no-live", &no_live_,
          "Do not show the status line and hitches while the app runs, or the top problems when it "
          "ends"},
         {"--json", &json_, "Print the closing summary as one line of JSON"}},
        {{"Record a game until you quit it", "gputap record -o run.gputap -- ./my-game --windowed"},
         {"Play for as long as you like, and save only the frames around hitches",
          "gputap record --slow 33ms -- ./my-game"}},
        &command_,
        "-- COMMAND..."};
  }

  result<int> run() override {
    result<int> status = record();
    if (status || !is_started_by_steam()) return status;
    // In the default folder, since -o may be what is wrong.
    if (const auto name = output_name::choose({}, command_.empty() ? "record" : command_.front()))
      keep_beside(name->for_command(), {status.error().message()});
    return status;
  }

 private:
  result<int> record() {
    const result<record_plan> plan = read_plan();
    if (!plan) return plan.error();
    if (const result<> known = check_events(plan->events); !known) return known.error();
    const result<output_name> name = output_name::choose(path_, command_.front());
    if (!name) return name.error();
    process_family family;  // From here on, a signal cannot leave the folder behind.
    run_folders folders;
    capture_folder folder{folders, *name};
    if (const result<> opened = folder.open(/*replaces=*/!plan->is_flight()); !opened) {
      return opened.error();
    }
    stack_collector stacks{no_stacks_ ? std::filesystem::path{} : folder.place_for_stacks()};
    user_requests requests{folder, stacks, plan->is_flight()};
    if (const result<> set =
            set_recording_environment(settings_for(*plan, folder, stacks, requests), folders);
        !set) {
      return set.error();
    }
    for (const error& rescue : folder.rescue_earlier_captures()) print_warning(rescue);
    if (const result<> started = family.start(command_); !started) {
      print_error(started.error());
      if (name->is_unattended()) keep_beside(name->for_command(), {started.error().message()});
      return started.error().code == std::errc::no_such_file_or_directory ? 127 : 126;
    }
    obstacle_watch obstacles{family, command_.front(), plan->limits.process, folder.path()};
    stacks.start();

    record_summary summary{command_};
    std::optional<live_view> live;
    // The command runs by now, so a lack of threads must not end its recording.
    if (is_watched())
      detail::ran_without_throwing(
          [&] { live.emplace(folder, stacks, plan->limits, plan->is_flight()); });
    const run_outcome end = follow(family, folder, plan->limits, plan->is_flight(), obstacles, [&] {
      const std::string outcome = requests.serve();
      if (live) return live->tell(outcome);
      if (!json_) print_note(outcome);
    });
    live.reset();
    summary.reached_limit = end == run_outcome::reached_limit;
    summary.gave_up = end == run_outcome::gave_up;
    const bool was_ended = summary.reached_limit || summary.gave_up;
    summary.exit_status = family.exit_status().value_or(exit_error);
    std::vector<process_log> logs = read_logs(folder.logs());
    summary.problems = settle_endings(folder, family, was_ended, logs);
    add_failures(logs, folder, summary);
    folder_contents contents = folder.look(/*even_unfinished=*/true);
    std::ranges::move(note_freezes(contents.captures, family, was_ended),
                      std::back_inserter(summary.problems));
    std::ranges::move(stacks.add_to(contents.captures), std::back_inserter(summary.problems));
    const std::optional<error> why_no_frames =
        frames_from_.explain_none(contents.captures, plan->limits.process);
    if (const result<> moved =
            move_captures(folder, std::move(contents), plan->limits.process, summary);
        !moved)
      return moved.error();
    std::ranges::move(requests.add_to(summary), std::back_inserter(logs));
    summary.triggers = list_triggers(logs, summary.captures);
    // Ctrl+C is the usual way to stop playing, and deserves no warning.
    const bool was_interrupted = is_watched() && family.killed_by() == SIGINT;
    if (!was_ended && !was_interrupted) summary.killed_by = family.killed_by();
    explain_captures(*plan, logs, obstacles, why_no_frames, summary);
    if (summary.gave_up)
      summary.failures.push_back(
          why_given_up(command_.front(), plan->limits, obstacles.quiet_time()));
    print(summary, *name, family);
    if (!summary.failures.empty()) return exit_error;
    return summary.reached_limit ? exit_success : summary.exit_status;
  }

  result<record_plan> read_plan() const {
    if (command_.empty()) {
      return argument_error("there is nothing to record",
                            "Put the app's command after `--`, as in `gputap record -- ./my-game`");
    }
    const result<std::vector<std::string>> names = split_events(events_);
    if (!names) return names.error();
    if (const result<> known = frames_from_.check(); !known) return known.error();
    const result<std::uint64_t> frames = frames_ ? parse_count("--frames", *frames_) : 0;
    if (!frames) return frames.error();
    const result<std::uint64_t> traced = one_shot_ ? parse_count("--one-shot", *one_shot_) : 0;
    if (!traced) return traced.error();
    if (*frames != 0 && *traced >= *frames) {
      return argument_error("--frames ends the capture before the frame of --one-shot does",
                            "Record more frames, or trace an earlier one");
    }
    const result<std::chrono::nanoseconds> duration =
        duration_ ? parse_duration("--duration", *duration_) : std::chrono::nanoseconds{};
    if (!duration) return duration.error();
    const result<std::chrono::nanoseconds> delay =
        delay_ ? parse_duration("--delay", *delay_) : std::chrono::nanoseconds{};
    if (!delay) return delay.error();
    if (flight_options unused; slow_ && !detail::read_slow(*slow_, unused)) {
      return argument_error(
          "--slow `" + *slow_ + "` is not a duration, a rate or a multiple of the median",
          std::string{detail::slow_remedy});
    }
    if (const auto hang = parse_duration("--hang", hang_.value_or("1s")); !hang)
      return hang.error();
    if ((slow_ || hang_) && (frames_ || one_shot_)) {
      return argument_error("--slow and --hang do not go with --frames or --one-shot",
                            "Leave those out; --duration ends the command after a time");
    }
    if ((slow_ || hang_) && process_) {
      return argument_error("--slow and --hang do not go with --process",
                            "Leave it out: they save the slow frames of every process");
    }
    return record_plan{*names,
                       {*frames, *duration, process_.value_or(""), *delay},
                       *traced,
                       slow_.value_or(""),
                       hang_.value_or(""),
                       no_passes_       ? "off"
                       : no_statistics_ ? "times"
                                        : "",
                       frames_from_};
  }

  bool is_watched() const { return !json_ && !no_live_ && ::isatty(STDERR_FILENO) != 0; }

  // Standard output is the command's.
  void print(const record_summary& summary, const output_name& name, process_family& family) const {
    std::vector<std::string> lines = lines_about(summary);
    if (is_watched()) std::fputc('\n', stderr);  // The command may have left a line unfinished.
    if (json_) {
      output out = output::standard_error();
      print_json(out.stream(), summary);
      static_cast<void>(out.commit());
    } else {
      std::ranges::for_each(lines, print_note);
    }
    if (!is_watched() && !name.is_unattended()) return;
    const std::vector<std::string> advice = advise(summary, family);
    if (is_watched()) print_advice(advice);
    if (!name.is_unattended()) return;
    lines.insert(lines.end(), advice.begin(), advice.end());
    keep_beside(
        summary.captures.empty() ? name.for_command() : summary.captures.front().path.native(),
        lines);
  }

  std::optional<std::string> path_;
  std::vector<std::string> events_;
  std::vector<std::string> command_;
  std::optional<std::string> frames_;
  std::optional<std::string> delay_;
  std::optional<std::string> duration_;
  std::optional<std::string> process_;
  std::optional<std::string> one_shot_;
  std::optional<std::string> slow_;
  std::optional<std::string> hang_;
  frame_options frames_from_;
  bool no_stacks_ = false;
  bool no_passes_ = false;
  bool no_statistics_ = false;
  bool no_live_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_record() { return std::make_unique<record_command>(); }

}  // namespace gputap::command
