// How often a comparison is wrong, over simulated runs that go through capture files.
// docs/performance.md describes the runs and gives these figures. They are from seeds 1001 to 1300;
// GPUTAP_FIRST_SEED chooses others, for tuning.
#include <analysis/compare/comparison.hpp>

#include <support/crafted_capture.hpp>

#include <random>

namespace gputap::test {
namespace {

using namespace detail::compare;

constexpr int pairs = 300;
constexpr std::uint64_t frames_in_run = 3000;

// The standard's distributions differ between libraries; its engines do not.
class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_{seed} {}
  double share() { return (static_cast<double>(engine_() >> 11) + 0.5) * 0x1p-53; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(share()));
    return radius * std::cos(2 * std::numbers::pi * share());
  }

 private:
  std::mt19937_64 engine_;
};

// Noise that keeps `memory` of itself from one frame to the next.
struct drift {
  double memory;
  double deviation;
  std::optional<double> level{};

  double next(dice& luck) {
    const double step = luck.normal();
    level = level ? memory * *level + std::sqrt(1 - memory * memory) * step : step;
    return deviation * *level;
  }
};

struct workload {
  const char* title;
  double update = 1;    // Scales 40% of the frame.
  double lighting = 1;  // Scales 62.5% of the GPU's time.
  std::uint64_t every = 0;
  double extra = 0;  // Of a frame's time, in every so many frames.
  const char* cause = "";
  std::size_t runs_needed = 1;  // A side, to catch it 95% of the time. A tail has few frames.
};

struct frame_times {
  double update, draw, stream, collect, shadows, lighting;
  double whole() const { return update + draw + stream + collect; }
};

class app {
 public:
  app(const workload& work, dice& luck, double run_noise) : work_{work}, luck_{luck} {
    const double shift = luck.normal();
    cpu_shift_ = run_noise * shift;
    gpu_shift_ = run_noise * (0.7 * shift + std::sqrt(1 - 0.7 * 0.7) * luck.normal());
  }

  frame_times frame(std::uint64_t number) {
    const double cold = 1 + 0.5 * std::exp(-static_cast<double>(number) / 100);
    const double load = quick_.next(luck_) + slow_.next(luck_);
    const double cpu = 1e6 * cold * std::exp(cpu_shift_ + load + 0.02 * luck_.normal());
    const double gpu = 1e6 * cold * std::exp(gpu_shift_ + load + 0.01 * luck_.normal());
    const double hitch = luck_.share() < 0.003 ? 5 + 25 * luck_.share() : 0;
    const bool is_due = work_.every != 0 && number % work_.every == 0;
    return {
        4 * cpu * work_.update,  6 * cpu, hitch * cpu, is_due ? 10 * cpu * work_.extra : 0, 3 * gpu,
        5 * gpu * work_.lighting};
  }

 private:
  const workload& work_;
  dice& luck_;
  double cpu_shift_;
  double gpu_shift_;
  drift quick_{0.9, 0.03};
  drift slow_{0.995, 0.01};
};

run simulate(const workload& work, dice& luck, double run_noise) {
  crafted_capture made{"app", true};
  made.thread(701, "render");
  app running{work, luck, run_noise};
  std::uint64_t now = 0;
  for (std::uint64_t number = 1; number <= frames_in_run; ++number) {
    const frame_times times = running.frame(number);
    made.begin_frame(now, number);
    const std::uint64_t lit = now + static_cast<std::uint64_t>(times.shadows);
    made.pass(now, number, "shadows", {now, lit, 0, 0});
    made.pass(now, number, "lighting",
              {lit, lit + static_cast<std::uint64_t>(times.lighting), 0, 0});
    for (const auto& [name, ns] : {std::pair{"update", times.update},
                                   {"draw", times.draw},
                                   {"stream", times.stream},
                                   {"collect", times.collect}}) {
      const std::uint64_t begin = std::exchange(now, now + static_cast<std::uint64_t>(ns));
      if (ns != 0) made.scope(begin, now, name);
    }
    made.end_frame(now);
  }
  made.last_until(now);
  made.finish();
  result<run> read = read_run(made.path(), {});
  REQUIRE(read);
  return *std::move(read);
}

// The gated figures of a very long warm run with no shift, worked out apart from the comparison.
std::map<std::string, double> truth_of(const workload& work) {
  dice luck{0};
  app running{work, luck, 0};
  std::vector<double> cpu;
  std::vector<double> gpu;
  for (std::uint64_t number = 10'000; number < 1'010'000; ++number) {
    const frame_times times = running.frame(number);
    cpu.push_back(times.whole());
    gpu.push_back(times.shadows + times.lighting);
  }
  const auto at = [](std::vector<double>& times, std::ptrdiff_t percent) {
    return *(std::ranges::nth_element(times, times.begin() + percent * 10'000),
             times.begin() + percent * 10'000);
  };
  return {{"frame.median", at(cpu, 50)},
          {"frame.p95", at(cpu, 95)},
          {"frame.p99", at(cpu, 99)},
          {"gpu.median", at(gpu, 50)}};
}

struct tally {
  int regressions = 0;
  int explained = 0;
  std::map<std::string, int> covered;
};

TEST_CASE("simulated pairs: few false alarms, regressions caught, intervals that cover") {
  const std::array<workload, 5> works{{{"no change"},
                                       {"every frame", 1.25, 1, 0, 0, "update"},
                                       {"GPU only", 1, 1.16, 0, 0, "lighting"},
                                       {"tail, 1 in 10", 1, 1, 10, 0.141, "collect", 3},
                                       {"tail, 1 in 50", 1, 1, 50, 0.187, "collect", 3}}};
  std::array<std::map<std::string, double>, works.size()> rises;
  const std::map<std::string, double> unchanged = truth_of(works[0]);
  for (std::size_t w = 0; w < works.size(); ++w) {
    double largest = 0;
    for (const auto& [id, value] : truth_of(works[w])) {
      largest = std::max(largest, rises[w][id] = value / unchanged.at(id) - 1);
    }
    CHECK_MESSAGE(std::abs(largest - (w == 0 ? 0 : 0.1)) < 0.002, w, " ", largest);
  }

  const char* const chosen = std::getenv("GPUTAP_FIRST_SEED");
  const std::uint64_t first = chosen != nullptr ? std::stoull(chosen) : 1001;
  std::map<std::pair<std::size_t, std::size_t>, tally> tallies;  // By runs a side, and workload.
  for (std::uint64_t seed = first; seed < first + pairs; ++seed) {
    dice luck{seed};
    const double run_noise = 0.01 + 0.01 * luck.share();
    const auto record = [&](const workload& work, std::size_t count) {
      std::vector<run> runs(count);
      for (run& one : runs) one = simulate(work, luck, run_noise);
      return runs;
    };
    const std::vector<run> base = record(works[0], 5);
    for (std::size_t w = 0; w < works.size(); ++w) {
      const std::vector<run> next = record(works[w], w == 1 || w == 2 ? 3 : 5);
      for (std::size_t runs = 1; runs <= next.size(); runs += 2) {
        const auto found = compare_runs({base.data(), runs}, {next.data(), runs}, {});
        REQUIRE(found);
        tally& mine = tallies[{runs, w}];
        mine.regressions += found->outcome == finding::higher ? 1 : 0;
        if (!found->causes.empty() && found->causes[0].what.name == works[w].cause)
          ++mine.explained;
        for (const compared& row : found->rows) {
          if (!row.gates || !row.bounds || row.what.kind == metric_kind::hitch) continue;
          const double rise = rises[w].at(id_of(row.what));
          mine.covered[id_of(row.what)] += row.bounds->low <= rise && rise <= row.bounds->high;
        }
      }
    }
  }

  for (const auto& [key, mine] : tallies) {
    const auto [runs, w] = key;
    std::cout << runs << " a side, " << works[w].title << ": " << mine.regressions << " of "
              << pairs << " regressed, " << mine.explained << " explained; covered:";
    for (const auto& [id, count] : mine.covered) std::cout << ' ' << id << ' ' << count;
    std::cout << '\n';
    CAPTURE(key.first);
    CAPTURE(key.second);
    if (w == 0) {
      CHECK(mine.regressions <= pairs * 2 / 100);
    } else if (runs >= works[w].runs_needed) {
      CHECK(mine.regressions >= pairs * 95 / 100);
      CHECK(mine.explained >= mine.regressions * 95 / 100);
    }
    CHECK(mine.covered.size() == 4);
    for (const auto& [id, count] : mine.covered) CHECK_MESSAGE(count >= pairs * 95 / 100, id);
  }
}

// How many of 2,000 comparisons of working times fail, with three runs a side that take turns. The
// machine's speed differs by 10% from one pair to the next, and by `noise` between a pair's runs.
int regressions_in_working_time(double rise, double noise, bool takes_turns = true) {
  dice luck{1};
  int count = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::array<std::array<run, 3>, 2> sides;
    for (std::size_t pair = 0; pair < 3; ++pair) {
      const double drift = 0.1 * luck.normal();
      for (std::size_t side = 0; side < 2; ++side) {
        run& one = sides[side][pair];
        one.frames = frames_in_run;
        one.origin.second = 1 + (takes_turns ? 2 * pair + side : pair + 3 * side);
        const double ns = 1e6 * std::exp(drift + noise / std::sqrt(2) * luck.normal());
        one.figures[{metric_kind::frame, "mean"}].amount = estimate{2e6, error_bars{}};
        one.figures[{metric_kind::cpu, "work"}].amount =
            estimate{ns * (side == 1 ? 1 + rise : 1), error_bars{}};
      }
    }
    const auto found = compare_runs(sides[0], sides[1], {});
    REQUIRE(found);
    count += found->outcome == finding::higher ? 1 : 0;
  }
  return count;
}

TEST_CASE("simulated working times: pairing takes out a drift, and noise has a bounded cost") {
  for (const double noise : {0.02, 0.035, 0.05, 0.1}) {
    const int false_alarms = regressions_in_working_time(0, noise);
    const int caught = regressions_in_working_time(0.1, noise);
    std::cout << "noise of " << noise << ": " << false_alarms << " false alarms and " << caught
              << " caught, of 2000\n";
    CAPTURE(noise);
    CHECK(false_alarms <= (noise < 0.04 ? 40 : 200));
    if (noise < 0.04) CHECK(caught >= 1900);
  }
  CHECK(regressions_in_working_time(0.1, 0.02, /*takes_turns=*/false) < 1200);
}

}  // namespace
}  // namespace gputap::test
