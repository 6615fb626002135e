// The simulated machine's files: folders, links, generated text and device nodes.
#pragma once

#include <gputap/os/kernel_policy.hpp>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2::mock::internal {

struct client_state;

// What a descriptor refers to. Calls return -errno on failure.
class open_file {
 public:
  virtual ~open_file() = default;

  virtual long read(void* /*buffer*/, std::size_t /*size*/) { return -EINVAL; }
  virtual long pread(void* /*buffer*/, std::size_t /*size*/, std::uint64_t /*offset*/) {
    return -ESPIPE;
  }
  virtual long write(const void* /*buffer*/, std::size_t /*size*/) { return -EINVAL; }
  virtual int ioctl(unsigned long /*request*/, void* /*argument*/) { return -ENOTTY; }

  // Side effects belong here, not in the destructor, which also runs as the machine is torn down.
  virtual void close() {}

  std::string opened_path;                   // Empty for a perf event.
  std::string pmu_name;                      // Empty for anything else.
  detail::file_status status{.mode = 0600};  // A perf event's has no type.
  std::shared_ptr<client_state> client;      // Of a GPU's device node.
};

using file_opener = std::function<std::unique_ptr<open_file>(int flags)>;

// Fills in a file's text, and returns 0 or -errno. Each read from the start calls it, as in sysfs.
using text_source = std::function<int(std::string&)>;
std::unique_ptr<open_file> open_text_of(text_source text);

struct file_node {
  detail::file_status status;
  std::map<std::string, std::shared_ptr<file_node>, std::less<>> children;  // Of a folder.
  std::string target;  // Of a link. Of anything else, how a link in /proc/PID/fd spells it.
  std::shared_ptr<file_node> leads_to;  // Of such a link, which needs no path to get there.
  text_source text;                     // Of a regular file.
  int error_once_gone = ENODEV;         // For reads of a descriptor that outlives it.
  file_opener open;                     // Of a device or a special file.

  // Of a folder; each may be empty. The last two take a child's name, and return 0 or -errno.
  std::function<bool()> closed;  // To the program, which then gets EACCES.
  std::function<int(const std::string&)> mkdir, rmdir;
};

std::shared_ptr<file_node> make_node(std::uint32_t mode);

class file_system {
 public:
  file_system();

  // These make missing folders, and replace whatever is in the way.
  std::shared_ptr<file_node> add_folder(std::string_view path);
  std::shared_ptr<file_node> add_file(std::string_view path, std::string_view contents);
  std::shared_ptr<file_node> add_attribute(std::string_view path, text_source text);
  // An attribute that never fails.
  std::shared_ptr<file_node> add_generated(std::string_view path,
                                           std::function<std::string()> text);
  void add_link(std::string_view path, std::string_view target);
  // Spells the absolute `target` from the link's folder, as sysfs does. `path` must cross no link.
  void add_relative_link(std::string_view path, std::string_view target);
  std::shared_ptr<file_node> add_device(std::string_view path, std::uint32_t major,
                                        std::uint32_t minor, file_opener opener);
  // A regular file with behaviour of its own.
  void add_special(std::string_view path, bool writable, file_opener opener);
  void remove(std::string_view path);

  // The system calls: 0 or -errno. The working folder is the root.
  int open(std::string_view path, int flags, std::unique_ptr<open_file>& opened);
  int list_directory(std::string_view path, std::vector<std::string>& names);
  int readlink(std::string_view path, std::string& target);
  int stat(std::string_view path, detail::file_status& status);
  int mkdir(std::string_view path);
  int rmdir(std::string_view path);

 private:
  enum class walk { follow, keep_last_link, make_folders };

  int resolve(std::string_view path, walk how, std::shared_ptr<file_node>& found);
  std::shared_ptr<file_node> place(std::string_view path, std::uint32_t mode);

  std::shared_ptr<file_node> root_;
};

}  // namespace gputap::inline v2::mock::internal
