#include "captures.hpp"

#include <gputap/capture/file_kind.hpp>
#include <gputap/record/options.hpp>

#include <fcntl.h>
#include <unistd.h>

namespace gputap::command {
namespace {

namespace fs = std::filesystem;

constexpr const char* capture_extension = ".gputap";
constexpr const char* log_extension = ".log";
constexpr const char* ring_extension = ".ring";
constexpr const char* requests_name = "trace-requests";
constexpr const char* capture_folder_stem = ".gputap-record-";

std::vector<fs::path> ring_folder_stems() {
  std::vector<fs::path> stems;
  for (const char* const parent :
       std::array<const char*, 2>{"/dev/shm", std::getenv("XDG_RUNTIME_DIR")}) {
    if (parent != nullptr && parent[0] == '/') stems.push_back(fs::path{parent} / "gputap-rings-");
  }
  return stems;
}

// A ring takes 44 MiB and a process's stacks 9, and the app may need some too.
bool has_room_for_rings(const fs::path& folder) {
  constexpr std::uintmax_t least_room = 56 << 20;
  std::error_code failure;
  return fs::space(folder, failure).available >= least_room && !failure;
}

// One that has room for rings, or else any. Empty if none can be made.
fs::path make_memory_folder(run_folders& folders) {
  for (const bool needs_room : {true, false}) {
    for (const fs::path& stem : ring_folder_stems()) {
      if (needs_room && !has_room_for_rings(stem.parent_path())) continue;
      if (fs::path folder = folders.make(stem); !folder.empty()) return folder;
    }
  }
  return {};
}

std::vector<fs::path> files_with(const char* extension, const fs::path& folder) {
  std::vector<fs::path> files = files_in(folder);
  std::erase_if(files, [&](const fs::path& file) { return file.extension() != extension; });
  return files;
}

std::vector<fs::path> closed_files_with(const char* extension, const fs::path& folder) {
  std::vector<fs::path> files = files_with(extension, folder);
  std::erase_if(files, is_being_written);
  return files;
}

// Moves `file` to the first free name of "run-LABEL.gputap", "run-LABEL-2.gputap" and so on, for
// `named` "run.gputap". Gives 0 or an errno, and that name.
std::pair<int, fs::path> move_to_label(const detail::replaceable_file& output,
                                       const fs::path& named, const fs::path& file,
                                       const std::string& label) {
  for (int nth = 1;; ++nth) {
    const fs::path to =
        named.parent_path() / detail::concat(named.stem().native(), "-", label,
                                             nth == 1 ? "" : "-" + std::to_string(nth),
                                             named.extension().native());
    if (const int number = output.move_beside(file, to); number != EEXIST) return {number, to};
  }
}

// False if a capture is still in `folder`.
bool rescue_captures(const fs::path& folder, const fs::path& output, std::vector<error>& warnings) {
  const detail::replaceable_file earlier{output, detail::capture_kind};
  bool has_all = true;
  for (const fs::path& file : files_in(folder)) {
    std::error_code failure;
    if (file.extension() == log_extension || file.filename() == requests_name ||
        fs::is_empty(file, failure))
      continue;
    const auto [number, to] = move_to_label(earlier, output, file, "rescued");
    has_all &= number == 0;
    warnings.push_back(number != 0
                           ? detail::errno_error(number, "write " + to.native(),
                                                 "An earlier capture is kept as " + file.native())
                           : error{{},
                                   "finish the earlier recording to " + output.native(),
                                   "its `gputap record` was killed, or could not save it",
                                   "Its capture is now " + to.native()});
  }
  return has_all;
}

// With the name too, since a process keeps its id when it runs another program. The preloaded
// library knows this pattern, and the folder's name.
std::string pattern_in(const fs::path& folder, const char* extension) {
  std::string pattern;
  for (const char letter : folder.native()) pattern.append(letter == '%' ? 2 : 1, letter);
  return pattern + "/%p-%n" + extension;
}

}  // namespace

result<> capture_folder::open(bool replaces) {
  const std::string output = name_.for_command();
  const std::string operation = "write " + output;
  std::error_code failure;
  given_ = output;
  const fs::file_status status =
      name_.is_pattern() ? fs::file_status{} : fs::status(given_, failure);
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
  output_ = std::make_unique<detail::replaceable_file>(output, detail::capture_kind);
  if (replaces && !name_.is_pattern() && !output_->status()) return output_->status();
  fs::path real = fs::absolute(name_.is_pattern() ? output : output_->path(), failure);
  if (!failure) real = fs::weakly_canonical(real.parent_path(), failure) / real.filename();
  if (failure) return refuse(failure.value());
  folders_.name_output(real.filename());
  folder_ = folders_.make(real.parent_path() / capture_folder_stem);
  if (folder_.empty()) return refuse(errno);
  for (const fs::path& stem : ring_folder_stems()) clear_dead_runs(stem);
  memory_folder_ = make_memory_folder(folders_);
  has_room_for_rings_ = !memory_folder_.empty() && has_room_for_rings(memory_folder_);
  if (memory_folder_.empty()) memory_folder_ = folder_;
  return {};
}

std::vector<error> capture_folder::rescue_earlier_captures() const {
  std::vector<error> warnings;
  const fs::path beside = named_output({}).parent_path();
  clear_dead_runs(folder_.parent_path() / capture_folder_stem,
                  [&](const fs::path& folder, const std::string& output) {
                    return rescue_captures(folder, beside / output, warnings);
                  });
  return warnings;
}

std::string capture_folder::output_pattern() const {
  return pattern_in(folder_, capture_extension);
}

std::string capture_folder::ring_pattern() const {
  return has_room_for_rings_ ? pattern_in(memory_folder_, ring_extension) : "";
}

std::string capture_folder::log_pattern() const {
  return pattern_in(memory_folder_, log_extension);
}

fs::path capture_folder::place_for_stacks() const {
  return memory_folder_ == folder_ ? fs::path{} : memory_folder_;
}

fs::path capture_folder::path_for_requests() const { return memory_folder_ / requests_name; }

std::vector<fs::path> capture_folder::logs() const {
  return files_with(log_extension, memory_folder_);
}

std::vector<fs::path> capture_folder::rings() const {
  return files_with(ring_extension, memory_folder_);
}

std::vector<fs::path> capture_folder::closed_captures() const {
  return closed_files_with(capture_extension, folder_);
}

std::vector<fs::path> capture_folder::closed_drafts() const {
  return closed_files_with(".part", folder_);
}

std::vector<fs::path> capture_folder::dead_rings() const {
  return closed_files_with(ring_extension, memory_folder_);
}

fs::path capture_folder::path_for(const fs::path& ring) const {
  return (folder_ / ring.filename()).native() + capture_extension;
}

bool capture_folder::output_exists() const {
  return !name_.is_pattern() && ::access(output_->path().c_str(), F_OK) == 0;
}

folder_contents capture_folder::look(bool even_unfinished) {
  folder_contents found;
  // A flight recorder has no file open but its log and its ring.
  found.is_recording = std::ranges::any_of(logs(), is_being_written);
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

result<bool> capture_folder::move_to_output(process_capture& capture) {
  if (name_.is_pattern()) {
    const result<> moved = move_to_number(capture, /*tries_plain_name=*/true);
    return moved ? result<bool>{true} : moved.error();
  }
  const int number = output_->replace_with(capture.path);
  if (number == EEXIST) return false;
  if (number != 0) return keep_after(number, capture, given_);
  capture.path = given_;
  return true;
}

result<> capture_folder::move_beside_output(process_capture& capture, const std::string& label) {
  std::string safe = label;
  std::ranges::replace_if(
      safe, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  const auto [number, to] = move_to_label(*output_, named_output(capture), capture.path, safe);
  if (number != 0) return keep_after(number, capture, to);
  capture.path = to;
  return {};
}

result<> capture_folder::move_to_next_number(process_capture& capture) {
  return move_to_number(capture, /*tries_plain_name=*/false);
}

result<> capture_folder::move_to_number(process_capture& capture, bool tries_plain_name) {
  const std::string named = named_output(capture);
  for (std::uint64_t nth = 1;; ++nth) {
    const fs::path to = nth == 1 && tries_plain_name ? named : detail::numbered_path(named, nth);
    const int number = output_->move_beside(capture.path, to);
    if (number == EEXIST) continue;
    if (number != 0) return keep_after(number, capture, to);
    capture.path = to;
    return {};
  }
}

fs::path capture_folder::named_output(const process_capture& capture) const {
  return name_.is_pattern() ? name_.for_process(capture.info.process, capture.info.pid)
                            : output_->path();
}

error capture_folder::keep_after(int number, const process_capture& capture, const fs::path& to) {
  folders_.keep(folder_);
  return detail::errno_error(number, "write " + to.native(),
                             "The capture is kept as " + capture.path.native());
}

std::string name_beside(const fs::path& capture, std::string_view extension) {
  std::string_view stem = capture.native();
  if (stem.ends_with(capture_extension)) stem.remove_suffix(std::strlen(capture_extension));
  return detail::concat(stem, extension);
}

}  // namespace gputap::command
