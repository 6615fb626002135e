// How the report tells why the simulated GPU slowed down.
#include <verdicts/steady_app.hpp>

#include "run_command.hpp"

#include <nlohmann/json.hpp>

#include <set>

namespace gputap::test {
namespace {

TEST_CASE("the report names each limit, the governor and full memory, as separate problems") {
  steady_app app{.gpu = mock::gpu{{.driver = mock::driver::amdgpu, .discrete = true}}};
  app.gpu.submit({.fixed = 1ms});
  app.sources.add(select(sysfs_sensors{app.gpu.kernel()}));
  app.sources.add(drm_fdinfo{app.gpu.kernel()});
  app.in_update = [&gpu = app.gpu, held = app.gpu.self().allocate(1)](int frame) mutable {
    if (frame == 200) gpu.throttle(300, mock::clock_limit::heat);
    if (frame == 400) gpu.throttle(300, mock::clock_limit::power);
    if (frame == 600) gpu.pin_frequency(300);
    if (frame == 800) held = gpu.self().allocate(std::uint64_t{19} << 30);
    if (frame % 200 != 30) return;
    gpu.throttle(std::nullopt);
    gpu.pin_frequency(1200);
    held.free();
  };
  app.run(1000);
  const std::string text = shell(app.folder, "gputap report run.gputap").out;
  for (const char* part : {"GPU clocked down by heat", "GPU clocked down by its power limit",
                           "GPU clocked down by its governor", "): short of video memory",
                           "3072 MiB of the app's had been evicted"}) {
    CHECK_CONTAINS(text, part);
  }
  // 30 frames of 18 ms in a run of about 7.5 s, sampled every 100 ms.
  const std::string row = "gpu.throttle.heat ";
  const std::size_t figure = text.find('~', text.find(row));
  REQUIRE(figure != std::string::npos);
  CHECK(std::stod(text.substr(figure + 1)) == doctest::Approx(7.5).epsilon(0.2));
  const auto report =
      nlohmann::json::parse(shell(app.folder, "gputap report run.gputap --json").out);
  CHECK(report.at("verdicts").at("slow_by_cause").at("memory_full") == 30);
  std::multiset<nlohmann::json> throttles;
  for (const nlohmann::json& problem : report.at("culprits")) {
    const nlohmann::json& worst = problem.at("worst");
    if (worst.at("cause") == "clocked_down") throttles.insert(worst.at("culprit").at("throttle"));
  }
  CHECK(throttles == std::multiset<nlohmann::json>{"heat", "none", "power"});
}

}  // namespace
}  // namespace gputap::test
