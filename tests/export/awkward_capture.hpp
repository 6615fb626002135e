// Captures that hold what a trace viewer is most likely to show wrongly.
#pragma once

#include "support/crafted_capture.hpp"

#include <limits>

namespace gputap::test {

inline void add_awkward_threads(crafted_capture& made) {
  const std::uint32_t set = made.counter_set({{.name = "gpu.time", .unit = "ns"},
                                              {.name = "missing"},
                                              {.name = "clipped"},
                                              {.name = "memory", .kind = counter_kind::gauge},
                                              {.name = "hidden", .internal = true}});
  made.thread(701, "render");
  made.begin_frame(100, 7);
  made.begin(100, "outer");
  made.scope(100, 100, "empty");
  made.scope(100, 201, "inner");
  made.mark(201, "first");
  made.mark(201, "second");
  made.scope(201, 300, "inner");
  made.measure(300, "outer", set,
               {{.value = 1.5, .quality = quality::exact},
                {},
                {.value = 9, .quality = quality::saturated},
                {.value = 4, .quality = quality::estimated, .begin = 3, .peak = 6},
                {.value = 1, .quality = quality::exact}});
  made.end(300, "outer");
  made.end_frame(300);
  made.begin(400, "cut short");
  made.gap(450, 500, /*events=*/12, /*ends=*/1);
  made.begin(600, "still open");

  made.thread(701, "successor");
  made.begin(700, "later");
  made.mark(999, "last");
  made.end(999, "later");
}

inline void add_awkward_counters(crafted_capture& made) {
  made.plot(1'000, "draws", 2.5);
  made.plot(2'000, "draws", std::numeric_limits<double>::infinity());
  made.plot(3'000, "draws", std::numeric_limits<double>::quiet_NaN());
  made.plot(4'000, "draws", -1e300);

  const std::uint32_t set =
      made.counter_set({{.name = "draws"},
                        {.name = "memory", .unit = "bytes", .kind = counter_kind::gauge},
                        {.name = "hidden", .internal = true}});
  constexpr std::uint64_t ms = 1'000'000;
  const auto draws = [](std::uint64_t value, std::uint32_t saturations, std::uint32_t estimates) {
    return sample{
        .value = value, .saturations = saturations, .estimates = estimates, .known = true};
  };
  made.snapshot(set, 0, {level(10), level(64), level(0)});
  made.snapshot(set, 100 * ms, {level(15), {}, level(1)});
  made.snapshot(set, 200 * ms, {{}, level(32), level(2)});
  made.snapshot(set, 300 * ms, {level(30), level(32), level(3)});
  made.snapshot(set, 400 * ms, {draws(32, 0, 1), level(32), level(4)});
  made.snapshot(set, 500 * ms, {draws(40, 1, 1), level(0), level(5)});
}

// Simulated, and cut short.
inline capture awkward_capture(crafted_capture& made) {
  add_awkward_threads(made);
  add_awkward_counters(made);
  made.problem({.operation = "enable x", .cause = "refused"});
  made.lose({lost_item::mark, loss_cause::ring_full, 12});
  return made.cut();
}

// What both trace formats show of `awkward_capture`: time, duration (-1 if open), depth, name and
// annotations, on a thread, or on a track of the process where none is named.
inline const std::vector<std::string> awkward_slices{
    "render: 100 200 0 frame {number=7}",
    ("render: 100 200 1 outer {clipped (at least)=9} {gpu_time ns=1.5} {memory (at begin)=3} "
     "{memory (estimated)=4} {memory (peak)=6} {missing=unknown}"),
    "render: 100 0 2 empty",
    "render: 100 101 2 inner",
    "render: 201 0 2 first",
    "render: 201 0 2 second",
    "render: 201 99 2 inner",
    "render: 400 100 0 cut short {end=unknown: it was lost, so this duration is not the scope's}",
    "render: 600 -1 0 still open",
    "successor (real tid 701): 700 299 0 later",
    "successor (real tid 701): 999 0 1 last",
    ": 450 50 0 events lost on render 701 {count=12}",
    ": 2000 0 0 draws #2: infinity",
    ": 3000 0 0 draws #2: not a number",
    ": 100000000 200000000 0 draws: unknown {why=the source gave no reading}",
    ": 300000000 100000000 0 draws: estimated",
    ": 400000000 100000000 0 draws: saturated {at_least=80}",
    ": 100000000 100000000 0 memory: unknown {why=the source gave no reading}",
    ": 0 0 0 counter problem {message}",
    ": 1000000000 0 0 marks lost (ring full) {count=12}",
    ": 1000000000 0 0 scopes lost (ring full) {count=1}",
    ": 1000000000 0 0 capture incomplete {message}",
};

// Name, unit, time and value.
inline const std::vector<std::string> awkward_values{
    "draws #2 1000 2.5",
    "draws #2 2000 unknown",
    "draws #2 3000 unknown",
    "draws #2 4000 -1e+300",
    "draws count/s 0 50",
    "draws count/s 100000000 unknown",
    "draws count/s 200000000 unknown",
    "draws count/s 300000000 20",
    "draws count/s 400000000 unknown",
    "draws count/s 500000000 unknown",
    "frame time ms 100 0.0002",
    "frame time ms 300 unknown",
    "memory bytes 0 64",
    "memory bytes 100000000 unknown",
    "memory bytes 200000000 32",
    "memory bytes 300000000 32",
    "memory bytes 400000000 32",
    "memory bytes 500000000 0",
};

// Each is nested in the one before, and the last holds a mark.
inline capture deep_capture(crafted_capture& made, std::uint64_t depth) {
  made.thread(701, "render");
  for (std::uint64_t i = 0; i < depth; ++i) made.begin(i, "level");
  made.mark(depth, "bottom");
  for (std::uint64_t i = 1; i <= depth; ++i) made.end(depth + i, "level");
  return made.finish();
}

// Compares rows in any order, and names those that differ.
inline void check_rows(std::vector<std::string> found, std::vector<std::string> wanted) {
  std::sort(found.begin(), found.end());
  std::sort(wanted.begin(), wanted.end());
  std::vector<std::string> missing;
  std::vector<std::string> unexpected;
  std::set_difference(wanted.begin(), wanted.end(), found.begin(), found.end(),
                      std::back_inserter(missing));
  std::set_difference(found.begin(), found.end(), wanted.begin(), wanted.end(),
                      std::back_inserter(unexpected));
  CHECK_MESSAGE(missing.empty(), "missing:\n", detail::join(missing, "\n"));
  CHECK_MESSAGE(unexpected.empty(), "unexpected:\n", detail::join(unexpected, "\n"));
}

}  // namespace gputap::test
