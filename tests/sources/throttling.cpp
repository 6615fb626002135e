// Throttle reasons, and video memory against its budget, from each source that has them.
#include <gputap/mock/mock.hpp>

#include "nvml_machine.hpp"
#include "sysfs_card.hpp"
#include "throttle_words.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t bit(unsigned number) { return std::uint64_t{1} << number; }

// A synthetic `gpu_metrics`, whose fields are absent until they are set.
struct metrics_blob {
  metrics_blob(std::uint8_t format, std::uint8_t content, std::uint16_t size)
      : bytes(size, '\xff') {
    with(0, size).with(2, format).with(3, content);
  }

  template <class Number>
  metrics_blob& with(std::size_t offset, Number value) {
    std::memcpy(&bytes.at(offset), &value, sizeof value);
    return *this;
  }

  // The reasons, or why it is refused.
  std::string read() const {
    const auto parsed = detail::amdgpu::parse_gpu_metrics(bytes, "gpu_metrics");
    return parsed ? words_of(parsed->reasons) : parsed.error().cause;
  }

  std::string bytes;
};

std::string limits_now(any_source& source, std::string_view device = {}) {
  return words_of(measure(source, [] {}), device);
}

TEST_CASE("each of gpu_metrics' common bits has its reason, in every version that has them") {
  for (auto [blob, offset] : {std::pair{metrics_blob{1, 3, 120}.with(6, std::uint16_t{105}), 112U},
                              {{2, 2, 128}, 120},
                              {{2, 3, 152}, 120},
                              {{2, 4, 168}, 120}}) {
    CAPTURE(blob.bytes.size());
    CHECK(blob.read() == unknown_reasons);
    CHECK(blob.with(offset, std::uint64_t{0}).read() == "");
    for (unsigned number = 0; number < 64; ++number) {
      CAPTURE(number);
      const std::string expected = number < 8                    ? "any power"
                                   : number >= 16 && number < 24 ? "any current"
                                   : number >= 32 && number < 48 ? "any heat"
                                                                 : "any";
      CHECK(blob.with(offset, bit(number)).read() == expected);
    }
  }
}

TEST_CASE("the hotspot's bit counts only when the hotspot is hot") {
  metrics_blob blob = metrics_blob{1, 3, 120}.with(112, bit(36));
  CHECK(blob.read() == "any? heat?");
  CHECK(blob.with(6, std::uint16_t{60}).read() == "");
  CHECK(blob.with(112, bit(36) | bit(0)).read() == "any power");
  CHECK(blob.with(6, std::uint16_t{100}).read() == "any heat power");
}

TEST_CASE("a chip's own throttle bits are named only where every chip agrees") {
  for (metrics_blob blob : {metrics_blob{1, 0, 80}, {1, 1, 96}, {1, 2, 104}, {1, 3, 120}}) {
    CHECK(blob.read() == unknown_reasons);
    CHECK(blob.with(68, 0U).read() == "");
    CHECK(blob.with(68, 2U).read() == "any heat? current? power?");
  }
  metrics_blob apu{2, 1, 120};
  CHECK(apu.with(108, 0U).read() == "");
  CHECK(apu.with(108, 0x6U).read() == "any power");
  CHECK(apu.with(108, 0xa0U).read() == "any heat current");
  CHECK(apu.with(108, 0x201U).read() == "any heat? current? power");
}

TEST_CASE("gpu_metrics of an unknown version, or damaged, is refused") {
  CHECK(metrics_blob{2, 0, 120}.read() == "the layout of version 2.0 is not known");
  CHECK(metrics_blob{1, 9, 600}.read() == "the layout of version 1.9 is not known");
  CHECK(metrics_blob{1, 3, 128}.read() == "the size that it states is not that of version 1.3");
  metrics_blob blob = metrics_blob{2, 2, 128}.with(120, bit(0));
  blob.bytes.resize(4096);
  CHECK(blob.read() == "any power");
  for (std::size_t size = 128; size-- != 0;) {
    blob.bytes.resize(size);
    CHECK(blob.read() == "it is cut short");
  }
}

TEST_CASE("a bad gpu_metrics is one problem, and leaves no stale reason") {
  const card gpu{"amdgpu", radeon};
  const std::string path = gpu.folder + "/device/gpu_metrics";
  gpu.host.add_file(path, metrics_blob{2, 2, 128}.with(120, bit(16)).bytes);
  any_source source = gpu.open();
  CHECK(limits_now(source) == "any current");
  gpu.host.add_file(path, metrics_blob{1, 6, 400}.bytes);
  CHECK(limits_now(source) == unknown_reasons);
  CHECK(sensed(source, "gpu.busy") == 0.37);
  REQUIRE(source.problems().size() == 1);
  CHECK_CONTAINS(source.problems()[0].message(), path + ": the layout of version 1.6");
}

TEST_CASE("version 3.0's reasons are the residencies that grew") {
  const card gpu{"amdgpu", radeon};
  const auto set = [&](const std::array<std::uint32_t, 7>& totals) {
    gpu.host.add_file(gpu.folder + "/device/gpu_metrics",
                      metrics_blob{3, 0, 264}.with(228, totals).bytes);
  };
  set({5, 5, 5, 5, 5, 5, 5});
  any_source source = gpu.open({"gpu.throttle*"});
  const auto after = [&](const std::array<std::uint32_t, 7>& totals) {
    set(totals);
    gpu.host.advance(100ms);
    return limits_now(source);
  };
  CHECK(limits_now(source) == unknown_reasons);
  CHECK(after({5, 5, 5, 5, 5, 5, 5}) == "current?");
  CHECK(after({5, 5, 9, 5, 5, 5, 5}) == "any current? power");
  CHECK(after({5, 5, 9, 5, 5, 6, 5}) == "any heat current?");
  CHECK(after({0, 0, 0, 0, 0, 0, 0}) == unknown_reasons);
  CHECK(after({0, 0, 0, 0, 0, 0, ~0U}) == "any? heat? current?");
}

TEST_CASE("Intel's reasons are read only while its status says that one holds") {
  const std::string prefix = "gt/gt0/throttle_reason_";
  const std::map<std::string, std::string> reasons{
      {"pl1", "power"},    {"pl2", "power"}, {"pl4", "power"},          {"thermal", "heat"},
      {"prochot", "heat"}, {"ratl", "heat"}, {"vr_thermalert", "heat"}, {"vr_tdc", "current"}};
  const card gpu{"i915", {{"gt_act_freq_mhz", "900"}, {prefix + "status", "0"}}};
  for (const auto& each : reasons) gpu.set({{prefix + each.first, "0"}});
  any_source source = gpu.open({"gpu.throttle*"});
  gpu.host.delay_reads(gpu.folder + "/gt", 0s);
  CHECK(limits_now(source) == "");
  CHECK(gpu.host.delayed_reads(gpu.folder + "/gt") == 2);

  gpu.set({{prefix + "status", "1"}});
  CHECK(limits_now(source) == "any");
  for (const auto& [file, word] : reasons) {
    gpu.set({{prefix + file, "1"}});
    CHECK(limits_now(source) == "any " + word);
    gpu.set({{prefix + file, "0"}});
  }
  gpu.set({{prefix + "vr_tdc", "1"}, {prefix + "pl2", "yes"}});
  CHECK(limits_now(source) == "any current power?");
  CHECK_CONTAINS(source.problems().at(0).message(), "throttle_reason_pl2");
  any_source alone = gpu.open({"gpu.throttle.current"});
  CHECK(sensed(alone, "gpu.throttle.current") == 1.0);
}

TEST_CASE("the simulated drivers' limits are among the defaults, which wake nothing") {
  using enum mock::driver;
  for (const mock::gpu_options& options :
       {mock::gpu_options{.driver = i915},
        {.driver = xe, .discrete = true},
        {.driver = amdgpu},
        {.driver = amdgpu, .discrete = true, .amd_family = mock::amd_family::gc_11_0_0}}) {
    CAPTURE(options.driver);
    const mock::gpu gpu{options};
    any_source source = device_sources(gpu.kernel());
    CHECK(limits_now(source) == unknown_reasons);
    CHECK_FALSE(gpu.truth().gts[0].awake);
    gpu.submit({.fixed = 1s});
    CHECK(limits_now(source) == "");
    for (const auto& [limit, words] : {std::pair{mock::clock_limit::heat, "any heat"},
                                       {mock::clock_limit::power, "any power"},
                                       {mock::clock_limit::current, "any current"}}) {
      gpu.throttle(500, limit);
      CHECK(limits_now(source) == std::string{words});
    }
  }
}

TEST_CASE_FIXTURE(nvidia, "NVML's reasons come from one call") {
  any_source source = open({"gpu.throttle*"});
  for (const auto& [word, expected] :
       std::map<std::uint64_t, std::string>{{0, "current?"},
                                            {0x1, "current?"},
                                            {0x2, "any current?"},
                                            {0x4, "any current? power"},
                                            {0x8, "any heat? current? power?"},
                                            {0x20, "any heat current?"},
                                            {0x48, "any heat current?"},
                                            {0x88, "any current? power"}}) {
    gpu().clock_reasons = word;
    gpu().calls.clear();
    CHECK(limits_now(source, first) == expected);
    CHECK(gpu().calls["ClockReasons"] == 2);
  }
  gpu().errors["ClockReasons"] = 999;
  CHECK(limits_now(source, first) == unknown_reasons);
}

TEST_CASE("an older NVML has the reasons under another name, and its reserve in the budget") {
  const nvidia old{OLD_NVML_STAND_IN};
  old.gpu().clock_reasons = 0x40;
  any_source source = old.open();
  CHECK(limits_now(source, first) == "any heat current?");
  CHECK(sensed(source, "gpu.memory.budget", first) == 24 * 0x1p30);
}

TEST_CASE_FIXTURE(nvidia, "NVML's budget leaves out the driver's reserve") {
  any_source source = open();
  CHECK(sensed(source, "gpu.memory.video", first) == 6 * 0x1p30);
  CHECK(sensed(source, "gpu.memory.budget", first) == 24 * 0x1p30 - 480 * 0x1p20);
}

TEST_CASE("an APU's budget includes system memory, and Intel's is in a file or unknown") {
  const card apu{"amdgpu", radeon};
  apu.set({{"device/mem_info_vram_total", "5000000000"},
           {"device/mem_info_gtt_total", "7000"},
           {monitor + "in1_input", "900"}});
  any_source shared = apu.open();
  CHECK(sensed(shared, "gpu.memory.video") == 5000001000.0);
  CHECK(sensed(shared, "gpu.memory.budget") == 5000007000.0);
  for (const auto& [driver, file] :
       {std::pair{"xe", "device/tile0/physical_vram_size_bytes"}, {"i915", "lmem_total_bytes"}}) {
    any_source source = card{driver, {{file, "4096"}}}.open();
    CHECK(sensed(source, "gpu.memory.budget") == 4096.0);
  }
}

TEST_CASE("what does not fit in a card's memory is evicted") {
  const mock::gpu gpu{{.driver = mock::driver::amdgpu, .discrete = true}};
  gpu.add_client({.pid = 70}).allocate(10 * bit(30));
  gpu.self().allocate(4 * bit(30));
  gpu.submit({.fixed = 1s});
  any_source source = default_sources(gpu.kernel());
  CHECK(sensed(source, "gpu.memory.evicted.self") == 0.0);
  gpu.self().allocate(6 * bit(30));
  CHECK(sensed(source, "gpu.memory") == 20 * 0x1p30);
  CHECK(sensed(source, "gpu.memory.video") == 16 * 0x1p30);
  CHECK(sensed(source, "gpu.memory.budget") == 16 * 0x1p30);
  CHECK(sensed(source, "gpu.memory.self") == 10 * 0x1p30);
  CHECK(sensed(source, "gpu.memory.evicted.self") == 2 * 0x1p30);

  const std::string fdinfo = "/proc/self/fdinfo/" + std::to_string(gpu.self().fd());
  for (const char* line : {"", "amd-evicted-vram:\tlots\n"}) {
    gpu.machine().add_file(fdinfo, detail::concat("drm-driver:\tamdgpu\ndrm-client-id:\t9\n",
                                                  "drm-memory-vram:\t4 KiB\n", line));
    CHECK(sensed(source, "gpu.memory.self") == 4096.0);
    CHECK_FALSE(sensed(source, "gpu.memory.evicted.self"));
  }
}

}  // namespace
}  // namespace gputap::test
