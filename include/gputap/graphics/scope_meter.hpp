// Measured GPU scopes, whichever API they are in: each rides with one of a timer's scopes, and its
// measurement goes to the app and into the capture once both its times and its counts are in.
#pragma once

#include <gputap/graphics/query_chains.hpp>
#include <gputap/record/scopes/measured_span.hpp>

#include <bit>
#include <deque>

namespace gputap::inline v2::detail {

// A counter source whose two snapshots the GPU has taken already.
template <class Total>
struct finished_counts {
  const std::shared_ptr<const counter_layout>& counters;
  std::uint64_t length_ns;
  Total total;  // Gives a counter's sample at the end.
  bool has_begun = false;

  const std::shared_ptr<const counter_layout>& layout() const { return counters; }
  static std::vector<error> problems() { return {}; }
  std::uint64_t now_ns() const { return has_begun ? length_ns : 0; }

  std::uint64_t snapshot(std::span<sample> out, std::span<const sample> /*since*/) {
    const std::uint64_t time_ns = now_ns();
    for (std::size_t i = 0; i < out.size(); ++i) {
      const counter_kind kind = counters->counters[i].kind;
      out[i] = has_begun ? total(i, kind) : sample{.known = kind == counter_kind::total};
      out[i].time_ns = time_ns;
    }
    has_begun = true;
    return time_ns;
  }
};

// Not thread-safe.
template <class Source, class... Commands>
class scope_meter final : public span_rider {
 public:
  using stream = std::tuple<Commands...>;

  // With a timer that does not work, the source is never opened.
  scope_meter(Source source, const result<>& timer, std::uint32_t slots, std::uint32_t max_views)
      : source_{std::move(source)},
        layout_{open(timer, {queries_for_each_scope * slots, max_views})},
        set_{encode_counters(layout_->counters)},
        unknown_{measurement_access::unknown(*layout_)},
        chains_{source_, slots, queries_for_each_scope * slots, layout_->counters.size()},
        scopes_(slots) {}
  scope_meter(const scope_meter&) = delete;
  scope_meter& operator=(const scope_meter&) = delete;
  ~scope_meter() = default;

  void close() {
    if constexpr (requires { source_.close(); }) {
      if (status_) source_.close();
    }
  }

  const result<>& status() const noexcept { return status_; }
  std::uint64_t missed() const noexcept { return missed_; }

  // Follows the begin of a timer that works. With no `timed`, that had no slot.
  measured_scope_id begin(const stream& where, gpu_scope_id timed, std::string_view name,
                          frame_id frame) {
    if (!status_) report_once();
    if (!timed || !has_room_for(timed.slot)) {
      deliver([&] {
        return gpu_measurement{std::string{name}, frame, unknown_,
                               gpu_span_failure::out_of_queries};
      });
      return {timed};
    }
    scope& begun = scopes_[timed.slot];
    begun.frame = frame;
    begun.serial = timed.serial;
    if (!ran_without_throwing([&] { begun.name = name; })) begun.name.clear();
    begun.is_waiting = true;
    if (status_) chains_.begin(where, timed.slot);
    return {timed};
  }

  // Precedes the timer's end, so that the timestamp is behind the query.
  void end(measured_scope_id id) {
    const auto [slot, serial] = id.detail;
    if (id.detail && slot < scopes_.size() && scopes_[slot].serial == serial) chains_.end(slot);
  }

  void pause(const stream& where) { chains_.pause(where); }
  void resume(const stream& where) { chains_.resume(where); }

  // `collect` has the timer look for results.
  template <class Collect>
  std::optional<gpu_measurement> poll(Collect collect) {
    if (done_.empty()) collect();
    if (done_.empty()) return std::nullopt;
    std::optional<gpu_measurement> oldest{std::move(done_.front())};
    done_.pop_front();
    return oldest;
  }

  // For the tracker, from here on.
  bool is_ready(std::uint32_t slot) noexcept override {
    bool has_answer = true;  // With no memory, the answer is "unknown".
    if (is_waiting(slot)) ran_without_throwing([&] { has_answer = chains_.read(slot); });
    return has_answer;
  }

  void finish(std::uint32_t slot, gpu_span& span, const span_result& outcome) noexcept override {
    if (!is_waiting(slot)) return;
    scopes_[slot].is_waiting = false;
    if (!deliver([&] { return measurement_of(slot, outcome); }) || outcome.failure != 0) return;
    const measurement& cost = done_.back().cost;
    finish_measured_span(span, outcome, set_, [&](auto add) {
      for (std::uint32_t i = 0; i < cost.counters().size(); ++i) {
        if (is_shown(cost.counters(), i)) add(i, cost.at(i));
      }
    });
  }

  void release(std::uint32_t slot) noexcept override {
    if (slot >= scopes_.size()) return;
    scopes_[slot].serial = 0;
    chains_.release(slot);
  }

 private:
  // One begins at its begin, and one at its end for the scopes around it.
  static constexpr std::uint32_t queries_for_each_scope = 2;

  struct scope {
    std::string name;
    frame_id frame;
    std::uint32_t serial = 0;
    bool is_waiting = false;  // It has not been delivered.
  };

  // The timer may have grown. The source's queries stay as many as they were.
  bool has_room_for(std::uint32_t slot) noexcept {
    return slot < scopes_.size() || ran_without_throwing([&] {
             chains_.grow(std::bit_ceil(slot + 1));
             scopes_.resize(std::bit_ceil(slot + 1));
           });
  }

  bool is_waiting(std::uint32_t slot) const noexcept {
    return slot < scopes_.size() && scopes_[slot].is_waiting;
  }

  std::shared_ptr<const counter_layout> open(const result<>& timer,
                                             const gpu_query_request& request) {
    result<std::vector<counter_info>> opened =
        timer ? source_.open(request) : result<std::vector<counter_info>>{timer};
    counter_layout layout;
    if (opened) {
      layout.counters = *std::move(opened);
    } else {
      status_ = opened.detail_status();
      layout.skipped.push_back(opened.error());
    }
    return std::make_shared<const counter_layout>(std::move(layout));
  }

  gpu_measurement measurement_of(std::uint32_t slot, const span_result& outcome) {
    gpu_measurement made{scopes_[slot].name, scopes_[slot].frame};
    if (outcome.failure != 0) {
      made.cost = unknown_;
      made.failure = static_cast<gpu_span_failure>(outcome.failure - 1);
      return made;
    }
    const auto total = [&](std::size_t counter, counter_kind kind) {
      return chains_.total(slot, counter, kind);
    };
    finished_counts<decltype(total)> counts{layout_, outcome.end_ns - outcome.begin_ns, total};
    region{counts, made.cost}.end();
    made.why_incomplete = chains_.why_incomplete(slot);
    return made;
  }

  // An app that wants only the capture never polls, so the oldest make room.
  template <class Make>
  bool deliver(Make make) noexcept {
    if (done_.size() == scopes_.size()) {
      done_.pop_front();
      ++missed_;
    }
    const bool is_kept = ran_without_throwing([&] { done_.push_back(make()); });
    if (!is_kept) ++missed_;
    return is_kept;
  }

  GPUTAP_DETAIL_LOCAL void report_once() noexcept {
    const std::uint64_t session = current_session();
    if (std::exchange(reported_session_, session) != session) report_problem(status_.error());
  }

  Source source_;
  result<> status_;
  std::shared_ptr<const counter_layout> layout_;
  std::string set_;  // The counters, encoded as in a capture.
  measurement unknown_;
  query_chains<Source, Commands...> chains_;
  std::vector<scope> scopes_;
  std::deque<gpu_measurement> done_;
  std::uint64_t missed_ = 0;
  std::uint64_t reported_session_ = session_state::idle;
};

// Ends a meter's scope at the end of a block.
template <class Meter>
class metered_scope {
 public:
  template <class... Arguments>
  explicit metered_scope(Meter& meter, Arguments... arguments)
      : meter_{meter}, id_{meter.begin(arguments...)} {}
  metered_scope(const metered_scope&) = delete;
  metered_scope& operator=(const metered_scope&) = delete;
  ~metered_scope() { meter_.end(id_); }

 private:
  Meter& meter_;
  measured_scope_id id_;
};

}  // namespace gputap::inline v2::detail

#define GPUTAP_DETAIL_METERED_SCOPE(n, name, ...) \
  GPUTAP_DETAIL_SCOPE(n, name);                   \
  const ::gputap::detail::metered_scope gputap_metered_scope_##n(__VA_ARGS__, name)
