// When each frame's GPU work ran and for how long, from its jobs or else its GPU spans.
#pragma once

#include <analysis/verdict/job_evidence.hpp>
#include <analysis/verdict/pass_evidence.hpp>
#include <analysis/verdict/scope_evidence.hpp>

#include <unordered_map>

namespace gputap::inline v2::detail {

// The work that one frame issued, which may run during later ones.
struct frame_work {
  // Timestamps keep running while the GPU waits for commands. Where it may have, the first counts
  // only the time for which it is known to have been behind the thread.
  double busy_ns = 0;
  double most_ns = 0;
  std::uint64_t behind_from_ns = 0;  // From then on the GPU had commands of it to run.
  std::uint64_t ready_ns = 0;        // That, or when the frame before's was done.
  std::uint64_t last_issued_ns = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t done_ns = 0;
  bool is_from_jobs = false;
  bool is_from_passes = false;  // The thread may have been late between two of them.
  bool is_roughly_placed = false;

  bool is_bound() const noexcept { return busy_ns < most_ns; }
  std::string_view label() const noexcept { return is_bound() ? "GPU time, at least" : "GPU time"; }

  // For how long it could have run, and did not.
  double held_up_ns() const noexcept {
    const auto since = [](std::uint64_t from_ns, std::uint64_t to_ns) {
      return static_cast<double>(to_ns - std::min(to_ns, from_ns));
    };
    // Until the last of it was issued, a gap may have been the thread's.
    return since(ready_ns, begin_ns) +
           std::max(0.0, since(std::max({ready_ns, begin_ns, last_issued_ns}), done_ns) - most_ns);
  }
};

class gpu_evidence {
 public:
  gpu_evidence(const frame_table& frames, const scope_evidence& scopes, const job_evidence& jobs,
               pass_evidence& passes)
      : frames_{frames},
        scopes_{scopes},
        jobs_{jobs},
        passes_{passes},
        span_kinds_(frames.size()) {}

  frame_gpu_times times;  // The summary's pass fills it.

  void add(const captured_gpu_span& span) {
    const std::optional<std::size_t> index = frames_.stream.numbered(span.frame);
    if (span.failure) return;
    in_software_ |= span.in_software;
    if (!index) return add_unframed(span);
    if (!span.whole_frame) span_kinds_[*index] |= span.may_hold_idle ? idle_in_pass : exact_pass;
    if (span.whole_frame && !span.may_hold_idle) span_kinds_[*index] |= exact_whole_frame;
    if (!span.whole_frame) passes_.add(*index, span);
  }

  // It lies inside a span, and so adds nothing to a frame's GPU time.
  void add(const captured_gpu_pass& pass, std::uint64_t frame) {
    const std::optional<std::size_t> index = frames_.stream.numbered(frame);
    index ? passes_.add(*index, pass) : add_unframed(pass);
  }

  std::optional<frame_work> work(std::size_t frame) const {
    std::optional<frame_work> mine = timed_work(frame);
    // It could not start before the work of the frame before was done.
    for (std::size_t before = frame; mine && before != 0; --before) {
      const std::optional<frame_work> earlier = timed_work(before - 1);
      if (!earlier) continue;
      mine->ready_ns = std::max(mine->ready_ns, std::min(earlier->done_ns, mine->done_ns));
      break;
    }
    return mine;
  }

  // For how much of that time, which lies in the frame, the GPU had work of ours to do.
  double behind_ns(std::size_t frame, std::uint64_t from_ns, std::uint64_t to_ns) const {
    double total_ns = 0;
    for (std::size_t i = first_in_flight(frame); i <= frame; ++i) {
      const std::optional<frame_work> one = work(i);
      if (!one) continue;
      // Between two passes it may have waited for the thread.
      total_ns += std::min(overlap_ns(one->ready_ns, one->done_ns, from_ns, to_ns),
                           one->busy_ns + one->held_up_ns());
    }
    return total_ns;
  }

  // The time during the frame of work that belongs to no frame of the capture, and the name of the
  // longest such span in a longer frame, or of the pass that takes most of that.
  double unframed_ns(std::size_t frame) const {
    return static_cast<double>(unframed_ns_.get(frame, 0));
  }
  std::uint32_t longest_unframed(std::size_t frame) const {
    const auto found = longest_unframed_.find(frame);
    if (found == longest_unframed_.end()) return 0;
    const auto& [span, pass] = found->second;
    return pass.first > threshold::explains * span.first ? pass.second : span.second;
  }

  // Our GPU time in the stretch, with any that straddles an end counted in part.
  double busy_within(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    const std::size_t first = frames_.stream.at_time(begin_ns).value_or(0);
    const std::size_t last = frames_.stream.at_time(end_ns).value_or(0);
    double total_ns = 0;
    for (std::size_t i = first_in_flight(first); i <= last; ++i) {
      if (i > first && i + most_in_flight < last) {  // These lie wholly inside.
        total_ns += busy_before_ns(last - most_in_flight) - busy_before_ns(i);
        i = last - most_in_flight;
      }
      const std::optional<frame_work> one = timed_work(i);
      if (!one) continue;
      const std::uint64_t from_ns = std::max(begin_ns, one->begin_ns);
      const std::uint64_t to_ns = std::min(end_ns, one->done_ns);
      if (from_ns >= to_ns) continue;
      total_ns += one->busy_ns * static_cast<double>(to_ns - from_ns) /
                  static_cast<double>(one->done_ns - one->begin_ns);
    }
    return total_ns;
  }

  bool is_in_software() const noexcept { return in_software_; }

 private:
  static constexpr std::size_t frames_per_subtotal = 64;

  static constexpr std::uint8_t exact_pass = 1, idle_in_pass = 2, exact_whole_frame = 4;

  using timed_name = std::pair<double, std::uint32_t>;
  struct unframed_names {
    timed_name span{};
    timed_name pass{};
  };

  // Spans nest, so what the latest one has covered is left out.
  void add_unframed(const captured_gpu_span& span) {
    if (span.may_hold_idle) return;
    const std::uint64_t from_ns = std::max(span.begin_ns, unframed_until_ns_);
    unframed_until_ns_ = std::max(unframed_until_ns_, span.end_ns);
    frames_.stream.for_each_overlap(from_ns, span.end_ns, [&](std::size_t index, double ns) {
      unframed_ns_.set(index, {unframed_ns_.get(index, 0) + static_cast<std::uint64_t>(ns)});
      if (!frames_.is_longer(index)) return;
      timed_name& longest = longest_unframed_[index].span;
      longest = std::max(longest, {ns, span.name});
    });
  }

  void add_unframed(const captured_gpu_pass& pass) {
    if (pass.may_hold_idle || pass.is_group) return;
    const std::uint32_t name = pass.is_named_by_app || pass.parent == 0 ? pass.name : pass.parent;
    frames_.stream.for_each_overlap(pass.begin_ns, pass.end_ns, [&](std::size_t index, double ns) {
      if (!frames_.is_longer(index)) return;
      timed_name& longest = longest_unframed_[index].pass;
      longest = std::max(longest, {ns, name});
    });
  }

  // Without `ready_ns`, which depends on the frame before. Frames are mostly asked for in order,
  // and each several times, so the latest few are remembered.
  std::optional<frame_work> timed_work(std::size_t index) const {
    if (index >= frames_.size() || (times.empty() && jobs_.empty())) return std::nullopt;
    auto& [for_frame, known] = recent_[index % recent_.size()];
    if (std::exchange(for_frame, index + 1) != index + 1) known = find_work(index);
    return known;
  }

  static frame_work exact_work(const span_extent& when, std::uint64_t busy_ns) {
    return {.busy_ns = static_cast<double>(busy_ns),
            .most_ns = static_cast<double>(busy_ns),
            .behind_from_ns = when.issued_ns,
            .ready_ns = when.issued_ns,
            .begin_ns = when.begin_ns,
            .done_ns = when.done_ns};
  }

  // Jobs are best, then passes, and last a span around the whole frame.
  std::optional<frame_work> find_work(std::size_t index) const {
    if (const frame_jobs jobs = jobs_.jobs_of(index); !jobs.extent.empty() && !jobs.is_doubtful) {
      frame_work work = exact_work(jobs.extent, jobs.busy_ns);
      work.is_from_jobs = true;
      return work;
    }
    const frame_gpu_time time = times.of(frames_.stream.number(index));
    if (!time.ns) return std::nullopt;
    const std::uint8_t kinds = span_kinds_[index];
    frame_work work = exact_work(time.passes, time.passes_ns.value_or(0));
    if ((kinds & exact_whole_frame) != 0) {
      work.ready_ns = work.behind_from_ns = std::min(work.begin_ns, closed_ns(time.passes));
    } else if (kinds != exact_pass) {
      work = bounded_work(index, time);
    }
    work.is_from_passes = (kinds & exact_whole_frame) == 0 && (kinds & exact_pass) != 0;
    work.is_roughly_placed = time.is_estimated;
    work.last_issued_ns = time.last_issued_ns;
    return work;
  }

  // By when the commands of spans that were begun together had all been issued.
  std::uint64_t closed_ns(const span_extent& spans) const {
    const std::optional<std::size_t> index = frames_.stream.at_time(spans.issued_ns);
    return index && frames_[*index].has_time ? frames_[*index].end_ns : spans.done_ns;
  }

  // The GPU was behind once the last command had been issued, and while the thread waited for it.
  frame_work bounded_work(std::size_t index, const frame_gpu_time& time) const {
    span_extent all = time.with_idle;
    if (!time.passes.empty())
      all.widen(time.passes.issued_ns, time.passes.begin_ns, time.passes.done_ns);
    frame_work work = exact_work(all, time.ns.value_or(0));
    const std::uint64_t closed = std::min(closed_ns(all), all.done_ns);
    double behind_ns = overlap_ns(all.begin_ns, all.done_ns, closed, UINT64_MAX);
    work.behind_from_ns = closed;
    const frame_waits waits = scopes_.waits(index);
    if (const double ns = overlap_ns(all.begin_ns, closed, waits.gpu_begin_ns, waits.gpu_end_ns);
        ns > 0) {
      behind_ns += std::min(ns, static_cast<double>(waits.gpu_ns));
      work.behind_from_ns = std::max(all.begin_ns, waits.gpu_begin_ns);
    }
    behind_ns = std::max(behind_ns, static_cast<double>(time.passes_ns.value_or(0)));
    if (behind_ns < threshold::nearly_exact * work.most_ns) work.busy_ns = behind_ns;
    work.ready_ns = work.behind_from_ns;
    return work;
  }

  // The GPU time of all frames before that one. Few captures need it, so it is added up on demand.
  double busy_before_ns(std::size_t frame) const {
    const auto sum_from = [&](std::size_t subtotal, std::size_t end) {
      double total_ns = subtotals_ns_[subtotal];
      for (std::size_t i = subtotal * frames_per_subtotal; i < end; ++i) {
        total_ns += timed_work(i).value_or(frame_work{}).busy_ns;
      }
      return total_ns;
    };
    for (std::size_t next = subtotals_ns_.size(); next <= frame / frames_per_subtotal; ++next) {
      subtotals_ns_.push_back(sum_from(next - 1, next * frames_per_subtotal));
    }
    return sum_from(frame / frames_per_subtotal, frame);
  }

  const frame_table& frames_;
  const scope_evidence& scopes_;
  const job_evidence& jobs_;
  pass_evidence& passes_;
  std::vector<std::uint8_t> span_kinds_;  // These two are by frame.
  packed_table<1> unframed_ns_;
  std::unordered_map<std::size_t, unframed_names> longest_unframed_;
  std::uint64_t unframed_until_ns_ = 0;
  mutable std::array<std::pair<std::size_t, std::optional<frame_work>>, 8> recent_{};
  mutable std::vector<double> subtotals_ns_{0};
  bool in_software_ = false;
};

}  // namespace gputap::inline v2::detail
