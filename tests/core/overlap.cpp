// Any number of overlapping regions on sources that destroy what they read, against a model that
// credits every open region directly.
#include "scripted.hpp"

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <array>

using namespace gputap;
using namespace gputap::test;

namespace {

int random_below(int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); }

struct expectation {
  std::uint64_t cycles = 0;
  std::uint64_t events = 0;
  int begin_level = 0;
  int peak = 0;
  bool dump_lost = false;
  bool saturated = false;
  bool events_lost = false;
};

struct reader {
  measurement cost;
  std::optional<region> open;
  expectation expected;
};

struct outcomes {
  int exact = 0;
  int saturated = 0;
  int lost = 0;
  int peaks = 0;
};

class model {
 public:
  explicit model(outcomes& seen) : seen_{&seen} { set_level(0); }

  void step() {
    const int action = random_below(100);
    if (action < 40) return toggle(readers_[static_cast<std::size_t>(random_below(4))]);
    if (action < 65) return count(static_cast<std::uint32_t>(random_below(1 << 30)));
    if (action < 94) return set_level(random_below(1000));
    if (action < 96) return count(all_ones);
    if (action < 98) return fail_a_dump();
    stream_->events.emplace_back(trace_gap{});
    for (reader& each : readers_) each.expected.events_lost = true;
    set_level(random_below(1000));
  }

 private:
  void count(std::uint32_t cycles) {
    std::uint32_t& word = dumps_->words[0];
    word += std::min(cycles, all_ones - word);
    for (reader& each : readers_) {
      each.expected.cycles += cycles;
      each.expected.saturated |= word == all_ones;
    }
  }

  void set_level(int level) {
    level_ = level;
    stream_->events.emplace_back(trace_record{.tid = level});
    for (reader& each : readers_) {
      ++each.expected.events;
      each.expected.peak = std::max(each.expected.peak, level);
    }
  }

  void fail_a_dump() {
    dumps_->failure = failure("dump");
    measurement ignored;
    region{source_, ignored}.end();
    dumps_->failure.reset();
    for (reader& each : readers_) each.expected.dump_lost = true;
  }

  void toggle(reader& one) {
    if (!one.open) {
      one.open.emplace(source_, one.cost);
      one.expected = {.begin_level = level_, .peak = level_};
      return;
    }
    one.open.reset();
    check_dumps(*one.cost.find("cycles"), one.expected);
    check_stream(one.cost, one.expected);
  }

  void check_dumps(const counter_value& got, const expectation& expected) {
    const auto truth = static_cast<double>(expected.cycles);
    if (expected.dump_lost) {
      ++seen_->lost;
      RC_ASSERT(!got.value.has_value());
    } else if (expected.saturated) {
      ++seen_->saturated;
      RC_ASSERT(got.quality == quality::saturated);
      RC_ASSERT(got.value.value_or(0) >= all_ones && got.value.value_or(0) <= truth);
    } else {
      ++seen_->exact;
      RC_ASSERT(got.quality == quality::exact);
      RC_ASSERT(got.value.value_or(-1) == truth);
    }
  }

  void check_stream(const measurement& cost, const expectation& expected) {
    const counter_value level = *cost.find("level");
    const bool lost = expected.events_lost;
    RC_ASSERT(level.begin.value_or(-1) == expected.begin_level);
    RC_ASSERT(level.value.value_or(-1) == level_);
    RC_ASSERT(level.peak.value_or(-1) == (lost ? -1 : expected.peak));
    RC_ASSERT(cost["set"].value_or(-1) == (lost ? -1 : static_cast<double>(expected.events)));
    if (level.peak > std::max(level.begin, level.value)) ++seen_->peaks;
  }

  outcomes* seen_;
  std::shared_ptr<script> dumps_ = make_script({{.name = "cycles"}});
  std::shared_ptr<script> stream_ = make_script({{.name = "set"}});
  shared_source source_ = share(compose(
      scripted_dump{dumps_}, reduce(scripted_stream{stream_}, event_count{}, level_reducer{})));
  std::array<reader, 4> readers_;
  int level_ = 0;
};

}  // namespace

TEST_CASE("each overlapping region gets exactly what happened in it, or says that it did not") {
  outcomes seen;
  CHECK(rc::check([&] {
    model world{seen};
    for (int i = 0; i < 150; ++i) world.step();
  }));
  CHECK(seen.exact > 1000);
  CHECK(seen.saturated > 100);
  CHECK(seen.lost > 100);
  CHECK(seen.peaks > 500);
}
