// --run: records two builds in turn, until their comparison is decided.
#pragma once

#include "recorded_run.hpp"

#include <analysis/compare/comparison.hpp>

namespace gputap::command::comparing {

using namespace detail::compare;

using run_reader = std::function<result<run>(const std::string& path)>;

struct turn_plan {
  std::array<run_request, 2> builds{};  // The base, then the new one.
  std::uint64_t most_runs = 0;          // Of each.
  std::optional<std::string> keep_in{};
};

struct failed_run {
  std::string_view side;  // "base" or "new".
  std::size_t number = 0;
  std::string command;
  std::string reason;                   // A clause.
  std::vector<std::string> last_lines;  // Of its output. They are the app's own bytes.
  std::optional<std::string> kept_log;
};

struct turns {
  std::vector<run> base{};  // The runs at one position are a pair, made one after the other.
  std::vector<run> next{};
  std::optional<comparison> found{};  // Empty before the first pair.
  std::optional<failed_run> failure{};
  bool was_stopped = false;  // By a signal.
};

// Shows its progress on standard error.
result<turns> take_turns(const turn_plan& plan, settings wanted, const run_reader& read);

}  // namespace gputap::command::comparing
