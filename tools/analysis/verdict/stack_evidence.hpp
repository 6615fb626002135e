// Where each thread was during a frame, and where it usually is.
#pragma once

#include <analysis/verdict/stack_table.hpp>
#include <gputap/analysis/frame_table.hpp>

#include <set>

namespace gputap::inline v2::detail {

// A sample, and how much of one frame it stands for.
struct sample_share {
  const stack_sample* sample = nullptr;
  double ns = 0;
};

inline double total_ns(std::span<const sample_share> samples) {
  double ns = 0;
  for (const sample_share& one : samples) ns += one.ns;
  return ns;
}

class stack_evidence {
 public:
  explicit stack_evidence(const frame_table& frames) : frames_{frames} {}

  template <class Record>
  bool add(const Record& record) {
    return table.add(record);
  }

  bool add(const sampled_span& span) {
    // Spans never overlap.
    if (!spans_.empty() && span.begin_ns < spans_.back().end_ns) return true;
    spans_.push_back(span);
    return true;
  }

  bool add(const stack_sample& sample) {
    if (sample.stack >= table.size()) return false;
    if (sample.kind <= sample_kind::driver_call) samples_.push_back(sample);
    return true;
  }

  void finish() {
    for (const sampled_span& span : spans_) {
      add_coverage(span.begin_ns, span.end_ns, sample_kind::running);
      if (span.watched_from_ns)
        add_coverage(*span.watched_from_ns, span.end_ns, sample_kind::asleep);
      const std::optional<std::size_t> last = frames_.stream.at_time(span.end_ns - 1);
      if (span.cpu_hz && last && !frames_.is_longer(*last))
        usual_clocks_hz_.push_back(static_cast<double>(*span.cpu_hz));
    }
    std::ranges::sort(samples_, {}, [](const stack_sample& one) {
      return std::tuple{one.tid, one.kind, one.end_ns, one.begin_ns, one.stack};
    });
    stack_sample* before = nullptr;
    for (stack_sample& sample : samples_) {
      // Two samples of a kind never stand for the same time.
      if (before != nullptr && before->tid == sample.tid && before->kind == sample.kind)
        sample.begin_ns = std::max(sample.begin_ns, before->end_ns);
      before = &sample;
      names_[sample.tid] = sample.thread;
      add_usual(sample);
      frames_.stream.for_each_overlap(
          sample.begin_ns, sample.end_ns, [&](std::size_t frame, double /*ns*/) {
            std::vector<std::int32_t>* const tids =
                frames_.is_detailed(frame) ? &threads_in_[frame] : nullptr;
            if (tids != nullptr && (tids->empty() || tids->back() != sample.tid))
              tids->push_back(sample.tid);
          });
    }
    usual_clock_hz_ = median_of(std::move(usual_clocks_hz_));
  }

  // When the thread had that stack for certain.
  static std::uint64_t taken_ns(const stack_sample& sample) noexcept {
    return sample.kind == sample_kind::asleep ? sample.begin_ns : sample.end_ns;
  }

  // By thread id. Only those that have samples.
  const std::map<std::int32_t, std::string>& threads() const noexcept { return names_; }

  // Those that have samples in a detailed frame.
  std::span<const std::int32_t> threads_in(std::size_t frame) const {
    const auto found = threads_in_.find(frame);
    return found == threads_in_.end() ? std::span<const std::int32_t>{} : found->second;
  }

  // Oldest first.
  std::span<const stack_sample> of(std::int32_t tid, sample_kind kind) const {
    return std::ranges::equal_range(
        samples_, std::pair{tid, kind}, {},
        [](const stack_sample& one) { return std::pair{one.tid, one.kind}; });
  }

  std::vector<sample_share> in(std::size_t frame, std::int32_t tid, sample_kind kind) const {
    const frame_row row = frames_[frame];
    return between(row.begin_ns, row.has_time ? row.end_ns : UINT64_MAX, tid, kind);
  }

  std::vector<sample_share> between(std::uint64_t begin_ns, std::uint64_t end_ns, std::int32_t tid,
                                    sample_kind kind) const {
    const std::span<const stack_sample> all = of(tid, kind);
    std::vector<sample_share> found;
    for (auto at = std::ranges::upper_bound(all, begin_ns, {}, &stack_sample::end_ns);
         at != all.end() && at->begin_ns < end_ns; ++at) {
      // A running thread's stack is that of the sample's last instant, unless one call lasted.
      if (kind == sample_kind::running && at->end_ns > end_ns && at->call.empty()) break;
      found.push_back({&*at, overlap_ns(at->begin_ns, at->end_ns, begin_ns, end_ns)});
    }
    return found;
  }

  // The time that a typical frame near that one spends in a function and all that it calls. Empty
  // if no such frame was sampled.
  std::optional<double> typical_ns(std::size_t frame, std::int32_t tid, sample_kind kind,
                                   std::uint32_t function) const {
    const std::size_t own = frames_.stretch_of(frame);
    const double frame_ns = frames_.stretches[own].usual.frame_ns;
    double ns = 0;
    double covered_ns = 0;
    for (std::size_t at = own - std::min(own, nearby_stretches);
         at <= own + nearby_stretches && at < frames_.stretches.size(); ++at) {
      if (differ_in_pace(frames_.stretches[at].usual.frame_ns, frame_ns)) continue;
      covered_ns += value_in(covered_ns_, {at, kind});
      ns += value_in(usual_ns_, {at, tid, kind, function});
    }
    return covered_ns > 0 ? std::optional{ns / covered_ns * frame_ns} : std::nullopt;
  }

  // Whether any typical frame was seen to sleep with just that stack.
  bool is_usual_sleep(const stack_sample& sample) const {
    return usual_sleeps_.contains(sample.stack);
  }

  std::span<const sampled_span> spans_in(std::size_t frame) const {
    const frame_row row = frames_[frame];
    const auto first = std::ranges::upper_bound(spans_, row.begin_ns, {}, &sampled_span::end_ns);
    return {first, std::max(first, std::ranges::lower_bound(spans_, row.end_ns, {},
                                                            &sampled_span::begin_ns))};
  }

  double usual_clock_hz() const noexcept { return usual_clock_hz_; }  // 0 if it is not known.

  stack_table table;

 private:
  static constexpr std::size_t nearby_stretches = 3;  // On either side.

  template <class Key>
  static double value_in(const std::map<Key, double>& values,
                         const std::type_identity_t<Key>& key) {
    const auto found = values.find(key);
    return found == values.end() ? 0 : found->second;
  }

  // A thread that runs ahead of the one that presents may begin its hitch in the frames before.
  bool is_typical(std::size_t frame) const {
    constexpr std::size_t most_ahead = 2;
    for (std::size_t at = frame + 1; at <= frame + most_ahead && at < frames_.size(); ++at) {
      if (frames_.is_slow(at)) return false;
    }
    return !frames_.is_longer(frame);
  }

  void add_coverage(std::uint64_t from_ns, std::uint64_t to_ns, sample_kind kind) {
    frames_.stream.for_each_overlap(from_ns, to_ns, [&](std::size_t frame, double ns) {
      if (is_typical(frame)) covered_ns_[{frames_.stretch_of(frame), kind}] += ns;
    });
  }

  void add_usual(const stack_sample& sample) {
    const std::uint64_t taken_ns = stack_evidence::taken_ns(sample);
    const std::optional<std::size_t> frame = frames_.stream.at_time(taken_ns);
    const auto span = std::ranges::lower_bound(spans_, taken_ns, {}, &sampled_span::end_ns);
    if (sample.kind == sample_kind::driver_call || !frame || !is_typical(*frame) ||
        !frames_[*frame].has_time || span == spans_.end() || span->begin_ns > taken_ns)
      return;
    if (sample.kind == sample_kind::asleep) usual_sleeps_.insert(sample.stack);
    for (const std::uint32_t function : table.functions(sample.stack)) {
      usual_ns_[{frames_.stretch_of(*frame), sample.tid, sample.kind, function}] +=
          static_cast<double>(sample.end_ns - sample.begin_ns);
    }
  }

  const frame_table& frames_;
  std::vector<sampled_span> spans_;
  std::vector<stack_sample> samples_;  // By thread, kind and time, once finished.
  std::map<std::int32_t, std::string> names_;
  std::unordered_map<std::size_t, std::vector<std::int32_t>> threads_in_;  // By frame.

  std::map<std::pair<std::size_t, sample_kind>, double> covered_ns_;  // By stretch.
  std::map<std::tuple<std::size_t, std::int32_t, sample_kind, std::uint32_t>, double> usual_ns_;
  std::set<std::uint32_t> usual_sleeps_;
  std::vector<double> usual_clocks_hz_;
  double usual_clock_hz_ = 0;
};

}  // namespace gputap::inline v2::detail
