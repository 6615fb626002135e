// What record does when it is sent SIGUSR1, as by a key of the desktop.
#pragma once

#include "captures.hpp"
#include "summary.hpp"

namespace gputap::command {

class stack_collector;

class user_requests {
 public:
  user_requests(capture_folder& folder, stack_collector& stacks, bool is_flight);

  std::string setting() const { return counter_ ? path_ : ""; }  // For GPUTAP_TRACE_REQUESTS.

  // Saves a flight recorder's history, or else asks the command's processes for a one-shot trace.
  // Returns what to tell the user.
  std::string serve();

  // Call it once the run's own captures are there. Returns the logs that the histories would have.
  std::vector<process_log> add_to(record_summary& summary);

 private:
  result<process_capture> save_history();

  capture_folder& folder_;
  stack_collector& stacks_;
  bool is_flight_;
  std::string path_;
  detail::descriptor<linux_kernel> counter_;
  std::uint32_t traces_ = 0;  // That have been asked for.
  std::vector<process_capture> histories_;
  std::vector<error> problems_;
};

}  // namespace gputap::command
