// What `gputap record` adds to a short driver call. Each run is measured against its own floor.
#include <gputap/capture/driver_calls.hpp>
#include <gputap/capture/reader.hpp>

#include <sstream>

#include "harness.hpp"

namespace gputap::bench {
namespace {

struct made_calls {
  std::uint64_t count = 0;
  cost each;
};

made_calls run_calls(const std::string& api, const std::vector<std::string>& recorder) {
  std::vector<std::string> command{"xvfb-run", "-a", "env", "LIBGL_ALWAYS_SOFTWARE=1"};
  command.insert(command.end(), recorder.begin(), recorder.end());
  command.insert(command.end(), {GPUTAP_CALLS, api});
  const std::string output = run_child(command).output;
  std::istringstream numbers{output.substr(std::min(output.find("called "), output.size()))};
  std::string word;
  made_calls made;
  if (!(numbers >> word >> made.count >> made.each.ns >> made.each.floors)) {
    throw std::runtime_error{"no call's time: " + output};
  }
  return made;
}

struct call_counter : capture_visitor {
  using detail_records = detail::record_list<detail::driver_call, detail::call_totals>;
  void called(const detail::driver_call& /*call*/) { ++count; }
  void called(const detail::call_totals& all) {
    for (const detail::call_total& total : all.totals) count += total.count;
  }
  std::uint64_t count = 0;
};

outcome added_to_call(const std::string& api) {
  const std::string path = scratch_path("calls.gputap");
  const made_calls bare = run_calls(api, {});
  const made_calls hooked = run_calls(api, {GPUTAP_COMMAND, "record", "-o", path, "--"});
  call_counter kept;
  const result<capture> opened = capture::open(path);
  if (!opened || !opened->visit(kept) || kept.count < hooked.count) {
    throw std::runtime_error{"the capture has only " + std::to_string(kept.count) + " calls"};
  }
  return cost{hooked.each.ns - bare.each.ns, hooked.each.floors - bare.each.floors};
}

[[maybe_unused]] const bool call_benchmarks[] = {
    add(
        "record/call/gl", [] { return added_to_call("gl"); }, 5),
    add(
        "record/call/vulkan", [] { return added_to_call("vulkan"); }, 5),
};

}  // namespace
}  // namespace gputap::bench
