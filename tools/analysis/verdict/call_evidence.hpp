// The time that each thread spent in the driver's compiles, uploads and the like, frame by frame.
#pragma once

#include <gputap/analysis/frame_table.hpp>
#include <gputap/capture/driver_calls.hpp>

#include <map>

namespace gputap::inline v2::detail {

// One thread's calls of one function, in one frame.
struct call_share {
  call_total total{};
  std::optional<driver_call> longest{};  // If any was long.
  double typical_ns = 0;

  double growth_ns() const { return static_cast<double>(total.ns) - typical_ns; }
};

class call_evidence {
 public:
  explicit call_evidence(const frame_table& frames) : frames_{frames} {}

  void add(const call_totals& all) {
    const std::optional<std::size_t> frame = frames_.stream.at_time(all.time_ns);
    if (!frame || !frames_.is_detailed(*frame)) return;
    for (const call_total& total : all.totals) add(*frame, total);
  }

  void add(const driver_call& call) {
    frames_.stream.for_each_overlap(call.begin_ns, call.end_ns, [&](std::size_t frame, double ns) {
      if (!frames_.is_detailed(frame)) return;
      call_share* const share = add(
          frame, {call.tid, call.name, call.kind, 1, static_cast<std::uint64_t>(ns), call.bytes});
      if (share != nullptr && (!share->longest || length_of(*share->longest) < length_of(call)))
        share->longest = call;
    });
  }

  void finish() {
    std::map<std::pair<std::int32_t, std::string_view>, std::uint32_t> numbers;
    const auto number_of = [&](const call_total& total) {
      return numbers.try_emplace({total.tid, total.name}, numbers.size()).first->second;
    };
    typical_times typical{frames_};
    for (const auto& [frame, shares] : by_frame_) {
      if (!frames_.is_baseline(frame)) continue;
      for (const call_share& share : shares)
        typical.add(frame, number_of(share.total), static_cast<double>(share.total.ns));
    }
    typical.finish([](const frame_stretch& stretch) { return stretch.baseline.size(); });
    for (auto& [frame, shares] : by_frame_) {
      for (call_share& share : shares)
        share.typical_ns = typical.near(frame, number_of(share.total));
    }
    for (auto& [frame, shares] : by_frame_)
      std::ranges::sort(shares, {}, [](const call_share& one) {
        return std::tuple{-one.growth_ns(), one.total.tid, std::string_view{one.total.name}};
      });
  }

  // Of a detailed frame. Those that grew most come first.
  std::span<const call_share> in(std::size_t frame) const {
    const auto found = by_frame_.find(frame);
    return found == by_frame_.end() ? std::span<const call_share>{} : found->second;
  }

 private:
  static constexpr std::size_t most_in_frame = 256;

  static std::uint64_t length_of(const driver_call& call) { return call.end_ns - call.begin_ns; }

  call_share* add(std::size_t frame, const call_total& more) {
    std::vector<call_share>& shares = by_frame_[frame];
    const auto found = std::ranges::find_if(shares, [&](const call_share& one) {
      return one.total.tid == more.tid && one.total.name == more.name;
    });
    if (found == shares.end())
      return shares.size() < most_in_frame ? &shares.emplace_back(call_share{more}) : nullptr;
    call_total& total = found->total;
    total.count += more.count;
    total.ns += more.ns;
    total.bytes =
        total.bytes && more.bytes ? std::optional{*total.bytes + *more.bytes} : std::nullopt;
    return &*found;
  }

  const frame_table& frames_;
  std::unordered_map<std::size_t, std::vector<call_share>> by_frame_;
};

}  // namespace gputap::inline v2::detail
