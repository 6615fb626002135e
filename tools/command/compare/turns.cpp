#include "turns.hpp"

#include "../progress.hpp"
#include "../stop_signals.hpp"
#include "../units.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

namespace gputap::command::comparing {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 2> side_names{"base", "new"};
constexpr std::size_t fewest_pairs = 3;  // To stop early. Two can agree by chance too easily.

// Each look is another chance of a false alarm. The early ones together get a quarter of the chance
// that the last one has, which is that of any other comparison.
std::size_t looks_for(std::uint64_t most_runs) {
  return most_runs <= fewest_pairs ? 1 : 4 * static_cast<std::size_t>(most_runs - fewest_pairs);
}

// Holds base/, new/ and logs/. A run is recorded in logs/, where `record` may leave the captures of
// other processes too, and only a good run's own capture goes to its side's folder.
class runs_folder {
 public:
  runs_folder() = default;
  runs_folder(const runs_folder&) = delete;
  runs_folder& operator=(const runs_folder&) = delete;
  ~runs_folder() {
    std::error_code ignored;
    if (is_temporary_) fs::remove_all(path_, ignored);
  }

  result<> make(const std::optional<std::string>& keep_in) {
    std::error_code failed;
    if (keep_in) {
      path_ = *keep_in;
      if (fs::exists(path_, failed) &&
          !(fs::is_directory(path_, failed) && fs::is_empty(path_, failed))) {
        return detail::make_error(std::errc::file_exists, "keep the runs in " + *keep_in,
                                  "it is not an empty folder", "Give --keep a new or empty one");
      }
    } else {
      std::string name = fs::temp_directory_path(failed) / "gputap-compare-XXXXXX";
      if (failed || ::mkdtemp(name.data()) == nullptr) {
        return detail::errno_error(failed ? failed.value() : errno, "make a temporary folder",
                                   "Set TMPDIR, or give --keep a folder");
      }
      path_ = name;
      is_temporary_ = true;
    }
    for (const char* inner : {"base", "new", "logs"}) {
      if (fs::create_directories(path_ / inner, failed); failed)
        return detail::errno_error(failed.value(), "make " + path_.native(),
                                   "Choose another folder");
    }
    return {};
  }

  bool is_temporary() const { return is_temporary_; }

  std::string in_logs(std::string_view side, std::size_t number, std::string_view ending) const {
    return path_ / "logs" / fmt::format("{}-{:03}{}", side, number, ending);
  }

  // Gives the name that the run then goes by.
  result<std::string> keep(std::string_view side, std::size_t number) const {
    const std::string from = in_logs(side, number, ".gputap");
    const std::string to = path_ / side / fmt::format("{:03}.gputap", number);
    if ((is_temporary_ ? ::unlink(from.c_str()) : std::rename(from.c_str(), to.c_str())) != 0)
      return detail::errno_error(errno, "move " + from, "Leave that folder alone during the runs");
    return is_temporary_ ? fmt::format("{} run {}", side, number) : to;
  }

 private:
  fs::path path_;
  bool is_temporary_ = false;
};

std::vector<std::string> last_lines_of(const std::string& path) {
  constexpr std::streamoff most_bytes = 4096;
  constexpr std::size_t most_lines = 12;
  std::ifstream file{path, std::ios::ate};
  file.seekg(std::max<std::streamoff>(0, std::streamoff{file.tellg()} - most_bytes));
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    if (!detail::trim(line).empty()) lines.emplace_back(detail::trim(line));
    if (lines.size() > most_lines) lines.erase(lines.begin());
  }
  return lines;
}

// "cpu.median +9.8% (+2.1% to +17.5%)", of the gate that rose most, or else that may have.
std::string worst_gate(const comparison& found) {
  const compared* worst = nullptr;
  const auto rank = [](const compared& row) {
    const bool is_open = row.bounds && row.finding != finding::higher;
    return std::pair{std::max(row.finding, finding::same),
                     is_open ? row.bounds->high : row.relative};
  };
  for (const compared& row : found.rows) {
    if (row.gates && row.relative && (worst == nullptr || rank(row) > rank(*worst))) worst = &row;
  }
  if (worst == nullptr) return "no gated metric can be compared yet";
  std::string text =
      fmt::format("{} {:+.1f}%", id_of(worst->what), 100 * worst->relative.value_or(0));
  if (worst->bounds)
    text +=
        fmt::format(" ({:+.1f}% to {:+.1f}%)", 100 * worst->bounds->low, 100 * worst->bounds->high);
  return detail::printable(text);
}

class turn_taker {
 public:
  turn_taker(const turn_plan& plan, const run_reader& read) : plan_{plan}, read_{read} {}

  result<turns> take(const settings& wanted) && {
    catch_stop_signals();
    if (const result<> made = folder_.make(plan_.keep_in); !made) return made.error();
    bool is_decided = false;
    for (std::size_t number = 1; number <= plan_.most_runs && !is_decided; ++number) {
      if (const result<> recorded = record_pair(number); !recorded) return recorded.error();
      if (out_.failure || out_.was_stopped) break;
      result<comparison> found = compare_runs(out_.base, out_.next, wanted);
      if (!found) return found.error();
      is_decided = found->is_decided && number >= fewest_pairs;
      fmt::print(stderr, "gputap: pair {} of at most {}, {:.0f} s: {}; {}\n", number,
                 plan_.most_runs, seconds(std::chrono::steady_clock::now() - started_),
                 worst_gate(*found), is_decided ? "decided" : "not decided");
      out_.found = *std::move(found);
    }
    if (out_.was_stopped)
      fmt::print(stderr, "gputap: The runs were interrupted before they could decide.\n");
    if (out_.found) out_.found->notes.insert(out_.found->notes.begin(), note(is_decided));
    return std::move(out_);
  }

 private:
  static double seconds(std::chrono::nanoseconds length) {
    return std::chrono::duration<double>{length}.count();
  }

  bool is_stopped() {
    out_.was_stopped = stop_requested();
    return out_.was_stopped;
  }

  std::string note(bool is_decided) const {
    const std::string runs = format_count(out_.base.size(), "run") + " of each build";
    const std::string kept = plan_.keep_in ? " The captures are in " + *plan_.keep_in + "." : "";
    if (out_.was_stopped)
      return fmt::format("Interrupted after {}, so this is not final.{}", runs, kept);
    if (is_decided) return fmt::format("Decided after {}.{}", runs, kept);
    return fmt::format("Reached the limit of {}; a higher --max-runs would narrow the intervals.{}",
                       runs, kept);
  }

  // The sides take turns at going first, so that a drift in the machine's speed favours neither.
  result<> record_pair(std::size_t number) {
    std::array<run, 2> pair;
    for (const std::size_t side : {(number + 1) % 2, number % 2}) {
      if (const result<> recorded = record(side, number, pair[side]); !recorded) return recorded;
      if (out_.failure || out_.was_stopped) return {};
    }
    // Only whole pairs are kept, so that the folders can be compared again.
    for (const std::size_t side : {0U, 1U}) {
      const result<std::string> name = folder_.keep(side_names[side], number);
      if (!name) return name.error();
      pair[side].path = *name;
      (side == 0 ? out_.base : out_.next).push_back(std::move(pair[side]));
    }
    return {};
  }

  result<> record(std::size_t side, std::size_t number, run& into) {
    const std::string_view name = side_names[side];
    const std::string path = folder_.in_logs(name, number, ".gputap");
    const std::string log = folder_.in_logs(name, number, ".log");
    if (is_stopped()) return {};
    progress_line progress;
    const auto failure =
        record_run(plan_.builds[side], path, log, [&](std::chrono::nanoseconds so_far) {
          progress.show(fmt::format("recording run {} of the {} build, {:.0f} s", number, name,
                                    seconds(so_far)));
        });
    if (!failure) return failure.error();
    if (is_stopped()) return {};
    if (const std::optional<std::string>& reason = *failure) {
      out_.failure = {name,
                      number,
                      plan_.builds[side].command,
                      *reason,
                      last_lines_of(log),
                      folder_.is_temporary() ? std::nullopt : std::optional{log}};
      return {};
    }
    result<run> one = read_(path);
    if (!one) return one.error();
    into = *std::move(one);
    return {};
  }

  const turn_plan& plan_;
  const run_reader& read_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  runs_folder folder_;
  turns out_;
};

}  // namespace

result<turns> take_turns(const turn_plan& plan, settings wanted, const run_reader& read) {
  wanted.looks = looks_for(plan.most_runs);
  return turn_taker{plan, read}.take(wanted);
}

}  // namespace gputap::command::comparing
