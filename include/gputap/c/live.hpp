// Live figures for C: plain copies, which the profiler's thread makes along with the C++ ones.
#pragma once

#include <gputap/c/error_text.hpp>
#include <gputap/live/tap.hpp>

#include <cmath>

namespace gputap::inline v2::detail {

// The texts point into its `live_figures`.
class c_figures : public live_figures, public gputap_figures {
 public:
  c_figures() : gputap_figures{} { detail_derive(); }

  void detail_derive() {
    const live_figures& from = *this;
    static_cast<gputap_figures&>(*this) = {.stream = from.stream.c_str(),
                                           .frames = convert(from.frames, frames_),
                                           .frame_count = from.frames.size(),
                                           .frame_times = to_c(from.frame_times),
                                           .gpu_times = to_c(from.gpu_times),
                                           .fps = from.fps.value_or(std::nan("")),
                                           .latest_on_gpu = nullptr,
                                           .scopes = convert(from.scopes, scopes_),
                                           .scope_count = from.scopes.size(),
                                           .passes = convert(from.passes, passes_),
                                           .pass_count = from.passes.size(),
                                           .counters = convert(from.counters, counters_),
                                           .counter_count = from.counters.size(),
                                           .slow_frames = convert(from.slow_frames, slow_frames_),
                                           .slow_frame_count = from.slow_frames.size(),
                                           .lost_events = from.lost_events,
                                           .is_simulated = from.is_simulated,
                                           .is_final = from.is_final};
    for (const gputap_live_frame& frame : frames_) {
      if (frame.gpu_ns != GPUTAP_UNKNOWN) gputap_figures::latest_on_gpu = &frame;
    }
  }

 private:
  static gputap_spread to_c(const std::optional<duration_spread>& times) {
    constexpr std::uint64_t unknown = GPUTAP_UNKNOWN;
    const duration_spread known =
        times.value_or(duration_spread{std::nan(""), unknown, unknown, unknown, unknown, unknown});
    return {known.mean_ns, known.min_ns, known.p50_ns, known.p90_ns, known.p99_ns, known.max_ns};
  }
  static gputap_live_frame to_c(const live_frame& one) {
    return {one.number,
            one.time_ns,
            one.cpu_ns.value_or(GPUTAP_UNKNOWN),
            one.gpu_ns.value_or(GPUTAP_UNKNOWN),
            one.gpu_is_upper_bound,
            one.is_slow};
  }
  static gputap_live_scope to_c(const live_scope& one) {
    return {one.name.c_str(), one.queue.c_str(), one.depth,  one.frame,         one.calls,
            one.latest_ns,    one.typical_ns,    one.max_ns, one.is_upper_bound};
  }
  static gputap_live_counter to_c(const live_counter& one) {
    return {one.device.c_str(),
            one.name.c_str(),
            one.unit.c_str(),
            one.value.value_or(std::nan("")),
            one.kind == counter_kind::total,
            one.quality == quality::saturated ? GPUTAP_SATURATED
            : one.quality == quality::exact   ? GPUTAP_EXACT
                                              : GPUTAP_ESTIMATED};
  }
  static gputap_culprit to_c(const std::optional<live_culprit>& one) {
    return one ? gputap_culprit{one->name.c_str(), one->ns, one->typical_ns}
               : gputap_culprit{nullptr, GPUTAP_UNKNOWN, GPUTAP_UNKNOWN};
  }
  static gputap_slow_frame to_c(const live_slow_frame& one) {
    return {one.number, one.time_ns, one.usual_ns, to_c(one.scope), to_c(one.pass)};
  }

  template <class From, class To>
  static const To* convert(const std::vector<From>& from, std::vector<To>& to) {
    to.clear();
    for (const From& one : from) to.push_back(to_c(one));
    return to.data();
  }

  std::vector<gputap_live_frame> frames_;
  std::vector<gputap_live_scope> scopes_;
  std::vector<gputap_live_scope> passes_;
  std::vector<gputap_live_counter> counters_;
  std::vector<gputap_slow_frame> slow_frames_;
};

using c_tap = live_tap<c_figures>;

// NOLINTBEGIN(misc-definitions-in-headers): one file of each module includes this.

extern "C" gputap_monitor* gputap_start_monitor(size_t frames) {
  result<c_tap::owner> started = c_tap::start(frames == 0 ? default_live_frames : frames);
  return to_c(started.detail_status()) ? reinterpret_cast<gputap_monitor*>(started->release())
                                       : nullptr;
}

extern "C" const gputap_figures* gputap_get_figures(gputap_monitor* monitor) {
  return monitor == nullptr ? nullptr : reinterpret_cast<c_tap*>(monitor)->acquire();
}

extern "C" void gputap_release_figures(const gputap_figures* figures) {
  if (figures != nullptr) board<c_figures>::release(static_cast<const c_figures*>(figures));
}

extern "C" void gputap_stop_monitor(gputap_monitor* monitor) {
  const c_tap::owner ended{reinterpret_cast<c_tap*>(monitor)};
}

// NOLINTEND(misc-definitions-in-headers)

}  // namespace gputap::inline v2::detail
