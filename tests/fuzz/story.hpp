// All that the reader tells of a capture, as a line for each thing. Times are in microseconds from
// 5 s, when the fixtures begin.
#pragma once

#include "commands.hpp"

#include <gputap/capture/reader.hpp>

#include <support/support.hpp>

namespace gputap::fuzz {

inline std::string fixture(std::string_view name) {
  const std::string bytes = test::read_file(detail::concat(GPUTAP_DATA, "/", name));
  REQUIRE_FALSE(bytes.empty());
  return bytes;
}

class story : public capture_visitor {
 public:
  static result<story> of(std::string_view bytes) {
    const result<capture> opened = capture::open(memory_file{bytes}.path());
    if (!opened) return opened.error();
    story told;
    told.info = opened->info();
    const result<std::vector<loss>> losses = opened->visit(told);
    if (!losses) return losses.error();
    for (const loss& one : *losses) {
      told.say("lost", one.count, to_string(one.item), to_string(one.cause));
    }
    return told;
  }

  capture_info info;
  std::string events;

  std::string definitions() const {
    story out;
    out.say("info", info.version, info.pid, info.process, info.simulated, info.started_unix_ns,
            info.processor, info.gpus, at(info.begin_ns), at(info.end_ns), info.frames_begun);
    out.say("names", detail::join(info.names, " "));
    for (const captured_thread& one : info.threads) out.say("thread", one.tid, one.name);
    for (const std::vector<counter_info>& set : info.counter_sets) {
      for (const counter_info& one : set) out.define(one);
    }
    for (const error& one : info.problems) out.say("problem", one.message());
    for (const captured_trigger& one : info.triggers) {
      out.say("trigger", to_string(one.kind), one.frame, at(one.time_ns), one.value, one.limit,
              one.counter);
    }
    return out.events;
  }

  // What format 2 says beyond format 1.
  std::string sites() const {
    story out;
    for (const captured_site& one : info.sites) {
      out.say("site", info.names[one.name], to_string(one.role), one.file, one.line);
    }
    return out.events;
  }
  std::string streams;
  std::string span_kinds;

  void frame_start(const captured_frame_start& one) {
    streams += detail::concat(to_string(one.stream_kind), " ", info.names[one.stream], ";");
    say("frame", one.frame, at(one.time_ns), one.times.running_ns, one.times.run_queue_ns);
  }
  void scope_end(const captured_scope& one) {
    constexpr std::array endings{"ended", "lost", "unfinished", "begun earlier"};
    say("scope", info.names[one.name], one.thread, one.depth, at(one.begin_ns), at(one.end_ns),
        endings.at(static_cast<std::size_t>(one.ending)), one.self_ns);
  }
  void measured(const captured_scope& scope, std::span<const captured_value> values) {
    for (const auto& [set, counter, one] : values) {
      say("measured", info.names[scope.name], set, counter, one.value, to_string(one.quality),
          one.resolution, one.begin, one.peak);
    }
  }
  void mark(const captured_point& one) { say("mark", info.names[one.name], at(one.time_ns)); }
  void plot(const captured_point& one) {
    say("plot", info.names[one.name], at(one.time_ns), one.value);
  }
  void gap(const captured_gap& one) { say("gap", at(one.begin_ns), at(one.end_ns), one.events); }
  void sampled(std::uint32_t set, std::span<const sample> samples) {
    for (const sample& one : samples) {
      say("sample", set, at(one.time_ns), one.known, one.value, one.peak_known, one.peak, one.gaps,
          one.saturations, one.estimates);
    }
  }
  void job(const gpu_job& one) {
    say("job", one.device, one.engine, one.tid, one.client_id, at(one.submit_ns), at(one.run_ns),
        at(one.start_ns), at(one.end_ns), one.estimated, one.own);
  }
  void jobs_lost(std::uint64_t time_ns) { say("jobs lost", at(time_ns)); }
  void client(const client_event& event) {
    const gpu_client& one = event.client;
    say("client", at(event.time_ns), event.arrived, one.driver, one.device, one.pci_address, one.id,
        one.user_pid, one.process, one.name, one.pids.size(), one.pids.back());
  }
  void usage(const usage_interval& all) {
    for (const client_usage& one : all.clients) {
      say("usage", at(all.begin_ns), at(all.end_ns), all.sees_all, one.device, one.engine,
          one.process, one.pid, one.client_id, one.own, one.busy_ns);
    }
  }
  void gpu_span(const captured_gpu_span& one) {
    span_kinds +=
        detail::concat(one.is_wrapper ? "wrapper" : "pass", one.may_hold_idle ? " idle;" : ";");
    if (one.failure) {
      return say("span", info.names[one.name], one.frame, at(one.issued_ns),
                 to_string(*one.failure));
    }
    say("span", info.names[one.name], one.frame, at(one.issued_ns), info.names[one.queue],
        at(one.begin_ns), at(one.end_ns), one.roughly_placed, one.whole_frame, one.in_software);
    say_counts(one);
  }
  void gpu_pass(const captured_gpu_pass& one) {
    say("pass", info.names[one.name], one.frame, info.names[one.queue], at(one.begin_ns),
        at(one.end_ns), info.names[one.parent], one.depth, one.is_group, one.is_named_by_app,
        one.roughly_placed, one.in_software, one.may_hold_idle);
    say_counts(one);
  }
  void one_shot(std::uint32_t set, const one_shot_trace& trace) {
    say("one-shot", set, trace.sequence, trace.frame, at(trace.begin_ns), at(trace.end_ns),
        to_string(trace.cut), trace.polls.size());
    for (const traced_batch& one : trace.batches) {
      const measurement cost = trace.cost(one);
      say("batch", one.name, one.tid, at(one.flagged_ns), at(one.begin_ns), at(one.end_ns),
          one.estimated, one.engine, one.overlapped_ns, cost.at(0).value, cost.at(1).value,
          cost.at(1).peak);
    }
    for (const gpu_job& one : trace.unflagged.value()) job(one);
  }

 private:
  static std::optional<std::uint64_t> at(std::optional<std::uint64_t> ns) {
    return ns ? std::optional{(*ns - 5'000'000'000) / 1000} : std::nullopt;
  }

  void say_counts(const captured_gpu_span& span) {
    for (const auto& [set, counter, one] : span.values)
      say("counted", set, counter, one.value, to_string(one.quality));
  }

  void define(const counter_info& one) {
    say("counter", one.device, one.name, one.unit, one.description, to_string(one.kind),
        to_string(one.counting), to_string(one.owner), to_string(one.disturbs), one.internal,
        one.simulated, one.precedence, one.scale, one.resolution, one.sample_period_ns, one.maximum,
        one.coarsest);
    for (const ratio_term& term : one.terms) {
      say("term", term.scale, term.numerators.at(0), term.denominators.size());
    }
  }

  void put(std::string_view text) { events.append(text).append("|"); }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  void put(Number number) {
    std::array<char, 32> digits{};
    std::to_chars(digits.begin(), digits.end(), +number);
    put(digits.data());
  }
  template <class Number>
  void put(const std::optional<Number>& number) {
    number ? put(*number) : put("-");
  }

  void say(const auto&... parts) {
    (put(parts), ...);
    events.back() = '\n';
  }
};

inline story told_by(std::string_view bytes) {
  result<story> told = story::of(bytes);
  if (!told) FAIL(told.error().message());
  CHECK_FALSE(told->info.damage);
  return *std::move(told);
}

}  // namespace gputap::fuzz
