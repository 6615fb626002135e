// The stretch of a capture that a user asks for, by times or by frame numbers.
#pragma once

#include <gputap/analysis/frame_index.hpp>
#include <gputap/capture/reader.hpp>
#include <gputap/core/settings_text.hpp>

namespace gputap::inline v2::detail {

struct range_edge {
  std::uint64_t value = 0;  // A frame's number, or nanoseconds into the capture.
  bool is_frame = false;
  bool from_end = false;  // `value` is so many frames or nanoseconds before the end.
  std::string text{};     // As it was typed.

  bool operator==(const range_edge&) const = default;
};

inline constexpr std::string_view range_edge_remedy =
    "Give a time such as 5s, a frame's number such as 300, or -5s to count from the end";

// "5s", "300", "-5s" or "-300".
inline std::optional<range_edge> range_edge_from(std::string_view text) {
  text = trim(text);
  range_edge edge{.from_end = text.starts_with('-'), .text = std::string{text}};
  text.remove_prefix(edge.from_end ? 1 : 0);
  if (const auto number = parse_number<std::uint64_t>(text)) {
    edge.value = *number;
    edge.is_frame = true;
  } else if (const auto length = duration_from(text)) {
    edge.value = static_cast<std::uint64_t>(length->count());
  } else if (!text.starts_with('0') || !duration_from(concat("1", text)) ||
             text.find_first_of("123456789") != std::string_view::npos) {
    return std::nullopt;  // No duration is 0, but a time may be.
  }
  return edge;
}

// It holds the frames that begin at or after `from` and before `to`. A frame's number is included
// at either end.
struct range_request {
  std::optional<range_edge> from{};
  std::optional<range_edge> to{};

  bool empty() const noexcept { return !from && !to; }
  bool operator==(const range_request&) const = default;

  // "from 5s to frame 900"
  std::string text() const {
    const auto name = [](const range_edge& edge) {
      if (!edge.from_end) return concat(edge.is_frame ? "frame " : "", edge.text);
      return concat(edge.text.substr(1), edge.is_frame ? " frames" : "", " before the end");
    };
    return concat("from ", from ? name(*from) : "the start", " to ", to ? name(*to) : "the end");
  }
};

class range_finder : public frame_index_builder {
 public:
  explicit range_finder(const capture_info& info) : frame_index_builder{info}, info_{info} {}

  void gap(const captured_gap& lost) { gaps_.push_back(lost); }

  result<capture_range> find(const range_request& wanted, std::span<const loss> losses,
                             std::string_view path) {
    index_ = finish_index();
    const frame_stream& frames = index_.main();
    const std::size_t first = wanted.from ? position_of(*wanted.from, /*is_last=*/false) : 0;
    const std::size_t end = wanted.to ? position_of(*wanted.to, /*is_last=*/true) : frames.size();
    const bool has_frame_edge =
        (wanted.from && wanted.from->is_frame) || (wanted.to && wanted.to->is_frame);

    capture_range range{.whole_ns = info_.end_ns - info_.begin_ns};
    if (first < end) {
      if (wanted.from) range.begin_ns = frames.begin_ns(first);
      if (wanted.from) range.begin_number = frames.number(first);
      if (end < frames.size()) range.end_ns = frames.begin_ns(end);
      if (end < frames.size()) range.end_number = frames.number(end);
      range.first_frame = frames.number(first);
      range.last_frame = frames.number(end - 1);
    } else if (end == 0 && !has_frame_edge) {  // It ends before the first frame, if there is one.
      if (wanted.from) range.begin_ns = time_of(*wanted.from);
      if (wanted.to) range.end_ns = time_of(*wanted.to);
      range.end_number = 0;
    } else {
      return refusal(wanted, path);
    }
    range.from_ns = time_into(range.begin_ns);
    range.to_ns = time_into(range.end_ns);
    if (first >= end && range.from_ns >= range.to_ns) return refusal(wanted, path);
    range.has_gaps = may_have_gaps(range, losses);
    return range;
  }

 private:
  std::uint64_t time_into(std::uint64_t ns) const {
    return std::min(std::max(ns, info_.begin_ns), info_.end_ns) - info_.begin_ns;
  }

  std::uint64_t time_of(const range_edge& edge) const {
    return edge.from_end ? info_.end_ns - std::min(edge.value, info_.end_ns - info_.begin_ns)
                         : info_.begin_ns + edge.value;
  }

  // Of the first frame that is not before the edge.
  std::size_t position_of(const range_edge& edge, bool is_last) const {
    const frame_stream& frames = index_.main();
    const std::uint64_t count = frames.size();
    if (edge.is_frame && edge.from_end)
      return static_cast<std::size_t>(count - std::min(count, edge.value));
    const auto is_before = [&](std::size_t at) {
      if (!edge.is_frame) return frames.begin_ns(at) < time_of(edge);
      return is_last ? frames.number(at) <= edge.value : frames.number(at) < edge.value;
    };
    std::size_t at = 0;
    while (at < frames.size() && is_before(at)) ++at;
    return at;
  }

  // A ring that was still full at the end has left no gap.
  bool may_have_gaps(const capture_range& range, std::span<const loss> losses) const {
    std::uint64_t unplaced = 0;
    for (const loss& one : losses) {
      const bool leaves_gap = one.cause == loss_cause::ring_full && one.item != lost_item::gpu_pass;
      unplaced += leaves_gap ? one.count : 0;
    }
    for (const captured_gap& lost : gaps_) {
      if (range.overlaps(lost.begin_ns, lost.end_ns)) return true;
      unplaced -= std::min(unplaced, lost.events);
    }
    return unplaced != 0;
  }

  std::string seconds(std::uint64_t ns) const {
    const std::uint64_t ms = (time_into(ns) + 500'000) / 1'000'000;
    return concat(std::to_string(ms / 1000), ".", std::to_string(1000 + ms % 1000).substr(1), " s");
  }

  error refusal(const range_request& wanted, std::string_view path) const {
    const frame_stream& frames = index_.main();
    const auto begin_of = [&](const range_edge& edge) {
      if (!edge.is_frame) return time_of(edge);
      const std::size_t at = position_of(edge, /*is_last=*/false);
      return at < frames.size() ? frames.begin_ns(at) : info_.end_ns;
    };
    const bool is_backward =
        wanted.from && wanted.to && begin_of(*wanted.to) < begin_of(*wanted.from);
    std::string holds = "no frames";
    if (!frames.empty()) {
      const std::size_t last = frames.size() - 1;
      holds = concat("frames ", std::to_string(frames.number(0)), " to ",
                     std::to_string(frames.number(last)), ", which begin from ",
                     seconds(frames.begin_ns(0)), " to ", seconds(frames.begin_ns(last)));
    }
    return make_error(
        std::errc::invalid_argument, concat("read ", path, " ", wanted.text()),
        concat(is_backward ? "that range ends before it begins" : "no frame begins in that range",
               ". The capture lasts ", seconds(info_.end_ns), " and holds ", holds),
        "Choose a range within that");
  }

  const capture_info& info_;
  frame_index index_;
  std::vector<captured_gap> gaps_;
};

// From then on, every visit of the capture is given only that range. It takes a quick pass, unless
// the request is empty. `path` names the capture in errors.
inline result<> narrow(capture& whole, const range_request& wanted, std::string_view path) {
  if (wanted.empty()) return {};
  range_finder finder{whole.info()};
  const result<std::vector<loss>> losses = whole.visit(finder);
  if (!losses) return losses.error();
  const result<capture_range> range = finder.find(wanted, *losses, path);
  if (!range) return range.error();
  whole.detail_narrow(*range);
  return {};
}

inline result<capture> open_range(const std::string& path, const range_request& wanted) {
  result<capture> opened = capture::open(path);
  if (!opened) return opened;
  if (const result<> narrowed = narrow(*opened, wanted, path); !narrowed) return narrowed.error();
  return opened;
}

}  // namespace gputap::inline v2::detail
