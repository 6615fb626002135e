// panfrost_perfcnt against the simulated Mali's ground truth, alone and shared.
#include "sources/panfrost.hpp"

#include <gputap/core/window.hpp>

#include <rapidcheck.h>

#include <random>
#include <thread>

#include "record/played.hpp"
#include "support/recording.hpp"

namespace gputap::test {
namespace {

using mock::mali_truth;

constexpr std::pair<std::string_view, std::uint64_t mali_truth::*> totals[] = {
    {"mali/active-cycles", &mali_truth::gpu_active_cycles},
    {"mali/fragment-jobs", &mali_truth::fragment_jobs},
    {"mali/fragment-queue-cycles", &mali_truth::fragment_queue_cycles},
    {"mali/vertex-queue-cycles", &mali_truth::vertex_queue_cycles},
    {"mali/tiler-cycles", &mali_truth::tiler_active_cycles},
    {"mali/triangles", &mali_truth::triangles},
    {"mali/read-beats", &mali_truth::read_beats},
    {"mali/write-beats", &mali_truth::write_beats},
    {"mali/bytes-read", &mali_truth::bytes_read},
    {"mali/bytes-written", &mali_truth::bytes_written},
    {"mali/fragment-cycles", &mali_truth::fragment_cycles},
    {"mali/compute-cycles", &mali_truth::compute_cycles},
    {"mali/execution-cycles", &mali_truth::execution_cycles},
    {"mali/quads", &mali_truth::quads},
    {"mali/dumps", &mali_truth::dumps},
};

template <class Truth>
double grew(const Truth& from, const Truth& to, std::uint64_t Truth::* total) {
  return static_cast<double>(to.*total - from.*total);
}

void check_totals(const measurement& cost, const mali_truth& from, const mali_truth& to) {
  for (const auto& total : totals) {
    CAPTURE(std::string{total.first});
    CHECK(grew(from, to, total.second) > 0);
    CHECK(cost[total.first] == grew(from, to, total.second));
  }
  const auto check_share = [&](const char* name, std::uint64_t mali_truth::* part, double of) {
    const double active = grew(from, to, &mali_truth::gpu_active_cycles);
    CHECK(cost[name].value_or(-1) == doctest::Approx(grew(from, to, part) / active / of));
  };
  check_share("mali/fragment-queue-utilisation", &mali_truth::fragment_queue_cycles, 1);
  check_share("mali/vertex-queue-utilisation", &mali_truth::vertex_queue_cycles, 1);
  check_share("mali/tiler-utilisation", &mali_truth::tiler_active_cycles, 1);
  check_share("mali/core-utilisation", &mali_truth::execution_cycles,
              static_cast<double>(to.cores.size()));
}

void check_parts(const measurement& cost, const mali_truth& from, const mali_truth& to) {
  using core = mock::mali_core_truth;
  for (std::size_t i = 0; i < to.cores.size(); ++i) {
    const std::string name = "mali/core." + std::to_string(to.cores[i].bit);
    const auto truth = [&](auto total) { return grew(from.cores[i], to.cores[i], total); };
    CHECK(cost[name + "/fragment-cycles"] == truth(&core::fragment_cycles));
    CHECK(cost[name + "/compute-cycles"] == truth(&core::compute_cycles));
    CHECK(cost[name + "/execution-cycles"] == truth(&core::execution_cycles));
    CHECK(cost[name + "/quads"] == truth(&core::quads));
    CHECK(cost[name + "/core-utilisation"].value_or(-1) ==
          doctest::Approx(truth(&core::execution_cycles) /
                          grew(from, to, &mali_truth::gpu_active_cycles)));
  }
  for (std::size_t i = 0; i < to.slices.size(); ++i) {
    const std::string name = "mali/l2." + std::to_string(i);
    const auto truth = [&](auto total) { return grew(from.slices[i], to.slices[i], total); };
    CHECK(cost[name + "/read-beats"] == truth(&mock::mali_l2_truth::read_beats));
    CHECK(cost[name + "/write-beats"] == truth(&mock::mali_l2_truth::write_beats));
  }
}

TEST_CASE("every Mali's named counters equal the ground truth") {
  for (const std::uint32_t id :
       {0x600U, 0x620U, 0x720U, 0x750U, 0x820U, 0x830U, 0x860U, 0x880U, 0x6000U, 0x6221U, 0x7090U,
        0x7211U, 0x7212U, 0x7402U, 0x7093U, 0x9091U, 0x9093U}) {
    for (mock::mali_options shape : std::initializer_list<mock::mali_options>{
             {.shader_present = 1},
             {.shader_present = 0b0110'1101, .l2_slices = 3, .l2_present = 0x11, .bus_bits = 64}}) {
      shape.product_id = id;
      CAPTURE(id);
      CAPTURE(shape.shader_present);
      const mali_rig rig{shape};
      any_source source = rig.open({"mali/*"});
      rig.draw();
      mali_truth from;
      const measurement cost = measure(source, [&] {
        from = rig.hardware.truth();
        rig.draw();
        rig.gpu.advance(2ms);
      });
      check_totals(cost, from, rig.hardware.truth());
      check_parts(cost, from, rig.hardware.truth());
      CHECK(source.problems().empty());
    }
  }
}

TEST_CASE("a Mali's dump fills its buffer exactly") {
  constexpr std::uint32_t guard = 0xdead'beef;
  const std::pair<mock::mali_options, std::size_t> blocks_of[] = {
      {{.product_id = 0x720, .shader_present = 0b11}, 8},
      {{.product_id = 0x620, .shader_present = 0x3f, .l2_present = 0x11}, 16},
      {{.product_id = 0x750, .shader_present = 0xf}, 7},
      {{.shader_present = 0x5'0005, .l2_slices = 4}, 25},
      {{.product_id = 0xa007, .shader_present = 1ULL << 63, .l2_slices = 16}, 82}};
  for (const auto& shape : blocks_of) {
    const mali_rig rig{shape.first};
    panfrost_perfcnt source{rig.gpu.kernel()};
    const result<lease> held = source.enable({"mali/core/4"});
    REQUIRE(held);
    const std::size_t words = source.dump_format().words;
    REQUIRE(words == shape.second * 64);

    std::vector<std::uint32_t> guarded(words + 4096, guard);
    REQUIRE(source.dump({guarded.data(), words}));
    CHECK(guarded[words - 1] != guard);
    CHECK(std::count(guarded.end() - 4096, guarded.end(), guard) == 4096);
    std::vector<std::uint32_t> exact(words);  // For AddressSanitizer.
    CHECK(source.dump(exact));
    CHECK_FALSE(source.dump({exact.data(), words - 1}));
    CHECK(rig.hardware.truth().dumps == 2);
  }
}

TEST_CASE("listing a Mali's counters enables nothing, and the defaults are the totals") {
  const mali_rig rig{{.shader_present = 0b101}};
  const std::vector<counter_info> listed = panfrost_perfcnt{rig.gpu.kernel()}.counters();
  CHECK_FALSE(rig.hardware.enabled());
  CHECK(rig.gpu.machine().open_descriptors() == 0);
  CHECK(listed.size() == 19 + 2 * 5 + 4);
  for (const counter_info& info : listed) {
    CHECK(info.owner == counter_owner::device);
    CHECK(info.disturbs == disturbance::exclusive);
    CHECK(info.simulated);
    CHECK_FALSE(info.name.starts_with("mali/core.1/"));
  }
  {
    any_source source = rig.open();
    CHECK(rig.hardware.enabled());
    CHECK(source.layout()->counters.size() == 19);
    const measurement idle = measure(source, [&] { rig.gpu.advance(1ms); });
    CHECK(idle["mali/active-cycles"] == 0);
    CHECK_FALSE(idle["mali/core-utilisation"]);
  }
  CHECK_FALSE(rig.hardware.enabled());
  CHECK(rig.gpu.machine().open_descriptors() == 0);
}

TEST_CASE("any counter has a block and an index, on an unknown Mali too") {
  const mali_rig rig{{.product_id = 0xa007, .shader_present = 0b101, .l2_slices = 2}};
  any_source source = rig.open({"mali/jm/63", "mali/tiler/17", "mali/l2/29", "mali/l2.1/29",
                                "mali/core/28", "mali/core.2/28", "mali/core/28", "mali/core.1/28",
                                "mali/core/2", "mali/core/64", "mali/core/-1", "mali/triangles"});
  const measurement cost = measure(source, [&] {
    rig.hardware.add(mock::mali_block::job_manager, 0, 63, 1);
    rig.hardware.add(mock::mali_block::tiler, 0, 17, 2);
    rig.hardware.add(mock::mali_block::l2, 0, 29, 30);
    rig.hardware.add(mock::mali_block::l2, 1, 29, 400);
    rig.hardware.add(mock::mali_block::core, 0, 28, 5000);
    rig.hardware.add(mock::mali_block::core, 2, 28, 60'000);
  });
  CHECK(cost["mali/jm/63"] == 1);
  CHECK(cost["mali/tiler/17"] == 2);
  CHECK(cost["mali/l2/29"] == 430);
  CHECK(cost["mali/l2.1/29"] == 400);
  CHECK(cost["mali/core/28"] == 65'000);
  CHECK(cost["mali/core.2/28"] == 60'000);
  CHECK(cost.counters().size() == 7);
  CHECK_CONTAINS(lookup_error(cost, "mali/core.1/28"), "mali/core.0/, mali/core.2/");
  for (const char* name : {"mali/core/2", "mali/core/64", "mali/core/-1"}) {
    CHECK_CONTAINS(lookup_error(cost, name), "words 4 to 63");
  }
  CHECK_CONTAINS(lookup_error(cost, "mali/triangles"), "product 0xa007 is unknown");
}

TEST_CASE("every vector path adds as plain arithmetic does, and sees any saturated word") {
  constexpr std::size_t words = 2 * detail::words_per_block;
  for (const auto accumulate : {detail::accumulate_blocks, detail::accumulate_128}) {
    std::vector<detail::block_totals> sums(2);
    std::vector<std::uint64_t> expected(words);
    for (std::size_t full = 0; full <= words; ++full) {
      std::vector<std::uint32_t> dump(words);
      for (std::uint32_t i = 0; i < words; ++i) {
        expected[i] += dump[i] = i == full ? 0xffff'ffff : 0xffff'fffe - i;
      }
      CHECK(accumulate(sums.data(), dump.data(), 2) == (full < words));
    }
    for (std::size_t i = 0; i < words; ++i) CHECK(sums[i / 64][i % 64] == expected[i]);
  }
}

TEST_CASE("a long busy stretch saturates a Mali's counters, unless a profiler samples them") {
  const mali_rig rig;
  const shared_source source = share(rig.open());
  const auto grind = [&] { rig.gpu.submit({.fixed = 30s, .triangles = 9}).wait(1min); };
  const measurement alone = measure(source, grind);
  CHECK(value_of(alone, "mali/active-cycles").quality == quality::saturated);
  CHECK_FALSE(alone["mali/active-cycles"]);
  CHECK_FALSE(alone["mali/core-utilisation"]);
  CHECK(alone["mali/fragment-jobs"] == 1);

  const scratch_folder folder;
  const mali_truth start = rig.hardware.truth();
  recording run{{.output = folder / "run.gputap", .clock = rig.gpu.clock(), .sample_period = 1h},
                source};
  mali_truth from;
  const measurement sampled = measure(source, [&] {
    from = rig.hardware.truth();
    rig.draw();
    grind();
  });
  check_totals(sampled, from, rig.hardware.truth());
  CHECK(sampled["mali/active-cycles"] > 0x1p32);
  CHECK(sampled["mali/dumps"] == 61);
  REQUIRE(run.stop());

  const played capture{folder / "run.gputap"};
  const detail::window whole{capture.info.counter_sets.at(0), capture.samples.front(),
                             capture.samples.back()};
  REQUIRE(whole.counters[1].name == "mali/active-cycles");
  CHECK(whole[1].quality == quality::exact);
  CHECK(whole[1].value == grew(start, rig.hardware.truth(), &mali_truth::gpu_active_cycles));
}

// A region that remembers which dump gave each of its ends, whoever asked for that dump.
struct monitor {
  struct witness : shared_source {
    mock::mali_counters hardware;
    std::vector<std::uint64_t> dumps{};
    bool fresh = true;  // Each dump was taken during the call that got it.

    std::uint64_t snapshot(std::span<sample> out, std::span<const sample> since) {
      const std::uint64_t before = hardware.truth().dumps;
      const std::uint64_t time_ns = shared_source::snapshot(out, since);
      dumps.push_back(out[0].value);
      fresh = fresh && dumps.back() > before && dumps.back() <= hardware.truth().dumps;
      return time_ns;
    }
  };

  witness source;
  measurement cost{};
  region open{source, cost};

  monitor(const shared_source& shared, const mock::mali_counters& hardware)
      : source{shared, hardware} {}
};

void act_at_random(const mali_rig& rig, const shared_source& source, std::uint32_t seed,
                   std::vector<std::unique_ptr<monitor>>& all) {
  std::minstd_rand random{seed};
  for (int step = 0; step < 30; ++step) {
    switch (random() % 4) {
      case 0: all.push_back(std::make_unique<monitor>(source, rig.hardware)); break;
      case 1:
        if (!all.empty()) all[random() % all.size()]->open.end();
        break;
      case 2: rig.gpu.advance(std::chrono::microseconds{random() % 500}); break;
      default:
        rig.gpu.submit(
            {.engine = random() % 2 == 0 ? mock::engine_class::render : mock::engine_class::compute,
             .fixed = std::chrono::microseconds{1 + random() % 700},
             .bytes_read = random() % 100'000,
             .bytes_written = random() % 100'000,
             .triangles = random() % 1000,
             .quads = random() % 1000});
    }
    std::this_thread::yield();
  }
  for (const std::unique_ptr<monitor>& one : all) one->open.end();
}

TEST_CASE("monitors started and stopped at random on several threads get their own windows") {
  CHECK(rc::check([](const std::array<std::uint32_t, 4>& seeds) {
    const mali_rig rig{{.shader_present = 0b1011, .l2_slices = 2}};
    const shared_source source = share(rig.open());
    std::array<std::vector<std::unique_ptr<monitor>>, 4> monitors;
    {
      std::vector<std::jthread> threads;
      threads.reserve(seeds.size());
      for (std::uint32_t i = 0; i < seeds.size(); ++i) {
        threads.emplace_back([&, i] { act_at_random(rig, source, seeds[i] + i, monitors[i]); });
      }
    }
    const std::vector<mock::mali_dump> dumps = rig.hardware.dumps();
    for (const auto& of_thread : monitors) {
      for (const std::unique_ptr<monitor>& one : of_thread) {
        RC_ASSERT(one->source.fresh);
        const mali_truth& from = dumps.at(one->source.dumps.at(0) - 1).truth;
        const mali_truth& to = dumps.at(one->source.dumps.at(1) - 1).truth;
        for (const auto& total : totals) {
          RC_ASSERT(one->cost[total.first].value_or(-1) == grew(from, to, total.second));
        }
      }
    }
  }));
}

}  // namespace
}  // namespace gputap::test
