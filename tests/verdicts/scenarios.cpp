// Verdicts on many seeded games, against the cause that was injected.
#include "game.hpp"
#include "judged.hpp"

#include <iomanip>

namespace gputap::test {
namespace {

constexpr std::size_t cause_rows = injected_causes(driver_habit::none);

struct confusion {
  // By injected cause, then by verdict. The last column is the right cause with a wrong subject.
  std::array<std::array<int, detail::causes.size() + 1>, cause_rows> counts{};
  int runs = 0, right = 0, wrong = 0;
  int usual_frames = 0, usual_right = 0, usual_wrong = 0;

  void add(const injection& truth, const judged& capture) {
    // A run that never recovers has no slow frame against its own median. That counts as not right.
    const frame_verdict verdict =
        capture.slow().empty() ? frame_verdict{.missing = "a slow frame"} : capture.worst();
    const bool misnames = verdict.cause == truth.cause && verdict.subject != truth.subject &&
                          (truth.thread.empty() || verdict.subject != truth.thread);
    ++counts[static_cast<std::size_t>(truth.cause)]
            [misnames ? detail::causes.size() : static_cast<std::size_t>(verdict.cause)];
    ++runs;
    if (verdict.cause == frame_cause::inconclusive) {
      CHECK(!verdict.missing.empty());
    } else if (verdict.cause == truth.cause && !misnames) {
      CHECK(!verdict.evidence.empty());
      ++right;
    } else {
      std::cout << "wrong: " << headline(verdict) << " for " << words_for(truth.cause).text << " ("
                << truth.setting << ")\n";
      ++wrong;
    }
    // The first second is over before anything is injected.
    const auto& frames = capture.all().frames();
    for (std::size_t i = 10; truth.usual && frames[i].end_ns < frames[0].begin_ns + 1'000'000'000;
         ++i) {
      const frame_cause cause = capture.all().verdict(i).cause;
      ++usual_frames;
      usual_right += cause == truth.usual ? 1 : 0;
      usual_wrong += cause != truth.usual && cause != frame_cause::inconclusive ? 1 : 0;
    }
  }

  void print() const {
    for (std::size_t row = 0; row < cause_rows; ++row) {
      std::cout << std::setw(14) << detail::causes[row].key;
      for (const int count : counts[row]) std::cout << std::setw(5) << count;
      std::cout << '\n';
    }
    std::cout << runs << " slowest frames: " << right << " right, " << wrong << " wrong. "
              << usual_frames << " usual frames: " << usual_right << " right, " << usual_wrong
              << " wrong\n";
  }
};

confusion judge_games(std::uint64_t first_seed, std::uint64_t count, sources_seen sources,
                      driver_habit habit) {
  std::cout << habit_names[static_cast<std::size_t>(habit)]
            << (sources == sources_seen::no_root ? ", without root\n" : "\n");
  const scratch_folder folder;
  confusion table;
  for (std::uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    CAPTURE(seed);
    const injection truth = play_game(seed, sources, habit, folder / "game.gputap");
    table.add(truth, judged{folder / "game.gputap"});
  }
  table.print();
  return table;
}

template <class Check>
void for_each_habit(Check check) {
  for (std::size_t i = 0; i < habit_names.size(); ++i) {
    INFO(std::string{habit_names[i]});
    check(static_cast<driver_habit>(i));
  }
}

TEST_CASE("each cause is named in a game, whatever the driver's habit") {
  for_each_habit([](driver_habit habit) {
    const confusion full = judge_games(0, injected_causes(habit), sources_seen::full, habit);
    CHECK(full.right == full.runs);
  });

  // With no clock to read, a slower one is not told from more work.
  const confusion no_root = judge_games(0, cause_rows, sources_seen::no_root, driver_habit::none);
  CHECK(no_root.right == no_root.runs - 1);
  CHECK(no_root.wrong == 0);
}

// The rules were tuned on seeds below 3,000,000.
constexpr std::uint64_t first_untuned_seed = 3'100'000;

TEST_CASE("verdicts on 504 games, and on 224 with each habit" * doctest::test_suite("outside") *
          doctest::skip()) {
  for_each_habit([](driver_habit habit) {
    const confusion full = judge_games(first_untuned_seed, habit == driver_habit::none ? 504 : 224,
                                       sources_seen::full, habit);
    CHECK(full.right >= 0.95 * full.runs);
    CHECK(full.wrong <= 0.01 * full.runs);
    CHECK(full.usual_right >= 0.95 * full.usual_frames);
    CHECK(full.usual_wrong <= 0.01 * full.usual_frames);
  });
}

TEST_CASE("verdicts on 504 games without root" * doctest::test_suite("outside") * doctest::skip()) {
  const confusion no_root =
      judge_games(first_untuned_seed, 504, sources_seen::no_root, driver_habit::none);
  CHECK(no_root.right >= 0.8 * no_root.runs);
  CHECK(no_root.wrong <= 0.02 * no_root.runs);
  CHECK(no_root.usual_wrong <= 0.02 * no_root.usual_frames);
}

}  // namespace
}  // namespace gputap::test
