// Captures of format 1 from a physical GPU read as the release that recorded them read them.
#include "run_command.hpp"

#include <nlohmann/json.hpp>

namespace gputap::test {
namespace {

TEST_CASE("captures of the first release give the same frames, scopes, passes and counters") {
  const scratch_folder folder;
  for (const char* name :
       {"example-gles-frames", "gl-gpu-bound", "glmark2-heavy", "vulkan-gpu-bound"}) {
    CAPTURE(name);
    const std::string path = detail::concat(GPUTAP_H100_CAPTURES, "/", name);
    const outcome ran = shell(folder, "gputap report --json '" + path + ".gputap'");
    REQUIRE(ran.status == 0);
    // Keys are only ever added, so a difference can be nothing but an addition to an object.
    const auto before = nlohmann::json::parse(read_file(path + ".json"));
    REQUIRE(before.at("frames").at("count") > 10);
    for (const auto& change : nlohmann::json::diff(before, nlohmann::json::parse(ran.out))) {
      const auto where = change.at("path").get<std::string>();
      CHECK_MESSAGE((change.at("op") == "add" && !where.ends_with("/-")), where);
    }
  }
}

}  // namespace
}  // namespace gputap::test
