// Marks and plotted values, by name.
#pragma once

#include <gputap/analysis/value_range.hpp>
#include <gputap/capture/contents.hpp>

#include <cmath>
#include <unordered_map>

namespace gputap::inline v2::detail {

struct mark_summary {
  std::uint32_t name = 0;
  std::uint64_t count = 0;
};

struct plot_summary {
  std::uint32_t name = 0;
  std::uint64_t count = 0;       // Finite values. What follows is about these.
  std::uint64_t not_finite = 0;  // The others.
  value_range values{};
  std::optional<double> last{};
  std::uint64_t last_ns = 0;
};

class point_summarizer {
 public:
  void mark(std::uint32_t name) { ++marks_[name]; }

  void plot(const captured_point& point) {
    plot_summary& mine = plots_[point.name];
    mine.name = point.name;
    if (!std::isfinite(point.value)) {
      ++mine.not_finite;
      return;
    }
    ++mine.count;
    mine.values.add(point.value);
    if (point.time_ns < mine.last_ns) return;  // Threads come in no stated order.
    mine.last = point.value;
    mine.last_ns = point.time_ns;
  }

  // The most frequent first.
  std::vector<mark_summary> marks(const capture_info& info) const {
    std::vector<mark_summary> out;
    out.reserve(marks_.size());
    for (const auto& [name, count] : marks_) out.push_back({name, count});
    std::sort(out.begin(), out.end(), [&](const mark_summary& a, const mark_summary& b) {
      return a.count != b.count ? a.count > b.count : info.names[a.name] < info.names[b.name];
    });
    return out;
  }

  // In order of name.
  std::vector<plot_summary> plots(const capture_info& info) const {
    std::vector<plot_summary> out;
    out.reserve(plots_.size());
    for (const auto& entry : plots_) out.push_back(entry.second);
    std::sort(out.begin(), out.end(), [&](const plot_summary& a, const plot_summary& b) {
      return info.names[a.name] < info.names[b.name];
    });
    return out;
  }

 private:
  std::unordered_map<std::uint32_t, std::uint64_t> marks_;
  std::unordered_map<std::uint32_t, plot_summary> plots_;
};

}  // namespace gputap::inline v2::detail
