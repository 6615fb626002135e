// One source of each kind, which delivers whatever a test puts in its script.
#pragma once

#include <gputap/region.hpp>

#include <algorithm>
#include <memory>
#include <variant>
#include <vector>

namespace gputap::test {

inline constexpr std::uint32_t all_ones = 0xffff'ffff;

struct script {
  std::vector<counter_info> counters{};
  std::uint64_t now_ns = 1000;
  std::optional<error> refusal{};  // Makes `enable` fail.
  std::optional<error> failure{};  // Makes each read, dump or drain fail.

  std::vector<reading> readings{};     // By position in `counters`.
  std::vector<std::uint32_t> words{};  // Cleared by each dump.
  std::vector<std::variant<trace_record, trace_gap>> events{};

  std::vector<std::string> asked{};
  int leases = 0;
  int calls = 0;
};

inline std::shared_ptr<script> make_script(std::vector<counter_info> counters) {
  const std::size_t count = counters.size();
  return std::make_shared<script>(script{.counters = std::move(counters),
                                         .readings = std::vector<reading>(count, 0),
                                         .words = std::vector<std::uint32_t>(count)});
}

inline error failure(std::string operation) {
  return {std::make_error_code(std::errc::io_error), std::move(operation), "it broke", "Mend it"};
}

class scripted {
 public:
  explicit scripted(std::shared_ptr<script> plan) : plan_{std::move(plan)} {}
  scripted(scripted&&) = default;

  std::vector<counter_info> counters() const { return plan_->counters; }
  std::uint64_t now_ns() const { return plan_->now_ns; }

  result<lease> enable(const selection& wanted) {
    plan_->asked = wanted.names();
    if (plan_->refusal) return *plan_->refusal;
    std::vector<error> skipped;
    detail::picked_counters picked = detail::pick_counters(
        plan_->counters, wanted.empty()
                             ? std::vector<bool>(plan_->counters.size(), true)
                             : detail::match_selection(plan_->counters, wanted, skipped));
    origins_ = picked.origins;
    ++plan_->leases;
    return lease{picked.counters, [plan = plan_] { --plan->leases; }, skipped};
  }

 protected:
  result<> outcome() const {
    ++plan_->calls;
    return plan_->failure ? result<>{*plan_->failure} : result<>{};
  }

  std::shared_ptr<script> plan_;
  std::vector<std::size_t> origins_;
};

struct scripted_pmu : scripted {
  using scripted::scripted;

  result<> read(std::span<reading> out) {
    for (std::size_t i = 0; i < out.size() && !plan_->failure; ++i) {
      out[i] = plan_->readings[origins_[i]];
    }
    return outcome();
  }
};

// A failed dump loses its counts, as an interrupted one does.
struct scripted_dump : scripted {
  using scripted::scripted;

  result<> dump(std::span<std::uint32_t> out) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = plan_->words[origins_[i]];
    std::ranges::fill(plan_->words, 0);
    return outcome();
  }
};

// A record's type is a position in the script's counters, and its `tid` carries any value.
struct scripted_stream : scripted {
  using scripted::scripted;

  result<> drain(auto& sink) {
    for (const auto& event : std::exchange(plan_->events, {})) {
      if (const trace_gap* lost = std::get_if<trace_gap>(&event)) {
        sink.gap(*lost);
        continue;
      }
      trace_record record = std::get<trace_record>(event);
      const auto enabled = std::ranges::find(origins_, record.type);
      record.type = static_cast<std::uint32_t>(enabled - origins_.begin());
      sink.record(record);  // Past the end if it is not enabled, which the adapter must ignore.
    }
    return outcome();
  }
};

// The gauge "level", from the events "set". It is unknown until the first, and again after a gap.
class level_reducer {
 public:
  static selection events(std::span<const counter_info> /*available*/) { return {"set"}; }

  result<std::vector<counter_info>> bind(std::span<const counter_info> /*enabled*/,
                                         std::span<const event_type> types) {
    const auto found = std::ranges::find(types, "set", &event_type::name);
    if (found == types.end()) {
      error unbound = failure("bind level");
      unbound.counter = "level";
      return unbound;
    }
    type_ = static_cast<std::uint32_t>(found - types.begin());
    return std::vector<counter_info>{{.name = "level", .kind = counter_kind::gauge}};
  }

  void record(const trace_record& event) {
    if (event.type != type_) return;
    now_.value = static_cast<std::uint64_t>(event.tid);
    now_.quality = quality::exact;
    now_.peak = std::max(now_.peak, now_.value);
  }
  void gap(const trace_gap& /*lost*/) {
    now_.quality = quality::unknown;
    now_.gap = true;
  }
  void read(std::span<reading> out) {
    now_.peak_known = now_.quality == quality::exact;
    out[0] = now_;
    now_.peak = now_.value;
    now_.gap = false;
  }

 private:
  std::uint32_t type_ = 0;
  reading now_;
};

static_assert(pmu_event_source<scripted_pmu> && !perfcnt_dump_source<scripted_pmu>);
static_assert(perfcnt_dump_source<scripted_dump> && !tracepoint_stream_source<scripted_dump>);
static_assert(tracepoint_stream_source<scripted_stream> && !pmu_event_source<scripted_stream>);
static_assert(!counter_source<scripted_pmu> && stream_reducer<level_reducer>);

}  // namespace gputap::test
