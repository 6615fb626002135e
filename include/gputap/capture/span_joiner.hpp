// Tells a visitor of each GPU span once: when its result is read, or at the end if it has none.
// It also tells of the passes that were found inside spans.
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

  // These three are false when the record makes no sense.
  bool issued(const span_issue_body& issue) {
    if (!is_defined(issue)) return false;
    note_name(issue);
    const auto take_from = [&](auto& ids) { return !ids.empty() && ids.erase(issue.id) != 0; };
    if (!take_from(finished_early_) && !take_from(finished_earlier_))
      waiting_.emplace_hint(waiting_.end(), issue.id, issue);
    return true;
  }

  bool finished(const span_result_body& outcome, std::span<const captured_value> values) {
    if (!is_defined(outcome.issue)) return false;
    note_name(outcome.issue);
    if (waiting_.erase(outcome.issue.id) == 0) finished_early_.insert(outcome.issue.id);
    play(outcome, values);
    return true;
  }

  bool passes(word_view body) {
    const auto [wrapper, set] = body.as<passes_body>();
    if (!is_defined(wrapper)) return false;
    const std::span<const std::uint32_t> names = catalog_.names_by_site();
    captured_gpu_pass pass{span_of(wrapper)};
    for (body = body.from(word_count<passes_body>); body.size() >= word_count<pass_words>;) {
      const auto one = body.as<pass_words>();
      body = body.from(word_count<pass_words>);
      if (one.site == 0 || std::max(one.site, one.parent_site) >= names.size() ||
          one.begin_ns > one.end_ns || one.end_ns > latest_ns || !take_counts(one, set, body)) {
        return false;
      }
      pass.name = names[one.site];
      if (pass.name != names[wrapper.site] && names_a_span(pass.name)) continue;
      pass.parent = names[one.parent_site];
      pass.depth = one.depth;
      pass.begin_ns = one.begin_ns;
      pass.end_ns = one.end_ns;
      pass.roughly_placed = (one.flags & span_flag::roughly_placed) != 0;
      pass.in_software = (one.flags & span_flag::in_software) != 0;
      pass.may_hold_idle = (one.flags & span_flag::may_hold_idle) != 0;
      pass.is_group = (one.flags & span_flag::group) != 0;
      pass.is_named_by_app = (one.flags & span_flag::named_by_app) != 0;
      pass.values = counts_;
      visitor_.gpu_pass(std::as_const(pass));
    }
    return true;
  }

  // Asks `keep_waiting(span)` of each span that has no result yet. The others are not collected.
  template <class KeepWaiting>
  void review_waiting(KeepWaiting keep_waiting) {
    constexpr std::uint32_t not_collected = static_cast<int>(gpu_span_failure::not_collected) + 1;
    std::erase_if(waiting_, [&](const auto& entry) {
      if (keep_waiting(span_of(entry.second))) return false;
      play({.issue = entry.second, .failure = not_collected});
      return true;
    });
  }

  // An issue comes no later than one drain of the rings after its result. A reader that gives up on
  // spans calls this after each drain, or it would remember their results for ever.
  void forget_unmatched() { finished_earlier_ = std::exchange(finished_early_, {}); }

  void finish() {
    review_waiting([](const captured_gpu_span& /*span*/) { return false; });
  }

 private:
  static constexpr std::uint64_t latest_ns = std::uint64_t{1} << 62;

  bool is_defined(const span_issue_body& issue) const noexcept {
    return word::high_half(issue.id) < catalog_.info.threads.size() && issue.site != 0 &&
           std::max(issue.site, issue.queue_site) < catalog_.info.sites.size();
  }

  void note_name(const span_issue_body& issue) {
    const std::uint32_t name = catalog_.names_by_site()[issue.site];
    if (name >= span_names_.size()) span_names_.resize(std::size_t{name} + 1);
    span_names_[name] = true;
  }
  bool names_a_span(std::uint32_t name) const {
    return name < span_names_.size() && span_names_[name];
  }

  // Moves `rest` past the pass's counts.
  bool take_counts(const pass_words& pass, std::uint64_t set, word_view& rest) {
    counts_.clear();
    if (pass.known == 0) return pass.stored == 0;
    const auto& sets = catalog_.info.counter_sets;
    if (set >= sets.size() || (pass.stored & ~pass.known) != 0) return false;
    for (std::uint32_t at = 0; pass.known >> at != 0; ++at) {
      if ((pass.known >> at & 1) == 0) continue;
      const bool is_stored = (pass.stored >> at & 1) != 0;
      if (at >= sets[static_cast<std::size_t>(set)].size() || (is_stored && rest.size() == 0))
        return false;
      const double count = is_stored ? static_cast<double>(rest[0]) : 0;
      counts_.push_back({static_cast<std::uint32_t>(set), at, {count, quality::exact}});
      if (is_stored) rest = rest.from(1);
    }
    return true;
  }

  captured_gpu_span span_of(const span_issue_body& issue) {
    return {.thread = word::high_half(issue.id),
            .name = catalog_.names_by_site()[issue.site],
            .queue = catalog_.names_by_site()[issue.queue_site],
            .frame = issue.frame,
            .issued_ns = clock_.to_ns(catalog_.clock, issue.issued_ticks),
            .id = issue.id};
  }

  void play(const span_result_body& outcome, std::span<const captured_value> values = {}) {
    const auto has = [&](std::uint32_t flag) { return (outcome.flags & flag) != 0; };
    captured_gpu_span span = span_of(outcome.issue);
    span.whole_frame = has(span_flag::whole_frame);
    span.in_software = has(span_flag::in_software);
    span.is_wrapper = has(span_flag::wrapper | span_flag::whole_frame);
    span.may_hold_idle = has(span_flag::may_hold_idle);
    span.values = values;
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
  std::unordered_set<std::uint64_t> finished_earlier_;
  std::vector<bool> span_names_;  // By name.
  std::vector<captured_value> counts_;
};

}  // namespace gputap::inline v2::detail
