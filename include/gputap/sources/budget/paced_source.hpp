// Holds a source to a budget: part by part if it can be read in parts, or else as a whole.
#pragma once

#include <gputap/core/any_source.hpp>
#include <gputap/sources/budget/paced_read.hpp>

#include <numeric>

namespace gputap::inline v2::detail {

// A counter source whose snapshots lack the samples that were put off, so it is only for a reader
// that pairs samples with `sample_history`, and not for regions.
class paced_source {
 public:
  paced_source(any_source source, std::shared_ptr<read_budget> budget, std::string_view name)
      : source_{std::move(source)}, budget_{std::move(budget)}, whole_{std::string{name}} {
    counter_layout layout = *source_.layout();
    // Where the user also names one of these counters, that one is read more often, and answers.
    for (counter_info& counter : layout.counters) ++counter.precedence;
    const bool would_lose_counts = layout.longest_period_ns != 0;
    if (!layout.counters.empty() && !would_lose_counts && !source_.detail_pace(budget_)) {
      std::vector<std::size_t> all(layout.counters.size());
      std::iota(all.begin(), all.end(), 0);
      whole_.join(budget_, layout.counters, all);
    }
    layout_ = std::make_shared<const counter_layout>(std::move(layout));
  }

  const std::shared_ptr<const counter_layout>& layout() const noexcept { return layout_; }
  std::uint64_t now_ns() { return source_.now_ns(); }

  std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) {
    std::uint64_t time_ns = now_ns();
    if (!out.empty()) budget_->earn(time_ns);
    const read_outcome outcome =
        whole_.attempt(source_, [&] { time_ns = source_.snapshot(out, since); });
    if (outcome != read_outcome::made) {
      std::ranges::fill(out, sample{.time_ns = outcome == read_outcome::resting ? time_ns : 0});
    }
    return time_ns;
  }

  std::vector<error> problems() {
    std::vector<error> all = source_.problems();
    if (const std::optional<error>& stall = whole_.problem()) all.push_back(*stall);
    return all;
  }

  bool observe(const std::weak_ptr<device_observer>& observer) { return source_.observe(observer); }
  void detail_catch_up() noexcept { budget_->forgive_debts(); }

 private:
  any_source source_;
  std::shared_ptr<read_budget> budget_;
  paced_read whole_;
  std::shared_ptr<const counter_layout> layout_;
};

}  // namespace gputap::inline v2::detail
