// gputap top: who is using the GPUs, live.
#include "kernel_choice.hpp"
#include "monitor/sampler.hpp"
#include "option_values.hpp"
#include "output.hpp"
#include "stop_signals.hpp"
#include "subcommands.hpp"
#include "top/draw.hpp"
#include "top/json.hpp"
#include "top/terminal.hpp"

#include <unistd.h>

#include <filesystem>

namespace gputap::command::top {
namespace {

using monitoring::sampler;

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// Some counters move only when a job ends, so a shorter interval is meaningless.
constexpr nanoseconds shortest_interval = 20ms;
constexpr nanoseconds first_screen_after = 250ms;

struct settings {
  nanoseconds interval = 1s;
  std::uint64_t count = UINT64_MAX;
  table_options table{};
  bool is_sorted = false;  // JSON keeps the library's order unless it is asked for another.
  bool json = false;
};

// Records, each when it is due: from a live machine, a simulation or snapshots.
class feed {
 public:
  feed(const chosen_kernel& machine, bool trace_jobs, bool virtual_time,
       std::optional<std::string> later_snapshot, nanoseconds interval)
      : machine_{machine},
        sampler_{machine.kernel, trace_jobs},
        virtual_time_{virtual_time},
        interval_{interval},
        latest_{sampler_.look()},
        due_ns_{latest_.time_ns + ns_of(interval)} {
    if (!machine.snapshot || !later_snapshot) return;
    machine.snapshot->replay(*std::move(later_snapshot), due_ns_);
    latest_ = sampler_.look();
  }

  // A replay has one record, which is there from the start.
  bool is_live() const { return !machine_.snapshot; }
  const record& latest() const { return latest_; }

  void hurry(nanoseconds longest) { due_ns_ = std::min(due_ns_, now_ns() + ns_of(longest)); }

  nanoseconds until_due() const {
    return virtual_time_ ? 0ns : nanoseconds{due_ns_ - std::min(due_ns_, now_ns())};
  }

  // Samples stay on a fixed period, but missed ones are not made up after a stall.
  void advance() {
    if (virtual_time_ && machine_.gpu) machine_.gpu->advance(interval_);
    latest_ = sampler_.look();
    due_ns_ += ns_of(interval_);
    if (due_ns_ < latest_.time_ns + ns_of(interval_) / 2) {
      due_ns_ = latest_.time_ns + ns_of(interval_);
    }
  }

 private:
  static std::uint64_t ns_of(nanoseconds time) { return static_cast<std::uint64_t>(time.count()); }
  std::uint64_t now_ns() const { return machine_.kernel.now_ns(); }

  chosen_kernel machine_;
  sampler sampler_;
  bool virtual_time_;
  nanoseconds interval_;
  record latest_;
  std::uint64_t due_ns_;
};

std::string to_json_line(const record& now, const settings& wanted) {
  table_options each = wanted.table;
  each.contexts = true;
  std::vector<const gpu_client*> chosen;
  for (const device_record& device : now.devices) {
    for (const row& one : rows_of(now, device, each)) {
      chosen.insert(chosen.end(), one.clients.begin(), one.clients.end());
    }
  }
  if (!wanted.is_sorted) std::sort(chosen.begin(), chosen.end());
  return to_json(now, chosen) + '\n';
}

// An engine may have no name until it is first used, so this cannot be an error.
void warn_of_unknown_sort_key(const record& now, const std::string& key) {
  const std::vector<std::string> keys = sort_keys(now);
  if (std::ranges::count(keys, key) != 0) return;
  print_warning(
      detail::make_error(std::errc::invalid_argument, "sort by " + key,
                         "there is no such column so far, so the table is sorted by `busy`",
                         "The columns are " + detail::join(keys, ", ")));
}

result<int> finish(output& out) {
  const result<> written = out.commit();
  if (written) return exit_success;
  const std::error_code why = written.error().code;
  if (why == std::errc::broken_pipe || (stop_requested() && why == std::errc::interrupted)) {
    return exit_success;
  }
  return written.error();
}

result<int> print_records(feed& records, const settings& wanted) {
  output out = output::standard();
  for (std::uint64_t printed = 0; printed < wanted.count && out.status(); ++printed) {
    if (records.is_live()) {
      while (records.until_due() > 0ns && !stop_requested()) {
        wait_unless_stopped(records.until_due());
      }
      if (stop_requested()) break;
      records.advance();
    } else if (printed != 0) {
      break;
    }
    const record& now = records.latest();
    if (printed == 0) warn_of_unknown_sort_key(now, wanted.table.sort);
    if (printed != 0 && !wanted.json) out.stream() << '\n';
    out.stream() << (wanted.json ? to_json_line(now, wanted) : to_text(now, wanted.table));
    out.stream().flush();
  }
  return finish(out);
}

// True if it ended because the count was reached.
bool interact(terminal& screen, feed& records, const settings& wanted) {
  view shown{.table = wanted.table};
  record on_screen = records.latest();
  history past;
  history past_on_screen;  // Sampling goes on during a pause, so that the graphs have no hole.
  bool is_stale = !records.is_live();
  std::uint64_t count = 0;
  if (is_stale) past.add(on_screen);
  records.hurry(first_screen_after);
  while (!stop_requested()) {
    while (const std::optional<char32_t> pressed = screen.next_key()) {
      shown.press(*pressed, on_screen);
      if (shown.quit) return false;
    }
    if (is_stale && !shown.paused) {
      on_screen = records.latest();
      past_on_screen = past;
      is_stale = false;
    }
    const glyphs& with = screen.is_unicode() ? unicode_glyphs : ascii_glyphs;
    screen.show(
        draw_screen({on_screen, past_on_screen, with, screen.width()}, screen.height(), shown));
    if (!screen.wait(records.is_live() ? records.until_due() : 1h)) return false;
    if (!records.is_live() || records.until_due() > 0ns) continue;
    records.advance();
    past.add(records.latest());
    is_stale = true;
    if (++count == wanted.count) return true;
  }
  return false;
}

result<int> show_records(feed& records, const settings& wanted) {
  bool counted_out = false;
  if (const result<std::unique_ptr<terminal>> screen = terminal::open()) {
    counted_out = interact(**screen, records, wanted);
  } else {
    print_warning(screen.error());
    return print_records(records, wanted);
  }
  warn_of_unknown_sort_key(records.latest(), wanted.table.sort);
  output out = output::standard();
  if (counted_out) out.stream() << to_text(records.latest(), wanted.table);  // The screen has gone.
  return finish(out);
}

result<> check_snapshot(const std::string& folder) {
  std::error_code ignored;
  const auto has = [&](const char* part) {
    return std::filesystem::is_directory(folder + part, ignored);
  };
  if (!folder.empty() && (has("/proc") || has("/sys"))) return {};
  return detail::make_error(std::errc::no_such_file_or_directory, "replay " + folder,
                            "it is not a folder that holds `proc/` or `sys/`",
                            "Make one with `gputap snapshot DIR`");
}

class top_command final : public subcommand {
 public:
  description describe() override {
    std::vector<argument> arguments{
        {"-d,--interval", &interval_, "Update this often (default: 1s)", "TIME"},
        {"-n,--count", &count_, "Stop after this many updates", "N"},
        {"--json", &wanted_.json, "Print each update as one line of JSON"},
        {"-s,--sort", &sort_,
         "Sort by busy (the default), memory, pid, name, or a GPU engine such as render", "COLUMN"},
        {"-r,--reverse", &wanted_.table.reverse, "Reverse the sort order"},
        {"-f,--filter", &wanted_.table.filter,
         "Show only the process with this id, or those whose name, driver or device contains this "
         "text",
         "TEXT"},
        {"-c,--contexts", &wanted_.table.contexts,
         "Show a row for each GPU context instead of each process"},
        {"-a,--active", &wanted_.table.active_only,
         "Leave out the processes that are idle on the GPU"},
        {"--jobs", &jobs_,
         "Show how many GPU jobs are queued. This traces the kernel, which usually needs root or "
         "`gputap serve`"}};
    machine_.add_arguments(arguments);
    arguments.push_back({"LATER", &later_,
                         "With --replay, a second snapshot that was taken one --interval after the "
                         "first. The load is measured between the two"});
    return {"top",
            "Show which processes are using each GPU, live",
            std::move(arguments),
            {{"See which processes hold the most GPU memory", "gputap top --sort memory"},
             {"Try it on a simulated GPU", "gputap top --mock desktop"}}};
  }

  result<int> run() override {
    if (const result<> read = read_values(); !read) return read.error();
    const bool on_terminal = ::isatty(STDOUT_FILENO) != 0;
    const result<chosen_kernel> machine = machine_.open(/*real_time=*/on_terminal);
    if (!machine) return machine.error();
    if (const result<> fits = check_replay(); !fits) return fits.error();
    catch_stop_signals();
    const bool simulated = machine->gpu.has_value();
    feed records{*machine, jobs_ || simulated, simulated && !on_terminal, later_, wanted_.interval};
    const bool interactive = on_terminal && !wanted_.json && (records.is_live() || !count_);
    return interactive ? show_records(records, wanted_) : print_records(records, wanted_);
  }

 private:
  result<> read_values() {
    if (interval_) {
      const result<nanoseconds> interval = parse_duration("--interval", *interval_);
      if (!interval) return interval.error();
      if (*interval < shortest_interval) {
        return argument_error("--interval `" + *interval_ + "` is too short to mean anything",
                              "Give 20ms or more");
      }
      wanted_.interval = *interval;
    }
    if (count_) {
      const result<std::uint64_t> count = parse_count("--count", *count_);
      if (!count) return count.error();
      wanted_.count = *count;
    }
    wanted_.is_sorted = sort_ || wanted_.table.reverse;
    wanted_.table.sort = sort_.value_or(wanted_.table.sort);
    return {};
  }

  result<> check_replay() const {
    const std::optional<std::string>& first = machine_.snapshot();
    if (!first && later_) {
      return argument_error("`" + *later_ + "` was not expected",
                            "To compare snapshots, give --replay DIR0 DIR1");
    }
    if (!first) return {};
    if (jobs_)
      return argument_error("--jobs needs a running machine, and --replay reads a snapshot",
                            "Leave out one of them");
    if (result<> checked = check_snapshot(*first); !checked) return checked;
    return later_ ? check_snapshot(*later_) : result<>{};
  }

  settings wanted_;
  kernel_choice machine_;
  std::optional<std::string> interval_;
  std::optional<std::string> count_;
  std::optional<std::string> sort_;
  std::optional<std::string> later_;
  bool jobs_ = false;
};

}  // namespace
}  // namespace gputap::command::top

std::unique_ptr<gputap::command::subcommand> gputap::command::make_top() {
  return std::make_unique<top::top_command>();
}
