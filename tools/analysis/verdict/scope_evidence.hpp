// What each frame's thread did, scope by scope. Times are self times, so they name the innermost.
#pragma once

#include <analysis/verdict/frame_table.hpp>

#include <unordered_map>

namespace gputap::inline v2::detail {

// Scopes in which a thread waits for the GPU or the display are known by their names.
inline bool names_a_wait(std::string_view name) {
  std::string words = " ";
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_upper = name[i] >= 'A' && name[i] <= 'Z';
    const bool is_lower = name[i] >= 'a' && name[i] <= 'z';
    if (is_upper && i != 0 && name[i - 1] >= 'a' && name[i - 1] <= 'z') words += ' ';
    words += is_upper ? static_cast<char>(name[i] - 'A' + 'a') : is_lower ? name[i] : ' ';
  }
  words += ' ';
  const auto has = [&](std::string_view phrase) { return words.find(phrase) != std::string::npos; };
  return has(" present ") || has(" swap buffers ") || has(" vsync ") || has(" gl finish ") ||
         words == " swap " || words == " acquire " || has(" acquire next image ") ||
         (has(" wait ") && (has(" gpu ") || has(" fence")));
}

struct scope_share {
  std::uint32_t name = 0;
  double ns = 0;
  std::uint64_t longest_begin_ns = 0;  // Of its longest call in the frame.
  std::uint64_t longest_end_ns = 0;
};

class scope_evidence {
 public:
  scope_evidence(const capture_info& info, const frame_table& frames)
      : frames_{frames},
        threads_(info.threads.size()),
        waits_ns_(frames.rows.size()),
        is_spoiled_(frames.rows.size()) {
    for (const std::string& name : info.names) is_wait_.push_back(names_a_wait(name) ? 1 : 0);
  }

  // A scope counts for the frame in which it both begins and ends.
  void add(std::uint32_t name, const captured_scope& scope) {
    cursor& at = threads_[scope.thread];
    if (scope.end_ns > at.end_ns) [[unlikely]] {
      move_on(at, scope);
    }
    if (at.is_detailed || is_wait_[name] != 0) [[unlikely]] {
      count(at, name, scope);
    }
  }

  void add(const captured_gap& gap) {
    frames_.for_each_overlap(gap.begin_ns, gap.end_ns + 1, [&](std::size_t index, double /*ns*/) {
      if (frames_.rows[index].thread == gap.thread) is_spoiled_[index] = true;
    });
  }

  void finish() {
    for (cursor& at : threads_) flush(at);
    for (auto& [name, values] : in_examples_)
      typical_ns_[name] = median_of(values, frames_.examples.size());
    in_examples_.clear();
  }

  double wait_ns(std::size_t frame) const { return waits_ns_[frame]; }
  bool lost_events(std::size_t frame) const { return is_spoiled_[frame]; }
  bool is_wait(std::uint32_t name) const { return is_wait_[name] != 0; }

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
    std::uint64_t end_ns = 0;
    std::optional<std::size_t> frame{};  // Empty while the frame is another thread's.
    bool is_detailed = false;
    std::unordered_map<std::uint32_t, scope_share> shares{};
  };

  [[gnu::noinline]] void move_on(cursor& at, const captured_scope& scope) {
    flush(at);
    const std::optional<std::size_t> index = frames_.at_time(scope.end_ns - 1);
    const std::size_t next = index ? *index + 1 : 0;
    at.end_ns = next < frames_.rows.size() ? frames_.rows[next].begin_ns : UINT64_MAX;
    at.frame = index && frames_.rows[*index].thread == scope.thread ? index : std::nullopt;
    at.is_detailed = at.frame && frames_.rows[*at.frame].is_detailed;
  }

  [[gnu::noinline]] void count(cursor& at, std::uint32_t name, const captured_scope& scope) {
    if (!at.frame || !scope.self_ns || scope.begin_ns < frames_.rows[*at.frame].begin_ns) return;
    const auto ns = static_cast<double>(*scope.self_ns);
    if (is_wait(name)) waits_ns_[*at.frame] += ns;
    if (!at.is_detailed) return;
    scope_share& share = at.shares.try_emplace(name, scope_share{name}).first->second;
    share.ns += ns;
    if (scope.end_ns - scope.begin_ns < share.longest_end_ns - share.longest_begin_ns) return;
    share.longest_begin_ns = scope.begin_ns;
    share.longest_end_ns = scope.end_ns;
  }

  void flush(cursor& at) {
    if (!at.frame || at.shares.empty()) return;
    std::vector<scope_share> all;
    for (const auto& [name, share] : at.shares) {
      all.push_back(share);
      if (frames_.rows[*at.frame].is_example) in_examples_[name].push_back(share.ns);
    }
    at.shares.clear();
    const auto kept = all.begin() + static_cast<std::ptrdiff_t>(std::min(all.size(), most_kept));
    std::partial_sort(all.begin(), kept, all.end(), [](const scope_share& a, const scope_share& b) {
      return std::pair{b.ns, a.name} < std::pair{a.ns, b.name};
    });
    details_[*at.frame].assign(all.begin(), kept);
  }

  const frame_table& frames_;
  std::vector<std::uint8_t> is_wait_;  // By name.
  std::vector<cursor> threads_;
  std::vector<double> waits_ns_;  // By frame, as is the next.
  std::vector<bool> is_spoiled_;
  std::unordered_map<std::size_t, std::vector<scope_share>> details_;
  std::unordered_map<std::uint32_t, std::vector<double>> in_examples_;
  std::unordered_map<std::uint32_t, double> typical_ns_;
};

}  // namespace gputap::inline v2::detail
