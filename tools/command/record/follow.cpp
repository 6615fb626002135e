#include "follow.hpp"

#include "../output.hpp"
#include "game.hpp"
#include "summary.hpp"

namespace gputap::command {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr auto look_period = 50ms;
constexpr auto time_to_exit = 5s;  // Between SIGTERM and SIGKILL.

// In place of `time_to_start`, for what outlives a command that has already drawn.
constexpr auto time_to_start_another = 1s;

void end_all(process_family& family) {
  family.send_to_all(SIGTERM);
  const auto deadline = steady_clock::now() + time_to_exit;
  while (!family.is_empty() && steady_clock::now() < deadline) family.wait(look_period);
  if (family.is_empty()) return;
  print_note("The command has ignored SIGTERM for 5 s, so it gets SIGKILL.");
  family.send_to_all(SIGKILL);
  while (!family.exit_status()) family.wait(look_period);
}

// Until the next look at a recording of that age. Looks cost CPU time beside the game, so they are
// frequent only when a limit may be near.
steady_clock::duration time_between_looks(const record_limits& limits, steady_clock::duration age) {
  const auto within = [](steady_clock::duration wanted, steady_clock::duration longest) {
    return std::clamp<steady_clock::duration>(wanted, look_period, longest);
  };
  if (limits.frames != 0) return within(age / 8, 250ms);
  if (limits.duration == 0ns) return 1s;
  return age < limits.duration ? within(limits.duration - age, 1s)
                               : within((age - limits.duration) / 8, 250ms);
}

std::string note_on_wait(const record_limits& limits, const obstacle_watch& obstacles) {
  if (obstacles.awaits_named_process())
    return "No process named " + limits.process + " is running yet, so record waits for one.";
  return "Nothing is being recorded yet. --duration counts from when something is, if that is in "
         "the next " +
         std::to_string((time_to_load - time_to_start).count()) + " s.";
}

}  // namespace

run_outcome follow(process_family& family, capture_folder& folder, const record_limits& limits,
                   bool is_flight, obstacle_watch& obstacles,
                   const std::function<void()>& on_request) {
  const bool has_limit = limits.frames != 0 || limits.duration != 0ns;
  const auto wanted = limits.delay + limits.duration;
  auto last_active = steady_clock::now();
  auto recording_since = last_active;
  bool was_recording = false;
  bool has_told_obstacle = false;
  bool has_told_wait = false;
  bool was_asked_to_stop = false;
  std::set<int> passed_on;
  limit_watch limit{family, folder, limits, is_flight};
  for (;;) {
    const bool had_exited = family.exit_status().has_value();
    const auto request = family.wait(
        was_recording && !was_asked_to_stop
            ? time_between_looks(limits, steady_clock::now() - recording_since)
            : std::clamp<steady_clock::duration>(obstacles.next_look() - steady_clock::now(), 0ns,
                                                 has_limit || had_exited ? look_period : 1s));
    if (request && request->number == SIGUSR1) {
      on_request();
    } else if (request) {
      if (had_exited && was_asked_to_stop) return run_outcome::ended;
      was_asked_to_stop |= request->asks_to_stop() || family.exit_status().has_value();
      if (!request->from_terminal) family.send_to_command(request->number);
      passed_on.insert(request->number);
    }
    // Any other signal may mean something to the command, so it counts only if it kills that.
    was_asked_to_stop |= passed_on.contains(family.killed_by().value_or(0));
    const folder_contents contents = folder.look();
    obstacles.look(contents.is_recording);
    if (family.is_empty()) return run_outcome::ended;
    const bool is_at_limit = limit.is_reached(contents);
    if (is_at_limit || (limits.duration != 0ns && obstacles.has_outlasted(wanted))) {
      if (is_at_limit) obstacles.look_now();
      end_all(family);
      return is_at_limit ? run_outcome::reached_limit : run_outcome::gave_up;
    }

    const auto now = steady_clock::now();
    if (const auto obstacle = obstacles.standing_for(time_to_start);
        obstacle && !std::exchange(has_told_obstacle, true)) {
      print_warning(*obstacle);
    }
    const bool is_late = limits.duration != 0ns && obstacles.quiet_time() > wanted + time_to_start;
    if (is_late &&
        (obstacles.awaits_named_process() || (contents.captures.empty() && !has_told_obstacle)) &&
        !std::exchange(has_told_wait, true)) {
      print_note(note_on_wait(limits, obstacles));
    }
    // A flight recorder that could make neither its log nor its ring has no file open at all.
    if (!had_exited || was_recording || contents.is_recording ||
        (is_flight && family.has_profiler()))
      last_active = now;
    if (!was_recording) recording_since = now;
    was_recording = contents.is_recording;
    if (!family.exit_status()) continue;

    // A shell starts its background jobs with SIGINT ignored, so these get SIGTERM.
    if (was_asked_to_stop) family.terminate_orphans();
    const bool has_frames =
        std::ranges::any_of(contents.captures, [&](const process_capture& each) {
          return each.frames != 0 && is_of_process(each, limits.process);
        });
    const auto patience = has_frames || was_asked_to_stop ? time_to_start_another : time_to_start;
    if (now - last_active > patience + (was_asked_to_stop ? 0ns : limits.delay)) {
      print_note("The command has left processes running that record nothing.");
      return run_outcome::ended;
    }
  }
}

}  // namespace gputap::command
