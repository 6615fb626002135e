// The mean depth of the GPUs' queues. Reading the depth once an interval would instead see a game
// at the same point of its frame every time.
#pragma once

#include "../any_kernel.hpp"

#include <gputap/sources/gpu_jobs.hpp>

namespace gputap::command::monitoring {

// A stream reducer that integrates `gpu.queue_depth` over time.
class queue_meter {
 public:
  static constexpr std::string_view mean_depth = "mean queue depth";

  explicit queue_meter(any_kernel clock) : clock_{std::move(clock)} {}

  static selection events(std::span<const counter_info> available) {
    return gpu_jobs::events(available);
  }

  result<std::vector<counter_info>> bind(std::span<const counter_info> enabled,
                                         std::span<const event_type> types) {
    result<std::vector<counter_info>> bound = jobs_.bind(enabled, types);
    if (!bound || bound->empty()) return bound;
    readings_.resize(bound->size());
    depth_index_ = static_cast<std::size_t>(
        std::ranges::find(*bound, "gpu.queue_depth", &counter_info::name) - bound->begin());
    return std::vector<counter_info>{
        {.name = "time in the queues", .unit = "ns", .internal = true},
        {.name = std::string{mean_depth}, .kind = counter_kind::ratio, .terms = {{{0}, {}, 1e-9}}}};
  }

  void record(const trace_record& event) {
    if (readings_.empty()) return;
    advance_to(event.time_ns);
    jobs_.record(event);
    jobs_.read(readings_);
    const reading& depth = readings_[depth_index_];
    lost_ |= depth.gap;
    depth_ = depth.gap ? 0 : depth.value;
  }

  void gap(const trace_gap& lost) {
    jobs_.gap(lost);
    lost_ = true;
    depth_ = 0;
  }

  void read(std::span<reading> out) {
    if (out.empty()) return;
    advance_to(clock_.now_ns());
    out[0] = queued_ns_;
    out[0].gap = std::exchange(lost_, false);
  }

 private:
  void advance_to(std::uint64_t time_ns) {
    if (time_ns <= counted_ns_) return;
    queued_ns_ += depth_ * (time_ns - counted_ns_);
    counted_ns_ = time_ns;
  }

  any_kernel clock_;
  gpu_jobs jobs_;
  std::vector<reading> readings_;
  std::size_t depth_index_ = 0;
  std::uint64_t depth_ = 0;
  std::uint64_t counted_ns_ = 0;  // The time up to which `queued_ns_` is summed.
  std::uint64_t queued_ns_ = 0;
  bool lost_ = false;
};

static_assert(stream_reducer<queue_meter>);

}  // namespace gputap::command::monitoring
