// What a job does besides taking time: the things that it counts, and the units that it keeps busy.
// Both are functions of how far it has run, so they do not depend on how time was sliced.
#pragma once

#include <gputap/mock/work.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace gputap::inline v2::mock::internal {

// amount * part / whole, rounded down.
constexpr std::uint64_t share_of(std::uint64_t amount, std::uint64_t part, std::uint64_t whole) {
  __extension__ using wide = unsigned __int128;
  return static_cast<std::uint64_t>(wide{amount} * part / whole);
}

struct job_counts {
  std::uint64_t bytes_read = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t triangles = 0;
  std::uint64_t quads = 0;

  static job_counts of(const job_options& job) {
    constexpr std::uint64_t most = std::uint64_t{1} << 48;
    return {std::min(job.bytes_read, most), std::min(job.bytes_written, most),
            std::min(job.triangles, most), std::min(job.quads, most)};
  }

  void add(const job_counts& more, std::uint64_t part, std::uint64_t whole) {
    bytes_read += share_of(more.bytes_read, part, whole);
    bytes_written += share_of(more.bytes_written, part, whole);
    triangles += share_of(more.triangles, part, whole);
    quads += share_of(more.quads, part, whole);
  }
};

// A job's time is cut into slots. In each, a unit is busy for its share, from a pseudo-random
// start and wrapping round. So a poller of any period sees the share, and the total is exact.
class unit_pattern {
 public:
  static constexpr std::size_t count = 8;  // In the order of unit_shares.

  unit_pattern() = default;
  unit_pattern(const unit_shares& shares, std::uint64_t seed) : seed_{mix(seed)} {
    const std::array<double, count> listed{shares.color,
                                           shares.depth,
                                           shares.primitive_assembly,
                                           shares.scan_converter,
                                           shares.shader_launch,
                                           shares.shader_export,
                                           shares.texture_addressing,
                                           shares.geometry};
    for (std::size_t i = 0; i < count; ++i) {
      const double share = listed[i] > 0 ? std::min(listed[i], 1.0) : 0;
      busy_ns_[i] = static_cast<std::uint64_t>(std::llround(share * slot_ns));
    }
  }

  bool busy(std::size_t unit, std::uint64_t age_ns) const {
    return (age_ns + phase(unit, age_ns)) % slot_ns < busy_ns_[unit];
  }

  void add_times(unit_times& sum, std::uint64_t age_ns) const {
    const std::array<std::uint64_t*, count> listed{&sum.color_ns,
                                                   &sum.depth_ns,
                                                   &sum.primitive_assembly_ns,
                                                   &sum.scan_converter_ns,
                                                   &sum.shader_launch_ns,
                                                   &sum.shader_export_ns,
                                                   &sum.texture_addressing_ns,
                                                   &sum.geometry_ns};
    for (std::size_t i = 0; i < count; ++i) {
      const auto until = [length = busy_ns_[i]](std::uint64_t ns) {
        return ns / slot_ns * length + std::min(ns % slot_ns, length);
      };
      const std::uint64_t shift = phase(i, age_ns);
      *listed[i] += until(age_ns + shift) - until(shift);
    }
    sum.graphics_pipe_ns += age_ns;
    sum.command_processor_ns += age_ns;
  }

 private:
  static constexpr std::uint64_t slot_ns = 1000;

  static constexpr std::uint64_t mix(std::uint64_t bits) {
    bits *= 0x9e3779b97f4a7c15;
    return (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
  }

  std::uint64_t phase(std::size_t unit, std::uint64_t age_ns) const {
    return (mix(seed_ + age_ns / slot_ns * count + unit) >> 32) * slot_ns >> 32;
  }

  std::uint64_t seed_ = 0;
  std::array<std::uint64_t, count> busy_ns_{};  // In each slot.
};

}  // namespace gputap::inline v2::mock::internal
