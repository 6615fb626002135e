// Decides whether --frames or --duration has been reached by the game, and not just its launcher.
#pragma once

#include "captures.hpp"
#include "family.hpp"

namespace gputap::command {

// How long a process that may be the game is given to start recording, and then to start drawing.
inline constexpr std::chrono::seconds time_to_start{5};

// Each process's profiler enforces the first two itself. 0: none.
struct record_limits {
  std::uint64_t frames = 0;
  std::chrono::nanoseconds duration{};
  std::string process{};             // The game's name, if the user has given it.
  std::chrono::nanoseconds delay{};  // Before each process starts to record.
};

class limit_watch {
 public:
  limit_watch(const process_family& family, capture_folder& folder, const record_limits& limits,
              bool is_flight)
      : family_{family}, folder_{folder}, limits_{limits}, is_flight_{is_flight} {}

  // `contents` are of the latest look.
  bool is_reached(folder_contents contents);

 private:
  void add_ended_flights(folder_contents& contents);
  bool is_at_limit(const process_capture& capture, const folder_contents& contents) const;
  bool may_be_overtaken(const process_capture& leader, const folder_contents& finished);

  const process_family& family_;
  capture_folder& folder_;
  const record_limits& limits_;
  bool is_flight_;
  std::map<std::filesystem::path, process_capture> ended_flights_;  // By log.
  std::filesystem::path leader_;  // Of the captures at the limit, the one that began last.
  std::uint64_t leading_since_ns_ = 0;
  std::uint64_t next_check_ns_ = 0;
};

}  // namespace gputap::command
