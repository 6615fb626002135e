// Runs the benchmarks, interleaved, and ends with a table of their medians against the targets.
// Takes Google Benchmark's flags, and --no-peers. Exits with 1 if a benchmark could not run.
#include <algorithm>
#include <cstdio>
#include <map>

#include "harness.hpp"
#include "targets.hpp"

namespace gputap::bench {
namespace {

class table_reporter : public benchmark::ConsoleReporter {
 public:
  table_reporter() : ConsoleReporter{OO_None} {}

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const std::string& name = run.run_name.function_name;
      if (run.error_occurred) {
        failures_[name] = run.error_message;
      } else if (run.run_type == Run::RT_Iteration) {
        const auto figure = run.counters.find("figure");
        figures_[name].push_back(figure == run.counters.end() ? run.GetAdjustedCPUTime()
                                                              : figure->second.value);
      }
      if (run.error_occurred || run.aggregate_name == "median" || run.repetitions == 1) {
        ConsoleReporter::ReportRuns({run});
      }
    }
  }

  // False if any benchmark failed.
  bool print_table() {
    std::printf("\n");
    for (const row& line : rows) {
      const std::optional<double> top = median(line.benchmark);
      const std::optional<double> bottom = line.divided_by.empty() ? 1 : median(line.divided_by);
      std::printf("%-46s ", std::string{line.label}.c_str());
      if (!top || !bottom) {
        std::printf("%8s\n", "not run");
        continue;
      }
      // A divisor that is a difference can be lost in the noise, and a negative ratio would pass.
      if (*bottom <= 0) {
        std::printf("%8s\n", "unknown");
        continue;
      }
      const double figure = *top / *bottom;
      std::printf("%8.2f %-13s", figure, std::string{line.unit}.c_str());
      if (line.at_most) {
        std::printf("  target <= %-5g %s", *line.at_most,
                    figure <= *line.at_most ? "met" : "MISSED");
      } else if (line.at_least) {
        std::printf("  target >= %-5g %s", *line.at_least,
                    figure >= *line.at_least ? "met" : "MISSED");
      }
      std::printf("\n");
    }
    for (const auto& [name, why] : failures_)
      std::printf("%s failed: %s\n", name.c_str(), why.c_str());
    return failures_.empty();
  }

 private:
  std::optional<double> median(std::string_view benchmark) {
    const std::string name{benchmark};
    std::vector<double>& all = figures_[name];
    if (all.empty() || failures_.contains(name)) return std::nullopt;
    std::sort(all.begin(), all.end());
    return (all[(all.size() - 1) / 2] + all[all.size() / 2]) / 2;
  }

  std::map<std::string, std::vector<double>> figures_;
  std::map<std::string, std::string> failures_;
};

// What callgrind runs.
void just_record(std::string_view where, std::uint64_t scopes) {
  const subject scope = where == "library" ? scope_in_library() : scope_in_executable;
  recording run{{.output = "counted.gputap"}};
  repeat(scope, scopes);
  run.stop();
  run.require_scopes(scopes);
}

int run(std::vector<std::string> words) {
  if (words.size() == 4 && words[1] == "--just-record") {
    just_record(words[2], std::stoull(words[3]));
    return 0;
  }
  if (std::erase(words, "--no-peers") == 0) add_peers();
  words.insert(words.begin() + 1, {"--benchmark_enable_random_interleaving=true",
                                   "--benchmark_repetitions=31", "--benchmark_min_time=0.02"});
  std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) arguments.push_back(word.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;
  table_reporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  return reporter.print_table() ? 0 : 1;
}

}  // namespace
}  // namespace gputap::bench

int main(int argc, char** argv) {
  try {
    return gputap::bench::run({argv, argv + argc});
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
