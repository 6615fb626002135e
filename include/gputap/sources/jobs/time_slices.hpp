// Rings that take turns on one engine, as xe's do: it has a ring for each of a client's queues.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <string_view>

namespace gputap::inline v2::detail {

// The kind of engine in the name of one of xe's rings, such as "rcs12". Empty for any other name.
constexpr std::string_view xe_engine_class(std::string_view ring) {
  const std::string_view kind = ring.substr(0, ring.find_last_not_of("0123456789") + 1);
  const bool is_xe =
      kind == "rcs" || kind == "bcs" || kind == "vcs" || kind == "vecs" || kind == "ccs";
  return is_xe && kind != ring ? kind : std::string_view{};
}

// Gives each moment to one job: the first to end, of those that were on the engine's rings then.
// So the jobs' times add up to the engine's, though the events do not show the slices.
class sliced_engine {
 public:
  // For each job as it ends. Returns how much of its span had gone to others.
  std::uint64_t claim(std::uint64_t start_ns, std::uint64_t end_ns) {
    std::uint64_t taken_ns = 0;
    stretch merged{start_ns, end_ns};
    for (; !claimed_.empty() && claimed_.back().end_ns >= start_ns; claimed_.pop_back()) {
      const stretch& other = claimed_.back();
      const std::uint64_t to_ns = std::min(other.end_ns, end_ns);
      taken_ns += to_ns - std::min(to_ns, std::max(other.start_ns, start_ns));
      merged = {std::min(merged.start_ns, other.start_ns), std::max(merged.end_ns, other.end_ns)};
    }
    if (claimed_.size() == most_stretches) claimed_.pop_front();
    claimed_.push_back(merged);
    return taken_ns;
  }

 private:
  struct stretch {
    std::uint64_t start_ns;
    std::uint64_t end_ns;
  };
  static constexpr std::size_t most_stretches = 1024;

  std::deque<stretch> claimed_;  // In order, and apart.
};

}  // namespace gputap::inline v2::detail
