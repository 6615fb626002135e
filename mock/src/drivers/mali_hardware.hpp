// A Mali's counter blocks: what they have counted, and where a dump puts them.
#pragma once

#include <gputap/mock/mali.hpp>

#include "../device.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace gputap::inline v2::mock::internal {

mali_options bring_into_range(mali_options options);

class mali_hardware {
 public:
  static constexpr unsigned header_words = 4;
  static constexpr unsigned block_words = 64;

  struct block {
    std::optional<mali_block> kind{};  // Empty: nothing is behind this part of a dump.
    unsigned instance = 0;
    std::array<std::uint64_t, block_words> words{};
  };
  using blocks = std::vector<block>;  // In the order of a dump.

  explicit mali_hardware(const device& gpu);

  void elapse(std::uint64_t ns);
  bool add(mali_block kind, unsigned instance, unsigned word, std::uint64_t amount);

  blocks totals() const;
  std::uint64_t total(mali_block kind, unsigned instance, unsigned word) const;
  mali_truth truth(const blocks& counted) const;  // Without what the driver knows.

 private:
  std::optional<std::size_t> find(mali_block kind, unsigned instance, unsigned word) const;
  void count_into(block& into, unsigned rank, const job_counts& counts) const;

  const device* gpu_;
  blocks added_;
  unsigned cores_ = 0;
  unsigned slices_ = 0;
  integral active_cycles_;
};

}  // namespace gputap::inline v2::mock::internal
