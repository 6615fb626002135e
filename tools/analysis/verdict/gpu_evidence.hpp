// When each frame's GPU work ran and for how long, from its jobs or else its GPU spans.
#pragma once

#include <analysis/frame_gpu_times.hpp>
#include <analysis/verdict/frame_table.hpp>
#include <gputap/analysis/jobs.hpp>

#include <unordered_map>

namespace gputap::inline v2::detail {

// The work that one frame issued, which may run during later ones.
struct frame_work {
  double busy_ns = 0;
  std::uint64_t issued_ns = 0;
  std::uint64_t ready_ns = 0;  // It had been issued, and the frame before's was done.
  std::uint64_t begin_ns = 0;
  std::uint64_t done_ns = 0;
  bool is_from_jobs = false;
  bool includes_idle = false;

  std::string_view label() const noexcept {
    return includes_idle ? "GPU time, with any idle time" : "GPU time";
  }

  // For how long it could have run, and did not.
  double held_up_ns() const noexcept {
    return std::max(0.0, static_cast<double>(done_ns - std::min(done_ns, ready_ns)) - busy_ns);
  }
};

struct pass_share {
  std::uint32_t name = 0;
  double ns = 0;
  double typical_ns = 0;
  std::uint32_t queue = 0;  // These four are of its longest span in the frame.
  std::uint64_t issued_ns = 0;
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
  bool is_wrapper = false;

  bool holds(const pass_share& other) const noexcept {
    return queue == other.queue && issued_ns <= other.issued_ns && begin_ns <= other.begin_ns &&
           end_ns >= other.end_ns;
  }
};

// The engines that the recorded process submits to. Others' jobs delay it only there.
using engine_set = std::set<std::pair<std::string, std::string>>;  // Of devices and engines.

class gpu_evidence {
 public:
  static constexpr std::size_t most_in_flight = 4;

  gpu_evidence(const capture_info& info, const frame_table& frames, engine_set own_engines)
      : ownership{info}, frames_{frames}, own_engines_{std::move(own_engines)} {}

  job_ownership ownership;
  frame_gpu_times times;  // The summary's pass fills it.

  void add(const captured_gpu_span& span) {
    const std::optional<std::size_t> index = frames_.stream.numbered(span.frame);
    if (!index || span.failure) return;
    in_software_ |= span.in_software;
    if (span.may_hold_idle || !is_near_detailed_frame(*index)) return;
    std::vector<pass_share>& passes = passes_[*index];
    auto pass = std::ranges::lower_bound(passes, span.name, {}, &pass_share::name);
    if (pass == passes.end() || pass->name != span.name) pass = passes.insert(pass, {span.name});
    pass->ns += static_cast<double>(span.end_ns - span.begin_ns);
    if (span.end_ns - span.begin_ns < pass->end_ns - pass->begin_ns) return;
    pass->queue = span.queue;
    pass->issued_ns = span.issued_ns;
    pass->begin_ns = span.begin_ns;
    pass->end_ns = span.end_ns;
    pass->is_wrapper = span.is_wrapper;
  }

  void add(const gpu_job& job) {
    const std::uint64_t end_ns = job.end_ns.value_or(job.start_ns);
    if (ownership.is_own(job)) {
      const std::uint64_t submit_ns = job.submit_ns.value_or(job.start_ns);
      if (const std::optional<std::size_t> index = frames_.stream.at_time(submit_ns)) {
        frame_jobs mine = jobs_of(*index);
        mine.busy_ns += newly_covered_ns(*index, job.start_ns, end_ns);
        mine.extent.widen(submit_ns, job.start_ns, end_ns);
        // Jobs after a frame's end are those of lost frames, or of none.
        mine.is_doubtful |= job.estimated || submit_ns > frames_[*index].end_ns;
        store(*index, mine);
      }
    } else if (own_engines_.contains({job.device, job.engine})) {
      frames_.stream.for_each_overlap(job.start_ns, end_ns, [&](std::size_t index, double ns) {
        others_ns_.set(index, {others_ns_.get(index, 0) + static_cast<std::uint64_t>(ns)});
        if (frames_.is_detailed(index)) submitters_[index][{job.tid, job.client_id}] += ns;
      });
    }
    last_job_ns_ = std::max(last_job_ns_, end_ns);
  }

  void jobs_lost(std::uint64_t time_ns) {
    job_gaps_.emplace_back(std::min(last_job_ns_, time_ns), time_ns);
    last_job_ns_ = std::max(last_job_ns_, time_ns);
  }

  void finish() {
    for (const auto& [from_ns, to_ns] : job_gaps_) doubt_jobs_between(from_ns, to_ns);
    choose_source_of_times();
    std::unordered_map<std::uint32_t, std::vector<double>> in_baseline;
    std::size_t count = 0;
    for (const std::size_t index : frames_.baseline) {
      const auto found = passes_.find(index);
      if (found == passes_.end()) continue;
      ++count;
      for (const pass_share& pass : found->second) in_baseline[pass.name].push_back(pass.ns);
    }
    for (auto& [name, values] : in_baseline) typical_pass_ns_[name] = median_of(values, count);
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

  // Our GPU time in the stretch, with any that straddles an end counted in part.
  double busy_within(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    const std::size_t first = frames_.stream.at_time(begin_ns).value_or(0);
    const std::size_t last = frames_.stream.at_time(end_ns).value_or(0);
    double total_ns = 0;
    for (std::size_t i = first - std::min(first, most_in_flight); i <= last; ++i) {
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

  // Those of a detailed frame, or of one shortly before it. The longest first.
  std::vector<pass_share> passes(std::size_t frame) const {
    std::vector<pass_share> all;
    if (const auto found = passes_.find(frame); found != passes_.end()) {
      for (const pass_share& pass : found->second) {
        const auto typical = typical_pass_ns_.find(pass.name);
        all.push_back(pass);
        if (typical != typical_pass_ns_.end()) all.back().typical_ns = typical->second;
      }
    }
    std::ranges::sort(all, [](const pass_share& a, const pass_share& b) {
      return std::pair{b.ns, a.name} < std::pair{a.ns, b.name};
    });
    return all;
  }

  // How long other processes' jobs held our engines during the frame.
  double others_ns(std::size_t frame) const {
    return static_cast<double>(others_ns_.get(frame, 0));
  }

  using submitter = std::pair<std::int32_t, std::optional<std::uint64_t>>;  // Thread and client.
  const std::map<submitter, double>* submitters(std::size_t frame) const {
    const auto found = submitters_.find(frame);
    return found == submitters_.end() ? nullptr : &found->second;
  }

 private:
  static constexpr std::size_t frames_per_subtotal = 64;

  // The jobs that one frame submitted.
  struct frame_jobs {
    span_extent extent{};
    std::uint64_t busy_ns = 0;
    bool is_doubtful = false;
  };

  // Stored as differences, which are small.
  frame_jobs jobs_of(std::size_t index) const {
    if (!jobs_.has(index)) return {};
    const auto [issued, waited, length, idle, is_doubtful] = jobs_.get(index);
    const std::uint64_t issued_ns = frames_.stream.begin_ns(index) + issued;
    return {{issued_ns, issued_ns + waited, issued_ns + waited + length},
            length - idle,
            is_doubtful != 0};
  }

  void store(std::size_t index, const frame_jobs& jobs) {
    const auto [issued_ns, begin_ns, done_ns] = jobs.extent;
    jobs_.set(index,
              {issued_ns - frames_.stream.begin_ns(index), begin_ns - issued_ns, done_ns - begin_ns,
               done_ns - begin_ns - jobs.busy_ns, jobs.is_doubtful ? 1U : 0U});
  }

  void doubt_jobs_between(std::uint64_t from_ns, std::uint64_t to_ns) {
    const std::size_t first = frames_.stream.at_time(from_ns).value_or(0);
    for (std::size_t i = first - std::min(first, most_in_flight);
         i < jobs_.size() && frames_.stream.begin_ns(i) <= to_ns; ++i) {
      if (!jobs_.has(i)) continue;
      frame_jobs mine = jobs_of(i);
      mine.is_doubtful = true;
      store(i, mine);
    }
  }

  bool is_near_detailed_frame(std::size_t index) const {
    for (std::size_t i = index; i <= index + most_in_flight && i < frames_.size(); ++i) {
      if (frames_.is_detailed(i)) return true;
    }
    return false;
  }

  // A frame's jobs may run side by side on several engines.
  std::uint64_t newly_covered_ns(std::size_t index, std::uint64_t begin_ns, std::uint64_t end_ns) {
    constexpr std::size_t most_open = 64;
    if (job_times_.size() > most_open) job_times_.erase(job_times_.begin());
    job_time& covered = job_times_[index];
    const std::uint64_t before_ns = covered.total_ns();
    covered.add(begin_ns, end_ns);
    return covered.total_ns() - before_ns;
  }

  // A time that includes idle time cannot be compared with one that does not. So if typical frames
  // have a GPU time, every frame takes its own from the same kind of span as they do.
  void choose_source_of_times() {
    const std::optional<double> with_idle = frames_.typical([&](std::size_t i) {
      return work_from(i, false)  ? std::optional{0.0}
             : work_from(i, true) ? std::optional{1.0}
                                  : std::nullopt;
    });
    if (with_idle) uses_idle_spans_ = *with_idle == 1.0;
  }

  // Without `ready_ns`, which depends on the frame before. Frames are mostly asked for in order,
  // and each several times, so the latest few are remembered.
  std::optional<frame_work> timed_work(std::size_t index) const {
    if (index >= frames_.size() || (times.empty() && jobs_.size() == 0)) return std::nullopt;
    auto& [for_frame, known] = recent_[index % recent_.size()];
    if (std::exchange(for_frame, index + 1) == index + 1) return known;
    known = work_from(index, uses_idle_spans_.value_or(false));
    if (!known && !uses_idle_spans_) known = work_from(index, true);
    return known;
  }

  std::optional<frame_work> work_from(std::size_t index, bool with_idle) const {
    const auto over = [&](const span_extent& when, std::uint64_t busy_ns, bool is_from_jobs) {
      return frame_work{.busy_ns = static_cast<double>(busy_ns),
                        .issued_ns = when.issued_ns,
                        .ready_ns = when.issued_ns,
                        .begin_ns = when.begin_ns,
                        .done_ns = when.done_ns,
                        .is_from_jobs = is_from_jobs,
                        .includes_idle = with_idle};
    };
    if (const frame_jobs jobs = jobs_of(index);
        !with_idle && !jobs.extent.empty() && !jobs.is_doubtful) {
      return over(jobs.extent, jobs.busy_ns, /*is_from_jobs=*/true);
    }
    const frame_gpu_time time = times.of(frames_.stream.number(index));
    const span_extent& extent = with_idle ? time.with_idle : time.passes;
    const std::optional<std::uint64_t> busy_ns = with_idle ? time.ns : time.passes_ns;
    if (extent.empty() || !busy_ns) return std::nullopt;
    return over(extent, *busy_ns, /*is_from_jobs=*/false);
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
  engine_set own_engines_;
  packed_table<5> jobs_;  // These two are by frame.
  packed_table<1> others_ns_;
  std::optional<bool> uses_idle_spans_;  // Empty if typical frames have no GPU time.
  mutable std::array<std::pair<std::size_t, std::optional<frame_work>>, 8> recent_{};
  mutable std::vector<double> subtotals_ns_{0};
  std::map<std::size_t, job_time> job_times_;                        // Of the latest frames.
  std::unordered_map<std::size_t, std::vector<pass_share>> passes_;  // Each in order of name.
  std::unordered_map<std::uint32_t, double> typical_pass_ns_;
  std::unordered_map<std::size_t, std::map<submitter, double>> submitters_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> job_gaps_;
  std::uint64_t last_job_ns_ = 0;
  bool in_software_ = false;
};

}  // namespace gputap::inline v2::detail
