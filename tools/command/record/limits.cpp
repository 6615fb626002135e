#include "limits.hpp"

#include "game.hpp"
#include "logs.hpp"

namespace gputap::command {
namespace {

constexpr std::uint64_t time_to_start_ns = std::chrono::nanoseconds{time_to_start}.count();

// A check reads every unfinished capture from its start, and all of /proc.
constexpr std::uint64_t rival_check_period_ns = 500'000'000;

}  // namespace

bool limit_watch::is_reached(folder_contents contents) {
  if (is_flight_ && limits_.duration.count() != 0) add_ended_flights(contents);
  const process_capture* leader = nullptr;
  for (const process_capture& each : contents.captures) {
    if (!is_at_limit(each, contents)) continue;
    if (leader == nullptr || each.info.begin_ns > leader->info.begin_ns) leader = &each;
  }
  if (leader == nullptr) return false;
  const std::uint64_t now_ns = detail::monotonic_ns();
  if (leader->path != leader_) {
    leader_ = leader->path;
    leading_since_ns_ = next_check_ns_ = now_ns;
  }
  if (now_ns < next_check_ns_) return false;
  next_check_ns_ = now_ns + rival_check_period_ns;
  return !may_be_overtaken(*leader, contents);
}

// A flight recorder leaves no capture of its whole run, so its log stands for one. That has no end
// of its own, but is closed when the recorder ends.
void limit_watch::add_ended_flights(folder_contents& contents) {
  for (const std::filesystem::path& path : folder_.logs()) {
    if (ended_flights_.contains(path) || is_being_written(path)) continue;
    for (process_log& log : read_logs({path})) {
      if (is_being_written(path)) break;  // It had only just been made.
      const bool never_began = log.info.begin_ns <= 1;
      log.info.end_ns = never_began ? log.info.begin_ns : detail::monotonic_ns();
      log.info.damage.reset();
      ended_flights_[path] = {path, std::move(log.info)};
    }
  }
  for (const auto& [path, flight] : ended_flights_) contents.captures.push_back(flight);
}

// Each process's duration runs from its own start, so the others are given time to finish.
bool limit_watch::is_at_limit(const process_capture& capture,
                              const folder_contents& contents) const {
  const auto duration_ns = static_cast<std::uint64_t>(limits_.duration.count());
  const capture_info& info = capture.info;
  return !info.damage && is_of_process(capture, limits_.process) &&
         ((limits_.frames != 0 && info.frames_begun >= limits_.frames) ||
          (duration_ns != 0 && !contents.is_recording &&
           info.end_ns - info.begin_ns >= duration_ns));
}

// The game is a later process. It has some time to start, and must then draw at a game's pace.
bool limit_watch::may_be_overtaken(const process_capture& leader, const folder_contents& finished) {
  const folder_contents all = folder_.look(/*even_unfinished=*/true);
  const std::uint64_t now_ns = detail::monotonic_ns();
  const auto keeps_pace = [&](std::uint64_t since_ns, std::uint64_t frames) {
    const std::uint64_t due_ns = std::max(since_ns, leading_since_ns_) + time_to_start_ns +
                                 frames * (detail::ns_per_second / slowest_game_fps);
    return now_ns < due_ns;
  };
  std::set<int> recorded;
  for (const process_capture& each : all.captures) {
    recorded.insert(each.info.pid);
    const bool is_rival =
        each.info.begin_ns > leader.info.begin_ns && is_of_process(each, limits_.process) &&
        std::ranges::count(finished.captures, each.path, &process_capture::path) == 0;
    if (is_rival && keeps_pace(each.info.begin_ns, each.frames)) return true;
  }
  const auto delay_ns = static_cast<std::uint64_t>(limits_.delay.count());
  if (!limits_.process.empty() || !keeps_pace(leader.info.end_ns + delay_ns, 0)) return false;
  return std::ranges::any_of(family_.started_after(leader.info.pid, leader.info.begin_ns),
                             [&](int pid) { return !recorded.contains(pid); });
}

}  // namespace gputap::command
