// The table of sources, and what errors say as data.
#include <gputap/discovery.hpp>
#include <gputap/mock/mock.hpp>
#include <gputap/region.hpp>
#include <gputap/sources/budget/polled_sources.hpp>

#include "core/measure.hpp"
#include "support/support.hpp"

namespace gputap::test {
namespace {

struct fan_source {
  static std::vector<counter_info> counters() {
    return {{.name = "fan/speed", .kind = counter_kind::gauge, .owner = counter_owner::device}};
  }
  static result<lease> enable(const selection& /*wanted*/) { return lease{counters()}; }
  static result<> read(std::span<reading> out) {
    out[0] = 1200;
    return {};
  }
};

struct fan_description {
  static constexpr detail::source_traits traits{.name = "fan_source"};

  static std::optional<source_listing> list(const auto& /*kernel*/) {
    return detail::list_and_try(fan_source{});
  }
  static void claim(auto& request) { request.enable_listed(fan_source{}); }
  static void add_defaults(any_source& all, detail::default_set set, const auto& /*kernel*/,
                           const task_options& /*task*/) {
    if (set == detail::default_set::device) all.add(fan_source{});
  }
};

TEST_CASE("one entry in the table puts a source in discovery, selection and the defaults") {
  using table = detail::default_table::with<fan_description>;
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};

  std::vector<source_listing> listed;
  detail::list_from<table>(gpu.kernel(), [&](const auto& /*traits*/, source_listing listing) {
    listed.push_back(std::move(listing));
  });
  REQUIRE(listed.size() == 5);
  CHECK(listed.back().name == "fan_source");
  CHECK(listed.back().counters == fan_source::counters());

  any_source chosen = detail::select_from<table>(detail::counter_request{
      {"fan/*", "gpu.memory", "fan/sped"}, gpu.kernel(), {}, /*may_ask_broker=*/false});
  const measurement named = measure(chosen, [] {});
  CHECK(named["fan/speed"] == 1200);
  CHECK(named.find("gpu.memory"));
  REQUIRE(chosen.problems().size() == 1);
  CHECK_CONTAINS(chosen.problems()[0].remedy, "fan/speed");

  any_source defaults;
  table::add_defaults(defaults, detail::default_set::device, gpu.kernel());
  CHECK(measure(defaults, [] {})["fan/speed"] == 1200);
  // It is last in the table, but cheaper to read than sysfs.
  CHECK(defaults.layout()->counters.front().name == "fan/speed");
  CHECK(defaults.layout()->counters.size() > 1);
}

TEST_CASE("only a one-shot trace polls the idle flags by default") {
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  const auto has_flags = [](const any_source& source) {
    return std::ranges::count(source.layout()->counters, "amdgpu/color-busy",
                              &counter_info::name) != 0;
  };
  CHECK(has_flags(detail::one_shot_sources(gpu.kernel()).quick));
  CHECK_FALSE(has_flags(default_sources(gpu.kernel())));
}

bool polls(const detail::polled_sources& polled, std::string_view name) {
  return std::ranges::count(polled.quick.layout()->counters, name, &counter_info::name) != 0;
}

TEST_CASE("a source that is slow to read stays out of a one-shot trace, which says so") {
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  const detail::polled_sources all = detail::one_shot_sources(gpu.kernel());
  CHECK(polls(all, "gpu.busy"));
  CHECK(all.left_out.empty());

  const std::string card = detail::list_drm_devices(gpu.kernel()).at(0).folder;
  gpu.machine().delay_reads(card + "/device/gpu_busy_percent", std::chrono::milliseconds{3});
  const detail::polled_sources some = detail::one_shot_sources(gpu.kernel());
  CHECK(polls(some, "amdgpu/color-busy"));
  CHECK_FALSE(polls(some, "gpu.busy"));
  REQUIRE(some.left_out.size() == 1);
  CHECK_CONTAINS(some.left_out[0].message(), "more in the one-shot trace: a read takes 3000 us");

  detail::polled_sources named;
  for (any_source& each :
       select_anywhere({"gpu.busy", "amdgpu/depth-busy"}, gpu.kernel()).detail_split()) {
    named.add_if_quick(share(std::move(each)), detail::slowest_named_poll_ns);
  }
  CHECK(polls(named, "amdgpu/depth-busy"));
  CHECK_FALSE(polls(named, "gpu.busy"));
  REQUIRE(named.left_out.size() == 1);
  CHECK_CONTAINS(named.left_out[0].message(), "poll gpu.busy in the one-shot trace");
}

struct slow_fan_description : fan_description {
  static constexpr detail::source_traits traits{.name = "slow_fan",
                                                .cost = detail::read_cost::high};
};

TEST_CASE("a source that says that it is slow stays out too, however quick it seems") {
  const mock::gpu gpu;
  const detail::polled_sources polled =
      detail::one_shot_sources<detail::source_table<slow_fan_description>>(gpu.kernel());
  CHECK_FALSE(polls(polled, "fan/speed"));
  REQUIRE(polled.left_out.size() == 1);
  CHECK_CONTAINS(polled.left_out[0].message(),
                 "poll fan/speed in the one-shot trace: a read of slow_fan");
}

TEST_CASE("a problem names its counter, and says when a default was left out to spare the GPU") {
  const mock::gpu gpu{{.driver = mock::driver::xe}};
  const std::vector<error> spared = device_sources(gpu.kernel()).problems();
  const error* const busy = detail::find_problem(spared, "gpu.busy");
  REQUIRE(busy != nullptr);
  CHECK(busy->kind == error_kind::would_disturb);

  const std::vector<error> unknown = select_anywhere({"gpu.bsy"}, gpu.kernel()).problems();
  REQUIRE(unknown.size() == 1);
  CHECK(unknown[0].counter == "gpu.bsy");
  CHECK(unknown[0].kind == error_kind::general);
}

}  // namespace
}  // namespace gputap::test
