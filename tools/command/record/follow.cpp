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

}  // namespace

bool follow(process_family& family, capture_folder& folder, const record_limits& limits,
            bool is_flight, obstacle_watch& obstacles, const std::function<void()>& on_request) {
  const bool has_limit = limits.frames != 0 || limits.duration != 0ns;
  const auto started = steady_clock::now();
  auto last_active = started;
  bool may_be_late = limits.duration != 0ns;
  bool has_told_obstacle = false;
  bool was_asked_to_stop = false;
  std::set<int> passed_on;
  limit_watch limit{family, folder, limits, is_flight};
  for (;;) {
    const bool had_exited = family.exit_status().has_value();
    const auto request = family.wait(
        std::clamp<steady_clock::duration>(obstacles.next_look() - steady_clock::now(), 0ns,
                                           has_limit || had_exited ? look_period : 1h));
    if (request && request->number == SIGUSR1) {
      on_request();
    } else if (request) {
      if (had_exited && was_asked_to_stop) return false;
      was_asked_to_stop |= request->asks_to_stop() || family.exit_status().has_value();
      if (!request->from_terminal) family.send_to_command(request->number);
      passed_on.insert(request->number);
    }
    // Any other signal may mean something to the command, so it counts only if it kills that.
    was_asked_to_stop |= passed_on.contains(family.killed_by().value_or(0));
    const folder_contents contents = folder.look();
    obstacles.look(contents.is_recording);
    const bool is_in_vain =
        limits.duration != 0ns && obstacles.has_outlasted(limits.delay + limits.duration);
    if (!family.is_empty() && (limit.is_reached(contents) || is_in_vain)) {
      end_all(family);
      return true;
    }
    if (family.is_empty()) return false;

    const auto now = steady_clock::now();
    if (const auto obstacle = obstacles.standing_for(time_to_start);
        obstacle && !std::exchange(has_told_obstacle, true)) {
      print_warning(*obstacle);
    }
    may_be_late &= !contents.is_recording && contents.captures.empty() && !has_told_obstacle;
    if (may_be_late && now - started > limits.delay + limits.duration + time_to_start) {
      may_be_late = false;
      print_note(
          "Nothing uses GL or Vulkan yet. --duration counts from when something does, if that is "
          "in the next " +
          std::to_string((time_to_load - time_to_start).count()) + " s.");
    }
    // A flight recorder that could make neither its log nor its ring has no file open at all.
    if (!had_exited || contents.is_recording || (is_flight && family.has_profiler()))
      last_active = now;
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
      return false;
    }
  }
}

}  // namespace gputap::command
