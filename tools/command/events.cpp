// gputap events: the kernel's tracepoints, decoded, as they come.
#include "events/lines.hpp"
#include "kernel_choice.hpp"
#include "option_values.hpp"
#include "output.hpp"
#include "stop_signals.hpp"
#include "subcommands.hpp"

#include <gputap/sources/broker/fallback.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <iostream>

namespace gputap::command {
namespace {

using trace_stream = tracefs_stream<any_kernel>;

constexpr std::uint64_t read_period_ns = 20'000'000;

struct limits {
  std::uint64_t count = UINT64_MAX;
  std::uint64_t duration_ns = UINT64_MAX;
};

class printer {
 public:
  printer(std::ostream& out, line_style style, std::span<const event_type> types, limits most)
      : out_{out}, style_{style}, types_{types}, left_{most} {}

  // Without this call, the duration counts from the first event.
  void start(std::uint64_t time_ns) { begin_ns_ = time_ns; }

  void record(const trace_record& event) {
    if (begin_ns_ == not_begun) begin_ns_ = event.time_ns;
    if (!wants(event.time_ns)) return;
    --left_.count;
    out_ << event_line(style_, types_[event.type], event);
  }

  void gap(const trace_gap& lost) {
    if (wants(lost.time_ns)) out_ << gap_line(style_, lost);
  }

  std::uint64_t time_left_ns(std::uint64_t time_ns) const {
    const std::uint64_t passed_ns = time_ns - std::min(time_ns, begin_ns_);
    return left_.duration_ns - std::min(left_.duration_ns, passed_ns);
  }

  bool wants(std::uint64_t time_ns) const {
    return left_.count != 0 && time_left_ns(time_ns) != 0 && out_.good();
  }

 private:
  static constexpr std::uint64_t not_begun = UINT64_MAX;

  std::ostream& out_;
  line_style style_;
  std::span<const event_type> types_;
  limits left_;
  std::uint64_t begin_ns_ = not_begun;
};

// The stream's own defaults, and the job events of a driver that does not use the DRM scheduler.
selection gpu_events(const trace_stream& source) {
  const std::vector<counter_info> all = source.counters();
  const std::vector<std::string> job_events = gpu_jobs::events(all).names();
  std::vector<std::string> names;
  for (const counter_info& event : all) {
    if (event.name.starts_with("gpu_scheduler/") || event.name.starts_with("gpu_mem/") ||
        std::ranges::count(job_events, event.name) != 0) {
      names.push_back(event.name);
    }
  }
  return names;
}

class events final : public subcommand {
 public:
  description describe() override {
    description described{
        "events",
        "Print the kernel's GPU tracepoints as they fire",
        {{"-e,--event", &names_,
          "Print this tracepoint, written as SYSTEM/EVENT, in which * matches any text (default: "
          "those for GPU jobs and GPU memory). May be repeated",
          "EVENT"},
         {"--json", &json_, "Print each event as one line of JSON"},
         {"-n,--count", &count_, "Stop after this many events", "COUNT"},
         {"--duration", &duration_, "Stop after this long", "TIME"}},
        {{"Print two seconds of the GPU scheduler's events, as root or with `gputap serve` running",
          "gputap events -e 'gpu_scheduler/*' --duration 2s"},
         {"Try it on a simulated GPU", "gputap events --mock game -n 20"}}};
    machine_.add_arguments(described.arguments);
    return described;
  }

  result<int> run() override {
    output out = output::standard();
    if (const result<> open = out.status(); !open) return open.error();
    const result<limits> most = read_limits();
    if (!most) return most.error();
    const result<chosen_kernel> chosen = machine_.open();
    if (!chosen) return chosen.error();
    const any_kernel& kernel = chosen->kernel;
    // A replay has nothing to tidy up, so signals may end it as they do any other tool.
    if (!kernel.replays()) catch_stop_signals();

    trace_stream source{kernel};
    const result<lease> enabled = enable(source, kernel);
    if (enabled) return print(source, *enabled, kernel, *most, out);
    if (!detail::broker::may_ask(kernel)) return enabled.error();
    broker_stream shared;
    const result<lease> granted = unless_empty(shared.enable(names_));
    if (granted) return print(shared, *granted, kernel, *most, out);
    print_warning(granted.error());
    return enabled.error();
  }

 private:
  template <class Stream>
  result<int> print(Stream& source, const lease& enabled, const any_kernel& kernel, limits most,
                    output& out) const {
    if (enabled.counters().front().simulated)
      (json_ ? std::cerr : out.stream()) << simulated_notice;
    printer lines{out.stream(), json_ ? line_style::json : line_style::text, source.event_types(),
                  most};
    if (!kernel.replays()) lines.start(kernel.now_ns());
    result<> before;
    for (bool last = false; !last;) {
      const std::uint64_t now_ns = kernel.now_ns();
      last = kernel.replays() || stop_requested();
      const result<> drained = source.drain(lines);
      out.stream().flush();
      if (!drained && (before || before.error() != drained.error())) print_warning(drained.error());
      before = drained;
      last = last || !lines.wants(now_ns);
      const std::uint64_t wait_ns = std::min(read_period_ns, lines.time_left_ns(now_ns));
      if (!last) wait_unless_stopped(std::chrono::nanoseconds{wait_ns});
    }
    const result<> written = out.commit();
    if (written) return exit_success;
    const std::error_code why = written.error().code;
    if (stop_requested() && (why == std::errc::broken_pipe || why == std::errc::interrupted)) {
      return exit_success;
    }
    return written.error();
  }

  result<limits> read_limits() const {
    limits most;
    if (count_) {
      const result<std::uint64_t> count = parse_count("--count", *count_);
      if (!count) return count.error();
      most.count = *count;
    }
    if (duration_) {
      const result<std::chrono::nanoseconds> length = parse_duration("--duration", *duration_);
      if (!length) return length.error();
      most.duration_ns = static_cast<std::uint64_t>(length->count());
    }
    return most;
  }

  result<lease> enable(trace_stream& source, const any_kernel& kernel) const {
    if (kernel.replays() && source.counters().empty()) {
      return detail::make_error(std::errc::no_such_file_or_directory, "replay the snapshot",
                                "it has no events under sys/kernel/tracing/events",
                                "Give the folder that holds `sys/`");
    }
    return unless_empty(source.enable(!names_.empty()    ? selection{names_}
                                      : kernel.replays() ? selection{"*"}
                                                         : gpu_events(source)));
  }

  // Fails only when there is no event at all to print.
  static result<lease> unless_empty(result<lease> enabled) {
    if (!enabled) return enabled;
    const std::vector<error>& skipped = enabled->skipped();
    for (const error& problem : skipped) {
      if (enabled->counters().empty() && &problem == &skipped.back()) return problem;
      print_warning(problem);
    }
    return enabled;
  }

  kernel_choice machine_;
  std::vector<std::string> names_;
  std::optional<std::string> count_;
  std::optional<std::string> duration_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_events() { return std::make_unique<events>(); }

}  // namespace gputap::command
