#include "environment.hpp"

#include "../output.hpp"

#include <unistd.h>

#include <cstdlib>

namespace gputap::command {
namespace {

// From the prefix, which a build folder is laid out like.
constexpr const char* preload_file = "lib/gputap/libgputap_preload.so";
constexpr const char* preload_32bit_file = "lib/gputap/i686/libgputap_preload.so";
// The dynamic loader chooses by this, so each process gets the library of its own word size.
constexpr const char* either_preload_file = "lib/gputap/${PLATFORM}/libgputap_preload.so";
constexpr const char* data_folder = "share/gputap";
constexpr const char* layer_manifest = "vulkan/implicit_layer.d/gputap.json";

// LD_PRELOAD splits at spaces and colons and expands $, and has no way to escape any.
bool is_plain(const std::filesystem::path& path) {
  return path.is_absolute() && path.native().find_first_of(" :$") == std::string::npos;
}

void prepend(const char* name, const std::string& first, const char* by_default = "") {
  const char* const now = std::getenv(name);
  const std::string rest = now == nullptr || now[0] == '\0' ? by_default : now;
  ::setenv(name, (rest.empty() ? first : first + ":" + rest).c_str(), 1);
}

result<> check_installed(const std::filesystem::path& file, const std::string& operation) {
  if (::access(file.c_str(), R_OK) == 0) return {};
  error missing = detail::errno_error(
      errno, operation,
      "Build all of gputap (Vulkan needs libvulkan-dev), and keep bin, lib and share together");
  missing.cause = file.native() + ": " + missing.cause;
  return missing;
}

// The prefix itself, or a link to it. It also removes the links that killed runs have left.
result<std::filesystem::path> plain_name_for(const std::filesystem::path& prefix,
                                             run_folders& folders) {
  const char* const chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && is_plain(chosen) ? chosen : "/tmp";
  const std::string stem = parent + "/gputap-link-";
  clear_dead_runs(stem);
  if (is_plain(prefix)) return prefix;
  const std::filesystem::path folder = folders.make(stem);
  std::filesystem::path link = folder / "prefix";
  if (!folder.empty() && ::symlink(prefix.c_str(), link.c_str()) == 0) return link;
  const int number = errno;
  return detail::errno_error(
      number, "make a link in " + parent + ", since LD_PRELOAD cannot name " + prefix.native(),
      "Set TMPDIR to a folder that you may write, or install gputap in a path with no space, "
      "colon or $");
}

// Steam's container has only some of the host's folders, and those that its variables list. It has
// /usr and /dev in any case, and warns if it is asked for them.
void share_with_steam(const char* variable, const std::filesystem::path& folder) {
  const std::string& path = folder.native();
  if (path.starts_with("/usr/") || path.starts_with("/dev/") || path.find(':') != std::string::npos)
    return;
  prepend(variable, path);
}

}  // namespace

std::filesystem::path own_prefix() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
}

bool has_32bit_libraries() {
  return ::access((own_prefix() / preload_32bit_file).c_str(), R_OK) == 0;
}

result<> set_recording_environment(const std::vector<record_setting>& settings,
                                   run_folders& folders) {
  const std::filesystem::path real_prefix = own_prefix();
  if (real_prefix.empty())
    return detail::errno_error(ENOENT, "find gputap's own files", "Mount /proc");
  const result<> has_preload = check_installed(real_prefix / preload_file, "record GL");
  if (!has_preload) return has_preload.error();
  const result<> has_layer =
      check_installed(real_prefix / data_folder / layer_manifest, "record Vulkan");
  if (!has_layer) print_warning(has_layer.error());
  const result<std::filesystem::path> prefix = plain_name_for(real_prefix, folders);
  if (!prefix) return prefix.error();

  prepend("LD_PRELOAD", *prefix / (has_32bit_libraries() ? either_preload_file : preload_file));
  prepend("XDG_DATA_DIRS", *prefix / data_folder, "/usr/local/share:/usr/share");
  ::setenv("GPUTAP_VULKAN_LAYER", "1", 1);
  for (const char* const own : {"lib/gputap", data_folder})
    share_with_steam("PRESSURE_VESSEL_FILESYSTEMS_RO", real_prefix / own);
  for (const std::filesystem::path& folder : folders.paths())
    share_with_steam("PRESSURE_VESSEL_FILESYSTEMS_RW", folder);
  // A program built with AddressSanitizer would refuse to start behind a preloaded library.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  for (const auto& [name, value] : settings) {
    if (value.empty()) {
      ::unsetenv(name.c_str());
    } else {
      ::setenv(name.c_str(), value.c_str(), 1);
    }
  }
  return {};
}

}  // namespace gputap::command
