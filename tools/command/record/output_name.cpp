#include "output_name.hpp"

#include "../command_line.hpp"

#include <gputap/hosted/environment_settings.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

namespace gputap::command {
namespace {

// `access` does not know of a full disk, nor of a file system that refuses even root.
bool can_create_in(const std::string& folder) {
  std::string trial = folder + ".gputap-trial-XXXXXX";
  return ::mkdtemp(trial.data()) != nullptr && ::rmdir(trial.c_str()) == 0;
}

// With its slash. Empty unless the variable names an absolute path.
std::string folder_from(const char* variable) {
  const char* const path = std::getenv(variable);
  if (path == nullptr || path[0] != '/') return {};
  return detail::concat(path, std::string_view{path}.ends_with('/') ? "" : "/");
}

// Steam starts a game in the folder of its installation, where nobody would look for a capture.
result<std::string> default_folder() {
  if (!is_started_by_steam() && can_create_in("")) return std::string{};
  if (const std::string home = folder_from("HOME"); !home.empty()) {
    std::string own = home + "gputap/";
    ::mkdir(own.c_str(), 0777);
    if (can_create_in(own)) return own;
  }
  std::string temporary = folder_from("TMPDIR");
  if (temporary.empty()) temporary = "/tmp/";
  if (can_create_in(temporary)) return temporary;
  return detail::make_error(
      std::errc::permission_denied, "find a folder for the capture",
      detail::concat("neither the working folder, ~/gputap nor ", temporary, " can be written"),
      "Name a file with -o");
}

// As in "2027-01-04-153012", which sorts by time and is a valid name on any file system.
std::string local_time_text() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  ::localtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d-%H%M%S", &parts)};
}

// A process may call itself anything, such as "C:\Games\My Game.exe". The result needs no quoting,
// is not hidden, and is not taken for an option.
std::string as_file_name(std::string_view process) {
  constexpr std::size_t longest = 64;
  process.remove_prefix(process.find_last_of("/\\") + 1);
  std::string name;
  while (!process.empty() && name.size() < longest) {
    const detail::code_point point = detail::first_code_point(process);
    const bool is_mark = point.value == '.' || point.value == '-' || point.value == '+';
    const bool is_kept = point.value < 0x80
                             ? std::isalnum(process[0]) != 0 || (is_mark && !name.empty())
                             : point.valid && !detail::steers_terminal(point.value);
    name += is_kept ? process.substr(0, point.length) : "_";
    process.remove_prefix(point.length);
  }
  return name.empty() ? "app" : name;
}

bool names_process(std::string_view text) {
  return text.find("%p") != std::string_view::npos || text.find("%n") != std::string_view::npos;
}

}  // namespace

bool is_started_by_steam() {
  return std::getenv("SteamAppId") != nullptr || std::getenv("SteamGameId") != nullptr;
}

result<output_name> output_name::choose(const std::optional<std::string>& given,
                                        const std::string& program) {
  output_name name;
  name.program_ = program;
  name.is_unattended_ = is_started_by_steam();
  if (!given) {
    result<std::string> folder = default_folder();
    if (!folder) return folder.error();
    name.fixed_ = *std::move(folder);
    name.pattern_ = "%n-" + local_time_text() + ".gputap";
    name.is_unattended_ |= !name.fixed_.empty() && ::isatty(2) == 0;
    return name;
  }
  const std::size_t split = given->rfind('/') + 1;
  const std::string folder = given->substr(0, split);
  if (names_process(folder) && ::access(folder.c_str(), F_OK) != 0) {
    return argument_error("-o `" + *given + "` has %p or %n in a folder's name",
                          "Use them in the file's name, since the folder must exist first");
  }
  const bool is_pattern = names_process(given->substr(split));
  name.fixed_ = is_pattern ? folder : *given;
  if (is_pattern) name.pattern_ = given->substr(split);
  if (!detail::expand_output(name.pattern_, 0, "")) {
    return argument_error("-o `" + *given + "` has a % that stands for nothing",
                          "Follow each % with p (the process id), n (its name) or another %");
  }
  return name;
}

std::string output_name::for_process(std::string_view process, int pid) const {
  return fixed_ + detail::expand_output(pattern_, pid, as_file_name(process)).value_or("");
}

std::string output_name::for_command() const { return for_process(program_, ::getpid()); }

}  // namespace gputap::command
