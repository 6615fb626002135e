// The quick pass over a run: which frames count, and what drew them.
#pragma once

#include <analysis/compare/statistics.hpp>
#include <gputap/analysis/frame_index.hpp>
#include <gputap/analysis/pass_frames.hpp>

#include <numeric>
#include <set>

namespace gputap::inline v2::detail::compare {

inline constexpr std::size_t fewest_frames = 60;

// A frame is skipped if any of the three says so.
struct warm_up {
  double share = 0.1;  // Of the run's frames.
  std::uint64_t frames = 0;
  std::uint64_t ns = 0;  // From the first frame's begin.
};

// What a capture tells of its hardware.
struct run_devices {
  std::set<std::string> drawn_on{};  // The driver and device of the process's own clients.
  std::set<std::string> counted{};   // The devices of its counters, other than the CPU.
  std::optional<bool> in_software{};
};

struct run_frame {
  std::uint64_t number = 0;
  std::uint64_t begin_ns = 0;
  // Its position in the stream, counting any frames that were lost before it.
  std::uint64_t ordinal = 0;
  std::optional<std::uint64_t> time_ns{};  // Empty if the next frame was lost, or it is the last.
  bool lost_events = false;                // Some thread's ring was full during it.
  bool has_gpu_time = false;
  bool is_slow = false;       // At the 95th percentile or above.
  bool is_set_aside = false;  // Its verdict blames the machine for its length.
  bool is_disturbed = false;  // The machine may have lengthened its scopes or passes.
  // The time in the passes that `gputap record` found, and whether any of it may be idle time.
  bool passes_may_hold_idle = false;
  double passes_ns = 0;

  bool has_all_scopes() const { return time_ns && !lost_events; }
};

// The main stream's frames after the warm-up, in order. The last only ends the one before it: its
// own length lacks the wait between frames.
class frame_list {
 public:
  const frame_index& index;
  std::vector<run_frame> frames{};
  std::uint64_t skipped = 0;

  explicit frame_list(const frame_index& all) : index{all} {}

  // In the main stream, where the verdicts find it.
  std::size_t position_of(const run_frame& frame) const {
    return static_cast<std::size_t>(skipped) + static_cast<std::size_t>(&frame - frames.data());
  }

  std::size_t block_of(const run_frame& frame) const {
    return static_cast<std::size_t>(&frame - frames.data()) * block_count / frames.size();
  }

  // Null outside the frames.
  const run_frame* at(std::uint64_t ns) const {
    if (frames.empty() || ns < frames.front().begin_ns || ns >= frames.back().begin_ns) {
      return nullptr;
    }
    if (ns < frames[latest_].begin_ns || ns >= frames[latest_ + 1].begin_ns) {
      const auto after = std::ranges::upper_bound(frames, ns, {}, &run_frame::begin_ns);
      latest_ = static_cast<std::size_t>(after - frames.begin()) - 1;
    }
    return &frames[latest_];
  }

  const run_frame* numbered(std::uint64_t number) const {
    const auto found = std::ranges::lower_bound(frames, number, {}, &run_frame::number);
    return found != frames.end() && found->number == number ? &*found : nullptr;
  }

  // How many frames had passed by then, lost ones and part of one included.
  std::optional<double> progress_at(std::uint64_t ns) const {
    const run_frame* const frame = at(ns);
    if (frame == nullptr) return std::nullopt;
    const run_frame& next = frame[1];
    return static_cast<double>(frame->ordinal) +
           static_cast<double>(next.ordinal - frame->ordinal) *
               static_cast<double>(ns - frame->begin_ns) /
               static_cast<double>(next.begin_ns - frame->begin_ns);
  }

 private:
  mutable std::size_t latest_ = 0;
};

class frame_finder : public skimming_visitor {
 public:
  frame_finder(const capture_info& info, const frame_index& index) : info_{info}, index_{index} {
    const frame_stream& main = index.main();
    frames_.reserve(main.size());
    for (std::size_t at = 0, ordinal = 0; at < main.size(); ++at) {
      const bool is_timed = main.has_successor(at);
      frames_.push_back({main.number(at), main.begin_ns(at), ordinal,
                         is_timed ? main.time_ns(at) : std::nullopt});
      ordinal += is_timed || at + 1 == main.size() ? 1 : main.number(at + 1) - main.number(at);
    }
    for (const std::vector<counter_info>& set : info.counter_sets) {
      for (const counter_info& counter : set) {
        if (!counter.device.empty() && counter.device != "cpu") {
          devices.counted.insert(counter.device);
        }
      }
    }
  }

  void gap(const captured_gap& lost) { gaps_.push_back(lost); }
  void speed_probe(std::uint64_t begin_ns, std::uint64_t end_ns) {
    probes_.emplace_back(begin_ns, static_cast<double>(end_ns - begin_ns));
  }
  void gpu_span(const captured_gpu_span& span) {
    if (!span.failure) devices.in_software = devices.in_software.value_or(true) && span.in_software;
  }
  void gpu_pass(const captured_gpu_pass& pass) {
    const std::optional<std::size_t> at = index_.main().numbered(main_frame_of(index_, pass));
    if (!at || pass.is_group) return;
    frames_[*at].passes_ns += static_cast<double>(pass.end_ns - pass.begin_ns);
    frames_[*at].passes_may_hold_idle |= pass.may_hold_idle;
  }
  void client(const client_event& event) {
    const gpu_client& one = event.client;
    if (one.user_pid != info_.pid) return;
    devices.drawn_on.insert(one.device.empty() ? one.driver
                                               : concat(one.driver, " at ", one.device));
  }

  frame_list finish(const warm_up& skip) {
    frame_list out{index_};
    if (info_.damage) drop_ragged_end();
    mark_gaps();
    out.skipped = drop_warm_up(skip);
    out.frames = std::move(frames_);
    return out;
  }

  // How long a speed probe took during those frames. Empty if the probes were too few, or too
  // unlike for one figure to stand for them.
  std::optional<double> probe_ns(const frame_list& list) const {
    constexpr std::size_t fewest_probes = 10;
    std::vector<double> times;
    for (const auto& [begin_ns, ns] : probes_) {
      if (list.at(begin_ns) != nullptr) times.push_back(ns);
    }
    if (times.size() < fewest_probes) return std::nullopt;
    std::ranges::sort(times);
    if (times[times.size() * 3 / 4] > 1.25 * times[times.size() / 4]) return std::nullopt;
    // A mean is finer than the clock's steps, and the quicker half was not interrupted.
    times.resize(times.size() / 2);
    return std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
  }

  // Whether scopes were lost at a time that no gap tells, so that no frame is known to be whole.
  bool lost_scopes_anywhere(std::span<const loss> losses) const {
    std::uint64_t dropped = 0;
    bool dropped_scopes = false;
    for (const loss& one : losses) {
      const bool is_scope = one.item == lost_item::scope && one.count != 0;
      if (is_scope && one.cause == loss_cause::no_ring) return true;
      // Dropping passes leaves no gap.
      if (one.cause != loss_cause::ring_full || one.item == lost_item::gpu_pass) continue;
      dropped += one.count;
      dropped_scopes |= is_scope;
    }
    for (const captured_gap& lost : gaps_) dropped -= std::min(dropped, lost.events);
    return dropped_scopes && dropped != 0;
  }

  run_devices devices;

 private:
  // Where a file is cut, one thread's events reach further than another's.
  void drop_ragged_end() {
    constexpr std::uint64_t ragged_ns = 1'000'000'000;
    if (frames_.empty()) return;
    const std::uint64_t end_ns = frames_.back().begin_ns;
    while (frames_.size() > 1 && end_ns - frames_.back().begin_ns < ragged_ns) frames_.pop_back();
    frames_.back().time_ns.reset();
  }

  void mark_gaps() {
    std::ranges::sort(gaps_, {}, &captured_gap::begin_ns);
    auto next = gaps_.begin();
    std::optional<std::uint64_t> until_ns;
    for (std::size_t i = 0; i + 1 < frames_.size(); ++i) {
      for (; next != gaps_.end() && next->begin_ns <= frames_[i + 1].begin_ns; ++next) {
        until_ns = std::max(until_ns.value_or(0), next->end_ns);
      }
      frames_[i].lost_events = until_ns && *until_ns >= frames_[i].begin_ns;
    }
  }

  std::uint64_t drop_warm_up(const warm_up& skip) {
    if (frames_.empty()) return 0;
    const run_frame first = frames_.front();
    const auto all = static_cast<double>(frames_.back().ordinal - first.ordinal + 1);
    const std::uint64_t count = std::max(skip.frames, static_cast<std::uint64_t>(all * skip.share));
    return std::erase_if(frames_, [&](const run_frame& frame) {
      return frame.ordinal - first.ordinal < count || frame.begin_ns - first.begin_ns < skip.ns;
    });
  }

  const capture_info& info_;
  const frame_index& index_;
  std::vector<run_frame> frames_;
  std::vector<captured_gap> gaps_;
  std::vector<std::pair<std::uint64_t, double>> probes_;  // When each began, and its length.
};

}  // namespace gputap::inline v2::detail::compare
