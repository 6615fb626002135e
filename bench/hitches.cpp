// The longest that gputap holds up a thread, and its memory, in a new process: see workers.cpp.
#include <sstream>

#include "harness.hpp"

namespace gputap::bench {
namespace {

// The figure at that place in the app's line, in thousands of ns or in millions of bytes.
outcome workers_figure(bool under_record, std::size_t place) {
  const std::string path = scratch_path("workers.gputap");
  const std::string output =
      (under_record ? run_child({GPUTAP_COMMAND, "record", "-o", path, "--", GPUTAP_WORKERS})
                    : run_child({GPUTAP_WORKERS, path}))
          .output;
  std::istringstream line{output.substr(std::min(output.find("took "), output.size()))};
  std::string word;
  std::array<double, 4> figures{};
  if (!(line >> word >> figures[0] >> figures[1] >> figures[2] >> figures[3])) {
    throw std::runtime_error{"no figures: " + output};
  }
  return {figures[place], figures[place] / (place == 3 ? 1e6 : 1e3)};
}

bool add_workers(const std::string& name, bool under_record) {
  std::size_t place = 0;
  for (const char* const figure :
       {"first_scope", "longest_first_scope", "longest_name", "memory"}) {
    add("workers/" + name + "/" + figure, [=] { return workers_figure(under_record, place); }, 5);
    ++place;
  }
  return true;
}

[[maybe_unused]] const bool hitch_benchmarks[] = {add_workers("library", false),
                                                  add_workers("record", true)};

}  // namespace
}  // namespace gputap::bench
