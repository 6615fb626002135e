// Shows the game's frame rate and its hitches on the terminal while it runs.
#pragma once

#include "../captures.hpp"
#include "../limits.hpp"
#include "../verdicts.hpp"
#include "live_ring.hpp"
#include "status_line.hpp"

#include <gputap/os/doorbell.hpp>

namespace gputap::command {

// Twice a second, its thread makes a capture of the last few seconds from the game's crash ring,
// and has the report's analysis judge it. Make it after the command has been forked.
class live_view {
 public:
  live_view(const capture_folder& folder, stack_collector& stacks, const record_limits& limits,
            bool is_flight);
  live_view(const live_view&) = delete;
  live_view& operator=(const live_view&) = delete;
  ~live_view();

  void tell(const std::string& message) { line_.print_above("gputap: " + message); }

 private:
  struct game_state {
    std::uint64_t began_ns = 0;  // It tells one recording from the next.
    recent_verdicts latest{};
    std::uint64_t frames_begun = 0;  // At that look.
    std::uint64_t slow_frames = 0;
    bool has_missed_frames = false;
  };

  void run();
  std::string look();  // Returns the status.
  void judge_new_frames(live_ring& ring, game_state& game);

  const capture_folder& folder_;
  stack_collector& stacks_;
  const record_limits& limits_;
  bool is_flight_;
  live_rings rings_;
  std::map<std::filesystem::path, game_state> games_;
  status_line line_;
  detail::doorbell stop_;
  std::thread thread_;
};

}  // namespace gputap::command
