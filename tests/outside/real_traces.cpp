// A trace and format files from real kernels.
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include "outside_data.hpp"

#include <map>

namespace gputap::test {
namespace {

TEST_CASE("a replay reproduces every event of the AMD trace, byte for byte") {
  const scratch_folder folder;
  if (!unpack(folder, "amdgpu-trace.tar.xz")) return;
  const outcome ran = shell(folder,
                            "gputap events --replay amdgpu-trace --json >found && "
                            "cmp found amdgpu-trace/expected.jsonl && wc -l <found");
  CHECK(ran.err == "");
  CHECK(ran.out == "53507\n");
}

TEST_CASE("the AMD trace holds 639 whole jobs") {
  const scratch_folder folder;
  if (!unpack(folder, "amdgpu-trace.tar.xz")) return;
  std::map<std::int32_t, int> by_thread;
  gpu_jobs jobs{[&](const gpu_job& job) {
    if (job.submit_ns && job.run_ns && job.end_ns) ++by_thread[job.tid];
  }};
  tracefs_stream stream{snapshot_kernel{folder / "amdgpu-trace"}};
  const result<lease> enabled = stream.enable(gpu_jobs::events(stream.counters()));
  REQUIRE(enabled);
  REQUIRE(jobs.bind(enabled->counters(), stream.event_types()));
  REQUIRE(stream.drain(jobs));
  CHECK(by_thread.size() == 2);
  CHECK(by_thread[25155] == 426);
  CHECK(by_thread[1150] == 213);
}

TEST_CASE("every format file of the real kernels parses, with all its fields") {
  const scratch_folder folder;
  if (!unpack(folder, "tracefs-formats.tar.xz")) return;
  std::map<std::string, int> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{folder.path()}) {
    if (!entry.is_regular_file()) continue;
    const std::string path = entry.path();
    const std::string text = read_file(path);
    const std::string kind = path.ends_with(".format") ? "event" : entry.path().filename();
    INFO(path);
    ++files[kind];
    if (kind == "header_page") CHECK(detail::parse_page_format(text, path));
    if (kind != "event") continue;
    const result<detail::event_format> format = detail::parse_event_format(text, path);
    REQUIRE(format);
    std::size_t declared = 0;
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view line = detail::take_until(rest, '\n');
      if (line.starts_with("\tfield:") && !contains(line, " common_")) ++declared;
    }
    CHECK(format->fields.size() == declared);
  }
  CHECK(files["event"] == 337);
  CHECK(files["header_page"] == 2);
  CHECK(files["header_event"] == 2);  // Prose, which gputap does not read.
}

}  // namespace
}  // namespace gputap::test
