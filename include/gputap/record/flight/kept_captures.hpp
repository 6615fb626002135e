// The files that a flight recorder has saved. At its limits, a worse one takes a milder one's
// place.
#pragma once

#include <gputap/capture/writer.hpp>
#include <gputap/os/replaceable_file.hpp>
#include <gputap/record/options.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// A capture's severity is that of its worst trigger.
class kept_captures {
 public:
  kept_captures(std::string output, const flight_options& options)
      : output_{std::move(output)}, max_files_{options.max_files}, max_bytes_{options.max_bytes} {}

  std::string next_path() const { return numbered_path(output_, number_); }

  // Oldest first.
  const std::vector<std::string>& paths() const noexcept { return paths_; }
  std::vector<std::string> take_paths() noexcept { return std::move(paths_); }  // The last call.

  bool is_full() const noexcept { return kept_.size() >= max_files_ || lacks_bytes_; }

  bool is_worse_than_any(double severity) const noexcept {
    return severity > (kept_.empty() ? 0 : kept_[first_to_go({})].severity);
  }

  // Whether one is as bad, and hardly worse.
  bool has_one_like(double severity) const noexcept {
    return std::ranges::any_of(kept_, [&](const kept& one) {
      return severity <= one.severity && one.severity <= 1.05 * severity;
    });
  }

  // The frame that a capture was saved in the middle of has turned out to be this long.
  void raise_severity(std::uint64_t frame, double severity) noexcept {
    for (kept& one : kept_) {
      if (one.hung_frame == frame) one.severity = std::max(one.severity, severity);
    }
  }

  // Gives the draft the next free name, and removes the milder captures that are then too many.
  // Returns that name, or an empty one if not even they would make room.
  result<std::string> add(provisional_file& draft, std::uint64_t size, double severity,
                          std::uint64_t hung_frame) {
    std::vector<bool> goes(kept_.size());
    std::uint64_t bytes = size;
    for (const kept& one : kept_) bytes += one.size;
    for (std::size_t left = kept_.size(); left >= max_files_ || bytes > max_bytes_; --left) {
      lacks_bytes_ |= bytes > max_bytes_ && size <= max_bytes_;
      const std::size_t next = first_to_go(goes);
      if (left == 0 || kept_[next].severity >= severity) return std::string{};
      goes[next] = true;
      bytes -= kept_[next].size;
    }

    kept_.reserve(kept_.size() + 1);
    paths_.reserve(paths_.size() + 1);
    const kept added{inode_at(draft.path()), size, severity, hung_frame};
    std::string path = next_path();
    for (; const int failure = rename_to_free_name(draft.path(), path);
         ++number_, path = next_path()) {
      if (failure == EEXIST) continue;
      return errno_error(failure, {}, capture_writer::remedy_for(failure));
    }
    draft.commit();
    ++number_;
    kept_.push_back(added);
    paths_.push_back(std::move(path));
    for (std::size_t at = goes.size(); at-- != 0;) {
      if (!goes[at]) continue;
      // The user may have moved it away, and something else may have its name.
      if (inode_at(paths_[at]) == kept_[at].inode) ::unlink(paths_[at].c_str());
      paths_.erase(paths_.begin() + static_cast<std::ptrdiff_t>(at));
      kept_.erase(kept_.begin() + static_cast<std::ptrdiff_t>(at));
    }
    return paths_.back();
  }

  error limit_reached() const {
    const std::string_view limit = kept_.size() >= max_files_ ? "`max_files`" : "`max_bytes`";
    return make_error(
        std::errc::file_too_large, "save every trigger",
        concat("the flight recorder has reached ", limit, ", so it keeps only the worst"),
        concat("Raise ", limit));
  }

 private:
  struct kept {
    std::array<std::uint64_t, 2> inode;  // With its time, since a new file may get the same number.
    std::uint64_t size;
    double severity;
    std::uint64_t hung_frame;  // 0 if it is not of a hang.
  };

  static std::array<std::uint64_t, 2> inode_at(const std::string& path) noexcept {
    struct stat64 status{};
    ::lstat64(path.c_str(), &status);
    return {status.st_ino, static_cast<std::uint64_t>(status.st_mtim.tv_nsec)};
  }

  // The mildest hitch that is not going yet. A capture of a call or a counter was asked for by name
  // and has no severity, so it goes only when no hitch is left.
  std::size_t first_to_go(const std::vector<bool>& goes) const noexcept {
    const auto rank = [&](std::size_t at) {
      return std::tuple{!goes.empty() && goes[at], kept_[at].severity == 0, kept_[at].severity};
    };
    std::size_t first = 0;
    for (std::size_t at = 1; at < kept_.size(); ++at) {
      if (rank(at) < rank(first)) first = at;
    }
    return first;
  }

  std::string output_;
  std::size_t max_files_;
  std::uint64_t max_bytes_;
  std::uint64_t number_ = 1;
  bool lacks_bytes_ = false;
  std::vector<kept> kept_;
  std::vector<std::string> paths_;  // In the same order.
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
