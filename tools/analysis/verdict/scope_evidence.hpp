// What each thread did during a frame, scope by scope. Each moment counts for the innermost scope.
#pragma once

#include <gputap/analysis/frame_table.hpp>
#include <gputap/capture/scope_stack.hpp>

namespace gputap::inline v2::detail {

struct scope_share {
  std::uint32_t name = 0;  // 0 for the time outside every scope.
  scope_role role = scope_role::work;
  std::uint32_t thread = 0;
  double ns = 0;
  std::uint64_t longest_begin_ns = 0;  // Of its longest unbroken part in the frame.
  std::uint64_t longest_end_ns = 0;
};

// Those of a frame's own thread.
struct frame_waits {
  std::uint64_t gpu_ns = 0;
  std::uint64_t present_ns = 0;
  std::uint64_t gpu_begin_ns = 0;  // From its first wait for the GPU to its last.
  std::uint64_t gpu_end_ns = 0;
};

class scope_evidence {
 public:
  scope_evidence(const capture_info& info, const frame_table& frames)
      : info_{info}, frames_{frames}, threads_(info.threads.size()), lost_events_(frames.size()) {
    for (const captured_site& site : info.sites) is_wait_.push_back(is_wait(site.role) ? 1 : 0);
    for (std::size_t at = 0; at < frames.size(); ++at) {
      if (frames.is_detailed(at)) detailed_.push_back(at);
    }
  }

  void begin(const captured_scope& scope) {
    cursor& at = threads_[scope.thread];
    pass_time(at, scope.thread, at.site, scope.begin_ns);
    if (scope.depth >= at.outer_sites.size() || scope.frame != 0) [[unlikely]] {
      begin_unusual(at, scope);
    }
    at.outer_sites[scope.depth] = std::exchange(at.site, scope.site);
  }

  void end(const captured_scope& scope) {
    cursor& at = threads_[scope.thread];
    pass_time(at, scope.thread, scope.ending == scope_ending::lost ? 0 : scope.site, scope.end_ns);
    at.site = at.outer_sites[scope.depth];
  }

  void add(const captured_gap& gap) {
    threads_[gap.thread].now_ns = gap.end_ns;
    frames_.stream.for_each_overlap(gap.begin_ns, gap.end_ns + 1,
                                    [&](std::size_t index, double /*ns*/) {
                                      if (frames_.stream.thread(index) == gap.thread)
                                        lost_events_[index] = true;
                                    });
  }

  void finish() {
    for (cursor& at : threads_) flush(at);
    for (typical_times* const times : {&typical_, &typical_elsewhere_})
      times->finish([](const frame_stretch& stretch) { return stretch.baseline.size(); });
  }

  frame_waits waits(std::size_t frame) const {
    if (!waits_.has(frame)) return {};
    const auto [gpu_ns, present_ns, after_ns, between_ns] = waits_.get(frame);
    const std::uint64_t begin_ns = frames_.stream.begin_ns(frame) + after_ns;
    return {gpu_ns, present_ns, begin_ns, begin_ns + gpu_ns + between_ns};
  }
  bool lost_events(std::size_t frame) const { return lost_events_[frame]; }

  // A detailed frame's longest on its own thread, longest first.
  std::span<const scope_share> in(std::size_t frame) const { return find(details_, frame); }
  // Those on other threads that lasted for a good part of a longer frame.
  std::span<const scope_share> beside(std::size_t frame) const { return find(elsewhere_, frame); }

  double typical_ns(std::size_t frame, const scope_share& scope) const {
    const bool is_own = scope.thread == frames_.stream.thread(frame);
    return (is_own ? typical_ : typical_elsewhere_).near(frame, scope.name);
  }
  double growth_ns(std::size_t frame, const scope_share& scope) const {
    return scope.ns - typical_ns(frame, scope);
  }

 private:
  static constexpr std::size_t most_kept = 17;
  static constexpr std::size_t most_kept_elsewhere = 2;  // For each thread.
  static constexpr double least_share_elsewhere = 0.1;

  using shares_by_frame = std::unordered_map<std::size_t, std::vector<scope_share>>;

  // A thread, and the window of time that it has reached: a frame, or a run of frames of no
  // interest.
  struct cursor {
    std::uint64_t now_ns = UINT64_MAX;  // Of its latest event.
    std::uint64_t end_ns = 0;           // Of the window.
    std::uint32_t site = 0;             // Of its innermost scope.
    bool is_detailed = false;
    bool is_own = false;  // It began the frame.
    std::vector<std::uint32_t> outer_sites{};
    std::size_t frame = 0;
    frame_waits waits{};
    std::unordered_map<std::uint64_t, scope_share> shares{};  // By name and role.
  };

  static std::span<const scope_share> find(const shares_by_frame& all, std::size_t frame) {
    const auto found = all.find(frame);
    return found == all.end() ? std::span<const scope_share>{} : found->second;
  }

  // The thread has been in that site's scope since its latest event.
  void pass_time(cursor& at, std::uint32_t thread, std::uint32_t site, std::uint64_t now_ns) {
    if (now_ns > at.end_ns || at.is_detailed || is_wait_[site] != 0) [[unlikely]] {
      count(at, thread, site, now_ns);
    }
    at.now_ns = now_ns;
  }

  // A frame that the thread begins ends its window.
  [[gnu::noinline]] static void begin_unusual(cursor& at, const captured_scope& scope) {
    if (scope.depth >= at.outer_sites.size())
      at.outer_sites.resize(2 * (std::size_t{scope.depth} + 1));
    if (scope.frame != 0 && !at.is_own) at.end_ns = std::min(at.end_ns, scope.begin_ns);
  }

  [[gnu::noinline]] void count(cursor& at, std::uint32_t thread, std::uint32_t site,
                               std::uint64_t to_ns) {
    for (std::uint64_t from_ns = at.now_ns; from_ns < to_ns;) {
      if (from_ns >= at.end_ns) move_on(at, thread, from_ns);
      const std::uint64_t until_ns = std::min(to_ns, at.end_ns);
      if (at.is_own && is_wait_[site] != 0) count_wait(at.waits, site, from_ns, until_ns);
      if (at.is_detailed && (at.is_own || site != 0)) {
        const captured_site& place = info_.sites[site];
        const auto key = std::uint64_t{place.name} << 8 | static_cast<std::uint8_t>(place.role);
        scope_share& share =
            at.shares.try_emplace(key, scope_share{place.name, place.role, thread}).first->second;
        share.ns += static_cast<double>(until_ns - from_ns);
        if (until_ns - from_ns > share.longest_end_ns - share.longest_begin_ns) {
          share.longest_begin_ns = from_ns;
          share.longest_end_ns = until_ns;
        }
      }
      from_ns = until_ns;
    }
  }

  void count_wait(frame_waits& waits, std::uint32_t site, std::uint64_t from_ns,
                  std::uint64_t to_ns) const {
    if (info_.sites[site].role == scope_role::present) {
      waits.present_ns += to_ns - from_ns;
      return;
    }
    if (waits.gpu_ns == 0) waits.gpu_begin_ns = from_ns;
    waits.gpu_ns += to_ns - from_ns;
    waits.gpu_end_ns = to_ns;
  }

  void move_on(cursor& at, std::uint32_t thread, std::uint64_t now_ns) {
    flush(at);
    const frame_stream& stream = frames_.stream;
    const std::optional<std::size_t> index = stream.at_time(now_ns);
    at.frame = index.value_or(0);
    at.is_own = index && stream.thread(*index) == thread;
    at.is_detailed = index && frames_.is_detailed(*index);
    std::size_t next = index ? *index + 1 : 0;
    if (!at.is_own && !at.is_detailed) {
      const auto found = std::ranges::lower_bound(detailed_, next);
      next = found == detailed_.end() ? frames_.size() : *found;
    }
    at.end_ns = next < frames_.size() ? stream.begin_ns(next) : UINT64_MAX;
  }

  void flush(cursor& at) {
    if (const frame_waits waits = std::exchange(at.waits, {}); waits.gpu_ns != 0) {
      waits_.set(at.frame, {waits.gpu_ns, waits.present_ns,
                            waits.gpu_begin_ns - frames_.stream.begin_ns(at.frame),
                            waits.gpu_end_ns - waits.gpu_begin_ns - waits.gpu_ns});
    } else if (waits.present_ns != 0) {
      waits_.set(at.frame, {0, waits.present_ns, 0, 0});
    }
    if (at.shares.empty()) return;
    const double least_ns = at.is_own ? 0 : least_share_elsewhere * frames_[at.frame].time_ns();
    std::vector<scope_share> all;
    for (const auto& [key, share] : at.shares) {
      if (frames_.is_baseline(at.frame))
        (at.is_own ? typical_ : typical_elsewhere_).add(at.frame, share.name, share.ns);
      if (share.ns >= least_ns) all.push_back(share);
    }
    at.shares.clear();
    if (all.empty() || (!at.is_own && !frames_.is_longer(at.frame))) return;
    const std::size_t count = std::min(all.size(), at.is_own ? most_kept : most_kept_elsewhere);
    const auto kept = all.begin() + static_cast<std::ptrdiff_t>(count);
    std::partial_sort(all.begin(), kept, all.end(), [](const scope_share& a, const scope_share& b) {
      return std::pair{b.ns, a.name} < std::pair{a.ns, b.name};
    });
    std::vector<scope_share>& stored = (at.is_own ? details_ : elsewhere_)[at.frame];
    stored.insert(stored.end(), all.begin(), kept);
  }

  const capture_info& info_;
  const frame_table& frames_;
  std::vector<std::uint8_t> is_wait_;  // By site.
  std::vector<std::size_t> detailed_;  // The frames that are.
  std::vector<cursor> threads_;
  packed_table<4> waits_;  // By frame, as is the next.
  std::vector<bool> lost_events_;
  shares_by_frame details_;
  shares_by_frame elsewhere_;
  typical_times typical_{frames_};
  typical_times typical_elsewhere_{frames_};
};

}  // namespace gputap::inline v2::detail
