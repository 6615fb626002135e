// What each frame's thread did, scope by scope. Times are self times, so they name the innermost.
#pragma once

#include <analysis/verdict/frame_table.hpp>

#include <unordered_map>

namespace gputap::inline v2::detail {

// Whether a thread in such a scope is waiting for the GPU or the display.
constexpr bool is_wait(scope_role role) {
  return role == scope_role::gpu_wait || role == scope_role::present;
}

struct scope_share {
  std::uint32_t name = 0;
  bool is_wait = false;
  double ns = 0;
  std::uint64_t longest_begin_ns = 0;  // Of its longest call in the frame.
  std::uint64_t longest_end_ns = 0;
};

class scope_evidence {
 public:
  scope_evidence(const capture_info& info, const frame_table& frames)
      : frames_{frames}, threads_(info.threads.size()), lost_events_(frames.size()) {
    for (const captured_site& site : info.sites) is_wait_.push_back(is_wait(site.role) ? 1 : 0);
  }

  // A scope counts for the frame in which it both begins and ends.
  void add(const captured_scope& scope) {
    cursor& at = threads_[scope.thread];
    if (scope.end_ns > at.end_ns) [[unlikely]] {
      move_on(at, scope);
    }
    if (at.is_detailed || is_wait_[scope.site] != 0) [[unlikely]] {
      count(at, scope);
    }
  }

  void add(const captured_gap& gap) {
    frames_.stream.for_each_overlap(gap.begin_ns, gap.end_ns + 1,
                                    [&](std::size_t index, double /*ns*/) {
                                      if (frames_.stream.thread(index) == gap.thread)
                                        lost_events_[index] = true;
                                    });
  }

  void finish() {
    for (cursor& at : threads_) flush(at);
    for (auto& [name, values] : in_baseline_)
      typical_ns_[name] = median_of(values, frames_.baseline.size());
    in_baseline_.clear();
  }

  double wait_ns(std::size_t frame) const { return static_cast<double>(waits_ns_.get(frame, 0)); }
  bool lost_events(std::size_t frame) const { return lost_events_[frame]; }

  // A detailed frame's longest, longest first.
  std::span<const scope_share> in(std::size_t frame) const {
    const auto found = details_.find(frame);
    return found == details_.end() ? std::span<const scope_share>{} : found->second;
  }

  double typical_ns(std::uint32_t name) const {
    const auto found = typical_ns_.find(name);
    return found == typical_ns_.end() ? 0 : found->second;
  }

 private:
  static constexpr std::size_t most_kept = 16;

  struct cursor {
    std::uint64_t begin_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint64_t wait_ns = 0;
    std::optional<std::size_t> frame{};  // Empty while the frame is another thread's.
    bool is_detailed = false;
    std::unordered_map<std::uint64_t, scope_share> shares{};  // By name, and whether it waits.
  };

  [[gnu::noinline]] void move_on(cursor& at, const captured_scope& scope) {
    flush(at);
    const std::optional<std::size_t> index = frames_.stream.at_time(scope.end_ns - 1);
    const std::size_t next = index ? *index + 1 : 0;
    at.end_ns = next < frames_.size() ? frames_.stream.begin_ns(next) : UINT64_MAX;
    at.frame = index && frames_.stream.thread(*index) == scope.thread ? index : std::nullopt;
    at.begin_ns = frames_.stream.begin_ns(index.value_or(0));
    at.is_detailed = at.frame && frames_.is_detailed(*at.frame);
  }

  [[gnu::noinline]] void count(cursor& at, const captured_scope& scope) {
    if (!at.frame || !scope.self_ns || scope.begin_ns < at.begin_ns) return;
    const bool waits = is_wait_[scope.site] != 0;
    if (waits) at.wait_ns += *scope.self_ns;
    if (!at.is_detailed) return;
    scope_share& share = at.shares
                             .try_emplace(std::uint64_t{scope.name} * 2 + (waits ? 1 : 0),
                                          scope_share{scope.name, waits})
                             .first->second;
    share.ns += static_cast<double>(*scope.self_ns);
    if (scope.end_ns - scope.begin_ns < share.longest_end_ns - share.longest_begin_ns) return;
    share.longest_begin_ns = scope.begin_ns;
    share.longest_end_ns = scope.end_ns;
  }

  void flush(cursor& at) {
    if (!at.frame) return;
    if (at.wait_ns != 0) waits_ns_.set(*at.frame, {std::exchange(at.wait_ns, 0)});
    if (at.shares.empty()) return;
    std::vector<scope_share> all;
    for (const auto& [key, share] : at.shares) {
      all.push_back(share);
      if (frames_.is_baseline(*at.frame)) in_baseline_[share.name].push_back(share.ns);
    }
    at.shares.clear();
    const auto kept = all.begin() + static_cast<std::ptrdiff_t>(std::min(all.size(), most_kept));
    std::partial_sort(all.begin(), kept, all.end(), [](const scope_share& a, const scope_share& b) {
      return std::pair{b.ns, a.name} < std::pair{a.ns, b.name};
    });
    details_[*at.frame].assign(all.begin(), kept);
  }

  const frame_table& frames_;
  std::vector<std::uint8_t> is_wait_;  // By site.
  std::vector<cursor> threads_;
  packed_table<1> waits_ns_;  // By frame, as is the next.
  std::vector<bool> lost_events_;
  std::unordered_map<std::size_t, std::vector<scope_share>> details_;
  std::unordered_map<std::uint32_t, std::vector<double>> in_baseline_;
  std::unordered_map<std::uint32_t, double> typical_ns_;
};

}  // namespace gputap::inline v2::detail
