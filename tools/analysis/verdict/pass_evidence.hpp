// The time and the statistics of each name of pass, in the frames that a verdict may ask about. The
// app's own GPU spans and the passes that `gputap record` found are treated alike.
#pragma once

#include <analysis/pass_work.hpp>
#include <analysis/verdict/job_evidence.hpp>

#include <deque>

namespace gputap::inline v2::detail {

// All of a frame's spans or passes that have one name.
struct pass_sum {
  std::uint32_t name = 0;
  std::uint32_t parent = 0;  // From here to `end_ns`, they are of the longest.
  std::uint32_t queue = 0;
  std::uint32_t level =
      0;  // 0 for a span. A found pass has 1, and 1 more for each label around it.
  std::uint64_t issued_ns = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  double ns = 0;
  double inside_ns = 0;  // Of a label: its passes' time, without the gaps between them.
  std::array<float, statistic::count> counts{};  // Not a number, unless each of them has it.
  bool is_wrapper = false;
  bool is_group = false;
  bool is_named_by_app = false;
  bool may_hold_idle = false;

  bool is_found() const noexcept { return level != 0; }

  bool holds(const pass_sum& other) const noexcept {
    if (queue != other.queue || begin_ns > other.begin_ns || end_ns < other.end_ns) return false;
    if (is_found() && other.is_found()) return is_group && level < other.level;
    return is_found() || other.is_found() ? !other.is_wrapper : issued_ns <= other.issued_ns;
  }

  // By queue and time, and each before those that it holds.
  static bool is_earlier(const pass_sum& a, const pass_sum& b) noexcept {
    return std::tie(a.queue, a.begin_ns, b.end_ns, b.is_wrapper, a.level, a.issued_ns, a.name) <
           std::tie(b.queue, b.begin_ns, a.end_ns, a.is_wrapper, b.level, b.issued_ns, b.name);
  }

  work_counts work() const noexcept {
    work_counts known;
    for (std::size_t at = 0; at < counts.size(); ++at) {
      if (std::isfinite(counts[at])) known[at] = counts[at];
    }
    return known;
  }
};

struct pass_share : pass_sum {
  double typical_ns = 0;
  double typical_inside_ns = 0;
  bool is_leaf = false;  // It holds no other, so the leaves' times add up.

  bool is_new() const noexcept { return typical_ns == 0; }
};

class pass_evidence {
 public:
  // All the passes of the frame numbered `wanted` are kept.
  pass_evidence(const capture_info& info, const frame_table& frames, std::uint64_t wanted)
      : frames_{frames}, reader_{info}, wanted_{frames.stream.numbered(wanted)} {}

  void add(std::size_t frame, const captured_gpu_span& span) {
    if (!is_kept(frame)) return;
    pass_sum& sum = count(sums_of(frame), span);
    sum.is_named_by_app |= !span.is_wrapper;
    if (is_longest(sum, span)) place(sum, span, 0, 0);
  }

  void add(std::size_t frame, const captured_gpu_pass& pass) {
    if (!is_kept(frame)) return;
    std::vector<pass_sum>& sums = sums_of(frame);
    pass_sum& sum = count(sums, pass);
    sum.is_named_by_app |= pass.is_named_by_app;
    sum.is_group |= pass.is_group;
    if (is_longest(sum, pass)) place(sum, pass, pass.parent, pass.depth + 1);
    if (pass.is_group) return;
    const auto ns = static_cast<double>(pass.end_ns - pass.begin_ns);
    sum.inside_ns += ns;
    std::uint32_t parent = pass.parent;
    for (std::uint32_t left = std::min(pass.depth, deepest); left != 0; --left) {
      const auto label = std::ranges::lower_bound(sums, parent, {}, &pass_sum::name);
      if (label == sums.end() || label->name != parent) break;
      label->inside_ns += ns;
      parent = label->parent;
    }
  }

  void finish() {
    for (; !growing_.empty(); growing_.pop_front()) keep_longest(growing_.front());
    const auto frames_with_passes = [&](const frame_stretch& stretch) {
      return static_cast<std::size_t>(std::ranges::count_if(
          stretch.baseline, [&](std::size_t frame) { return sums_.contains(frame); }));
    };
    for (const auto& [frame, sums] : sums_) {
      if (!frames_.is_baseline(frame)) continue;
      for (const pass_sum& sum : sums) add_typical(frame, sum);
    }
    typical_.finish(frames_with_passes);
    typical_inside_.finish(frames_with_passes);
    for (typical_times& counts : typical_counts_)
      counts.finish([](const frame_stretch& /*stretch*/) { return std::size_t{0}; });
    for (const frame_stretch& stretch : frames_.stretches) {
      typical_new_ns_.push_back(
          stretch.typical([&](std::size_t frame) { return new_ns(frame); }).value_or(0));
    }
  }

  // Those of a detailed frame, or of one shortly before a longer one. The longest first, and each
  // label before what it holds.
  std::vector<pass_share> in(std::size_t frame) const {
    std::vector<pass_share> all;
    const auto found = sums_.find(frame);
    if (found == sums_.end()) return all;
    all.reserve(found->second.size());
    for (const pass_sum& sum : found->second) {
      all.push_back({sum, typical_.near(frame, sum.name), typical_inside_.near(frame, sum.name)});
    }
    std::ranges::sort(all, pass_sum::is_earlier);
    for (std::size_t at = 0; at < all.size(); ++at) {
      pass_share& pass = all[at];
      pass.is_leaf =
          !pass.is_wrapper && !pass.is_group && (at + 1 == all.size() || !pass.holds(all[at + 1]));
    }
    std::ranges::sort(all, is_longer);
    return all;
  }

  work_counts typical_work(std::size_t frame, std::uint32_t name) const {
    work_counts counts;
    for (std::size_t at = 0; at < counts.size(); ++at)
      counts[at] = typical_counts_[at].find(frame, name);
    return counts;
  }

  // What a typical frame spends in passes whose names most others lack, as numbered ones are.
  double typical_new_ns(std::size_t frame) const {
    return typical_new_ns_[frames_.stretch_of(frame)];
  }

 private:
  static constexpr std::uint32_t deepest = 64;

  // These bound the memory. A short pass cannot be why a frame was slow, so once a frame's passes
  // are in, it keeps its longest few, and some more if they are nearly as long.
  static constexpr std::size_t most_growing = 64;
  static constexpr std::size_t always_kept = 8;
  static constexpr std::size_t most_kept = 32;

  static bool is_longer(const pass_sum& a, const pass_sum& b) noexcept {
    return std::tie(b.ns, b.is_wrapper, a.level, a.name) <
           std::tie(a.ns, a.is_wrapper, b.level, b.name);
  }

  bool is_kept(std::size_t frame) const {
    for (std::size_t i = frame; i <= frame + most_in_flight && i < frames_.size(); ++i) {
      if (frames_.is_longer(i)) return true;
    }
    return frames_.is_detailed(frame);
  }

  std::vector<pass_sum>& sums_of(std::size_t frame) {
    const auto [entry, is_new] = sums_.try_emplace(frame);
    if (is_new) growing_.push_back(frame);
    if (growing_.size() > most_growing) {
      keep_longest(growing_.front());
      growing_.pop_front();
    }
    return entry->second;
  }

  pass_sum& count(std::vector<pass_sum>& sums, const captured_gpu_span& span) const {
    auto sum = std::ranges::lower_bound(sums, span.name, {}, &pass_sum::name);
    if (sum == sums.end() || sum->name != span.name) sum = sums.insert(sum, {span.name});
    sum->ns += static_cast<double>(span.end_ns - span.begin_ns);
    sum->may_hold_idle |= span.may_hold_idle;
    const work_counts counts = reader_.counts_of(span);
    for (std::size_t at = 0; at < counts.size(); ++at)
      sum->counts[at] += static_cast<float>(counts[at].value_or(std::nan("")));
    return *sum;
  }

  static bool is_longest(const pass_sum& sum, const captured_gpu_span& span) noexcept {
    return span.end_ns - span.begin_ns >= sum.end_ns - sum.begin_ns;
  }

  static void place(pass_sum& sum, const captured_gpu_span& span, std::uint32_t parent,
                    std::uint32_t level) noexcept {
    sum.parent = parent;
    sum.queue = span.queue;
    sum.level = level;
    sum.issued_ns = span.issued_ns;
    sum.begin_ns = span.begin_ns;
    sum.end_ns = span.end_ns;
    sum.is_wrapper = span.is_wrapper;
  }

  void keep_longest(std::size_t frame) {
    std::vector<pass_sum>& sums = sums_[frame];
    if (sums.size() > always_kept && !frames_.is_baseline(frame) && frame != wanted_) {
      std::ranges::sort(sums, is_longer);
      std::size_t kept = always_kept;
      while (kept < std::min(sums.size(), most_kept) && sums[kept].ns * most_kept >= sums[0].ns)
        ++kept;
      sums.resize(kept);
      std::ranges::sort(sums, {}, &pass_sum::name);
    }
    sums.shrink_to_fit();
  }

  void add_typical(std::size_t frame, const pass_sum& sum) {
    typical_.add(frame, sum.name, sum.ns);
    if (sum.is_found()) typical_inside_.add(frame, sum.name, sum.inside_ns);
    for (std::size_t at = 0; at < statistic::count; ++at) {
      if (std::isfinite(sum.counts[at])) typical_counts_[at].add(frame, sum.name, sum.counts[at]);
    }
  }

  std::optional<double> new_ns(std::size_t frame) const {
    if (!sums_.contains(frame)) return std::nullopt;
    double total_ns = 0;
    for (const pass_share& pass : in(frame))
      total_ns += pass.is_leaf && pass.is_new() ? pass.ns : 0;
    return total_ns;
  }

  const frame_table& frames_;
  work_reader reader_;
  std::optional<std::size_t> wanted_;
  std::unordered_map<std::size_t, std::vector<pass_sum>> sums_;  // Each in order of name.
  std::deque<std::size_t> growing_;  // The latest frames, which may get more passes.
  typical_times typical_{frames_};
  typical_times typical_inside_{frames_};
  std::vector<typical_times> typical_counts_{statistic::count, typical_times{frames_}};
  std::vector<double> typical_new_ns_;  // By stretch.
};

}  // namespace gputap::inline v2::detail
