// Which frames the page tells most about, so that its size is bounded however long the capture is.
#pragma once

#include "../findings/findings.hpp"
#include "budgets/told.hpp"

namespace gputap::command {

class page_plan {
 public:
  static constexpr std::size_t most_slices = 2000;  // In one frame.
  static constexpr std::size_t most_problems_listed = 500;

  page_plan(const findings& found, std::optional<std::size_t> chosen,
            const budgeting::told_outcomes& budgets)
      : slices(std::max<std::size_t>(found.causes.size(), 1)) {
    if (found.causes.empty()) {
      slices[0] = most_slices;
      return;
    }
    add_foremost(found, chosen, budgets);
    opening = explained.front();
    add_slow(found.diagnosis.frames());
    const std::vector<std::size_t> others = add_neighbours(slices_per_frame(found));
    if (slices.size() <= most_if_all_explained)
      explained.insert(explained.end(), others.begin(), others.end());
  }

  std::optional<std::size_t> opening;  // The position of the frame that is selected at first.
  std::vector<std::size_t> explained;  // Those that get a verdict, the most important first.
  // By position, how many slices of its timeline are kept. 0 if it has none. A capture without
  // frames counts as one.
  std::vector<std::uint16_t> slices;

 private:
  static constexpr std::size_t slice_budget = 300'000;  // For slow frames, and again for the rest.
  static constexpr std::size_t fewest_slices = 32;
  static constexpr std::size_t most_foremost = 100;
  static constexpr std::size_t most_slow = 50'000;
  static constexpr std::size_t most_others = 20'000;
  static constexpr std::size_t most_if_all_explained = 3000;

  static std::size_t share_of_budget(std::size_t frames) {
    return std::clamp(slice_budget / std::max<std::size_t>(frames, 1), fewest_slices, most_slices);
  }

  static std::size_t slices_per_frame(const findings& found) {
    const detail::capture_summary& summary = found.diagnosis.summary;
    const detail::stack_evidence& stacks = found.diagnosis.facts().stacks;
    std::uint64_t count = 0;
    for (const auto& scope : summary.scopes) count += scope.count;
    for (const auto& pass : summary.gpu_passes) count += pass.count;
    for (const auto& engine : summary.engines) count += engine.count;
    for (const auto& mark : summary.marks) count += mark.count;
    for (const auto& [tid, name] : stacks.threads())
      count += stacks.of(tid, detail::sample_kind::running).size();
    return static_cast<std::size_t>(
        std::min<std::uint64_t>(count / found.causes.size() + 1, most_slices));
  }

  void explain(std::optional<std::size_t> index, std::size_t most) {
    if (!index || slices[*index] != 0) return;
    slices[*index] = static_cast<std::uint16_t>(most);
    explained.push_back(*index);
  }

  // After a crash or a hang, the frame that never ended is the one to see.
  void add_foremost(const findings& found, std::optional<std::size_t> chosen,
                    const budgeting::told_outcomes& budgets) {
    const detail::frame_stream& stream = found.diagnosis.frames().stream;
    explain(chosen, most_slices);
    if (found.ends_stuck() && !stream.empty()) explain(stream.size() - 1, most_slices);
    for (const budgeting::told_outcome& budget : budgets.each) {
      for (const budgeting::told_offender& one : budget.offenders)
        explain(stream.numbered(one.frame), most_slices);
    }
    for (const problem& one :
         std::span{found.problems}.first(std::min(found.problems.size(), most_foremost)))
      explain(stream.numbered(one.worst.frame), most_slices);
    for (const slow_streak& streak : found.worst(most_worst_frames))
      explain(streak.index, most_slices);
    explain(stream.numbered(found.diagnosis.summary.frames.slowest.value_or(0)).value_or(0),
            most_slices);
  }

  void add_slow(const detail::frame_table& table) {
    std::vector<std::pair<std::uint64_t, std::size_t>> by_time;
    for (std::size_t at = 0; at < table.size(); ++at) {
      if (table.is_slow(at) || table.is_pause(at))
        by_time.emplace_back(table.stream.time_ns(at).value_or(0), at);
    }
    std::ranges::sort(by_time, std::greater{});
    by_time.resize(std::min(by_time.size(), most_slow));
    for (const auto& [ns, at] : by_time) explain(at, share_of_budget(by_time.size()));
  }

  // Timelines spread outwards from the explained frames, until all have one or the budget is spent.
  std::vector<std::size_t> add_neighbours(std::size_t usual_slices) {
    const std::size_t room = std::min({slice_budget / usual_slices, most_others, slices.size()});
    const auto most = static_cast<std::uint16_t>(
        std::min(std::max(4 * usual_slices, share_of_budget(room)), most_slices));
    std::vector<std::size_t> queue = explained;
    for (std::size_t next = 0; next < queue.size() && queue.size() < explained.size() + room;
         ++next) {
      for (const std::size_t at : {queue[next] - 1, queue[next] + 1}) {
        if (at >= slices.size() || slices[at] != 0) continue;
        slices[at] = most;
        queue.push_back(at);
      }
    }
    return {queue.begin() + std::ssize(explained), queue.end()};
  }
};

}  // namespace gputap::command
