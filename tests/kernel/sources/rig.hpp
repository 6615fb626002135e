// The command's JSON, for tests that may not depend on how fast things run.
#pragma once

#include <gputap/os/linux_kernel.hpp>

#include <core/measure.hpp>
#include <kernel/guest.hpp>
#include <support/child_process.hpp>

#include <nlohmann/json.hpp>

namespace gputap::test {

using nlohmann::json;

inline constexpr std::uint64_t mib = 1 << 20;

inline std::uint64_t guest_now_ns() { return linux_kernel{}.now_ns(); }
inline double real(std::uint64_t count) { return static_cast<double>(count); }
inline std::string node_of(int gpu) { return "/dev/dri/renderD" + std::to_string(128 + gpu); }

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream in{text};
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

// The one row whose `key` is `value`.
inline json row_of(const json& rows, const std::string& key, const json& value) {
  const auto matches = [&](const json& row) { return row.at(key) == value; };
  REQUIRE_MESSAGE(std::count_if(rows.begin(), rows.end(), matches) == 1, value, " in ", rows);
  return *std::find_if(rows.begin(), rows.end(), matches);
}

inline json counter_of(const json& record, const std::string& name) {
  return row_of(record.at("counters"), "name", name);
}

// The first record of `gputap top --json` whose whole interval is after this call.
inline json next_whole_record(child_process& top,
                              const std::function<void(const json&)>& each = {}) {
  const std::uint64_t since_ns = guest_now_ns();
  while (true) {
    json record = json::parse(top.read_until());
    if (each) each(record);
    const auto end_ns = record.at("time_ns").get<std::uint64_t>();
    if (end_ns - record.at("interval_ns").get<std::uint64_t>() > since_ns) return record;
  }
}

// Returns once `gputap events` has turned its instance on, and gives the instance's folder.
inline std::string wait_until_tracing(const child_process& events) {
  std::string folder =
      "/sys/kernel/tracing/instances/gputap-" + std::to_string(events.pid()) + "-0";
  wait_until([&] { return read_file(folder + "/events/gpu_mem/enable") == "1\n"; });
  wait_until([&] { return read_file(folder + "/tracing_on") == "1\n"; });
  return folder;
}

// A copy of the command that any user can reach, and that can be given a capability.
class public_command {
 public:
  public_command() {
    run_or_fail("chmod 755 " + folder_.path() + " && cp \"$TEST_BIN/gputap\" " + path());
  }
  std::string path() const { return folder_ / "gputap"; }

 private:
  scratch_folder folder_;
};

inline void run_jobs(const sim_client& client, int count, std::chrono::nanoseconds length,
                     std::uint32_t engine = 0) {
  for (int i = 0; i < count; ++i) client.wait(client.submit(length, engine));
}

}  // namespace gputap::test
