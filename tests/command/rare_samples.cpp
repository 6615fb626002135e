// A counter that the sampling budget reads rarely has the same figures as one that is always read.
#include <command/report/page_tracks.hpp>
#include <support/crafted_capture.hpp>

#include <nlohmann/json.hpp>

#include "run_command.hpp"

namespace gputap::test {
namespace {

// Both counters grow by 3 in each frame of 10 ms. `rare` is in one snapshot of 20.
void record_rare_counter(crafted_capture& made) {
  constexpr std::uint64_t frame_ns = 10'000'000;
  made.thread(701, "render");
  const std::uint32_t set = made.counter_set({{.name = "often"}, {.name = "rare"}});
  for (std::uint64_t frame = 0; frame <= 1000; ++frame) {
    const std::uint64_t now = frame * frame_ns;
    made.begin_frame(now, frame + 1);
    made.end_frame(now + frame_ns / 2);
    sample read = level(3 * frame);
    read.time_ns = crafted_capture::start_ns + now;
    detail::field_writer fields;
    fields.record(read).record(frame % 20 == 0 ? read : sample{});
    made.add_chunk(detail::chunk_type::samples, set, fields.bytes());
  }
  made.last_until(1001 * frame_ns);
}

TEST_CASE("a counter that is read rarely has true figures in every output") {
  crafted_capture made;
  record_rare_counter(made);
  const capture recorded = made.finish();
  const scratch_folder folder;
  for (const char* name : {"a.gputap", "b.gputap"})
    write_file(folder / name, read_file(made.path()));

  CHECK(shell(folder, "gputap export -o a.csv a.gputap && grep -c rare a.csv").out == "50\n");

  REQUIRE(shell(folder, "gputap export -o a.json a.gputap").status == 0);
  std::vector<nlohmann::json> rates;
  const auto trace = nlohmann::json::parse(read_file(folder / "a.json"));
  for (const auto& event : trace.at("traceEvents")) {
    if (event.at("ph") == "C" && event.at("name") == "rare")
      rates.push_back(event.at("args").front());
  }
  CHECK(std::ranges::count(rates, nlohmann::json(300)) == 50);
  CHECK(rates.size() <= 51);  // The track may have an end.

  const auto compared =
      nlohmann::json::parse(shell(folder, "gputap compare --json a.gputap b.gputap").out);
  int found = 0;
  for (const auto& metric : compared.at("metrics")) {
    if (metric.at("id") != "counter:rare") continue;
    ++found;
    CHECK(metric.at("new").get<double>() == doctest::Approx{3});
  }
  CHECK(found == 1);

  struct page_visitor : capture_visitor {
    command::track_gatherer tracks;
    void sampled(std::uint32_t set, std::span<const sample> samples) { tracks.add(set, samples); }
  } page{{}, command::track_gatherer{recorded.info()}};
  REQUIRE(recorded.visit(page));
  const std::vector<command::track::point> points = page.tracks.take_counters().at(1).points;
  CHECK(points.size() == 50);
  for (const command::track::point& each : points) CHECK(each.high == doctest::Approx{300});
}

}  // namespace
}  // namespace gputap::test
