// Decides which triggers to save and when, and lists them all.
#pragma once

#include <gputap/capture/session_log.hpp>
#include <gputap/os/sandbox.hpp>
#include <gputap/record/flight/flight_draft.hpp>
#include <gputap/record/flight/kept_captures.hpp>
#include <gputap/record/flight/triggers.hpp>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// Triggers wait for the frames after them, and those that wait together share a capture. Its draft
// is written from the history at once, and takes each further step too, so that a sudden end loses
// little. A frame with very many events would push its own begin out of the history before it could
// trigger. So a draft is also begun once a frame has filled half of that, and removed if the frame
// was not slow.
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

  // Make it on the thread that will save. With `watches_sandbox`, that is one of gputap's own.
  flight_recorder(const std::string& output, const flight_options& options, const history& past,
                  std::shared_ptr<write_progress> progress, session_log& log, bool watches_sandbox)
      : output_{absolute_path(output)},
        options_{options},
        past_{past},
        progress_{std::move(progress)},
        log_{log},
        watch_{options},
        kept_{output_, options} {
    if (watches_sandbox) sandbox_.emplace();
  }

  trigger_watch& watch() noexcept { return watch_; }
  kept_captures& kept() noexcept { return kept_; }
  const trigger_list& triggers() const noexcept { return list_; }
  const result<>& first_failure() const noexcept { return first_failure_; }

  // What went wrong, or fell short, since the last call.
  std::vector<error> take_problems() noexcept { return std::exchange(problems_, {}); }

  // Whether `kept` or `triggers` has changed since the last call.
  bool take_changed() noexcept { return std::exchange(has_changed_, false); }

  // Call it before each step enters the history. Gives the draft that must have that step too.
  window_writer* before_step(std::uint64_t event_bytes, std::uint64_t frames_begun) {
    step_mark_ = position();
    if (event_bytes > past_.header().history_capacity / 2) oversize_bytes_ += event_bytes;
    const bool may_be_slow = frames_begun != 0 && watch_.times_frames() && !has_given_up_frame_;
    if (may_be_slow && is_at_risk(step_mark_ + event_bytes)) try_to_begin_draft();
    return draft_ == nullptr ? nullptr : &draft_->window;
  }

  // Takes up what has fired, and says whether it is time to `save`.
  bool is_due(std::uint64_t now_ns, bool is_last_chance) {
    if (const auto hung = watch_.hung_frame()) kept_.raise_severity(hung->frame, hung->value);
    for (const captured_trigger& fired : watch_.take_fired()) take_up(fired, now_ns);
    if (std::exchange(marked_frame_, watch_.latest_frame()) != watch_.latest_frame()) {
      frame_mark_ = step_mark_;
      has_given_up_frame_ = false;
    }
    const bool is_draft_spent =
        draft_ != nullptr &&
        (draft_->writer.size() > options_.max_bytes / 2 || !draft_->writer.status());
    if (pending_.empty()) {
      has_given_up_frame_ |= is_draft_spent;
      if (is_draft_spent || !is_at_risk(position())) draft_.reset();
      return false;
    }
    const std::uint64_t latest = watch_.latest_frame();
    const std::uint64_t frame = pending_[worst_].frame;
    const bool has_frames_after =
        frame == 0 || latest - std::min(frame, latest) > options_.frames_after;
    return has_frames_after || now_ns >= due_ns_ || is_draft_spent || is_last_chance ||
           pending_.size() >= trigger_list::longest;
  }

  void save(std::uint64_t now_ns) {
    result<std::string> path = write();
    draft_.reset();
    pending_.clear();
    cool_at_ns_ = now_ns + static_cast<std::uint64_t>(options_.cool_down.count());
    if (!path) {
      error failure = path.error();
      failure.operation = "save " + kept_.next_path();
      if (first_failure_) {
        log_.add(recording_failure{failure});
        first_failure_ = failure;
      }
      problems_.push_back(failure);
    }
    settle(path ? *path : "");
  }

 private:
  static constexpr std::uint64_t longest_wait_ns = 5 * ns_per_second;

  // Grows by at least the size of each step, even one that the history could not take.
  std::uint64_t position() const noexcept { return past_.header().newest + oversize_bytes_; }

  // A failure is reported only by the save, which tries again.
  void try_to_begin_draft() {
    if (draft_ != nullptr) return;
    result<std::unique_ptr<flight_draft>> begun = begin_draft();
    has_given_up_frame_ = !begun;
    if (begun) draft_ = *std::move(begun);
  }

  // Whether the latest frame may be pushed out of the history, once that is at this position.
  bool is_at_risk(std::uint64_t now) const noexcept {
    return now - frame_mark_ > past_.header().history_capacity / 2;
  }

  // A cool-down keeps a slow stretch from filling the files with more of the same.
  bool is_worth_a_capture(const captured_trigger& fired, std::uint64_t now_ns) const noexcept {
    const double severity = severity_of(fired);
    if (kept_.is_worse_than_any(severity)) return true;
    if (kept_.is_full()) return false;
    if (now_ns >= cool_at_ns_ || fired.kind == trigger_kind::hang) return true;
    return severity != 0 && severity >= 2 * fired.limit && !kept_.has_one_like(severity);
  }

  void take_up(const captured_trigger& fired, std::uint64_t now_ns) {
    list(fired);
    const bool is_hang = fired.kind == trigger_kind::hang;
    if (pending_.empty() && !is_worth_a_capture(fired, now_ns)) {
      if (kept_.is_full()) note_limit();
      if (is_hang) watch_.repeat_hang_later();
      return settle("");
    }
    if (pending_.empty()) {
      due_ns_ = now_ns + longest_wait_ns;
      worst_ = 0;
    } else if (severity_of(fired) > severity_of(pending_[worst_])) {
      worst_ = pending_.size();
    }
    if (is_hang) due_ns_ = now_ns;
    pending_.push_back(fired);
    if (pending_.size() == 1) try_to_begin_draft();
  }

  void note_limit() {
    if (!std::exchange(has_reached_limit_, true))
      log_.add(problems_.emplace_back(kept_.limit_reached()));
  }

  void list(const captured_trigger& fired) {
    log_.add(fired);
    has_changed_ = true;
    ++list_.count;
    std::vector<listed_trigger>& listed = list_.triggers;
    listed.push_back({fired});
    ++unsettled_;
    if (listed.size() <= trigger_list::longest) return;
    const auto mildest = std::ranges::min_element(listed, {}, severity_of);
    if (static_cast<std::size_t>(listed.end() - mildest) <= unsettled_) --unsettled_;
    listed.erase(mildest);
  }

  // The triggers since the last call are in that capture, or with "" in none.
  void settle(const std::string& capture) {
    log_.add(settled_triggers{list_.count});
    has_changed_ = true;
    for (listed_trigger& one : std::span{list_.triggers}.last(std::exchange(unsettled_, 0))) {
      one.capture = capture;
    }
    if (capture.empty()) return;
    for (listed_trigger& one : list_.triggers) {
      if (std::ranges::count(kept_.paths(), one.capture) == 0) one.capture.clear();
    }
  }

  result<std::unique_ptr<flight_draft>> begin_draft() const {
    if (sandbox_ && !sandbox_->may_open_files()) return sandbox_watch::refusal({});
    const std::uint64_t frame = pending_.empty() ? watch_.latest_frame() : pending_[0].frame;
    const std::uint64_t first = frame - std::min(frame, options_.frames_before);
    result<std::unique_ptr<flight_draft>> begun =
        flight_draft::begin(past_, first, output_, progress_);
    if (begun || begun.error().code != std::errc::too_many_files_open) return begun;
    own_descriptor_table::free_lowest_number();
    return flight_draft::begin(past_, first, output_, progress_);
  }

  // Gives the capture's path, or an empty one if the limits have no room for it.
  result<std::string> write() {
    if (draft_ == nullptr || !draft_->writer.status()) {
      draft_.reset();
      result<std::unique_ptr<flight_draft>> begun = begin_draft();
      if (!begun) return begun.error();
      draft_ = *std::move(begun);
    }
    if (draft_->is_too_short) problems_.push_back(flight_draft::too_short());
    const result<> finished = draft_->window.finish(pending_, draft_->window.frames_begun());
    if (!finished) return finished.error();
    const captured_trigger& last = pending_.back();
    const std::size_t before = kept_.paths().size();
    result<std::string> path =
        kept_.add(draft_->file, draft_->writer.size(), severity_of(pending_[worst_]),
                  last.kind == trigger_kind::hang ? last.frame : 0);
    if (path && kept_.paths().size() <= before) note_limit();
    return path;
  }

  std::string output_;
  flight_options options_;
  const history& past_;
  std::shared_ptr<write_progress> progress_;
  session_log& log_;
  std::optional<sandbox_watch> sandbox_;
  trigger_watch watch_;
  kept_captures kept_;

  trigger_list list_;
  std::size_t unsettled_ = 0;  // How many at the end of that list.
  bool has_changed_ = false;
  std::vector<error> problems_;
  bool has_reached_limit_ = false;
  result<> first_failure_;

  std::vector<captured_trigger> pending_;
  std::size_t worst_ = 0;  // The wait is for the frames after this one of them.
  std::uint64_t due_ns_ = 0;
  std::uint64_t cool_at_ns_ = 0;

  // Marks are the positions before the latest step, and before the step in which the latest frame
  // began.
  std::unique_ptr<flight_draft> draft_;
  std::uint64_t oversize_bytes_ = 0;
  std::uint64_t step_mark_ = 0;
  std::uint64_t frame_mark_ = 0;
  std::uint64_t marked_frame_ = 0;
  bool has_given_up_frame_ = false;  // The latest frame's draft has failed, or grown too large.
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
