// The passes that a capture holds.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace game::check {

struct recorded_pass {
  std::string name;
  std::uint64_t frame = 0;  // By gputap's count.
  double time_ns = 0;
  std::map<std::string, double> counts{};  // Those that are known, by the counter's name.
};

// Failures are thrown.
std::vector<recorded_pass> read_passes(const std::string& path);

}  // namespace game::check
