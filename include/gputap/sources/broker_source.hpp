// Privileged and exclusive GPU counters and events, read through `gputap serve`.
//
//   auto counters = gputap::select(gputap::broker_source{}, {"gpu.busy", "mali/triangles"});
//   auto jobs = gputap::reduce(gputap::broker_stream{}, gputap::gpu_jobs{});
//
// A call waits for the broker, for up to 3 s. While the broker is away, values are unknown; both
// sources reconnect by themselves, and a window that spans the break is unknown.
#pragma once

#include <gputap/core/select.hpp>
#include <gputap/sources/broker/monitor.hpp>

namespace gputap::inline v2 {

// Members are only ever appended.
struct broker_options {
  std::string socket{};  // The default is $GPUTAP_BROKER, or else /run/gputap/broker.sock.
};

namespace detail::broker {

inline std::string socket_for(const broker_options& options) {
  return options.socket.empty() ? socket_from_environment() : options.socket;
}

// The broker takes whole names only.
inline std::vector<std::string> names_matching(std::span<const counter_info> offered,
                                               const selection& wanted) {
  std::vector<error> unmatched;
  std::vector<std::string> names =
      public_names(pick_counters(offered, match_selection(offered, wanted, unmatched)).counters);
  sort_names(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace detail::broker

// The GPU's counters of `perf_pmu`, and the named ones of `panfrost_perfcnt`. The defaults are
// those of `perf_pmu`. For one thread at a time. A read is one round trip for each of the two.
class broker_source {
 public:
  explicit broker_source(const broker_options& options = {})
      : socket_{detail::broker::socket_for(options)} {}

  broker_source(broker_source&&) noexcept = default;
  broker_source& operator=(broker_source&&) noexcept = default;
  ~broker_source() = default;

  // Empty where the broker cannot be reached; `enable` says why.
  std::vector<counter_info> counters() const {
    std::vector<counter_info> all;
    for (const service which : services) {
      const auto offered = detail::broker::list(socket_, which);
      if (!offered) break;
      detail::append_counters(all, *offered);
    }
    return all;
  }

  // One lease at a time.
  result<lease> enable(const selection& wanted) {
    if (monitors_ != nullptr && !monitors_->empty()) {
      return detail::lease_is_held("enable the broker's counters");
    }
    auto opened = std::make_shared<std::vector<monitor>>();
    std::vector<counter_info> enabled;
    std::vector<error> skipped;
    const auto open = [&](service which, std::vector<std::string> names) {
      result<monitor> made = monitor::open(socket_, which, std::move(names));
      if (!made) return skipped.push_back(made.error());
      const detail::broker::grant& granted = made->granted();
      skipped.insert(skipped.end(), granted.skipped.begin(), granted.skipped.end());
      detail::append_counters(enabled, granted.counters);
      if (!granted.counters.empty()) opened->push_back(*std::move(made));
    };
    if (wanted.empty()) {
      open(service::pmu, {});
    } else {
      std::vector<counter_info> all;
      for (const service which : services) {
        const auto offered = detail::broker::list(socket_, which);
        if (!offered) return offered.error();
        detail::append_counters(all, *offered);
        std::vector<std::string> names = detail::broker::names_matching(*offered, wanted);
        if (!names.empty()) open(which, std::move(names));
      }
      detail::match_selection(all, wanted, skipped);
    }
    if (enabled.empty()) return detail::nothing_enabled(std::move(skipped));
    monitors_ = opened;
    return lease{std::move(enabled), [opened] { opened->clear(); }, std::move(skipped)};
  }

  result<> read(std::span<reading> out) {
    result<> outcome;
    answers_.clear();
    if (monitors_ == nullptr) return outcome;
    std::size_t first = 0;
    for (monitor& each : *monitors_) {
      const std::size_t count = each.granted().counters.size();
      if (out.size() < first + count) return detail::span_is_short("read the broker's counters");
      if (result<> got = read_one(each, out.subspan(first, count), first); !got)
        outcome = std::move(got);
      first += count;
    }
    return outcome;
  }

 private:
  using monitor = detail::broker::monitor;
  using service = detail::broker::service;
  static constexpr std::array services{service::pmu, service::perfcnt};

  template <pmu_event_source>
  friend class detail::pmu_adapter;

  struct dated_answer {
    std::size_t first;  // Of the counters that it is for.
    std::size_t count;
    std::uint64_t time_ns;
  };

  // Gives each sample the time at which the broker read its hardware, which a late reply does not
  // change. Returns the first.
  std::optional<std::uint64_t> detail_date(std::span<sample> out) const {
    for (const dated_answer& answer : answers_) {
      for (sample& one : out.subspan(answer.first, answer.count)) one.time_ns = answer.time_ns;
    }
    return answers_.empty() ? std::nullopt : std::optional{answers_[0].time_ns};
  }

  result<> read_one(monitor& from, std::span<reading> out, std::size_t first) {
    const result<detail::broker::answer> given = from.read();
    if (!given) return given.error();
    const bool is_complete = detail::broker::decode_readings(given->body, out);
    if (from.take_gap() || !is_complete) {
      for (reading& one : out) one.gap = true;
    }
    if (!is_complete) return detail::broker::protocol_error("its answer lacks some counters");
    answers_.push_back({first, out.size(), given->time_ns});
    return given->problems.empty() ? result<>{} : given->problems.front();
  }

  std::string socket_;
  std::shared_ptr<std::vector<monitor>> monitors_;  // The lease empties it.
  std::vector<dated_answer> answers_;               // Of the latest read.
};

// The events of `tracefs_stream` that `gpu_jobs` and `gpu_memory` read, with only the fields that
// those need. The defaults are all of them. An address is replaced by a number that stands for it.
// Unless the broker shares them, other users' jobs have no thread or client, and their memory is
// left out.
class broker_stream {
 public:
  explicit broker_stream(const broker_options& options = {})
      : socket_{detail::broker::socket_for(options)} {}

  broker_stream(broker_stream&&) noexcept = default;
  broker_stream& operator=(broker_stream&&) noexcept = default;
  ~broker_stream() = default;

  // Empty where the broker cannot be reached; `enable` says why.
  std::vector<counter_info> counters() const {
    auto offered = detail::broker::list(socket_, detail::broker::service::events);
    return offered ? *std::move(offered) : std::vector<counter_info>{};
  }

  // One lease at a time.
  result<lease> enable(const selection& wanted) {
    if (current() != nullptr) return detail::lease_is_held("enable the broker's events");
    const auto offered = detail::broker::list(socket_, detail::broker::service::events);
    if (!offered) return offered.error();
    const selection chosen = wanted.empty() ? selection{"*"} : wanted;
    std::vector<error> skipped;
    detail::match_selection(*offered, chosen, skipped);
    for (error& missing : skipped) missing.cause = "the broker offers no such event";
    std::vector<std::string> names = detail::broker::names_matching(*offered, chosen);
    if (names.empty()) return detail::nothing_enabled(std::move(skipped));
    result<monitor> made =
        monitor::open(socket_, detail::broker::service::events, std::move(names));
    if (!made) return made.error();
    const detail::broker::grant granted = made->granted();
    if (granted.types.size() != granted.counters.size()) {
      return detail::broker::protocol_error("it does not describe each event");
    }
    skipped.insert(skipped.end(), granted.skipped.begin(), granted.skipped.end());
    slot_ = std::make_shared<std::unique_ptr<monitor>>(std::make_unique<monitor>(*std::move(made)));
    return lease{granted.counters, [slot = slot_] { slot->reset(); }, std::move(skipped)};
  }

  // In the order of the lease's counters.
  std::span<const event_type> event_types() const noexcept {
    return current() == nullptr ? std::span<const event_type>{} : current()->granted().types;
  }

  template <class Sink>
  result<> drain(Sink& sink) {
    monitor* const from = current();
    if (from == nullptr) return {};
    const result<detail::broker::answer> given = from->read();
    if (!given) return given.error();
    // After a reconnection, the first answer's events are older than the gap that is reported now.
    // They are dropped, so that the sink still sees everything in time order.
    if (from->take_gap()) {
      sink.gap(trace_gap{.time_ns = given->time_ns});
    } else if (!detail::broker::decode_events(given->body, event_types().size(), sink)) {
      sink.gap(trace_gap{.time_ns = given->time_ns});
      return detail::broker::protocol_error("an event in its answer is malformed");
    }
    return given->problems.empty() ? result<>{} : given->problems.front();
  }

 private:
  using monitor = detail::broker::monitor;

  monitor* current() const noexcept { return slot_ == nullptr ? nullptr : slot_->get(); }

  std::string socket_;
  std::shared_ptr<std::unique_ptr<monitor>> slot_;  // The lease empties it.
};

static_assert(pmu_event_source<broker_source>);
static_assert(tracepoint_stream_source<broker_stream>);

}  // namespace gputap::inline v2
