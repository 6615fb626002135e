#include "run_folders.hpp"

#include <gputap/os/replaceable_file.hpp>

#include <sys/file.h>

namespace gputap::command {
namespace {

namespace fs = std::filesystem;

constexpr const char* tag_name = ".gputap-run";

// Without its text a tag only keeps the folder from being cleared, so a failure is no error.
void append_to_tag(int tag, std::string_view text) {
  linux_kernel::write(tag, text.data(), text.size());
}

// The tag goes last, so that the next run finishes a removal that is cut short.
void remove_folder(const fs::path& folder, detail::descriptor<linux_kernel>& tag) {
  std::error_code ignored;
  for (const fs::path& file : files_in(folder)) fs::remove_all(file, ignored);
  tag.close();  // NFS cannot remove the folder of a file that is open.
  fs::remove_all(folder, ignored);
}

bool holds_file_in_use(const fs::path& folder) {
  return std::ranges::any_of(files_in(folder), [](const fs::path& path) {
    const detail::descriptor file{linux_kernel{},
                                  linux_kernel::open(path.c_str(), O_NONBLOCK | O_NOFOLLOW)};
    return file && detail::is_in_use(file.get());
  });
}

void clear_if_dead(const fs::path& folder, const folder_rescue& rescue) {
  struct stat64 status{};
  if (::lstat64(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != ::geteuid()) {
    return;
  }
  // A run locks its tag before it writes to it, so an empty one may be a run's that is starting.
  const fs::path tag_path = folder / tag_name;
  std::string text;
  if (!detail::is_regular_file(tag_path) || detail::read_file(linux_kernel{}, tag_path, text) < 0 ||
      text.empty()) {
    return;
  }
  detail::descriptor tag{linux_kernel{}, linux_kernel::open(tag_path.c_str(), O_RDWR | O_NOFOLLOW)};
  if (!tag || ::flock(tag.get(), LOCK_EX | LOCK_NB) != 0) return;

  std::string_view rest = text;
  const fs::path output = detail::take_until(rest, '\0');
  if (holds_file_in_use(folder)) return;  // It may have been moved since the tag was written.
  while (!rest.empty()) {
    if (holds_file_in_use(detail::take_until(rest, '\0'))) return;
  }
  if (!rescue || rescue(folder, output.filename())) remove_folder(folder, tag);
}

}  // namespace

bool is_being_written(const fs::path& path) {
  const int fd = ::open64(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return false;
  struct flock whole_file{};
  whole_file.l_type = F_RDLCK;
  const bool is_locked = ::fcntl(fd, F_GETLK, &whole_file) == 0 && whole_file.l_type != F_UNLCK;
  ::close(fd);
  return is_locked;
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  for (const std::string& name : detail::directory_names(linux_kernel{}, folder)) {
    if (name != tag_name) paths.push_back(folder / name);
  }
  return paths;
}

run_folders::~run_folders() {
  for (tagged_folder& folder : folders_) remove_folder(folder.path, folder.tag);
}

fs::path run_folders::make(const fs::path& stem) {
  std::string path = stem.native() + "XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) return {};
  const int tag =
      ::open64((fs::path{path} / tag_name).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (tag >= 0 && ::flock(tag, LOCK_EX | LOCK_NB) == 0) {
    append_to_tag(tag, tag_text_);
    folders_.push_back({path, {{}, tag}});
  } else {  // Where there are no locks, nobody could tell that the run is alive.
    if (tag >= 0) ::close(tag);
    folders_.push_back({path, {{}, -EBADF}});
  }
  const std::string entry = path + '\0';
  tag_text_ += entry;
  for (const tagged_folder& folder : folders_) {
    if (folder.tag) append_to_tag(folder.tag.get(), entry);
  }
  return path;
}

std::vector<fs::path> run_folders::paths() const {
  std::vector<fs::path> all(folders_.size());
  std::ranges::transform(folders_, all.begin(), &tagged_folder::path);
  return all;
}

void run_folders::keep(const fs::path& folder) {
  std::erase_if(folders_, [&](const tagged_folder& each) { return each.path == folder; });
}

void clear_dead_runs(const fs::path& stem, const folder_rescue& rescue) {
  const std::string prefix = stem.filename();
  std::vector<std::string> names;
  linux_kernel::list_directory(stem.parent_path().c_str(), names);
  for (const std::string& name : names) {
    if (name.starts_with(prefix)) clear_if_dead(stem.parent_path() / name, rescue);
  }
}

}  // namespace gputap::command
