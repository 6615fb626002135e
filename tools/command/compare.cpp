// gputap compare: what changed between two sets of runs, and whether that is a regression.
#include "compare/failure.hpp"
#include "compare/render.hpp"
#include "compare/run_options.hpp"
#include "option_values.hpp"
#include "output.hpp"
#include "range_options.hpp"
#include "subcommands.hpp"

#include <filesystem>

namespace gputap::command::comparing {
namespace {

using detail::range_request;

constexpr int exit_interrupted = 130;  // As a shell gives for Ctrl+C.

// "5%" or "5". A bare number below 1 might have been meant as a share, so it is refused.
result<double> parse_percent(std::string_view option, std::string_view text) {
  const bool has_sign = text.ends_with('%');
  const double number =
      detail::parse_number<double>(text.substr(0, text.size() - (has_sign ? 1 : 0))).value_or(-1);
  if (std::isfinite(number) && (number >= 1 || number == 0 || (has_sign && number > 0))) {
    return number / 100;
  }
  return argument_error(detail::concat(option, " `", text, "` is not a percentage"),
                        "Give one with its sign, such as 5% or 0.5%");
}

result<warm_up> parse_warm_up(std::string_view text) {
  if (const auto frames = detail::parse_number<std::uint64_t>(text)) return warm_up{0, *frames};
  if (text == "0s" || text == "0ms") return warm_up{0};
  if (const auto length = detail::duration_from(text)) {
    return warm_up{0, 0, static_cast<std::uint64_t>(length->count())};
  }
  if (const result<double> share = parse_percent("", text);
      text.ends_with('%') && share && *share < 1) {
    return warm_up{*share};
  }
  return argument_error(detail::concat("--warm-up `", text, "` is not a length"),
                        "Give frames (120), a duration (2s) or a share of the run (10%)");
}

// The file itself, or a folder's captures in order of name.
result<std::vector<std::string>> captures_at(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code failed;
  if (!fs::is_directory(path, failed)) return std::vector{path};
  std::vector<std::string> paths;
  for (fs::directory_iterator entry{path, failed}; !failed && entry != fs::directory_iterator{};
       entry.increment(failed)) {
    if (entry->path().extension() == ".gputap") paths.push_back(entry->path());
  }
  if (failed) return detail::errno_error(failed.value(), "list " + path, "Check its permissions");
  if (paths.empty()) {
    return refusal("the folder " + path + " holds no .gputap file",
                   "Give a capture, or a folder with one for each run");
  }
  std::ranges::sort(paths);
  return paths;
}

result<std::vector<run>> read_side(const std::string& where, const run_reader& read) {
  const result<std::vector<std::string>> paths = captures_at(where);
  if (!paths) return paths.error();
  std::vector<run> runs;
  for (const std::string& path : *paths) {
    result<run> one = read(path);
    if (!one) return one.error();
    runs.push_back(*std::move(one));
  }
  return runs;
}

class compare_command final : public subcommand {
 public:
  description describe() override {
    return {
        "compare",
        "Compare two builds, and exit with status 1 if the new one is slower",
        {{"BASE", &base_,
          "The build before the change: a capture, or a folder with one capture for each run. With "
          "--run, it is the shell command that starts the build",
          "", true},
         {"NEW", &next_, "The build after the change, given in the same way", "", true},
         runs_.run(),
         runs_.most_runs(),
         runs_.frames(),
         runs_.duration(),
         runs_.process(),
         runs_.timeout(),
         runs_.keep(),
         {"--threshold", &threshold_,
          "Count a rise of more than this as a regression (default: 5%)", "PERCENT"},
         {"--warm-up", &warm_up_,
          "Skip the start of each run: a number of frames (120), a time (2s) or a share (default: "
          "10%, or nothing with --from)",
          "LENGTH"},
         range_.from(),
         range_.to(),
         {"--gate", &wanted_.gates,
          "Choose a metric whose rise fails the comparison, such as frame.mean, pass:NAME, "
          "peak:NAME or 'scope:*'. May be repeated. Without it, the gates are frame times, hitches "
          "and the time that the CPU and GPU work on a frame. Add --gate default to keep those",
          "METRIC"},
         {"--run-noise", &run_noise_,
          "Assume this standard deviation between runs of one build, when there are too few runs "
          "to measure it (default: 1.6%)",
          "PERCENT"},
         {"--force", &wanted_.force,
          "Compare even if the runs used different devices, or a capture is damaged or has lost "
          "frames"},
         {"--markdown", &markdown_, "Print Markdown, as for a comment on a pull request"},
         {"--json", &json_, "Print JSON instead of text, with no rows left out"},
         {"--all", &all_, "Print every row of each table, and do not shorten long names"}},
        {{"Compare two captures that you have recorded",
          "gputap compare before.gputap after.gputap"},
         {"Record and compare two builds, passing --benchmark to both",
          "gputap compare --run --frames 600 old/game new/game -- --benchmark"}},
        runs_.arguments(),
        "[-- ARGUMENTS...]"};
  }

  result<int> run() override {
    if (json_ && markdown_) {
      return argument_error("--json and --markdown were both given", "Choose one");
    }
    if (const result<> read = read_percent("--threshold", threshold_, wanted_.threshold); !read) {
      return read.error();
    }
    if (const result<> read = read_percent("--run-noise", run_noise_, wanted_.run_noise); !read) {
      return read.error();
    }
    const result<range_request> range = range_.request();
    if (!range) return range.error();
    // --from says where the warm-up ends.
    const result<warm_up> skip =
        warm_up_ ? parse_warm_up(*warm_up_) : (range->from ? warm_up{0} : warm_up{});
    if (!skip) return skip.error();
    const result<std::optional<turn_plan>> planned = runs_.plan(base_, next_);
    if (!planned) return planned.error();
    const std::optional<turn_plan>& plan = *planned;
    const run_reader read = [&](const std::string& path) { return read_run(path, *skip, *range); };
    result<turns> runs = plan ? take_turns(*plan, wanted_, read) : compare_captures(read);
    if (!runs) return runs.error();
    std::optional<comparison>& found = runs->found;
    if (found && !range->empty()) {
      found->notes.insert(found->notes.begin(), "Each run is compared only " + range->text() + ".");
    }

    output out = output::standard();
    print(out.stream(), *runs);
    if (const result<> written = out.commit(); !written) return written.error();
    if (runs->was_stopped) return exit_interrupted;
    const bool passed = !runs->failure && found && found->outcome != finding::higher;
    return passed ? exit_success : exit_gate_failed;
  }

 private:
  result<turns> compare_captures(const run_reader& read) const {
    auto base = read_side(base_, read);
    if (!base) return base.error();
    auto next = read_side(next_, read);
    if (!next) return next.error();
    result<comparison> found = compare_runs(*base, *next, wanted_);
    if (!found) return found.error();
    return turns{*std::move(base), *std::move(next), *std::move(found)};
  }

  void print(std::ostream& out, const turns& runs) const {
    if (runs.failure) {
      (json_       ? print_failure_json
       : markdown_ ? print_failure_markdown
                   : print_failure_text)(out, *runs.failure);
    } else if (runs.found && json_) {
      print_json(out, {runs.base, runs.next, wanted_, *runs.found});
    } else if (runs.found) {
      (markdown_ ? print_markdown : print_text)(out, {runs.base, runs.next, wanted_, *runs.found},
                                                all_);
    }
  }

  static result<> read_percent(std::string_view option, const std::optional<std::string>& text,
                               double& to) {
    if (!text) return {};
    const result<double> share = parse_percent(option, *text);
    if (!share) return share.error();
    to = *share;
    return {};
  }

  std::string base_;
  std::string next_;
  std::optional<std::string> threshold_;
  std::optional<std::string> run_noise_;
  std::optional<std::string> warm_up_;
  run_options runs_;
  range_options range_;
  settings wanted_;
  bool markdown_ = false;
  bool json_ = false;
  bool all_ = false;
};

}  // namespace
}  // namespace gputap::command::comparing

std::unique_ptr<gputap::command::subcommand> gputap::command::make_compare() {
  return std::make_unique<comparing::compare_command>();
}
