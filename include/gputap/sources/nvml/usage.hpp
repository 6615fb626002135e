// NVML's samples of each process's load, as the intervals that a capture keeps.
#pragma once

#include <gputap/core/observer.hpp>
#include <gputap/os/files.hpp>
#include <gputap/sources/budget/paced_read.hpp>
#include <gputap/sources/nvml/counters.hpp>

namespace gputap::inline v2::detail::nvml {

// How often the driver takes a sample, as measured on an H100.
inline constexpr std::uint64_t sample_period_ns = 200'000'000;

// Turns one GPU's samples into intervals, in time order and each told once.
class usage_timeline {
 public:
  usage_timeline(std::string device, std::uint64_t since_ns)
      : device_{std::move(device)}, told_until_ns_{since_ns} {}

  std::uint64_t told_until_ns() const noexcept { return told_until_ns_; }

  // A sample is dated at the end of its period. Processes are left unnamed, and none is `own`.
  std::vector<usage_interval> add(std::vector<process_sample> samples, const instant& now) {
    std::ranges::sort(samples, {}, &process_sample::time_us);
    std::vector<usage_interval> out;
    for (const process_sample& each : samples) {
      const std::uint64_t end_ns = now.monotonic_ns_of(each.time_us);
      if (end_ns > told_until_ns_ + same_sample_ns) {
        const bool follows = end_ns - told_until_ns_ <= sample_period_ns + same_sample_ns;
        out.push_back({.begin_ns = follows ? told_until_ns_ : end_ns - sample_period_ns,
                       .end_ns = end_ns,
                       .estimated = true});
        told_until_ns_ = end_ns;
      }
      if (!out.empty()) add_engines(out.back(), each);
    }
    return out;
  }

 private:
  // Samples that are this close are of one period. It also allows for the two clocks' jitter.
  static constexpr std::uint64_t same_sample_ns = sample_period_ns / 4;

  void add_engines(usage_interval& interval, const process_sample& sample) const {
    for (const auto& [engine, percent] :
         {std::pair{"shaders", sample.shaders}, std::pair{"encoder", sample.encoder},
          std::pair{"decoder", sample.decoder}}) {
      if (percent == 0 || percent > 100) continue;
      interval.clients.push_back(
          {.device = device_,
           .engine = engine,
           .pid = static_cast<std::int32_t>(sample.pid),
           .busy_ns = (interval.end_ns - interval.begin_ns) * percent / 100});
    }
  }

  std::string device_;
  std::uint64_t told_until_ns_;
};

// When one GPU's samples are worth a read of their own, beyond the rare ones of "gpu.busy.self":
// around slow frames, and at the start, to learn whether the process uses this GPU.
class usage_schedule {
 public:
  // What those reads may take, over all GPUs. On an H100 it pays for one in each sample period.
  static constexpr double share_of_core = 0.0085;

  explicit usage_schedule(std::uint64_t since_ns) : next_search_ns_{since_ns} {}

  // The sample that covers a frame's end comes up to a period later, and its successor shows
  // whether the load lasted.
  void cover(const slow_stretch& frames) {
    const std::uint64_t from_ns = frames.first_ns - std::min(frames.first_ns, recent_ns);
    wanted_from_ns_ = wanted_from_ns_.value_or(from_ns);
    wanted_until_ns_ = frames.last_ns + 2 * sample_period_ns;
  }

  // The earliest time that a slow frame still needs. Empty if none does.
  std::optional<std::uint64_t> wanted_from_ns() const noexcept { return wanted_from_ns_; }

  bool is_due(std::uint64_t now_ns) const {
    return now_ns >= next_read_ns_ && (wanted_from_ns_ || now_ns >= next_search_ns_);
  }

  void note_read(std::uint64_t now_ns) {
    next_read_ns_ = now_ns + sample_period_ns * 3 / 4;  // A look that is a little early will do.
    if (now_ns >= wanted_until_ns_) wanted_from_ns_.reset();
    if (now_ns < next_search_ns_) return;
    next_search_ns_ = search_gap_ns_ > longest_search_gap_ns ? UINT64_MAX : now_ns + search_gap_ns_;
    search_gap_ns_ *= 2;
  }

  void end_search() noexcept { next_search_ns_ = UINT64_MAX; }

 private:
  // Beyond this, the reads of "gpu.busy.self" come as soon.
  static constexpr std::uint64_t longest_search_gap_ns = 15 * ns_per_second;

  std::optional<std::uint64_t> wanted_from_ns_;
  std::uint64_t wanted_until_ns_ = 0;
  std::uint64_t next_read_ns_ = 0;
  std::uint64_t next_search_ns_;
  std::uint64_t search_gap_ns_ = sample_period_ns;
};

// Tells an observer who ran on each GPU that lists the process. Elsewhere NVML may know the process
// by another pid, as in a container, and it would be taken for a stranger.
template <kernel_policy Kernel>
class usage_reporter {
 public:
  // `steady` is the budget of the counters.
  usage_reporter(const Kernel& kernel, std::weak_ptr<device_observer> observer,
                 const read_budget& steady, bool sees_all)
      : observer_{std::move(observer)},
        budget_{steady.with_share(usage_schedule::share_of_core)},
        since_ns_{kernel.now_ns()},
        sees_all_{sees_all} {}

  // Call it before each round of `visit`.
  void begin_look(const Kernel& kernel) {
    budget_->earn(kernel.now_ns());
    const std::shared_ptr<device_observer> observer = observer_.lock();
    slow_ = observer != nullptr ? observer->take_slow_frames() : std::nullopt;
  }

  // `look` has been asked for the counters that were due. `is_listed` says whether the GPU listed
  // the process when it was last asked.
  void visit(const Kernel& kernel, const std::string& device, query& look, bool is_listed) {
    watched& gpu = watch(device);
    if (slow_ && is_listed) gpu.schedule.cover(*slow_);
    const std::uint64_t now_ns = look.time().monotonic_ns;
    const std::uint64_t recently_ns = now_ns - std::min(now_ns, recent_ns);
    const std::uint64_t from_ns =
        std::max(gpu.timeline.told_until_ns(), gpu.schedule.wanted_from_ns().value_or(recently_ns));
    std::vector<process_sample> samples;
    if (look.recent_samples() != nullptr && from_ns >= recently_ns) {
      samples = *look.recent_samples();
    } else if (!gpu.schedule.is_due(now_ns) || gpu.pace.attempt(kernel, [&] {
                 if (is_listed || look.ask_if_listed()) samples = look.samples_since(from_ns);
               }) != read_outcome::made) {
      return;
    }
    gpu.schedule.note_read(now_ns);
    for (usage_interval& interval : gpu.timeline.add(std::move(samples), look.time())) {
      tell(kernel, interval, look);
    }
  }

 private:
  struct watched {
    usage_timeline timeline;
    usage_schedule schedule;
    paced_read pace{};
  };

  watched& watch(const std::string& device) {
    if (const auto found = gpus_.find(device); found != gpus_.end()) return found->second;
    watched& added = gpus_.emplace(device, watched{{device, since_ns_}, usage_schedule{since_ns_}})
                         .first->second;
    added.pace.join(budget_, {}, {});
    return added;
  }

  void tell(const Kernel& kernel, usage_interval& interval, const query& look) {
    interval.sees_all = sees_all_;
    for (client_usage& use : interval.clients) {
      use.process = name_of(kernel, use.pid);
      use.own = look.is_own(use.pid);
      if (!use.own) continue;
      for (auto& entry : gpus_) entry.second.schedule.end_search();
    }
    if (const auto observer = observer_.lock()) observer->clients_ran(interval);
  }

  // A process may end before its last sample is read, and then keeps the name that it had.
  const std::string& name_of(const Kernel& kernel, std::int32_t pid) {
    constexpr std::size_t most_names = 256;
    if (names_.size() >= most_names && !names_.contains(pid)) names_.clear();
    std::string& name = names_[pid];
    name = read_attribute(kernel, concat("/proc/", std::to_string(pid), "/comm")).value_or(name);
    return name;
  }

  std::weak_ptr<device_observer> observer_;
  std::shared_ptr<read_budget> budget_;
  std::uint64_t since_ns_;
  bool sees_all_;
  std::optional<slow_stretch> slow_;  // What this look has been told of.
  std::map<std::string, watched> gpus_;
  std::map<std::int32_t, std::string> names_;
};

}  // namespace gputap::inline v2::detail::nvml
