// Finds a scenario's text: built in, or in a file.
#include <gputap/core/text.hpp>
#include <gputap/mock/scenario.hpp>

#include "readers.hpp"

#include <array>
#include <cerrno>
#include <cstdio>

namespace gputap::inline v2::mock {
namespace {

// The build writes this list from the files in mock/scenarios.
constexpr auto builtins = std::to_array<internal::named<std::string_view>>({
#include "builtin_scenarios.inc"
});

// Stops one byte past the limit, so that an endless file is refused too. Returns 0 or an errno.
int read_document(const std::string& path, std::string& text) {
  std::FILE* const file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return errno;
  text.resize(internal::largest_document + 1);
  text.resize(std::fread(text.data(), 1, text.size(), file));
  const int failed = std::ferror(file) != 0 ? errno : 0;
  std::fclose(file);
  return failed;
}

}  // namespace

std::vector<std::string> builtin_scenarios() {
  std::vector<std::string> names;
  names.reserve(builtins.size());
  for (const auto& each : builtins) names.emplace_back(each.name);
  return names;
}

result<scenario> load_scenario(std::string_view name_or_path) {
  for (const auto& [name, text] : builtins) {
    if (internal::equal_ignoring_case(name_or_path, name)) return parse_scenario(text, name);
  }
  std::string text;
  if (const int failed = read_document(std::string{name_or_path}, text)) {
    return detail::errno_error(
        failed, detail::concat("read scenario ", name_or_path),
        detail::concat("Give the path of a JSON file that you may read, or one of ",
                       detail::join(builtin_scenarios(), ", ")));
  }
  return parse_scenario(text, name_or_path);
}

}  // namespace gputap::inline v2::mock
