// Finds out why a command's processes are not recorded. Such a process runs none of gputap's code,
// so it cannot say why itself.
#pragma once

#include "family.hpp"
#include "logs.hpp"
#include "process_facts.hpp"

namespace gputap::command {

// How much longer than --duration a command may take to start, if nothing is known to be wrong.
inline constexpr std::chrono::seconds time_to_load{30};

// Why that process cannot record into `folder`, if anything shows that it cannot.
std::optional<error> obstacle_for(const process_facts& process,
                                  const std::filesystem::path& folder);

class obstacle_watch {
 public:
  using clock = std::chrono::steady_clock;

  // Make it as soon as `family` has started `program`, which may exit at once. `game` is the name
  // that --process gives, or empty.
  obstacle_watch(const process_family& family, const std::string& program, std::string game,
                 std::filesystem::path folder);

  // While nothing records, call it at least by `next_look()`. It reads /proc less and less often,
  // and hardly ever during a recording.
  void look(bool is_recording);
  clock::time_point next_look() const { return next_look_; }
  void look_now();

  // From the last recording, or from when a program first showed that it may be the game, until
  // the last call of `look`.
  clock::duration quiet_time() const { return last_call_ - quiet_since_; }

  // What has kept a likely game from being recorded for that long, while no other process was.
  std::optional<error> standing_for(clock::duration time) const;

  // Whether --process names one that is not running, so that all which runs is its launcher.
  bool awaits_named_process() const { return !game_.empty() && !has_named_process_; }

  // Whether a command with that --duration has had its time, and records nothing.
  bool has_outlasted(clock::duration duration) const;

  // The obstacles of processes that left no log. If none left one, and none had loaded GL or
  // Vulkan, they are those of the processes that may have been the game all the same.
  std::vector<error> explain(const std::vector<process_log>& logs) const;

  // For a command that left no capture, and met no obstacle.
  error explain_silence() const;

 private:
  struct suspect {
    error obstacle;
    std::string name;
    bool is_in_container = false;
    bool has_graphics = false;
    clock::time_point since{};
    bool is_present = true;  // At the last look that found any process.
    bool is_leaf = true;
    bool is_whole_command = false;

    // A launcher may be static or privileged, and its child still be recorded.
    bool may_be_game() const { return is_present && (has_graphics || is_leaf); }

    // Unlike a helper, such as a script's `env -i sleep`.
    bool is_likely_game() const { return is_present && (has_graphics || is_whole_command); }
  };

  void judge(int pid, const process_facts& process);
  bool has_stood_for(const suspect& one, clock::duration time) const;

  const process_family& family_;
  const std::string program_;
  const std::string game_;
  const std::filesystem::path folder_;
  const clock::time_point started_ = clock::now();
  clock::time_point next_look_ = started_;
  clock::time_point next_look_beside_recording_ = started_ + std::chrono::seconds{15};
  clock::time_point last_call_ = started_;
  clock::time_point quiet_since_ = started_;
  std::set<std::string> graphics_programs_;  // By name, so that a loop of crashes gains no time.
  bool is_recording_ = false;
  bool has_named_process_ = false;
  std::map<int, suspect> suspects_;
  std::string graphics_user_;  // The last process with GL or Vulkan loaded, and no obstacle.
};

}  // namespace gputap::command
