// What the process's threads did while a frame was overdue, and what each usually does.
#pragma once

#include <gputap/analysis/frame_table.hpp>
#include <gputap/capture/thread_snapshot.hpp>

#include <map>

namespace gputap::inline v2::detail {

enum class thread_role : std::uint8_t {
  app,
  driver,    // It works through the app's GL calls, and the swap waits for it.
  renderer,  // It does a software renderer's drawing, which counts as GPU work.
};

// Mesa names its threads "PROCESS:QUEUEn" and "llvmpipe-n". Nothing else tells them from the app's.
inline thread_role default_thread_role(std::string_view name) {
  if (name.starts_with("llvmpipe-")) return thread_role::renderer;
  const std::size_t colon = name.rfind(':');
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  if (colon == std::string_view::npos || digits == name.size()) return thread_role::app;
  const std::string_view queue = name.substr(colon + 1, digits - colon - 1);
  const bool is_mesas = queue == "gl" || queue == "gdrv" || queue == "sh" || queue == "zfq";
  return is_mesas ? thread_role::driver : thread_role::app;
}

// Each is a share of the time for which the thread was watched.
struct thread_shares {
  std::int32_t tid = 0;
  double running = 0;
  double starved = 0;
  std::array<double, static_cast<std::size_t>(thread_activity::timed_lock) + 1> asleep{};

  double busy() const noexcept { return running + starved; }
  double in(thread_activity activity) const { return asleep[static_cast<std::size_t>(activity)]; }
  // What no other thread, and no GPU, can have been holding up.
  double asleep_by_itself() const { return in(thread_activity::sleep) + in(thread_activity::file); }
};

// What a thread did in the kernel.
struct kernel_work {
  double ns = 0;
  double page_faults = 0;
  double within_ns = 0;  // The time in which it did that.
};

class thread_evidence {
 public:
  explicit thread_evidence(const frame_table& frames) : frames_{frames} {}

  void add(const thread_snapshot& now) {
    for (const thread_status& thread : now.threads) names_[thread.tid] = thread.name;
    if (now.time_ns < before_.time_ns) return;
    add_missed_looks(now);
    const std::optional<std::size_t> index = frames_.stream.at_time(before_.time_ns);
    if (index && frames_.is_longer(*index)) add_overtime(*index, now);
    if (index) add_usual(frames_.stretch_of(*index), now);
    add_kernel_work(now);
    before_ = now;
  }

  void finish() {
    // A glimpse of a frame's last moment shows only that the wait is over.
    std::erase_if(overtime_, [&](const auto& each) {
      return each.second.ns <
             least_watched_share * (frames_[each.first].time_ns() - frames_.usual_ns(each.first));
    });
    for (auto* const all : {&overtime_, &usual_}) {
      for (auto& [key, watched] : *all) watched.turn_into_shares();
    }
  }

  // From when the frame was seen to be overdue to its end. The recorder soon gets used to a
  // slowdown, so the latest frame of it that was watched speaks for the rest. Empty if there is
  // none.
  std::span<const thread_shares> in_overtime(std::size_t frame) const {
    const auto later = overtime_.upper_bound(frame);
    if (later == overtime_.begin()) return {};
    const auto found = std::prev(later);
    if (frame - found->first > longest_slowdown) return {};
    for (std::size_t at = found->first; at < frame; ++at) {
      if (!frames_.is_longer(at)) return {};
    }
    return found->second.threads;
  }

  // For how long the recorder's thread, which is in the app's process, missed its looks at that
  // frame. 0 if it kept to them.
  double unwatched_ns(std::size_t frame) const {
    const auto found = unwatched_ns_.find(frame);
    return found == unwatched_ns_.end() ? 0 : found->second;
  }

  // In typical frames nearby. What a thread sleeps in is known only from a few instants.
  std::span<const thread_shares> usual(std::size_t frame) const {
    auto found = usual_.lower_bound(frames_.stretch_of(frame));
    if (found == usual_.end() && !usual_.empty()) --found;
    return found == usual_.end() ? std::span<const thread_shares>{} : found->second.threads;
  }

  // Between the snapshots on both sides of a longer frame, and in typical frames nearby.
  kernel_work kernel_work_in(std::size_t frame, std::int32_t tid) const {
    const auto found = kernel_in_frame_.find({frame, tid});
    return found == kernel_in_frame_.end() ? kernel_work{} : found->second;
  }
  kernel_work usual_kernel_work(std::size_t frame, std::int32_t tid) const {
    const auto found = kernel_in_stretch_.find({frames_.stretch_of(frame), tid});
    return found == kernel_in_stretch_.end() ? kernel_work{} : found->second;
  }

  // All 0 for a thread that is not among them, since that one was idle.
  static thread_shares of(std::span<const thread_shares> threads, std::int32_t tid) {
    const auto found = std::ranges::find(threads, tid, &thread_shares::tid);
    return found == threads.end() ? thread_shares{tid} : *found;
  }

  // Of a thread that is among some shares.
  thread_role role(std::int32_t tid) const { return default_thread_role(names_.at(tid)); }
  std::string name(std::int32_t tid) const {
    return names_.at(tid).empty() ? std::to_string(tid) : names_.at(tid);
  }

 private:
  static constexpr std::size_t longest_slowdown = 512;  // In frames.
  static constexpr double least_watched_share = 0.15;
  static constexpr double most_longer_in_usual = 0.25;
  static constexpr double least_unwatched_ns = 250e6;  // Ten of the recorder's slowest polls.
  // The recorder learns what is overdue from the longest of each few frames, among the latest.
  static constexpr std::size_t fewest_learned_frames = 8;
  static constexpr std::size_t most_learned_frames = 36;

  // Its shares are nanoseconds until `turn_into_shares`.
  struct watch {
    double ns = 0;
    std::vector<thread_shares> threads;

    thread_shares& of(std::int32_t tid) {
      const auto found = std::ranges::lower_bound(threads, tid, {}, &thread_shares::tid);
      return found != threads.end() && found->tid == tid ? *found : *threads.insert(found, {tid});
    }
    void turn_into_shares() {
      for (thread_shares& thread : threads) {
        thread.running /= ns;
        thread.starved /= ns;
        for (double& part : thread.asleep) part /= ns;
      }
    }
  };

  static double growth(std::optional<std::uint64_t> from, std::optional<std::uint64_t> to) {
    return from && to && *to > *from ? static_cast<double>(*to - *from) : 0;
  }

  static void add_sleep(thread_shares& thread, thread_activity activity, double ns) {
    const auto slot = static_cast<std::size_t>(activity);
    thread.asleep[slot < thread.asleep.size() ? slot : 0] += ns;
  }

  // Calls `visit(before, after)` for each thread of the snapshot before. One that has since ended
  // is taken as it was.
  template <class Visit>
  void for_each_thread(const thread_snapshot& now, Visit visit) const {
    for (const thread_status& before : before_.threads) {
      const auto after = std::ranges::find(now.threads, before.tid, &thread_status::tid);
      visit(before, after == now.threads.end() ? thread_status{before.tid} : *after);
    }
  }

  // Whether a frame that long is overdue to the recorder, which gets used to frequent hitches.
  bool is_surprise(std::size_t index, double ns) const {
    const std::size_t known = std::min(index, most_learned_frames);
    std::size_t alike = 0;
    for (std::size_t at = index - known; at < index; ++at)
      alike += frames_[at].time_ns() > ns / 2 ? 1U : 0U;
    return known >= fewest_learned_frames && alike * fewest_learned_frames < known;
  }

  // Looks at an overdue frame are at most half of its age apart.
  void add_missed_looks(const thread_snapshot& now) {
    if (before_.time_ns == 0 || growth(before_.time_ns, now.time_ns) < least_unwatched_ns) return;
    frames_.stream.for_each_overlap(before_.time_ns, now.time_ns, [&](std::size_t at, double ns) {
      if (ns >= least_unwatched_ns && frames_.is_longer(at) &&
          ns > growth(frames_[at].begin_ns, before_.time_ns) && is_surprise(at, ns))
        unwatched_ns_[at] += ns;
    });
  }

  void add_overtime(std::size_t index, const thread_snapshot& now) {
    using enum thread_activity;
    const std::uint64_t frame_end_ns = frames_[index].end_ns;
    const double ns = growth(before_.time_ns, std::min(now.time_ns, frame_end_ns));
    if (ns == 0) return;
    const bool has_ended = now.time_ns >= frame_end_ns;
    watch& watched = overtime_[index];
    watched.ns += ns;
    for_each_thread(now, [&](const thread_status& before, const thread_status& after) {
      thread_shares& thread = watched.of(before.tid);
      // What it has done since the frame's end cannot be told apart, so it is taken to go on.
      if (has_ended && before.activity != runnable) return add_sleep(thread, before.activity, ns);
      const double ran_ns = std::min(ns, growth(before.times.running_ns, after.times.running_ns));
      // The kernel adds a wait for a CPU only once it is over, and never the time that a
      // hypervisor takes. A process that was stopped looks the same, but then so was the recorder.
      const bool stayed_runnable = !has_ended && before.activity == runnable &&
                                   after.activity == runnable && unwatched_ns(index) < ns;
      const double queued_ns = growth(before.times.run_queue_ns, after.times.run_queue_ns);
      const double starved_ns = stayed_runnable ? ns - ran_ns : std::min(ns - ran_ns, queued_ns);
      thread.running += ran_ns;
      thread.starved += starved_ns;
      add_sleep(thread,
                before.activity != runnable ? before.activity
                : has_ended                 ? unknown
                                            : after.activity,
                ns - ran_ns - starved_ns);
    });
  }

  // Work that may belong to either of two longer frames counts for neither.
  void add_kernel_work(const thread_snapshot& now) {
    std::vector<std::size_t> longer;
    std::optional<std::size_t> any;
    frames_.stream.for_each_overlap(
        before_.time_ns, now.time_ns, [&](std::size_t at, double /*ns*/) {
          any = at;
          if (frames_.is_longer(at) && (longer.empty() || frames_.is_slow(at))) {
            if (!longer.empty() && !frames_.is_slow(longer[0])) longer.clear();
            longer.push_back(at);
          }
        });
    if (!any || longer.size() > 1) return;
    for_each_thread(now, [&](const thread_status& before, const thread_status& after) {
      kernel_work& sum = longer.empty() ? kernel_in_stretch_[{frames_.stretch_of(*any), before.tid}]
                                        : kernel_in_frame_[{longer[0], before.tid}];
      sum.ns += growth(before.kernel_ns, after.kernel_ns);
      sum.page_faults += growth(before.page_faults, after.page_faults);
      sum.within_ns += growth(before_.time_ns, now.time_ns);
    });
  }

  void add_usual(std::size_t stretch, const thread_snapshot& now) {
    const double ns = growth(before_.time_ns, now.time_ns);
    if (ns == 0 || now.time_ns > frames_[frames_.size() - 1].end_ns ||
        frames_.longer_within_ns(before_.time_ns, now.time_ns) > most_longer_in_usual * ns)
      return;
    const bool is_typical = !frames_.is_longer(frames_.stream.at_time(now.time_ns).value_or(0));
    watch& watched = usual_[stretch];
    watched.ns += ns;
    for_each_thread(now, [&](const thread_status& before, const thread_status& after) {
      thread_shares& thread = watched.of(before.tid);
      thread.running += growth(before.times.running_ns, after.times.running_ns);
      thread.starved += growth(before.times.run_queue_ns, after.times.run_queue_ns);
      if (is_typical) add_sleep(thread, after.activity, ns);
    });
  }

  const frame_table& frames_;
  thread_snapshot before_;
  std::map<std::int32_t, std::string> names_;
  std::map<std::size_t, double> unwatched_ns_;                                   // By frame.
  std::map<std::size_t, watch> overtime_;                                        // By frame.
  std::map<std::size_t, watch> usual_;                                           // By stretch.
  std::map<std::pair<std::size_t, std::int32_t>, kernel_work> kernel_in_frame_;  // And by thread.
  std::map<std::pair<std::size_t, std::int32_t>, kernel_work> kernel_in_stretch_;
};

}  // namespace gputap::inline v2::detail
