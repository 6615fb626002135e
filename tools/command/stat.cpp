// gputap stat: one task's use of the GPU, beside the devices' own counters.
#include "counter_sources.hpp"
#include "kernel_choice.hpp"
#include "option_values.hpp"
#include "output.hpp"
#include "output_kinds.hpp"
#include "process/task.hpp"
#include "stat/meter.hpp"
#include "subcommands.hpp"

namespace gputap::command {
namespace {

using std::chrono::nanoseconds;

// A client's figures vanish when it closes, so this is the most that each can lose.
constexpr std::uint64_t poll_period_ns = 20'000'000;
constexpr std::uint64_t shortest_interval_ns = 10'000'000;
constexpr std::uint64_t never = UINT64_MAX;
constexpr int exit_cannot_run = 126;
constexpr int exit_not_found = 127;

struct stat_plan {
  std::vector<std::string> events{};
  std::vector<std::string> command{};
  std::optional<int> pid{};
  std::uint64_t interval_ns = never;
  std::uint64_t duration_ns = never;
  bool json = false;

  // With no real process to wait for, a simulation need not keep to the clock.
  bool can_skip_time() const { return command.empty() && duration_ns != never; }
};

class stat_run {
 public:
  stat_run(const stat_plan& plan, const chosen_kernel& machine, output& out)
      : plan_{plan}, machine_{machine}, out_{out} {}

  result<int> run() {
    const result<counted_task> task = find_task();
    if (!task) return task.error();
    record_ = {.simulated = kernel().simulated(), .command = plan_.command, .pid = task->pid};
    any_source source = open_counters(plan_.events, kernel(), *task);
    const result<> enabled = check_enabled(plan_.events, source, task->pid.has_value());
    if (!enabled) return enabled.error();
    meter counters{std::move(source), plan_.events};
    counters.poll();
    start_ns_ = kernel().now_ns();
    if (const result<> started = task->is_command ? child_.exec() : result<>{}; !started) {
      print_error(started.error());
      const bool missing = started.error().code == std::errc::no_such_file_or_directory;
      return missing ? exit_not_found : exit_cannot_run;
    }
    const std::uint64_t elapsed_ns = count(counters);
    record_.problems = counters.problems();
    print(true, 0, elapsed_ns, counters.whole_run(unseen_));
    const result<> written = out_.commit();
    // A reader that has seen enough, as `head` has, is not a failure.
    if (!written && written.error().code != std::errc::broken_pipe) return written.error();
    return record_.exit_status.value_or(exit_success);
  }

 private:
  const any_kernel& kernel() const { return machine_.kernel; }
  std::uint64_t passed_ns() const { return kernel().now_ns() - start_ns_; }

  result<counted_task> find_task() {
    if (!plan_.command.empty()) {
      if (const result<> held = child_.prepare(plan_.command, signals_); !held) return held.error();
      return counted_task{child_.pid(), true};
    }
    if (!plan_.pid) return counted_task{};
    if (!is_running(kernel(), *plan_.pid)) {
      return detail::make_error(
          std::errc::no_such_process, "count process " + std::to_string(*plan_.pid),
          kernel().simulated() ? "the simulation has no such process" : "it is not running",
          kernel().simulated() ? "Give a pid that `gputap top` shows with the same --mock"
                               : "Give the pid of a running process");
    }
    unseen_.cpu = has_threads_or_children(kernel(), *plan_.pid);
    return counted_task{plan_.pid};
  }

  // Until the end, which it returns.
  std::uint64_t count(meter& counters) {
    std::uint64_t printed_ns = 0;
    for (std::uint64_t due_ns = plan_.interval_ns;;) {
      const bool stopped = wait_until(std::min(due_ns, plan_.duration_ns));
      unseen_.gpu = task_has_ended();
      const std::uint64_t now_ns = passed_ns();
      counters.poll();
      const bool last = stopped || unseen_.gpu || now_ns >= plan_.duration_ns ||
                        (plan_.command.empty() && !out_.status());
      if (due_ns != never && (now_ns >= due_ns || last)) {
        print(false, printed_ns, now_ns - printed_ns, counters.take_interval(unseen_));
        printed_ns = now_ns;
        due_ns = (now_ns / plan_.interval_ns + 1) * plan_.interval_ns;
      }
      if (last) return now_ns;
    }
  }

  // Or until the next poll. True on a signal that ends the count; a command decides that for
  // itself.
  bool wait_until(std::uint64_t deadline_ns) {
    const std::uint64_t left_ns = deadline_ns - std::min(deadline_ns, passed_ns());
    nanoseconds wait{std::min(left_ns, poll_period_ns)};
    if (const auto& gpu = machine_.gpu; gpu && plan_.can_skip_time()) {
      gpu->advance(std::exchange(wait, nanoseconds{0}));
    }
    const std::optional<signal_queue::request> request = signals_.take(wait);
    if (request && !request->from_terminal) child_.send(request->number);
    return request && plan_.command.empty();
  }

  bool task_has_ended() {
    if (plan_.command.empty()) return plan_.pid && !is_running(kernel(), *plan_.pid);
    record_.exit_status = child_.exit_status();
    return record_.exit_status.has_value();
  }

  void print(bool whole_run, std::uint64_t begin_ns, std::uint64_t elapsed_ns,
             std::vector<stat_figure> figures) {
    record_.whole_run = whole_run;
    record_.begin_ns = begin_ns;
    record_.elapsed_ns = elapsed_ns;
    record_.simulated |=
        std::ranges::any_of(figures, [](const stat_figure& one) { return one.counter.simulated; });
    record_.figures = std::move(figures);
    if (plan_.json) {
      print_json(out_.stream(), record_);
    } else {
      print_text(out_.stream(), record_);
    }
    out_.stream().flush();
  }

  const stat_plan& plan_;
  const chosen_kernel& machine_;
  output& out_;
  signal_queue signals_;
  child_command child_;
  stat_record record_;
  blind_spots unseen_;
  std::uint64_t start_ns_ = 0;
};

class stat_command final : public subcommand {
 public:
  description describe() override {
    description described{
        "stat",
        "Measure the GPU time and memory that a command or a running process uses",
        {{"-e,--event", &events_,
          "Read these counters, which `gputap list` names (default: the process's GPU time, GPU "
          "memory and CPU time, and each GPU's main counters). May be repeated",
          "EVENT,..."},
         {"-p,--pid", &pid_, "Measure this running process, until it exits or you press Ctrl+C",
          "PID"},
         {"-I,--interval", &interval_,
          "Also print the counters at this interval. A number without a unit is in milliseconds",
          "TIME"},
         {"--duration", &duration_,
          "Stop after this long. Use it with -p, or alone to measure whole GPUs, but not with a "
          "command",
          "TIME"},
         {"--json", &json_, "Print the totals, and each interval, as one line of JSON"},
         {"-o,--output", &path_, "Write to this file (default: standard error)", "FILE"}},
        {{"Measure a benchmark from start to end", "gputap stat -- ./my-game --benchmark"},
         {"Watch a running process for ten seconds, with a reading each second",
          "gputap stat -p 4242 -I 1s --duration 10s"}},
        &command_,
        "[-- COMMAND...]"};
    machine_.add_arguments(described.arguments, /*may_replay=*/false);
    return described;
  }

  result<int> run() override {
    const result<stat_plan> plan = read_plan();
    if (!plan) return plan.error();
    result<output> out = path_ ? output::open(*path_, counts_kind) : output::standard_error();
    if (!out) return out.error();
    if (const result<> open = out->status(); !open) return open.error();
    const result<chosen_kernel> machine = machine_.open(!plan->can_skip_time());
    if (!machine) return machine.error();
    return stat_run{*plan, *machine, *out}.run();
  }

 private:
  result<stat_plan> read_plan() const {
    if (!command_.empty() && (pid_ || duration_)) {
      return argument_error("-p and --duration do not go with a command",
                            "Leave them out to measure the command until it exits");
    }
    if (command_.empty() && !pid_ && !duration_) {
      return argument_error("there is nothing to count",
                            "Give -- COMMAND, or -p PID, or --duration TIME for the devices alone");
    }
    const result<std::vector<std::string>> names = split_events(events_);
    if (!names) return names.error();
    stat_plan plan{.events = *names, .command = command_, .json = json_};
    if (pid_) {
      plan.pid = detail::parse_number<int>(*pid_);
      if (plan.pid.value_or(0) <= 0) {
        return argument_error("-p `" + *pid_ + "` is not a process id",
                              "Give one number from 1 up");
      }
    }
    if (interval_) {
      const bool is_bare = detail::parse_number<double>(*interval_).has_value();
      const result<nanoseconds> length = parse_duration("-I", *interval_ + (is_bare ? "ms" : ""));
      if (!length) return length.error();
      plan.interval_ns = static_cast<std::uint64_t>(length->count());
      if (plan.interval_ns < shortest_interval_ns) {
        return argument_error("-I `" + *interval_ + "` is too short to mean anything",
                              "Give 10ms or more");
      }
    }
    if (duration_) {
      const result<nanoseconds> length = parse_duration("--duration", *duration_);
      if (!length) return length.error();
      plan.duration_ns = static_cast<std::uint64_t>(length->count());
    }
    return plan;
  }

  kernel_choice machine_;
  std::vector<std::string> events_;
  std::vector<std::string> command_;
  std::optional<std::string> pid_;
  std::optional<std::string> interval_;
  std::optional<std::string> duration_;
  std::optional<std::string> path_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_stat() { return std::make_unique<stat_command>(); }

}  // namespace gputap::command
