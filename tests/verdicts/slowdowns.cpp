// Why the simulated GPU slowed down: a limit, its governor, or full memory.
#include <gputap/sources/budget/sampled_sources.hpp>

#include "steady_app.hpp"

namespace gputap::test {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;
constexpr std::uint64_t card_mib = 16'384;

// With a profiler's default sources. Frames 100 to 130 are the ones to disturb.
struct app_on_card : steady_app {
  explicit app_on_card(mock::driver driver = mock::driver::amdgpu)
      : steady_app{
            .gpu = mock::gpu{
                {.driver = driver, .discrete = true, .amd_family = mock::amd_family::gc_11_0_0}}} {
    gpu.submit({.fixed = 1ms});
    sources = detail::sampled_sources(gpu.kernel(), {detail::sampling_share_of_core}, true);
  }

  static bool is_disturbed(int frame) { return frame >= 100 && frame <= 130; }

  // As on a driver that tells no evictions.
  void see_only_levels() {
    sources = select(sysfs_sensors{gpu.kernel()});
    see_clients();
  }

  // The app holds that much in each frame.
  void hold(const std::function<std::uint64_t(int)>& mib) {
    in_update = [this, mib, held = gpu.self().allocate(1)](int frame) mutable {
      held.free();
      held = gpu.self().allocate(mib(frame) * mebibyte);
    };
  }

  void make_lighting_heavier() {
    more_lighting = [](int frame) { return is_disturbed(frame) ? 12ms : 0ms; };
  }
};

TEST_CASE("a clock that fell is put down to the limit that held it, or to the governor") {
  for (const mock::driver driver : {mock::driver::amdgpu, mock::driver::i915, mock::driver::xe}) {
    for (const auto& [limit, word] : {std::pair{std::optional{mock::clock_limit::heat}, "heat"},
                                      {mock::clock_limit::power, "power"},
                                      {mock::clock_limit::current, "current"},
                                      {std::nullopt, "none"}}) {
      CAPTURE(driver);
      app_on_card app{driver};
      app.in_update = [&app, by = limit](int frame) {
        const unsigned mhz = app_on_card::is_disturbed(frame) ? 300 : 1200;
        by ? app.gpu.throttle(mhz, *by) : app.gpu.pin_frequency(mhz);
      };
      const frame_verdict verdict = app.run().frame(115);
      CHECK(headline(verdict) == "GPU clocked down");
      CHECK(verdict.culprit.throttle == std::string_view{word});
    }
  }
}

TEST_CASE_FIXTURE(app_on_card, "a limit is no cause while the clock stays where it was") {
  gpu.throttle(1150, mock::clock_limit::power);
  make_lighting_heavier();
  const frame_verdict verdict = run().frame(115);
  CHECK(headline(verdict) == "GPU-bound: lighting");
  CHECK(verdict.culprit.throttle.empty());
}

TEST_CASE_FIXTURE(app_on_card, "of two limits, the one that typical frames lack is named") {
  in_update = [&](int frame) {
    std::string blob(128, '\0');
    blob.replace(0, 4, {'\x80', 0, 2, 2});
    blob[120] = 1;                            // Power.
    blob[124] = is_disturbed(frame) ? 1 : 0;  // Heat.
    gpu.machine().add_file("/sys/class/drm/card0/device/gpu_metrics", blob);
    gpu.throttle(is_disturbed(frame) ? 300 : 1200);
  };
  CHECK(run().frame(115).culprit.throttle == "heat");
}

TEST_CASE_FIXTURE(app_on_card, "reasons that cannot be read are not taken for the governor") {
  gpu.machine().add_file("/sys/class/drm/card0/device/gpu_metrics", "junk");
  in_update = [&](int frame) { gpu.throttle(is_disturbed(frame) ? 300 : 1200); };
  const frame_verdict verdict = run().frame(115);
  CHECK(headline(verdict) == "GPU clocked down");
  CHECK(verdict.culprit.throttle.empty());
}

TEST_CASE_FIXTURE(app_on_card,
                  "a phase that a limit slowed for good says so in its typical frames") {
  gpu.throttle(1150, mock::clock_limit::power);
  in_update = [&](int frame) {
    if (frame == 500) gpu.throttle(700);  // The new pace is no display's rate.
  };
  const judged all = run(1000);
  const auto typical_note = [&](std::size_t from) {
    while (!all.all().frames().is_baseline(from)) ++from;
    return all.all().verdict(from).note;
  };
  CHECK(typical_note(200) == "");
  CHECK(typical_note(800) == "The clock was held at 700 MHz by heat, and is at 1150 at its best");
}

TEST_CASE_FIXTURE(app_on_card, "frames that were slow as memory overflowed say so") {
  hold([](int frame) { return is_disturbed(frame) ? card_mib + 3000 : card_mib / 2; });
  SUBCASE("with evictions") {
    const frame_verdict verdict = run().frame(115);
    CHECK(verdict.cause == frame_cause::memory_full);
    CHECK(verdict.note ==
          "Video memory held 16384 of 16384 MiB, and 3000 MiB of the app's had been evicted");
  }
  SUBCASE("without") {
    see_only_levels();
    const frame_verdict verdict = run().frame(115);
    CHECK(verdict.cause == frame_cause::memory_full);
    CHECK_CONTAINS(verdict.note, "Evictions are not known");
  }
}

TEST_CASE_FIXTURE(app_on_card, "work that is held up while memory is evicted says so") {
  const mock::client kernel_mover = gpu.add_client({.process = {.other_user = true}});
  gpu.self().allocate(card_mib * mebibyte);
  in_frame_100([&] {
    gpu.self().allocate(100 * mebibyte);
    kernel_mover.submit({.fixed = 30ms});
  });
  CHECK(headline(run().frame(100)) == "short of video memory");
}

TEST_CASE_FIXTURE(app_on_card, "a heavier pass stays GPU-bound, however full memory is all along") {
  make_lighting_heavier();
  SUBCASE("nearly full") {
    hold([](int /*frame*/) { return card_mib - 10; });
  }
  SUBCASE("with the same part evicted") {
    hold([](int /*frame*/) { return card_mib + 200; });
  }
  SUBCASE("with evictions that always grow") {
    hold([](int frame) { return card_mib + static_cast<std::uint64_t>(frame) * 3; });
  }
  SUBCASE("filling up, with no eviction") {
    hold([](int frame) { return is_disturbed(frame) ? card_mib - 10 : card_mib / 2; });
  }
  SUBCASE("nearly full, where evictions are not known") {
    see_only_levels();
    hold([](int /*frame*/) { return card_mib - 10; });
  }
  SUBCASE("full from then on, where evictions are not known") {
    see_only_levels();
    hold([](int frame) { return frame >= 100 ? card_mib - 10 : card_mib / 2; });
  }
  CHECK(headline(run().frame(115)) == "GPU-bound: lighting");
}

TEST_CASE_FIXTURE(app_on_card, "an eviction does not take the blame for the CPU's work") {
  in_frame_100([&] {
    gpu.self().allocate((card_mib + 100) * mebibyte);
    gpu.advance(30ms);
  });
  CHECK(headline(run().frame(100)) == "CPU-bound: update");
}

TEST_CASE_FIXTURE(app_on_card, "typical frames that wait for the GPU tell of evicted memory") {
  hold([](int /*frame*/) { return card_mib + 3000; });
  const frame_verdict verdict = run(100).frame(50);
  CHECK(verdict.cause == frame_cause::gpu_bound);
  CHECK_CONTAINS(verdict.note, "3000 MiB of the app's had been evicted");
}

}  // namespace
}  // namespace gputap::test
