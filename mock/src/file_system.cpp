#include "file_system.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

constexpr int most_links = 40;
constexpr std::size_t longest_name = 255;
constexpr std::uint32_t folder_mode = S_IFDIR | 0755;

// Appends the path's names so that the first is at the back.
void push_names(std::string_view path, std::vector<std::string>& pending) {
  while (!path.empty()) {
    const std::size_t slash = path.rfind('/');
    const std::string_view name = path.substr(slash + 1);
    if (!name.empty()) pending.emplace_back(name);
    path = path.substr(0, slash == std::string_view::npos ? 0 : slash);
  }
}

// The folder, which ends in a slash, and the last name.
std::pair<std::string, std::string> split_path(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  const std::size_t name_at = path.rfind('/') + 1;
  return {std::string{"/"}.append(path.substr(0, name_at)), std::string{path.substr(name_at)}};
}

bool is_closed(const file_node& node) { return node.closed && node.closed(); }

class open_folder final : public open_file {
 public:
  long read(void* /*buffer*/, std::size_t /*size*/) override { return -EISDIR; }
  long pread(void* /*buffer*/, std::size_t /*size*/, std::uint64_t /*offset*/) override {
    return -EISDIR;
  }
  long write(const void* /*buffer*/, std::size_t /*size*/) override { return -EBADF; }
};

class open_text final : public open_file {
 public:
  explicit open_text(text_source source) : source_{std::move(source)} {}

  long read(void* buffer, std::size_t size) override {
    const long count = pread(buffer, size, position_);
    if (count > 0) position_ += static_cast<std::uint64_t>(count);
    return count;
  }

  long pread(void* buffer, std::size_t size, std::uint64_t offset) override {
    if (offset == 0 || !text_) {
      if (const int failed = source_(text_.emplace())) {
        text_.reset();
        return failed;
      }
    }
    if (offset >= text_->size()) return 0;
    return static_cast<long>(
        text_->copy(static_cast<char*>(buffer), size, static_cast<std::size_t>(offset)));
  }

  long write(const void* /*buffer*/, std::size_t /*size*/) override { return -EBADF; }

 private:
  text_source source_;
  std::optional<std::string> text_;
  std::uint64_t position_ = 0;
};

}  // namespace

std::shared_ptr<file_node> make_node(std::uint32_t mode) {
  auto node = std::make_shared<file_node>();
  node->status.mode = mode;
  return node;
}

std::unique_ptr<open_file> open_text_of(text_source text) {
  return std::make_unique<open_text>(std::move(text));
}

file_system::file_system() : root_{make_node(folder_mode)} {}

int file_system::resolve(std::string_view path, walk how, std::shared_ptr<file_node>& found) {
  if (path.empty()) return -ENOENT;
  if (path.ends_with('/') && how == walk::keep_last_link) how = walk::follow;
  std::vector<std::string> pending;
  push_names(path, pending);
  std::vector<std::shared_ptr<file_node>> trail{root_};
  for (int links = 0; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    file_node& folder = *trail.back();
    if (!S_ISDIR(folder.status.mode)) return -ENOTDIR;
    if (how != walk::make_folders && is_closed(folder)) return -EACCES;
    if (name == ".." && trail.size() > 1) trail.pop_back();
    if (name == "." || name == "..") continue;

    const auto entry = folder.children.find(name);
    std::shared_ptr<file_node> next = entry == folder.children.end() ? nullptr : entry->second;
    const bool link = next && S_ISLNK(next->status.mode);
    if (link && (!pending.empty() || how != walk::keep_last_link)) {
      if (++links > most_links) return -ELOOP;
      if (next->leads_to) {
        trail.push_back(next->leads_to);
        continue;
      }
      if (next->target.starts_with('/')) trail.resize(1);
      push_names(next->target, pending);
      continue;
    }
    if (how == walk::make_folders && (!next || !S_ISDIR(next->status.mode))) {
      next = folder.children[name] = make_node(folder_mode);
    }
    if (!next) return -ENOENT;
    trail.push_back(std::move(next));
  }
  found = trail.back();
  return path.ends_with('/') && !S_ISDIR(found->status.mode) ? -ENOTDIR : 0;
}

// A node of the same kind is kept, so that open descriptors see its new contents.
std::shared_ptr<file_node> file_system::place(std::string_view path, std::uint32_t mode) {
  const auto [parent, name] = split_path(path);
  std::shared_ptr<file_node> folder;
  const bool nameless = name.empty() || name == "." || name == "..";
  if (nameless || resolve(parent, walk::make_folders, folder) < 0) return make_node(mode);
  std::shared_ptr<file_node>& node = folder->children[name];
  if (!node || node->status.mode != mode) node = make_node(mode);
  return node;
}

std::shared_ptr<file_node> file_system::add_folder(std::string_view path) {
  return place(path, folder_mode);
}

std::shared_ptr<file_node> file_system::add_file(std::string_view path, std::string_view contents) {
  auto node = add_generated(path, [text = std::string{contents}] { return text; });
  // Neither sysfs nor procfs gives a file's true size.
  if (!path.starts_with("/sys/") && !path.starts_with("/proc/"))
    node->status.size = contents.size();
  return node;
}

std::shared_ptr<file_node> file_system::add_attribute(std::string_view path, text_source text) {
  auto node = place(path, S_IFREG | 0444);
  node->status.size = path.starts_with("/sys/") ? 4096 : 0;
  node->text = std::move(text);
  node->open = nullptr;
  return node;
}

std::shared_ptr<file_node> file_system::add_generated(std::string_view path,
                                                      std::function<std::string()> text) {
  return add_attribute(path, [make = std::move(text)](std::string& out) {
    out = make();
    return 0;
  });
}

void file_system::add_link(std::string_view path, std::string_view target) {
  place(path, S_IFLNK | 0777)->target = target;
}

void file_system::add_relative_link(std::string_view path, std::string_view target) {
  std::vector<std::string> from;
  std::vector<std::string> to;
  push_names(split_path(path).first, from);
  push_names(target, to);
  // The target's own name always stays, so that the link's last name tells what it points to.
  while (!from.empty() && to.size() > 1 && from.back() == to.back()) {
    from.pop_back();
    to.pop_back();
  }
  to.insert(to.end(), from.size(), "..");
  std::string relative;
  for (; !to.empty(); to.pop_back()) relative.append(to.back()).append(to.size() > 1 ? "/" : "");
  add_link(path, relative);
}

std::shared_ptr<file_node> file_system::add_device(std::string_view path, std::uint32_t major,
                                                   std::uint32_t minor, file_opener opener) {
  auto node = place(path, S_IFCHR | 0660);
  node->status.device_major = major;
  node->status.device_minor = minor;
  node->target = path;
  node->open = std::move(opener);
  return node;
}

void file_system::add_special(std::string_view path, bool writable, file_opener opener) {
  place(path, S_IFREG | (writable ? 0640 : 0440))->open = std::move(opener);
}

void file_system::remove(std::string_view path) {
  const auto [parent, name] = split_path(path);
  std::shared_ptr<file_node> folder;
  if (resolve(parent, walk::follow, folder) == 0) folder->children.erase(name);
}

int file_system::open(std::string_view path, int flags, std::unique_ptr<open_file>& opened) {
  std::shared_ptr<file_node> node;
  const walk how = (flags & O_NOFOLLOW) != 0 ? walk::keep_last_link : walk::follow;
  if (const int failed = resolve(path, how, node)) return failed;
  const bool writing = (flags & O_ACCMODE) != O_RDONLY;
  if (S_ISLNK(node->status.mode)) return -ELOOP;
  if (S_ISDIR(node->status.mode)) {
    if (writing) return -EISDIR;
    if (is_closed(*node)) return -EACCES;
    opened = std::make_unique<open_folder>();
  } else if ((flags & O_DIRECTORY) != 0) {
    return -ENOTDIR;
  } else if (writing && (node->status.mode & S_IWUSR) == 0) {
    return -EACCES;
  } else if (node->open) {
    opened = node->open(flags);
  } else if (node->text) {
    opened =
        open_text_of([weak = std::weak_ptr{node}, gone = node->error_once_gone](std::string& out) {
          const auto live = weak.lock();
          return live ? live->text(out) : -gone;
        });
  } else {
    return -ENXIO;
  }
  opened->status = node->status;
  opened->opened_path = path;
  return 0;
}

int file_system::list_directory(std::string_view path, std::vector<std::string>& names) {
  std::shared_ptr<file_node> node;
  if (const int failed = resolve(path, walk::follow, node)) return failed;
  if (!S_ISDIR(node->status.mode)) return -ENOTDIR;
  if (is_closed(*node)) return -EACCES;
  for (const auto& [name, child] : node->children) names.push_back(name);
  // The kernel promises no order, so a caller that relies on a sorted one should fail here too.
  std::reverse(names.begin(), names.end());
  return 0;
}

int file_system::readlink(std::string_view path, std::string& target) {
  std::shared_ptr<file_node> node;
  if (const int failed = resolve(path, walk::keep_last_link, node)) return failed;
  if (!S_ISLNK(node->status.mode)) return -EINVAL;
  target = node->leads_to ? node->leads_to->target : node->target;
  return 0;
}

int file_system::stat(std::string_view path, detail::file_status& status) {
  std::shared_ptr<file_node> node;
  if (const int failed = resolve(path, walk::follow, node)) return failed;
  status = node->status;
  return 0;
}

// Only tracefs's folder of instances lets a program make or remove another.
int file_system::mkdir(std::string_view path) {
  std::shared_ptr<file_node> node;
  if (resolve(path, walk::keep_last_link, node) == 0) return -EEXIST;
  const auto [parent, name] = split_path(path);
  if (const int failed = resolve(parent, walk::follow, node)) return failed;
  if (name.size() > longest_name) return -ENAMETOOLONG;
  return node->mkdir ? node->mkdir(name) : -EPERM;
}

int file_system::rmdir(std::string_view path) {
  std::shared_ptr<file_node> node;
  if (const int failed = resolve(path, walk::keep_last_link, node)) return failed;
  if (!S_ISDIR(node->status.mode)) return -ENOTDIR;
  const auto [parent, name] = split_path(path);
  if (const int failed = resolve(parent, walk::follow, node)) return failed;
  return node->rmdir ? node->rmdir(name) : -EPERM;
}

}  // namespace gputap::inline v2::mock::internal
