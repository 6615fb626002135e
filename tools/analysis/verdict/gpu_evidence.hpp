// When each frame's GPU work ran and for how long, from its jobs or else its GPU spans.
#pragma once

#include <analysis/gpu_spans.hpp>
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

  bool holds(const pass_share& other) const noexcept {
    return queue == other.queue && issued_ns <= other.issued_ns && begin_ns <= other.begin_ns &&
           end_ns >= other.end_ns;
  }
};

class gpu_evidence {
 public:
  explicit gpu_evidence(const frame_table& frames) : frames_{frames} {}

  void add(std::uint32_t name, const captured_gpu_span& span) {
    const std::optional<std::size_t> index = frames_.numbered(span.frame);
    if (!index || span.failure) return;
    in_software_ |= span.in_software;
    extent_in(span.whole_frame ? wholes_ : spans_, *index)
        .widen(span.issued_ns, span.begin_ns, span.end_ns);
    if (span.whole_frame || !is_near_detailed_frame(*index)) return;
    pass_share& pass = passes_[*index].try_emplace(name, pass_share{name}).first->second;
    pass.ns += static_cast<double>(span.end_ns - span.begin_ns);
    if (span.end_ns - span.begin_ns < pass.end_ns - pass.begin_ns) return;
    pass.queue = span.queue;
    pass.issued_ns = span.issued_ns;
    pass.begin_ns = span.begin_ns;
    pass.end_ns = span.end_ns;
  }

  void add(const gpu_job& job) {
    const std::uint64_t end_ns = job.end_ns.value_or(job.start_ns);
    if (frames_.is_own(job)) {
      const std::uint64_t submit_ns = job.submit_ns.value_or(job.start_ns);
      if (const std::optional<std::size_t> index = frames_.at_time(submit_ns)) {
        extent& mine = extent_in(jobs_, *index);
        mine.busy_ns += newly_covered_ns(*index, job.start_ns, end_ns);
        mine.widen(submit_ns, job.start_ns, end_ns);
        mine.is_doubtful |= job.estimated;
      }
    } else if (frames_.shares_our_engine(job)) {
      if (others_ns_.empty()) others_ns_.resize(frames_.rows.size());
      frames_.for_each_overlap(job.start_ns, end_ns, [&](std::size_t index, double ns) {
        others_ns_[index] += ns;
        if (frames_.rows[index].is_detailed) submitters_[index][{job.tid, job.client_id}] += ns;
      });
    }
    last_job_ns_ = std::max(last_job_ns_, end_ns);
  }

  void jobs_lost(std::uint64_t time_ns) {
    job_gaps_.emplace_back(std::min(last_job_ns_, time_ns), time_ns);
    last_job_ns_ = std::max(last_job_ns_, time_ns);
  }

  void finish(const frame_gpu_times& times) {
    for (const auto& [from_ns, to_ns] : job_gaps_) {
      const std::size_t first = frames_.at_time(from_ns).value_or(0);
      for (std::size_t i = first - std::min(first, most_in_flight);
           i < jobs_.size() && frames_.rows[i].begin_ns <= to_ns; ++i) {
        jobs_[i].is_doubtful = true;
      }
    }
    if (!spans_.empty() || !wholes_.empty() || !jobs_.empty()) work_.resize(frames_.rows.size());
    choose_accounts(times);
    std::unordered_map<std::uint32_t, std::vector<double>> in_examples;
    std::size_t examples = 0;
    for (const std::size_t index : frames_.examples) {
      const auto found = passes_.find(index);
      if (found == passes_.end()) continue;
      ++examples;
      for (const auto& [name, pass] : found->second) in_examples[name].push_back(pass.ns);
    }
    for (auto& [name, values] : in_examples) typical_pass_ns_[name] = median_of(values, examples);
  }

  static constexpr std::size_t most_in_flight = 4;

  const frame_work* work(std::size_t frame) const {
    if (frame >= work_.size()) return nullptr;
    const std::optional<frame_work>& known = work_[frame];
    return known ? &*known : nullptr;
  }

  // Our GPU time in the stretch, with any that straddles an end counted in part.
  double busy_within(std::uint64_t begin_ns, std::uint64_t end_ns) const {
    if (work_.empty()) return 0;
    const std::size_t first = frames_.at_time(begin_ns).value_or(0);
    const std::size_t last = frames_.at_time(end_ns).value_or(0);
    double total_ns = 0;
    for (std::size_t i = first - std::min(first, most_in_flight); i <= last; ++i) {
      if (i > first && i + most_in_flight < last) {  // These lie wholly inside.
        total_ns += busy_before_ns_[last - most_in_flight] - busy_before_ns_[i];
        i = last - most_in_flight;
      }
      const frame_work* const one = work(i);
      if (one == nullptr) continue;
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
      for (const auto& [name, pass] : found->second) {
        const auto typical = typical_pass_ns_.find(name);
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
    return frame < others_ns_.size() ? others_ns_[frame] : 0;
  }

  using submitter = std::pair<std::int32_t, std::optional<std::uint64_t>>;  // Thread and client.
  const std::map<submitter, double>* submitters(std::size_t frame) const {
    const auto found = submitters_.find(frame);
    return found == submitters_.end() ? nullptr : &found->second;
  }

 private:
  struct extent {
    std::uint64_t issued_ns = UINT64_MAX;
    std::uint64_t last_issued_ns = 0;
    std::uint64_t begin_ns = UINT64_MAX;
    std::uint64_t done_ns = 0;
    double busy_ns = 0;
    bool is_doubtful = false;

    void widen(std::uint64_t issued, std::uint64_t begin, std::uint64_t end) noexcept {
      issued_ns = std::min(issued_ns, issued);
      last_issued_ns = std::max(last_issued_ns, issued);
      begin_ns = std::min(begin_ns, begin);
      done_ns = std::max(done_ns, end);
    }
  };

  extent& extent_in(std::vector<extent>& all, std::size_t index) const {
    if (all.empty()) all.resize(frames_.rows.size());
    return all[index];
  }

  bool is_near_detailed_frame(std::size_t index) const {
    const auto from_it = std::span{frames_.rows}.subspan(index);
    return std::ranges::any_of(from_it.first(std::min(from_it.size(), most_in_flight + 1)),
                               &frame_row::is_detailed);
  }

  // A frame's jobs may run side by side on several engines.
  double newly_covered_ns(std::size_t index, std::uint64_t begin_ns, std::uint64_t end_ns) {
    constexpr std::size_t most_open = 64;
    if (job_times_.size() > most_open) job_times_.erase(job_times_.begin());
    covered_time& covered = job_times_[index];
    const std::uint64_t before_ns = covered.total_ns();
    covered.add(begin_ns, end_ns);
    return static_cast<double>(covered.total_ns() - before_ns);
  }

  // Time with idle time in it cannot be set against time without, so all frames have the kind that
  // typical ones have.
  void choose_accounts(const frame_gpu_times& times) {
    const auto account_of = [&](std::size_t i, bool as_whole) {
      return account(i, times.of(frames_.rows[i].number), as_whole);
    };
    const std::optional<double> wholes_are_usual = frames_.typical([&](std::size_t i) {
      return account_of(i, false)  ? std::optional{0.0}
             : account_of(i, true) ? std::optional{1.0}
                                   : std::nullopt;
    });
    std::uint64_t done_ns = 0;
    double busy_ns = 0;
    for (std::size_t i = 0; i < work_.size(); ++i) {
      busy_before_ns_.push_back(busy_ns);
      std::optional<frame_work>& work = work_[i] = account_of(i, wholes_are_usual == 1.0);
      if (!work && !wholes_are_usual) work = account_of(i, true);
      if (!work) continue;
      work->ready_ns = std::max(work->ready_ns, std::min(done_ns, work->done_ns));
      done_ns = work->done_ns;
      busy_ns += work->busy_ns;
    }
  }

  std::optional<frame_work> account(std::size_t index, const frame_gpu_time& time,
                                    bool as_whole) const {
    const auto has = [&](const std::vector<extent>& all) {
      return index < all.size() && all[index].done_ns != 0 && !all[index].is_doubtful;
    };
    const auto from = [&](const std::vector<extent>& all, double busy_ns) {
      const extent& when = all[index];
      return frame_work{.busy_ns = busy_ns,
                        .issued_ns = when.issued_ns,
                        .ready_ns = when.issued_ns,
                        .begin_ns = when.begin_ns,
                        .done_ns = when.done_ns,
                        .is_from_jobs = &all == &jobs_,
                        .includes_idle = &all == &wholes_};
    };
    if (as_whole) {
      if (has(wholes_) && time.ns) return from(wholes_, static_cast<double>(*time.ns));
      return std::nullopt;
    }
    // Jobs after a frame's end are those of lost frames, or of none.
    if (has(jobs_) && jobs_[index].last_issued_ns <= frames_.rows[index].end_ns)
      return from(jobs_, jobs_[index].busy_ns);
    if (has(spans_) && time.passes_ns) return from(spans_, static_cast<double>(*time.passes_ns));
    return std::nullopt;
  }

  const frame_table& frames_;
  std::vector<extent> spans_;  // These six are by frame, or empty.
  std::vector<extent> wholes_;
  std::vector<extent> jobs_;
  std::vector<double> others_ns_;
  std::vector<std::optional<frame_work>> work_;
  std::vector<double> busy_before_ns_;
  std::map<std::size_t, covered_time> job_times_;  // Of the latest frames.
  std::unordered_map<std::size_t, std::map<std::uint32_t, pass_share>> passes_;
  std::unordered_map<std::uint32_t, double> typical_pass_ns_;
  std::unordered_map<std::size_t, std::map<submitter, double>> submitters_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> job_gaps_;
  std::uint64_t last_job_ns_ = 0;
  bool in_software_ = false;
};

}  // namespace gputap::inline v2::detail
