// The frame index of the latest frames, as a session goes on.
#pragma once

#include <gputap/live/main_stream.hpp>

namespace gputap::inline v2::detail {

// It keeps what the threads said of their frames, and builds a capture's index from that anew for
// each step. So streams and frame times are exactly the report's.
class recent_frames : public skimming_visitor {
 public:
  explicit recent_frames(std::size_t wanted) : wanted_{wanted} {}

  void frame_start(const captured_frame_start& start) {
    records_.try_emplace(records_.end(), start.frame, record{start});
    latest_[start.thread] = start.frame;
    has_changed_ = true;
  }
  void frame_scope_end(std::uint32_t thread, std::uint64_t time_ns) {
    if (record* const latest = latest_of(thread)) latest->scope_end_ns = time_ns;
  }
  void frame_end_times(std::uint32_t thread, const thread_times& times) {
    if (record* const latest = latest_of(thread)) latest->end_times = times;
  }

  // Call it after each step. The latest frame gets a time only if no other will follow it.
  void update(const capture_info& info, bool is_final) {
    if (!std::exchange(has_changed_, false) && !is_final) return;
    forget_old();
    // The builder's memory grows with the threads, so those that have frames are numbered anew.
    threads_.clear();
    for (const auto& [thread, frame] : latest_) threads_.push_back(thread);
    const capture_info known{.frames_begun = is_final ? info.frames_begun : UINT64_MAX,
                             .threads = std::vector<captured_thread>(threads_.size())};
    frame_index_builder builder{known};
    for (const auto& [number, one] : records_) {
      captured_frame_start start = one.start;
      start.thread = static_cast<std::uint32_t>(std::ranges::lower_bound(threads_, start.thread) -
                                                threads_.begin());
      builder.frame_start(start);
      if (one.end_times) builder.frame_end_times(start.thread, *one.end_times);
      if (one.scope_end_ns) builder.frame_scope_end(start.thread, *one.scope_end_ns);
    }
    frame_index next = builder.finish_index();
    main_choice_.apply(next, index_);
    index_ = std::move(next);
    end_ = main().size() - (main().empty() || main().time_ns(main().size() - 1) ? 0 : 1);
  }

  // How many frames the index holds, once there are as many. It takes some hundreds to tell which
  // are slow, however few are wanted.
  std::size_t kept() const noexcept { return std::max<std::size_t>(wanted_, 512); }
  std::uint64_t oldest_number() const noexcept { return main().empty() ? 0 : main().number(0); }

  const frame_index& index() const noexcept { return index_; }
  const frame_stream& main() const noexcept { return index_.main(); }
  std::uint32_t thread_of(std::size_t at) const noexcept { return threads_[main().thread(at)]; }

  // The positions in `main()` of the wanted frames. One whose successor was lost has no time.
  std::size_t first() const noexcept { return end_ - std::min(end_, wanted_); }
  std::size_t end() const noexcept { return end_; }
  std::uint64_t first_number() const noexcept {
    return main().empty() ? 0 : main().number(first());
  }

  bool has_time(std::uint64_t number) const noexcept {
    const std::optional<std::size_t> at = main().numbered(number);
    return at && main().time_ns(*at);
  }

 private:
  struct record {
    captured_frame_start start;
    std::optional<std::uint64_t> scope_end_ns{};
    std::optional<thread_times> end_times{};
  };

  record* latest_of(std::uint32_t thread) {
    const auto found = latest_.find(thread);
    return found == latest_.end() ? nullptr : &records_.at(found->second);
  }

  // A stream that has become much quicker than the main one pushes it out, and takes its place.
  void forget_old() {
    const std::size_t most = 8 * kept();
    const std::uint64_t first_kept = end_ <= kept() ? 0 : main().number(end_ - kept());
    for (auto oldest = records_.begin();
         oldest != records_.end() && (records_.size() > most || oldest->first < first_kept);) {
      const auto latest = latest_.find(oldest->second.start.thread);
      if (latest->second == oldest->first) latest_.erase(latest);
      oldest = records_.erase(oldest);
    }
  }

  std::size_t wanted_;
  std::map<std::uint64_t, record> records_;        // By number.
  std::map<std::uint32_t, std::uint64_t> latest_;  // The number of each thread's latest record.
  bool has_changed_ = false;
  frame_index index_;
  main_stream_choice main_choice_;
  std::vector<std::uint32_t> threads_;  // By their numbers in the index.
  std::size_t end_ = 0;
};

}  // namespace gputap::inline v2::detail
