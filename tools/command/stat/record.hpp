// What stat says of one stretch of time: an interval, or the whole run.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/core/window.hpp>

#include <ostream>

namespace gputap::command {

struct stat_figure {
  counter_info counter;
  std::string_view statistic;  // "total", "ratio", or for a gauge "peak" or "mean".
  counter_value reading;
};

struct stat_record {
  bool simulated = false;
  bool whole_run = true;
  std::vector<std::string> command{};
  std::optional<int> pid{};
  std::optional<int> exit_status{};
  std::uint64_t begin_ns = 0;  // From the start of the run.
  std::uint64_t elapsed_ns = 0;
  std::vector<stat_figure> figures{};
  std::vector<error> problems{};
};

void print_text(std::ostream& out, const stat_record& record);
void print_json(std::ostream& out, const stat_record& record);  // On one line.

}  // namespace gputap::command
