// Turns the words of one ring back into its threads' scopes, marks and plots.
#pragma once

#include <gputap/capture/catalog.hpp>
#include <gputap/capture/ring_records.hpp>
#include <gputap/capture/scope_stack.hpp>
#include <gputap/capture/span_joiner.hpp>

namespace gputap::inline v2::detail {

template <class Visitor>
class ring_decoder {
 public:
  ring_decoder(const catalog& definitions, Visitor& visitor, std::vector<loss>& losses,
               span_joiner<Visitor>& spans) noexcept
      : catalog_{definitions},
        visitor_{visitor},
        losses_{losses},
        spans_{spans},
        stack_{visitor, losses} {}

  // The ring's next words; a record may straddle two calls. False when they make no sense.
  bool decode(word_view words) {
    if (has_thread_) names_ = catalog_.names_by_site();  // The catalog may have grown.
    if (!partial_.empty()) {
      const word_view so_far{partial_};
      const std::size_t missing = 1 + word::length_of(so_far[0]) - so_far.size();
      partial_ += words.part(0, std::min(missing, words.size())).bytes();
      if (words.size() < missing) return true;
      const word_view whole{partial_};
      if (!long_record(whole[0], whole.from(1))) return false;
      partial_.clear();
      words = words.from(missing);
    }
    for (std::size_t at = 0; at < words.size(); ++at) {
      const std::uint64_t next = words[at];
      if ((next & word::kind_mask) != word::long_record) [[likely]] {
        if constexpr (skims) {
          skim(next);
        } else {
          const bool is_leaf = at + 1 < words.size() && word::is_leaf(next, offset_, words[at + 1]);
          if (!(is_leaf ? leaf(next, words[++at]) : short_record(next))) return false;
        }
        continue;
      }
      const std::size_t length = word::length_of(next);
      if (length >= words.size() - at) {
        partial_ = words.from(at).bytes();
        break;
      }
      if (!long_record(next, words.part(at + 1, length))) return false;
      at += length;
    }
    return true;
  }

  void ended_elsewhere(std::uint32_t offset) { stack_.abandon(offset, now_ns_); }

  // Whatever is still open is unfinished.
  void finish() { stack_.finish(now_ns_); }

 private:
  static constexpr bool skims = std::derived_from<Visitor, skimming_visitor>;

  // Returns the offset of a record of that many words, and moves past it.
  std::uint32_t pass(std::size_t words) noexcept {
    return std::exchange(offset_,
                         offset_ + static_cast<std::uint32_t>(words * sizeof(std::uint64_t)));
  }

  // A thread's time never goes back, though it may move between cores whose counters differ a bit.
  void advance_to(std::uint64_t next) noexcept {
    const std::uint64_t ticks = word::from_halves(epoch_, word::high_half(next));
    now_ns_ = std::max(now_ns_, clock_.to_ns(catalog_.clock, ticks));
  }

  bool is_site(std::uint64_t site) const noexcept { return site != 0 && site < names_.size(); }

  scope_origin origin_of(std::uint32_t site) const noexcept {
    return {thread_, names_[site], site, is_wait(catalog_.info.sites[site].role)};
  }

  // Of the short records, only the end of a frame's scope matters to a skimming visitor. A scope
  // that begins a whole lap of the ring after the frame has the same offset, and so the same end.
  void skim(std::uint64_t next) {
    const std::uint32_t offset = pass(1);
    if (offset == frame_offset_ && (next & word::kind_mask) == word::begin) [[unlikely]] {
      if (open_at_frame_offset_ != 0) ++open_at_frame_offset_;
    } else if (word::low_half(next) == frame_offset_ + word::end) [[unlikely]] {
      if (open_at_frame_offset_ == 0) return;
      if (--open_at_frame_offset_ != 0) return;
      advance_to(next);
      visitor_.frame_scope_end(thread_, now_ns_);
    }
  }

  bool leaf(std::uint64_t begin, std::uint64_t end) {
    const std::uint32_t site = word::site_of(begin);
    if (!is_site(site) || !stack_.can_be_leaf(names_[site])) {
      return short_record(begin) && short_record(end);
    }
    pass(2);
    advance_to(begin);
    const std::uint64_t begin_ns = now_ns_;
    advance_to(end);
    stack_.leaf({thread_, names_[site], site}, begin_ns, now_ns_);
    return true;
  }

  bool short_record(std::uint64_t next) {
    const std::uint32_t offset = pass(1);
    advance_to(next);
    if ((next & word::kind_mask) == word::end) {
      stack_.end(word::low_half(next) - word::end, now_ns_);
      return true;
    }
    const std::uint32_t site = word::site_of(next);
    if (!is_site(site)) return false;
    if ((next & word::kind_mask) == word::begin) {
      stack_.begin(offset, origin_of(site), 0, now_ns_);
    } else {
      visitor_.mark(captured_point{thread_, names_[site], now_ns_});
    }
    return true;
  }

  bool long_record(std::uint64_t first, word_view body) {
    using enum word::record_type;
    const word::record_type type = word::type_of(first);
    const std::uint32_t offset = pass(1 + body.size());
    switch (type) {
      case sync: epoch_ = word::high_half(first); return true;
      case ring_offset: offset_ = word::high_half(first); return true;
      case thread: return body.size() != 0 && switch_thread(body[0]);
      case frame: return is_timed(first, body, 1) && begin_frame(offset, body.as<frame_body>());
      case frame_end: return is_timed(first, body, 2) && end_frame(body.as<frame_end_body>());
      case plot: return is_timed(first, body, 2) && plotted(body.as<plot_body>());
      case gap: return is_timed(first, body, 3) && lose(body.as<gap_body>());
      case measurement: return is_timed(first, body, 1) && (skims || measured(body));
      case resumed: return is_timed(first, body, 1) && (skims || resume(offset, body[0]));
      case gpu_issue: return is_timed(first, body, 4) && issued(body.as<span_issue_body>());
      case gpu_result: return is_timed(first, body, 7) && finished(body);
      case gpu_passes: return is_timed(first, body, 5) && spans_.passes(body);
      case speed_probe: return is_timed(first, body, 1) && probed(body.as<speed_probe_body>());
    }
    return true;  // A later version's.
  }

  // Moves on to the record's time. False if it has no thread, or fewer words than its kind needs.
  bool is_timed(std::uint64_t first, word_view body, std::size_t fewest_words) noexcept {
    advance_to(first);
    return has_thread_ && body.size() >= fewest_words;
  }

  bool end_frame([[maybe_unused]] const frame_end_body& body) {
    if constexpr (skims)
      visitor_.frame_end_times(thread_, {time_in(body.running), time_in(body.run_queue)});
    return true;
  }

  bool probed([[maybe_unused]] const speed_probe_body& probe) {
    if constexpr (skims) {
      const std::uint64_t begin_ns = clock_.to_ns(catalog_.clock, probe.begin_ticks);
      if (begin_ns < now_ns_) visitor_.speed_probe(begin_ns, now_ns_);
    }
    return true;
  }

  bool begin_frame(std::uint32_t offset, const frame_body& body) {
    if (body.number == 0 || body.stream_site >= names_.size()) return false;
    captured_frame_start start{thread_,
                               body.number,
                               now_ns_,
                               {time_in(body.running), time_in(body.run_queue)},
                               static_cast<frame_stream_kind>(body.stream_kind),
                               names_[body.stream_site]};
    if (catalog_.info.version == 1) format_1::upgrade(start);
    visitor_.frame_start(std::as_const(start));
    if constexpr (skims) {
      frame_offset_ = offset;
      open_at_frame_offset_ = 1;
    } else {
      stack_.begin(offset, {thread_, 0, 0}, body.number, now_ns_);
    }
    return true;
  }

  bool issued(const span_issue_body& issue) {
    if (!spans_.issued(issue)) return false;
    visitor_.detail_gpu_issue(thread_, issue.id, now_ns_);
    return true;
  }

  bool resume(std::uint32_t offset, std::uint64_t site) {
    if (site >= names_.size()) return false;
    stack_.resume(offset, origin_of(static_cast<std::uint32_t>(site)), now_ns_);
    return true;
  }

  bool switch_thread(std::uint64_t thread) {
    if (thread >= catalog_.info.threads.size()) return false;
    finish();
    thread_ = static_cast<std::uint32_t>(thread);
    has_thread_ = true;
    names_ = catalog_.names_by_site();
    open_at_frame_offset_ = 0;
    now_ns_ = 0;
    return true;
  }

  bool plotted(const plot_body& plot) {
    if (plot.site >= names_.size()) return false;
    visitor_.plot(
        captured_point{thread_, names_[static_cast<std::size_t>(plot.site)], now_ns_, plot.value});
    return true;
  }

  bool lose(const gap_body& gap) {
    stack_.gap(gap.ends, now_ns_);
    const std::uint64_t since_ns = std::min(clock_.to_ns(catalog_.clock, gap.since_ticks), now_ns_);
    visitor_.gap(captured_gap{thread_, since_ns, now_ns_, gap.events});
    return true;
  }

  bool take_values(std::uint32_t set, word_view rest) {
    constexpr std::size_t value_size = word_count<value_words>;
    if (set >= catalog_.info.counter_sets.size()) return false;
    const std::size_t counters = catalog_.info.counter_sets[set].size();
    if (rest.size() / value_size > counters) return false;
    values_.clear();
    for (; rest.size() >= value_size; rest = rest.from(value_size)) {
      const auto value = rest.as<value_words>();
      if (value.counter >= counters) return false;
      values_.push_back({set, value.counter, value.decode()});
    }
    return true;
  }

  bool finished(word_view body) {
    const word_view measure = body.from(word_count<span_result_body>);
    values_.clear();
    const bool has_values = measure.size() > word_count<value_words>;
    if (has_values && !take_values(word::low_half(measure[0]), measure.from(1))) return false;
    return spans_.finished(body.as<span_result_body>(), values_);
  }

  bool measured(word_view body) {
    const auto [set, scope_offset] = body.as<measurement_body>();
    if (!take_values(set, body.from(1))) return false;
    if (const captured_scope* const scope = stack_.unwind_to(scope_offset, now_ns_)) {
      visitor_.measured(*scope, std::span{std::as_const(values_)});
    } else {
      add_loss(losses_, {lost_item::measurement, loss_cause::not_nested, 1});
    }
    return true;
  }

  const catalog& catalog_;
  Visitor& visitor_;
  std::vector<loss>& losses_;
  span_joiner<Visitor>& spans_;
  scope_stack<Visitor> stack_;

  bool has_thread_ = false;
  std::uint32_t thread_ = 0;
  std::span<const std::uint32_t> names_;  // By site. Empty until the ring has named its thread.
  std::uint32_t epoch_ = 0;
  std::uint32_t offset_ = 0;
  std::uint64_t now_ns_ = 0;
  timebase::cursor clock_;

  std::uint32_t frame_offset_ = 0;  // These two are only for skimming.
  std::uint32_t open_at_frame_offset_ = 0;

  std::string partial_;  // The start of a record whose end is in a later chunk.
  std::vector<captured_value> values_;
};

}  // namespace gputap::inline v2::detail
