// Turns the words of one ring back into its threads' scopes, marks and plots.
#pragma once

#include <gputap/capture/encoding.hpp>
#include <gputap/capture/event_word.hpp>
#include <gputap/capture/scope_stack.hpp>
#include <gputap/capture/span_joiner.hpp>
#include <gputap/capture/timebase.hpp>

namespace gputap::inline v2::detail {

template <class Visitor>
class stream_decoder {
 public:
  stream_decoder(const capture_info& info, const timebase& clock, Visitor& visitor,
                 std::vector<loss>& losses, span_joiner<Visitor>& spans) noexcept
      : info_{info},
        clock_{clock},
        visitor_{visitor},
        losses_{losses},
        spans_{spans},
        stack_{visitor, losses} {}

  // The stream's next words; a record may straddle two calls. False when they make no sense.
  bool decode(std::span<const std::uint64_t> words) {
    if (!partial_.empty()) {
      const std::size_t missing = 1 + word::length_of(partial_[0]) - partial_.size();
      const std::span<const std::uint64_t> more = words.first(std::min(missing, words.size()));
      partial_.insert(partial_.end(), more.begin(), more.end());
      if (more.size() < missing) return true;
      if (!long_record(partial_[0], std::span{partial_}.subspan(1))) return false;
      partial_.clear();
      words = words.subspan(missing);
    }
    for (std::size_t at = 0; at < words.size(); ++at) {
      const std::uint64_t next = words[at];
      if ((next & word::kind_mask) != word::long_record) [[likely]] {
        if (skims) continue;
        const bool is_leaf = at + 1 < words.size() && word::is_leaf(next, place_, words[at + 1]);
        if (!(is_leaf ? leaf(next, words[++at]) : short_record(next))) return false;
        continue;
      }
      const std::size_t length = word::length_of(next);
      if (length >= words.size() - at) {
        partial_.assign(words.begin() + static_cast<std::ptrdiff_t>(at), words.end());
        break;
      }
      if (!long_record(next, words.subspan(at + 1, length))) return false;
      at += length;
    }
    return true;
  }

  void ended_elsewhere(std::uint32_t place) { stack_.abandon(place, now_ns_); }

  // Whatever is still open is unfinished.
  void finish() { stack_.finish(now_ns_); }

 private:
  static constexpr bool skims = std::derived_from<Visitor, skimming_visitor>;

  // Returns the place of a record of that many words, and moves past it.
  std::uint32_t pass(std::size_t words) noexcept {
    return std::exchange(place_,
                         place_ + static_cast<std::uint32_t>(words * sizeof(std::uint64_t)));
  }

  std::uint64_t to_ns(std::uint64_t ticks) noexcept {
    if (!segment_.holds(ticks)) [[unlikely]] {
      segment_ = clock_.around(ticks);
    }
    return segment_.to_ns(ticks);
  }

  // A thread's time never goes back, though it may move between cores whose counters differ a bit.
  void advance_to(std::uint64_t next) noexcept {
    now_ns_ = std::max(now_ns_, to_ns(word::from_halves(epoch_, word::high_half(next))));
  }

  bool leaf(std::uint64_t begin, std::uint64_t end) {
    const std::uint32_t name = word::name_of(begin);
    if (name == 0 || name >= usable_names_ || stack_.is_full())
      return short_record(begin) && short_record(end);
    pass(2);
    advance_to(begin);
    const std::uint64_t begin_ns = now_ns_;
    advance_to(end);
    stack_.leaf(thread_, name, begin_ns, now_ns_);
    return true;
  }

  bool short_record(std::uint64_t next) {
    const std::uint32_t place = pass(1);
    advance_to(next);
    if ((next & word::kind_mask) == word::end) {
      stack_.end(word::low_half(next) - word::end, now_ns_);
      return true;
    }
    const std::uint32_t name = word::name_of(next);
    if (name == 0 || name >= usable_names_) return false;
    if ((next & word::kind_mask) == word::begin) {
      stack_.begin(place, thread_, name, 0, now_ns_);
    } else {
      visitor_.mark(captured_point{thread_, name, now_ns_});
    }
    return true;
  }

  bool long_record(std::uint64_t first, std::span<const std::uint64_t> body) {
    using enum word::record_type;
    const word::record_type type = word::type_of(first);
    const std::uint32_t its_place = pass(1 + body.size());
    if (type == sync) epoch_ = word::high_half(first);
    if (type == place) place_ = word::high_half(first);
    if (type == sync || type == place || type > resumed) return true;  // Or a later version's.
    if (body.empty()) return false;
    if (type == thread) return switch_thread(body[0]);
    if (usable_names_ == 0) return false;
    advance_to(first);
    if (type == measurement) return skims || measured(body);
    if (type == resumed) return skims || resume(its_place, body[0]);
    if (type == gap) return lose(body);
    if (type == plot) return plotted(body);
    if (type == gpu_issue) return spans_.issued(body);
    if (type == gpu_result) return spans_.finished(body);
    if (body[0] == 0) return false;
    // Each time is stored as one more, so that 0 is unknown.
    const auto time_at = [&](std::size_t index) {
      return index < body.size() && body[index] != 0 ? std::optional{body[index] - 1}
                                                     : std::nullopt;
    };
    visitor_.frame_start(captured_frame_start{thread_, body[0], now_ns_, {time_at(1), time_at(2)}});
    if (!skims) stack_.begin(its_place, thread_, 0, body[0], now_ns_);
    return true;
  }

  bool resume(std::uint32_t place, std::uint64_t name) {
    if (name >= usable_names_) return false;
    stack_.resume(place, thread_, static_cast<std::uint32_t>(name), now_ns_);
    return true;
  }

  bool switch_thread(std::uint64_t thread) {
    if (thread >= info_.threads.size()) return false;
    finish();
    thread_ = static_cast<std::uint32_t>(thread);
    usable_names_ = info_.names.size();
    now_ns_ = 0;
    return true;
  }

  bool plotted(std::span<const std::uint64_t> body) {
    if (body.size() < 2 || body[0] >= usable_names_) return false;
    visitor_.plot(captured_point{thread_, static_cast<std::uint32_t>(body[0]), now_ns_,
                                 std::bit_cast<double>(body[1])});
    return true;
  }

  bool lose(std::span<const std::uint64_t> body) {
    if (body.size() < 3) return false;
    stack_.gap(body[2], now_ns_);
    visitor_.gap(captured_gap{thread_, std::min(to_ns(body[0]), now_ns_), now_ns_, body[1]});
    return true;
  }

  // The first word holds the scope's place and the counter set.
  bool measured(std::span<const std::uint64_t> body) {
    const auto set = static_cast<std::uint32_t>(body[0]);
    if (set >= info_.counter_sets.size()) return false;
    if ((body.size() - 1) / value_words::count > info_.counter_sets[set].size()) return false;
    values_.clear();
    for (auto rest = body.subspan(1); rest.size() >= value_words::count;
         rest = rest.subspan(value_words::count)) {
      std::array<std::uint64_t, value_words::count> raw{};
      std::copy_n(rest.begin(), raw.size(), raw.begin());
      const auto value = std::bit_cast<value_words>(raw);
      if (value.counter >= info_.counter_sets[set].size()) return false;
      values_.push_back({set, value.counter, value.decode()});
    }
    if (const captured_scope* const scope = stack_.unwind_to(word::high_half(body[0]), now_ns_)) {
      visitor_.measured(*scope, std::span{std::as_const(values_)});
    } else {
      add_loss(losses_, {lost_item::measurement, loss_cause::not_nested, 1});
    }
    return true;
  }

  const capture_info& info_;
  const timebase& clock_;
  Visitor& visitor_;
  std::vector<loss>& losses_;
  span_joiner<Visitor>& spans_;
  scope_stack<Visitor> stack_;

  std::uint32_t thread_ = 0;
  std::size_t usable_names_ = 0;  // None until the stream has said whose it is.
  std::uint32_t epoch_ = 0;
  std::uint32_t place_ = 0;
  std::uint64_t now_ns_ = 0;
  timebase::segment segment_;

  std::vector<std::uint64_t> partial_;
  std::vector<captured_value> values_;
};

}  // namespace gputap::inline v2::detail
