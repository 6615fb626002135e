// Tells a visitor of each GPU span once: when its result is read, or at the end if it has none.
#pragma once

#include <gputap/capture/catalog.hpp>
#include <gputap/capture/ring_records.hpp>

#include <map>
#include <unordered_set>

namespace gputap::inline v2::detail {

// The issue and the result may be in different rings, so either may be read first. Memory grows
// only with the spans of which just one has been read.
template <class Visitor>
class span_joiner {
 public:
  span_joiner(const catalog& definitions, Visitor& visitor) noexcept
      : catalog_{definitions}, visitor_{visitor} {}

  // Both are false when the record makes no sense.
  bool issued(const span_issue_body& issue) {
    if (!is_defined(issue)) return false;
    if (finished_early_.empty() || finished_early_.erase(issue.id) == 0) {
      waiting_.emplace_hint(waiting_.end(), issue.id, issue);
    }
    return true;
  }

  bool finished(const span_result_body& outcome) {
    if (!is_defined(outcome.issue)) return false;
    if (waiting_.erase(outcome.issue.id) == 0) finished_early_.insert(outcome.issue.id);
    play(outcome);
    return true;
  }

  void finish() {
    constexpr std::uint32_t not_collected = static_cast<int>(gpu_span_failure::not_collected) + 1;
    for (const auto& [id, issue] : waiting_) play({.issue = issue, .failure = not_collected});
    waiting_.clear();
  }

 private:
  static constexpr std::uint64_t latest_ns = std::uint64_t{1} << 62;

  bool is_defined(const span_issue_body& issue) const noexcept {
    return word::high_half(issue.id) < catalog_.info.threads.size() && issue.site != 0 &&
           std::max(issue.site, issue.queue_site) < catalog_.info.sites.size();
  }

  void play(const span_result_body& outcome) {
    const span_issue_body& issue = outcome.issue;
    const auto has = [&](std::uint32_t flag) { return (outcome.flags & flag) != 0; };
    captured_gpu_span span{.thread = word::high_half(issue.id),
                           .name = catalog_.names_by_site()[issue.site],
                           .queue = catalog_.names_by_site()[issue.queue_site],
                           .frame = issue.frame,
                           .issued_ns = clock_.to_ns(catalog_.clock, issue.issued_ticks),
                           .whole_frame = has(span_flag::whole_frame),
                           .in_software = has(span_flag::in_software),
                           .is_wrapper = has(span_flag::wrapper | span_flag::whole_frame),
                           .may_hold_idle = has(span_flag::may_hold_idle),
                           .id = issue.id};
    if (outcome.failure != 0) {
      span.failure = static_cast<gpu_span_failure>(outcome.failure - 1);
    } else if (outcome.begin_ns > outcome.end_ns || outcome.end_ns > latest_ns) {
      span.failure = gpu_span_failure::implausible;
    } else {
      span.begin_ns = outcome.begin_ns;
      span.end_ns = outcome.end_ns;
      span.roughly_placed = has(span_flag::roughly_placed);
    }
    if (catalog_.info.version == 1) format_1::upgrade(span, catalog_.info);
    visitor_.gpu_span(std::as_const(span));
  }

  const catalog& catalog_;
  Visitor& visitor_;
  timebase::cursor clock_;
  std::map<std::uint64_t, span_issue_body> waiting_;
  std::unordered_set<std::uint64_t> finished_early_;
};

}  // namespace gputap::inline v2::detail
