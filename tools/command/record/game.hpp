// Tells the game from the launchers, compositors and helpers that draw beside it.
#pragma once

#include "../process_capture.hpp"

#include <gputap/core/clock.hpp>

#include <algorithm>

namespace gputap::command {

// A process that draws less often than this is not being played.
inline constexpr std::uint64_t slowest_game_fps = 5;

// With no `process`, any may be the game.
inline bool is_of_process(const process_capture& capture, std::string_view process) {
  return process.empty() || capture.info.process == process;
}

// A launcher or a compositor begins to draw before its game does. So the later of two is the game,
// unless it is plainly a dialog or a helper.
inline bool takes_over(const process_capture& later, const process_capture& earlier) {
  constexpr std::uint64_t fewest_frames = 30;
  constexpr std::uint64_t least_part = 10;
  if (later.frames >= earlier.frames) return true;
  const std::uint64_t drawing_ns = later.last_frame_ns - later.first_frame_ns;
  if (later.frames < fewest_frames ||
      later.frames < slowest_game_fps * drawing_ns / detail::ns_per_second) {
    return false;
  }
  if (later.first_frame_ns < earlier.last_frame_ns) {
    return drawing_ns >= (earlier.last_frame_ns - later.first_frame_ns) / least_part;
  }
  // What follows a crash reports it. An `exec` can leave a capture unfinished too.
  return !earlier.info.damage || earlier.info.pid == later.info.pid;
}

// Moves the game's capture to the front, and keeps the others in order. If none has frames, that
// is the first of `process`.
inline void put_game_first(std::vector<process_capture>& captures, std::string_view process) {
  std::vector<process_capture*> drawing;
  process_capture* game = nullptr;
  for (process_capture& each : captures) {
    if (!each.info.triggers.empty() || !is_of_process(each, process)) continue;
    if (game == nullptr) game = &each;
    if (each.frames != 0) drawing.push_back(&each);
  }
  if (game == nullptr) return;
  std::ranges::sort(drawing, {}, [](const process_capture* each) { return each->info.begin_ns; });
  for (process_capture* const each : drawing) {
    if (each == drawing.front() || takes_over(*each, *game)) game = each;
  }
  std::rotate(captures.data(), game, game + 1);
}

}  // namespace gputap::command
