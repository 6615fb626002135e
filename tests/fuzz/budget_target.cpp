// The target for files of budgets.
#include "commands.hpp"
#include "targets.hpp"

#include <command/report/budgets/lists.hpp>

namespace gputap::fuzz {

// If they are few, a capture is then held to them. An odd size asks for JSON.
bool budget_target(std::string_view input) {
  const memory_file file{input};
  std::vector<detail::budgets::budget> all;
  if (const result<> read = command::budgeting::add_budgets_in_file(file.path(), all); !read) {
    expect_clear(read.error());
    return false;
  }
  expect(!all.empty() && all.size() <= 1000, "a file has from 1 to 1,000 budgets");
  for (const detail::budgets::budget& one : all) {
    expect(one.text.size() <= 1000, "a budget has at most 1,000 bytes");
    expect(one.limit >= 0 && one.limit <= 1e18, "a limit is a number that fits in 64 bits");
    expect(one.over_frames.share != 0 && one.over_frames.share <= detail::budgets::statistic::whole,
           "a statistic is of some of the frames");
  }
  if (all.size() > 3) return true;
  const std::string line =
      detail::concat("report --budget-file=", file.path(), input.size() % 2 != 0 ? " --json" : "");
  expect(!run_command(line, GPUTAP_DATA "/capture/slow-frames-with-jobs.gputap").failure,
         "a budget that can be read is met, broken or unknown");
  return true;
}

}  // namespace gputap::fuzz
