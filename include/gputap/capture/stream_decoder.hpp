// Turns the words of one ring back into its threads' scopes, marks and plots.
#pragma once

#include <gputap/capture/encoding.hpp>
#include <gputap/capture/event_word.hpp>
#include <gputap/capture/timebase.hpp>

namespace gputap::inline v1::detail {

template <class Visitor>
class stream_decoder {
 public:
  stream_decoder(const capture_info& info, const timebase& clock, Visitor& visitor,
                 std::vector<loss>& losses) noexcept
      : info_{info}, clock_{clock}, visitor_{visitor}, losses_{losses} {}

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
        if (!short_record(next)) return false;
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

  // Whatever is still open is unfinished.
  void finish() {
    while (!stack_.empty()) pop(scope_ending::unfinished);
  }

 private:
  // Bounds memory and the search for a begin. Only scopes that never end pile up this high.
  static constexpr std::size_t deepest = 65'536;

  struct open_scope {
    captured_scope scope;
    std::uint64_t children_ns = 0;
    bool nothing_lost = true;
  };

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

  bool short_record(std::uint64_t next) {
    const std::uint32_t name = word::name_of(next);
    if (name >= usable_names_) return false;
    advance_to(next);
    if ((next & word::kind_mask) == word::end) {
      end(name);
      return true;
    }
    if (name == 0) return false;
    if ((next & word::kind_mask) == word::begin) {
      push(name, 0);
    } else {
      visitor_.mark(captured_point{thread_, name, now_ns_});
    }
    return true;
  }

  bool long_record(std::uint64_t first, std::span<const std::uint64_t> body) {
    using enum word::record_type;
    const word::record_type type = word::type_of(first);
    if (type > measurement) return true;  // From a later version.
    if (type == sync) {
      epoch_ = word::high_half(first);
      return true;
    }
    if (body.empty()) return false;
    if (type == thread) return switch_thread(body[0]);
    if (usable_names_ == 0) return false;
    advance_to(first);
    if (type == measurement) return measured(body);
    if (type == gap) return lose(body);
    if (type == plot) return plotted(body);
    if (body[0] == 0) return false;
    push(0, body[0]);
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
    for (std::uint64_t ends = body[2]; ends != 0 && !stack_.empty(); --ends) {
      pop_lost(loss_cause::ring_full);
    }
    // A dropped scope was inside the innermost one that is still open.
    if (!stack_.empty()) stack_.back().nothing_lost = false;
    visitor_.gap(captured_gap{thread_, std::min(to_ns(body[0]), now_ns_), now_ns_, body[1]});
    return true;
  }

  // The first word holds the scope's name and the counter set.
  bool measured(std::span<const std::uint64_t> body) {
    const auto set = static_cast<std::uint32_t>(body[0]);
    if (set >= info_.counter_sets.size()) return false;
    values_.clear();
    for (auto rest = body.subspan(1); rest.size() >= value_words::count;
         rest = rest.subspan(value_words::count)) {
      std::array<std::uint64_t, value_words::count> raw{};
      std::copy_n(rest.begin(), raw.size(), raw.begin());
      const auto value = std::bit_cast<value_words>(raw);
      if (value.counter >= info_.counter_sets[set].size()) return false;
      values_.push_back({set, value.counter, value.decode()});
    }
    if (unwind_to(static_cast<std::uint32_t>(body[0] >> 32))) {
      visitor_.measured(std::as_const(stack_.back().scope), std::span{std::as_const(values_)});
    } else {
      add_loss(losses_, {lost_item::measurement, loss_cause::not_nested, 1});
    }
    return true;
  }

  void push(std::uint32_t name, std::uint64_t frame) {
    if (stack_.size() == deepest) [[unlikely]] {
      while (!stack_.empty()) pop_lost(loss_cause::not_nested);
    }
    const auto depth = static_cast<std::uint32_t>(stack_.size());
    // Filled in place: copying a temporary loads wide what was just stored narrow, which stalls.
    captured_scope& scope = stack_.emplace_back().scope;
    scope.thread = thread_;
    scope.name = name;
    scope.depth = depth;
    scope.frame = frame;
    scope.begin_ns = now_ns_;
    visitor_.scope_begin(std::as_const(scope));
  }

  // An end with no begin belongs to a scope that was already counted as lost.
  void end(std::uint32_t name) {
    if ((!stack_.empty() && stack_.back().scope.name == name) || unwind_to(name)) {
      pop(scope_ending::ended);
    }
  }

  // Makes the innermost open scope of that name the top one, if there is any.
  bool unwind_to(std::uint32_t name) {
    const auto named = [&](const open_scope& open) { return open.scope.name == name; };
    if (std::none_of(stack_.rbegin(), stack_.rend(), named)) return false;
    while (!named(stack_.back())) pop_lost(loss_cause::not_nested);
    return true;
  }

  void pop_lost(loss_cause cause) {
    const lost_item item = stack_.back().scope.frame != 0 ? lost_item::frame : lost_item::scope;
    add_loss(losses_, {item, cause, 1});
    pop(scope_ending::lost);
  }

  void pop(scope_ending ending) {
    open_scope& top = stack_.back();
    const std::uint64_t length = now_ns_ - top.scope.begin_ns;
    const bool ended = ending == scope_ending::ended;
    top.scope.end_ns = now_ns_;
    top.scope.ending = ending;
    if (ended && top.nothing_lost) top.scope.self_ns = length - top.children_ns;
    visitor_.scope_end(std::as_const(top.scope));
    stack_.pop_back();
    if (stack_.empty()) return;
    stack_.back().children_ns += length;
    stack_.back().nothing_lost &= ended;
  }

  const capture_info& info_;
  const timebase& clock_;
  Visitor& visitor_;
  std::vector<loss>& losses_;

  std::uint32_t thread_ = 0;
  std::size_t usable_names_ = 0;  // None until the stream has said whose it is.
  std::uint32_t epoch_ = 0;
  std::uint64_t now_ns_ = 0;
  timebase::segment segment_;
  std::vector<open_scope> stack_;
  std::vector<std::uint64_t> partial_;
  std::vector<captured_value> values_;
};

}  // namespace gputap::inline v1::detail
