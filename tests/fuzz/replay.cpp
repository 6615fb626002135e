// The fuzz targets on their seeds and on what they once found, and the commands under a locale.
#include "story.hpp"
#include "targets.hpp"

#include <support/decimal_comma.hpp>

namespace gputap::fuzz {
namespace {

std::vector<std::filesystem::path> inputs_of(std::string_view target) {
  std::vector<std::filesystem::path> paths;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator{detail::concat(GPUTAP_DATA, "/", target)}) {
    if (entry.is_regular_file()) paths.push_back(entry.path());
  }
  return paths;
}

// With the warnings, or else the error.
std::vector<std::string> all_outputs(const std::string& capture_path) {
  std::vector<std::string> outputs;
  for (const std::string_view line : command_lines()) {
    const command_outcome outcome = run_command(line, capture_path);
    outputs.push_back(outcome.failure ? outcome.failure->message()
                                      : outcome.out + outcome.warnings);
  }
  return outputs;
}

TEST_CASE("each target keeps its promises, and has a seed that gets past its checks") {
  for (const target& each : targets) {
    bool is_reached = false;
    for (const std::filesystem::path& path : inputs_of(each.name)) {
      CAPTURE(path);
      is_reached |= each.run(test::read_file(path));
    }
    CHECK_MESSAGE(is_reached, each.name);
    CHECK_FALSE(each.run(""));
  }
}

TEST_CASE("every form of every command takes a whole capture") {
  for (const std::string_view line : command_lines()) {
    CAPTURE(line);
    const command_outcome outcome =
        run_command(line, GPUTAP_DATA "/capture/slow-frames-with-spans.gputap");
    const bool needs_stacks = line.ends_with("folded");  // This capture has none.
    CHECK(outcome.failure.has_value() == needs_stacks);
    CHECK((outcome.out.size() > 200) != needs_stacks);
    CHECK(outcome.warnings == "");
  }
}

TEST_CASE("no command's output depends on the locale") {
  std::vector<std::pair<std::string, std::vector<std::string>>> plain;
  for (const std::filesystem::path& path : inputs_of("capture")) {
    plain.emplace_back(path, all_outputs(path));
  }
  const test::decimal_comma comma;
  if (!test::decimal_comma::is_in_force()) return test::skip("localedef could not make a locale");
  for (const auto& [path, outputs] : plain) CHECK_MESSAGE(all_outputs(path) == outputs, path);
}

}  // namespace
}  // namespace gputap::fuzz
