#include "captures.hpp"

#include <gputap/capture/reader.hpp>

#include <fcntl.h>
#include <unistd.h>

namespace gputap::command {
namespace {

namespace fs = std::filesystem;

constexpr const char* capture_extension = ".gputap";

struct capture_counter : capture_visitor {
  process_capture& counted;
  std::vector<bool> is_timed{};

  void scope_begin(const captured_scope& scope) {
    ++(scope.frame != 0 ? counted.frames : counted.scopes);
  }
  void mark(const captured_point& /*point*/) { ++counted.scopes; }
  void plot(const captured_point& /*point*/) { ++counted.scopes; }
  void one_shot(std::uint32_t /*set*/, const one_shot_trace& /*trace*/) { ++counted.one_shots; }

  void gpu_span(const captured_gpu_span& span) {
    if (span.failure || span.frame == 0 || span.frame > counted.info.frames_begun) return;
    is_timed.resize(std::max<std::size_t>(is_timed.size(), span.frame + 1));
    if (!is_timed[span.frame]) ++counted.timed_frames;
    is_timed[span.frame] = true;
  }
};

result<process_capture> read_capture(const fs::path& path) {
  const result<capture> opened = capture::open(path);
  if (!opened) return opened.error();
  process_capture counted{path, opened->info()};
  capture_counter counter{{}, counted};
  if (const auto played = opened->visit(counter); !played) return played.error();
  return counted;
}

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

}  // namespace

capture_folder::~capture_folder() {
  std::error_code ignored;
  if (!folder_.empty() && !must_stay_) fs::remove_all(folder_, ignored);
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
  return {};
}

// With the name too, since a process keeps its id when it runs another program.
std::string capture_folder::output_pattern() const {
  std::string pattern;
  for (const char letter : folder_.native()) pattern.append(letter == '%' ? 2 : 1, letter);
  return pattern + "/%p-%n" + capture_extension;
}

bool capture_folder::output_exists() const { return ::access(output_.c_str(), F_OK) == 0; }

folder_contents capture_folder::look(bool even_unfinished) {
  folder_contents found;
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
