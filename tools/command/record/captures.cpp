#include "captures.hpp"

#include <gputap/capture/recover.hpp>
#include <gputap/record/options.hpp>

#include <fcntl.h>
#include <unistd.h>

namespace gputap::command {
namespace {

namespace fs = std::filesystem;

constexpr const char* capture_extension = ".gputap";

// A profiler locks its file until it finishes, or its process dies.
bool is_being_written(const fs::path& path) {
  const int fd = ::open64(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return false;
  struct flock whole_file{};
  whole_file.l_type = F_RDLCK;
  const bool is_locked = ::fcntl(fd, F_GETLK, &whole_file) == 0 && whole_file.l_type != F_UNLCK;
  ::close(fd);
  return is_locked;
}

// A link to a file that does not exist yet counts too.
fs::path follow_links(fs::path path, std::error_code& failure) {
  std::error_code absent;
  for (int hops = 0; hops < 40 && fs::is_symlink(path, absent); ++hops) {
    path = path.parent_path() / fs::read_symlink(path, absent);
  }
  path = fs::absolute(path, failure);
  return failure ? path : fs::weakly_canonical(path, failure);
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code failure;
  for (fs::directory_iterator next{folder, failure}, end; next != end; next.increment(failure)) {
    paths.push_back(next->path());
  }
  return paths;
}

// Empty if no folder in memory has room for a few rings.
fs::path make_ring_folder() {
  constexpr std::uintmax_t least_room = 48 << 20;
  for (const char* const parent :
       std::array<const char*, 2>{"/dev/shm", std::getenv("XDG_RUNTIME_DIR")}) {
    if (parent == nullptr || parent[0] != '/') continue;
    std::error_code failure;
    if (fs::space(parent, failure).available < least_room || failure) continue;
    std::string folder = fs::path{parent} / "gputap-rings-XXXXXX";
    if (::mkdtemp(folder.data()) != nullptr) return folder;
  }
  return {};
}

// With the name too, since a process keeps its id when it runs another program. The preloaded
// library knows this pattern, and the folder's name.
std::string pattern_in(const fs::path& folder, const char* extension) {
  std::string pattern;
  for (const char letter : folder.native()) pattern.append(letter == '%' ? 2 : 1, letter);
  return pattern + "/%p-%n" + extension;
}

}  // namespace

capture_folder::~capture_folder() {
  std::error_code ignored;
  if (!folder_.empty() && !must_stay_) fs::remove_all(folder_, ignored);
  if (!ring_folder_.empty()) fs::remove_all(ring_folder_, ignored);
}

result<> capture_folder::open(const std::string& output) {
  const std::string operation = "write " + output;
  std::error_code failure;
  given_ = output;
  const fs::file_status status = fs::status(given_, failure);
  if (output == "-" || !given_.has_filename() || (fs::exists(status) && !is_regular_file(status))) {
    return detail::make_error(std::errc::invalid_argument, "record to `" + output + "`",
                              "that is not a regular file", "Give -o the name of one");
  }
  const auto refuse = [&](int number) {
    return detail::errno_error(number, operation,
                               number == ENOENT || number == ENOTDIR
                                   ? "Create its folder, or choose another output"
                                   : "Choose an output that this user may write, and its folder");
  };
  output_ = follow_links(given_, failure);
  if (failure) return refuse(failure.value());
  if (::access(output_.c_str(), W_OK) != 0 && errno != ENOENT) return refuse(errno);
  std::string folder = output_.parent_path() / ".gputap-record-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) return refuse(errno);
  folder_ = folder;
  ring_folder_ = make_ring_folder();
  return {};
}

std::string capture_folder::output_pattern() const {
  return pattern_in(folder_, capture_extension);
}

std::string capture_folder::ring_pattern() const {
  return ring_folder_.empty() ? "" : pattern_in(ring_folder_, ".ring");
}

std::vector<error> capture_folder::recover_rings() const {
  std::vector<error> failures;
  for (const fs::path& ring : files_in(ring_folder_)) {
    if (is_being_written(ring)) continue;
    const result<> made = recover(ring, (folder_ / ring.filename()).native() + capture_extension);
    if (!made) failures.push_back(made.error());
  }
  return failures;
}

bool capture_folder::output_exists() const { return ::access(output_.c_str(), F_OK) == 0; }

folder_contents capture_folder::look(bool even_unfinished) {
  folder_contents found;
  // A flight recorder has no file open but its ring.
  found.is_recording = std::ranges::any_of(files_in(ring_folder_), is_being_written);
  std::error_code failure;
  for (fs::directory_iterator next{folder_, failure}, end; next != end; next.increment(failure)) {
    const fs::path& path = next->path();
    if (path.extension() != capture_extension) continue;
    if (is_being_written(path)) {
      found.is_recording = true;
      if (!even_unfinished) continue;
    }
    const fs::file_time_type written = next->last_write_time(failure);
    const std::uintmax_t size = next->file_size(failure);
    auto known = known_.find(path);
    if (known == known_.end() || known->second.written != written || known->second.size != size) {
      known = known_.insert_or_assign(path, reading{written, size, read_capture(path)}).first;
    }
    if (const result<process_capture>& outcome = known->second.outcome) {
      found.captures.push_back(*outcome);
    } else {
      found.unreadable.push_back(outcome.error());
    }
  }
  std::ranges::sort(found.captures, [](const process_capture& a, const process_capture& b) {
    return std::tie(b.frames, b.scopes, a.info.begin_ns) <
           std::tie(a.frames, a.scopes, b.info.begin_ns);
  });
  return found;
}

result<> capture_folder::move_to_output(process_capture& capture) {
  const result<> moved = move(capture, output_);
  if (moved) capture.path = given_;
  return moved;
}

result<> capture_folder::move_beside_output(process_capture& capture, const std::string& label) {
  std::string safe = label;
  std::ranges::replace_if(
      safe, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  std::error_code absent;
  const fs::path& named = fs::is_symlink(given_, absent) ? output_ : given_;
  for (int nth = 1;; ++nth) {
    const std::string name =
        detail::concat(named.stem().native(), "-", safe, nth == 1 ? "" : "-" + std::to_string(nth),
                       named.extension().native());
    const fs::path to = named.parent_path() / name;
    if (!fs::exists(fs::symlink_status(to, absent))) return move(capture, to);
  }
}

result<> capture_folder::move_to_next_number(process_capture& capture) {
  std::error_code absent;
  const fs::path& named = fs::is_symlink(given_, absent) ? output_ : given_;
  for (std::uint64_t number = 1;; ++number) {
    const fs::path to = detail::numbered_path(named.native(), number);
    if (!fs::exists(fs::symlink_status(to, absent))) return move(capture, to);
  }
}

result<> capture_folder::move(process_capture& capture, const fs::path& to) {
  if (::rename(capture.path.c_str(), to.c_str()) != 0) {
    const int number = errno;
    must_stay_ = true;
    return detail::errno_error(number, "write " + to.native(),
                               "The capture is kept as " + capture.path.native());
  }
  capture.path = to;
  return {};
}

}  // namespace gputap::command
