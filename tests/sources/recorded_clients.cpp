// What captures keep of other processes.
#include <analysis/clients.hpp>
#include <gputap/record/session/default_sampling.hpp>
#include <gputap/record/session/device_log.hpp>
#include <gputap/trigger.hpp>

#include "record/rig.hpp"

namespace gputap::test {
namespace {

struct crowded_rig : rig {
  profiler_options& options = in_virtual_time;
  mock::client idle = gpu.add_client({.name = "idle-browser", .pid = 70});
  mock::client busy = gpu.add_client({.name = "busy-encoder", .pid = 71});
  mock::client early = gpu.add_client({.name = "early-viewer", .pid = 72});

  crowded_rig() {
    options.other_clients = true;
    options.history_bytes = 1 << 20;
    gpu.self();
    gpu.machine().add_process(73, "only-a-holder");
    busy.share_with(73);
    idle.submit({.fixed = 5ms}).wait();  // Before the recording.
  }

  any_source sources() const { return detail::sources_for(options, gpu.kernel()); }

  void frames(int count, const mock::client& neighbour) const {
    for (int i = 0; i < count; ++i) {
      GPUTAP_FRAME();
      neighbour.submit({.fixed = 2ms});
      gpu.advance(10ms);
    }
  }

  static std::string who_is_in(const std::string& file) {
    const std::string bytes = read_file(file);
    std::string found;
    for (const char* name : {"idle-browser", "busy-encoder", "early-viewer", "only-a-holder"}) {
      if (contains(bytes, name)) found += std::string{name} + " ";
    }
    return found;
  }
};

TEST_CASE_FIXTURE(crowded_rig, "a capture and a crash ring name only those who used the GPU") {
  options.crash_ring = folder / "ring";
  recording run{options, sources()};
  frames(20, early);
  frames(40, busy);
  for (const mock::client& each : {idle, early}) each.close();
  frames(20, busy);
  CHECK(who_is_in(options.crash_ring) == "busy-encoder early-viewer ");
  const played capture = stop(run);
  CHECK(who_is_in(path) == "busy-encoder early-viewer ");

  detail::client_summarizer summarizer;
  for (const client_event& event : capture.clients) summarizer.add(event);
  const std::vector<detail::client_stay> stays = summarizer.finish().stays;
  REQUIRE(stays.size() == 3);
  CHECK(stays[0].client.user_pid == gpu.kernel().getpid());
  CHECK(stays[1].client.process == "early-viewer");
  CHECK(stays[1].left_ns.has_value());
  CHECK(stays[2].client.pids == std::vector{71});
}

TEST_CASE_FIXTURE(crowded_rig, "a flight save names nobody who used the GPU only before it") {
  options.flight = {.frames_before = 30, .frames_after = 20};
  recording run{options, sources()};
  frames(20, early);
  frames(200, busy);
  early.close();
  trigger();
  frames(40, busy);
  REQUIRE(run.stop());
  REQUIRE(run.saved().size() == 1);
  CHECK(who_is_in(run.saved()[0]) == "busy-encoder ");
  detail::client_summarizer summarizer;
  for (const client_event& event : played{run.saved()[0]}.clients) summarizer.add(event);
  CHECK(summarizer.finish().stays.size() == 2);
}

template <class Record>
std::vector<Record> records_in(const detail::device_log::pending_events& events) {
  std::vector<Record> all;
  for (const detail::queued_chunk& chunk : events.chunks) {
    if (chunk.type != detail::record_kind<Record>::type) continue;
    for (detail::field_reader in{chunk.payload}; in.has_more();) in.record(all.emplace_back());
  }
  return all;
}

TEST_CASE("a job shows that its client used the GPU") {
  detail::device_log log{0, true};
  for (const int id : {1, 2, 3}) {
    log.client_changed({.client = {.id = id, .user_pid = 70 + id}}, /*is_own=*/false);
  }
  log.job_finished(0, {.client_id = 1, .end_ns = 5});
  log.job_finished(1, {.tid = 73, .end_ns = 6});
  const std::vector<client_event> arrivals = records_in<client_event>(log.take());
  REQUIRE(arrivals.size() == 2);
  CHECK(std::pair{arrivals[0].client.user_pid, arrivals[1].client.user_pid} ==
        std::pair{std::optional{71}, std::optional{73}});
}

TEST_CASE("client events and intervals that find no room are counted") {
  detail::device_log log{0, true};
  const std::string long_name(std::size_t{1} << 20, 'x');
  for (std::uint64_t i = 0; i < 10; ++i) {
    for (const bool arrived : {true, false}) {
      log.client_changed({i, arrived, {.id = i, .process = long_name}}, /*is_own=*/true);
    }
    log.clients_ran({i, i + 1, true, {{.process = long_name}}});
  }
  const detail::device_log::pending_events events = log.take();
  CHECK(records_in<client_event>(events).size() == 8);
  CHECK(records_in<usage_interval>(events).size() == 8);
  CHECK_CONTAINS(records_in<error>(events).at(0).cause,
                 "12 arrivals and departures and 2 intervals");
  CHECK(log.take().chunks.empty());
}

}  // namespace
}  // namespace gputap::test
