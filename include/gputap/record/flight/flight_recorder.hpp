// Saves the history around each trigger as a numbered capture, within its limits.
#pragma once

#include <gputap/capture/history_window.hpp>
#include <gputap/record/flight/triggers.hpp>

#include <cstdio>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

class flight_recorder {
 public:
  // Nothing is written for now, so this is the only chance to say that nothing could be.
  static result<> check_output(const std::string& output) {
    const std::string folder = output.substr(0, output.rfind('/') + 1) + ".";
    if (output.ends_with('/'))
      return errno_error(EISDIR, "save " + output, capture_writer::remedy_for(EISDIR));
    if (::access(folder.c_str(), W_OK | X_OK) == 0) return {};
    const int number = errno;
    return errno_error(number, "save " + numbered_path(output, 1),
                       capture_writer::remedy_for(number));
  }

  flight_recorder(const std::string& output, const flight_options& options,
                  std::shared_ptr<write_progress> progress)
      : output_{absolute_path(output)},
        options_{options},
        watch_{options},
        progress_{std::move(progress)} {}

  trigger_watch& watch() noexcept { return watch_; }
  std::vector<std::string>& saved() noexcept { return saved_; }

  const result<>& first_failure() const noexcept { return first_failure_; }

  bool is_listening(std::uint64_t now_ns) const noexcept {
    return !is_spent_ && now_ns >= cool_at_ns_;
  }

  // Takes up what has fired, and says whether it is time to `save`.
  bool is_due(const history& past, std::uint64_t now_ns, bool is_last_chance) {
    const history_header& header = past.header();
    for (captured_trigger& fired : watch_.take_fired()) {
      if (!is_listening(now_ns)) continue;
      if (pending_.empty()) {
        due_ns_ = now_ns + longest_wait_ns;
        // The wait must not erase the frame that it is about.
        due_position_ = position_of(past, fired.frame) + header.history_capacity / 2;
      }
      const bool is_hang = fired.kind == trigger_kind::hang;
      if (is_hang) due_ns_ = now_ns;
      if (is_hang || pending_.size() < most_triggers) pending_.push_back(std::move(fired));
    }
    if (pending_.empty()) return false;
    const std::uint64_t frame = pending_[0].frame;
    const bool has_frames_after =
        frame == 0 ||
        watch_.latest_frame() - std::min(frame, watch_.latest_frame()) > options_.frames_after;
    return has_frames_after || now_ns >= due_ns_ || header.newest >= due_position_ ||
           is_last_chance;
  }

  // Gives what went wrong, or fell short.
  std::vector<error> save(const history& past, std::uint64_t now_ns) {
    const std::vector<captured_trigger> triggers = std::exchange(pending_, {});
    cool_at_ns_ = now_ns + static_cast<std::uint64_t>(options_.cool_down.count());
    const std::uint64_t frame = triggers[0].frame;
    const std::uint64_t first_wanted = frame - std::min(frame, options_.frames_before);

    // The last step that lies wholly before the first frame wanted, or else the oldest.
    const std::vector<history_step> steps = steps_in(past);
    std::vector<error> problems;
    auto first = std::ranges::partition_point(steps, [&](const history_step& step) {
      return step.start.totals.frames_begun < first_wanted;
    });
    if (first != steps.begin()) {
      --first;
    } else if (steps.empty() || steps[0].start.totals.frames_begun != 0) {
      problems.push_back(make_error(std::errc::no_buffer_space, "save the frames before a trigger",
                                    "the history does not reach back that far",
                                    "Raise `history_bytes`, or lower `frames_before`"));
    }
    if (steps.empty()) return problems;
    if (const result<> written = write(past, *first, triggers, problems); !written) {
      problems.push_back(written.error());
      if (first_failure_ && !is_spent_) first_failure_ = written;
    } else if (saved_.size() == options_.max_files) {
      problems.push_back(spend("`max_files`"));
    }
    return problems;
  }

 private:
  static constexpr std::uint64_t longest_wait_ns = 5 * ns_per_second;
  static constexpr std::size_t most_triggers = 64;

  // Of the step in which that frame began, or else the oldest.
  static std::uint64_t position_of(const history& past, std::uint64_t frame) {
    std::uint64_t position = past.header().oldest;
    for (const history_step& step : steps_in(past)) {
      if (step.start.totals.frames_begun < frame) position = step.position;
    }
    return position;
  }

  error spend(std::string_view limit) {
    is_spent_ = true;
    return make_error(std::errc::file_too_large, "save further captures",
                      concat("the flight recorder has reached ", limit), concat("Raise ", limit));
  }

  // Returns 0 or an errno. Never replaces a file, which another process may just have made.
  static int move_to_free_name(const std::string& from, const std::string& to) noexcept {
    if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return 0;
    if (errno == EEXIST) return EEXIST;
    // Some file systems lack that flag, so there the name is claimed first.
    const int fd = ::open64(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return errno;
    ::close(fd);
    if (std::rename(from.c_str(), to.c_str()) == 0) return 0;
    const int number = errno;
    ::unlink(to.c_str());
    return number;
  }

  // A capture gets its name only once it is whole, so a kill meanwhile leaves just a draft.
  result<> write(const history& past, const history_step& first,
                 std::span<const captured_trigger> triggers, std::span<const error> shortfalls) {
    const std::uint64_t room = options_.max_bytes - bytes_;
    const std::uint64_t about_bytes =
        past.definitions().size() + past.header().newest - first.position;
    if (about_bytes > room) return spend("`max_bytes`");
    const auto as_saving = [&](error failure) {
      failure.operation = "save " + numbered_path(output_, number_);
      return failure;
    };
    // The time tells apart processes that have the same id, in different containers.
    provisional_file draft{concat(output_, ".", std::to_string(::getpid()), "-",
                                  std::to_string(monotonic_ns()), ".part")};
    result<capture_writer> writer =
        capture_writer::open(draft.path(), capture_writer::opening::new_file, progress_);
    if (!writer) return as_saving(writer.error());
    window_writer window{past, *writer};
    window.write_from(first);
    for (const error& shortfall : shortfalls) writer->add(shortfall);
    if (const result<> done = window.finish(triggers, window.frames_begun()); !done) {
      return as_saving(done.error());
    }
    if (writer->size() > room) return spend("`max_bytes`");
    saved_.reserve(saved_.size() + 1);
    for (;; ++number_) {
      std::string path = numbered_path(output_, number_);
      const int failure = move_to_free_name(draft.path(), path);
      if (failure == EEXIST) continue;
      if (failure != 0) {
        return as_saving(errno_error(failure, {}, capture_writer::remedy_for(failure)));
      }
      draft.commit();
      saved_.push_back(std::move(path));
      bytes_ += writer->size();
      ++number_;
      return {};
    }
  }

  std::string output_;
  flight_options options_;
  trigger_watch watch_;
  std::shared_ptr<write_progress> progress_;
  std::vector<captured_trigger> pending_;
  std::uint64_t due_ns_ = 0;
  std::uint64_t cool_at_ns_ = 0;
  std::uint64_t due_position_ = 0;
  std::uint64_t number_ = 1;
  std::uint64_t bytes_ = 0;
  bool is_spent_ = false;
  result<> first_failure_;
  std::vector<std::string> saved_;
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
