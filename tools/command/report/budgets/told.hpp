// The budgets' outcomes in words, which both the text and the page draw.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gputap::command::budgeting {

struct told_offender {
  std::uint64_t frame = 0;
  std::string sentences{};
};

struct told_outcome {
  std::string budget{};
  std::string measured{};
  std::string status{};
  std::string reason{};  // Empty if it is met.
  std::vector<told_offender> offenders{};
};

struct told_outcomes {
  std::string verdict{};  // Empty if there are no budgets.
  bool passed = false;
  std::vector<told_outcome> each{};
};

}  // namespace gputap::command::budgeting
