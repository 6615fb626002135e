// The recent past of each device and each row, for graphs.
#pragma once

#include "rows.hpp"

#include <deque>
#include <map>

namespace gputap::command::top {

using series = std::deque<std::optional<double>>;  // The oldest first.

struct device_history {
  series busy;
  series frequency;
  series power;
  series memory;
  series video_memory;
  series throttle;
  series queue_depth;
};

// Bounded: a series is no longer than a wide terminal, and what has gone is forgotten.
class history {
 public:
  static constexpr std::size_t longest = 512;

  void add(const record& now);
  const device_history& of(const device_record& device) const;
  const series& of(const row& one) const;

 private:
  std::map<std::pair<std::string, std::string>, device_history> devices_;
  std::map<std::string, series> rows_;
};

}  // namespace gputap::command::top
