// Which stream of frames the live figures are of.
#pragma once

#include <gputap/analysis/frame_index.hpp>

namespace gputap::inline v2::detail {

// An index of the recent frames alone would give the lead to another window after any stall. So
// this remembers each stream's past, and ranks the streams over the whole session. Only those
// that still go on compete.
class main_stream_choice {
 public:
  // Puts the main stream of `index` first. `earlier` is what the previous call was given.
  void apply(frame_index& index, const frame_index& earlier) {
    constexpr std::uint64_t longest_silence_ns = 2'000'000'000;
    if (index.main().empty()) return pasts_.clear();
    std::vector<past> now;
    now.reserve(index.streams.size());
    for (const frame_stream& stream : index.streams) now.push_back(past_of(stream, earlier));
    const std::uint64_t latest_ns = std::ranges::max(now, {}, &past::latest_ns).latest_ns;
    const auto frames_of = [&](const past& one) {
      return one.latest_ns + longest_silence_ns >= latest_ns ? one.frames : 0;
    };
    const std::uint64_t most = frames_of(std::ranges::max(now, {}, frames_of));
    const auto main = std::ranges::min_element(now, {}, [&](const past& one) {
      return std::pair{stream_rank(frames_of(one), most, one.kind), one.first_ns};
    });
    std::swap(index.streams[0], index.streams[static_cast<std::size_t>(main - now.begin())]);
    std::swap(now[0], *main);
    pasts_ = std::move(now);
  }

 private:
  struct past {
    std::uint64_t frames = 0;
    std::uint64_t first_ns = 0;
    std::uint64_t latest_ns = 0;
    frame_stream_kind kind{};
  };

  past past_of(const frame_stream& stream, const frame_index& earlier) const {
    past its{stream.size(), stream.begin_ns(0), stream.begin_ns(stream.size() - 1), stream.kind};
    if (const std::optional<frame_index::position> same = earlier.find(stream.number(0))) {
      const past& before = pasts_[static_cast<std::size_t>(same->stream - earlier.streams.data())];
      its.frames += before.frames - (same->stream->size() - same->at);
      its.first_ns = before.first_ns;
    }
    return its;
  }

  std::vector<past> pasts_;  // By position in the latest index.
};

}  // namespace gputap::inline v2::detail
