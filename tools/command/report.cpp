// gputap report: why frames were slow, then frame times, scopes, counters and losses.
#include "option_values.hpp"
#include "output.hpp"
#include "output_kinds.hpp"
#include "progress.hpp"
#include "range_options.hpp"
#include "report/budgets/check.hpp"
#include "report/budgets/lists.hpp"
#include "report/page.hpp"
#include "report/render.hpp"
#include "subcommands.hpp"

#include <analysis/run_failure.hpp>

#include <fmt/core.h>

namespace gputap::command {
namespace {

class report final : public subcommand {
 public:
  description describe() override {
    return {
        "report",
        "Show which frames of a capture were slow and why, or check it against performance budgets",
        {{"CAPTURE", &path_, "The capture file to read", "", true},
         {"--frame", &frame_, "Show frame N in detail, beside a typical frame", "N"},
         range_.from(),
         range_.to(),
         {"--budget", &budgets_,
          "Check a limit, and exit with status 1 unless the run is known to keep it. Examples are "
          "'p99 < 16.7ms', 'fps >= 60', 'gpu.p95 < 8ms', 'scope:physics < 2ms', 'hitches <= 3' and "
          "'no compile after 5s'. May be repeated",
          "BUDGET"},
         {"--budget-file", &budget_files_,
          "Check the budgets in this file, which has one on each line. May be repeated", "FILE"},
         {"--html", &page_path_,
          "Write the report as an interactive web page that works offline. Give - for standard "
          "output",
          "FILE"},
         {"--json", &json_, "Print JSON instead of text, with no rows left out"},
         {"--all", &all_, "Print every row of each table, and do not shorten long names"}},
        {{"Explore a run in a browser", "gputap report run.gputap --html run.html"},
         {"Fail a CI job if over 1% of the frames after loading miss 60 fps",
          "gputap report run.gputap --from 5s --budget 'p99 < 16.7ms'"}}};
  }

  result<int> run() override {
    output out = output::standard();
    const result<std::uint64_t> wanted = frame_ ? parse_count("--frame", *frame_) : 0;
    if (!wanted) return wanted.error();
    const result<detail::range_request> range = range_.request();
    if (!range) return range.error();
    const result<std::vector<budgeting::budget>> limits = read_budgets();
    if (!limits) return limits.error();
    if (const result<> allowed = check_page_path(); !allowed) return allowed.error();
    std::optional<output> page;
    if (page_path_) {
      result<output> made = output::open(*page_path_, page_kind);
      if (!made) return made.error();
      page.emplace(*std::move(made));
    }
    progress_line progress;
    result<capture> opened = capture::open(path_);
    if (!opened) return opened.error();
    const std::optional<std::string> run_failure =
        limits->empty() ? std::nullopt : detail::why_run_failed(*opened);
    // That a run failed says more than that it was too short for the range.
    const result<> narrowed = detail::narrow(*opened, *range, path_);
    if (!narrowed && !run_failure) return narrowed.error();
    const result<detail::diagnosis> diagnosis = detail::diagnosis::of(
        *opened, {*wanted, [&](double share) { progress.show("reading the capture", share); }});
    if (!diagnosis) return diagnosis.error();
    const findings found{opened->info(), *diagnosis};

    const std::optional<std::size_t> index =
        frame_ ? diagnosis->facts().frames.stream.numbered(*wanted) : std::nullopt;
    if (frame_ && !index) return no_such_frame(*wanted, diagnosis->facts().all_frames);
    std::optional<frame_detail> frame;
    if (index) frame.emplace(found, *index);

    std::optional<budgeting::outcomes> budgets;
    if (!limits->empty()) {
      result<budgeting::outcomes> checked = budgeting::check_budgets(
          {path_, *range, *opened, *diagnosis, run_failure}, *limits,
          [&](double share) { progress.show("checking the budgets", share); });
      if (!checked) return checked.error();
      budgets = *std::move(checked);
    }

    if (page) {
      const result<std::string> data = page_data(
          *opened, found, index, budgets ? budgeting::tell(*budgets) : budgeting::told_outcomes{},
          [&](double share) { progress.show("making the page", share); });
      if (!data) return data.error();
      progress.clear();
      write_page(page->stream(), *data);
      if (const result<> written = page->commit(); !written) return written.error();
    }
    progress.clear();

    if (const std::optional<error>& damage = opened->info().damage) print_warning(*damage);
    if (json_) {
      print_json_report(out.stream(), found, frame, budgets, all_);
    } else if (frame && !page) {
      print_frame_report(out.stream(), found, *frame, all_);
    } else if (budgets) {
      print_heading(out.stream(), found);
    } else if (!page) {
      print_text_report(out.stream(), found, all_);
    }
    if (budgets && !json_) budgeting::print_budgets(out.stream(), *budgets, all_);
    if (const result<> written = out.commit(); !written) return written.error();
    return budgets && !budgets->passed() ? exit_gate_failed : exit_success;
  }

 private:
  result<std::vector<budgeting::budget>> read_budgets() const {
    std::vector<budgeting::budget> all;
    for (const std::string& path : budget_files_) {
      if (const result<> added = budgeting::add_budgets_in_file(path, all); !added)
        return added.error();
    }
    for (const std::string& text : budgets_) {
      if (const result<> added = budgeting::add_budgets(text, all); !added) return added.error();
    }
    return all;
  }

  result<> check_page_path() const {
    if (!page_path_) return {};
    if (page_path_->empty()) return argument_error("--html is empty", "Give it a file's name");
    if (would_overwrite(*page_path_, path_))
      return argument_error("--html names the capture itself", "Choose another file");
    if (*page_path_ == "-" && (json_ || !budgets_.empty() || !budget_files_.empty())) {
      return argument_error(
          fmt::format("--html and {} both want standard output", json_ ? "--json" : "--budget"),
          "Give --html a file");
    }
    return {};
  }

  error no_such_frame(std::uint64_t number, const detail::frame_index& index) const {
    const detail::frame_stream& frames = index.main();
    const auto refusal = [&](std::string_view cause, std::string_view remedy) {
      return detail::make_error(std::errc::invalid_argument,
                                fmt::format("show frame {} of {}", number, path_), cause, remedy);
    };
    const std::string_view whole = index.range ? "the range" : "the capture";
    if (frames.empty()) return refusal(fmt::format("{} has no frames", whole), "Leave out --frame");
    if (index.find(number)) {
      return refusal("that frame is of another window or loop than the main one",
                     "Choose a frame that the report lists");
    }
    const std::uint64_t first = frames.number(0);
    const std::uint64_t last = frames.number(frames.size() - 1);
    if (number > first && number < last) return refusal("that frame was lost", "Choose another");
    return refusal(fmt::format("{} holds frames {} to {}", whole, first, last),
                   "Choose one of those");
  }

  std::string path_;
  std::optional<std::string> frame_;
  std::optional<std::string> page_path_;
  std::vector<std::string> budgets_;
  std::vector<std::string> budget_files_;
  range_options range_;
  bool json_ = false;
  bool all_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_report() { return std::make_unique<report>(); }

}  // namespace gputap::command
