// Measurements as text: "a 1, b ~2, c >3, d ?" for exact, estimated, saturated and unknown.
#pragma once

#include <gputap/region.hpp>

#include <array>
#include <sstream>

namespace gputap::test {

inline void describe_value(std::string& text, const std::string& name, const counter_value& value) {
  std::ostringstream out;
  out << (text.empty() ? "" : ", ") << name << ' ';
  if (value.quality == quality::estimated) out << '~';
  if (value.quality == quality::saturated) out << '>';
  value.value ? out << *value.value : out << '?';
  text += out.str();
}

inline std::string describe(const measurement& cost) {
  std::string text;
  for (std::size_t i = 0; i < cost.counters().size(); ++i) {
    describe_value(text, cost.counters()[i].name, cost.at(i));
  }
  return text;
}

// What `describe` gives for pipeline statistics. `mark` is their quality's.
inline std::string describe_statistics(const std::array<int, 4>& counts, const std::string& mark) {
  const auto count = [&](std::size_t i) { return mark + std::to_string(counts[i]); };
  return detail::concat("gpu.vertices ", count(0), ", gpu.primitives ", count(1),
                        ", gpu.fragments ", count(2), ", gpu.compute_invocations ", count(3));
}

}  // namespace gputap::test
