// Where each block lies in a dump. The kernel takes no length, so this must agree with it exactly.
#pragma once

#include <gputap/core/accumulate.hpp>
#include <gputap/sources/mali/products.hpp>
#include <gputap/sources/mali/table.hpp>

#include <array>
#include <bit>

namespace gputap::inline v2::detail::mali {

// As the driver reports them.
struct properties {
  std::uint64_t product_id = 0;
  std::uint64_t shader_present = 0;
  std::uint64_t l2_present = 0;
  std::uint64_t l2_features = 0;
  std::uint64_t mem_features = 0;
};

struct block_instance {
  unsigned number = 0;  // A core's bit in the mask; otherwise counted from 0.
  std::uint32_t first_word = 0;
};

class dump_layout {
 public:
  explicit dump_layout(const properties& gpu) {
    const product* const known = find_product(gpu.product_id);
    if (known != nullptr && known->v4_layout) {
      lay_out_v4(gpu);
    } else {
      lay_out_v5(gpu);
    }
  }

  std::size_t words() const noexcept { return words_; }

  const std::vector<block_instance>& instances(mali_block block) const {
    return instances_[static_cast<std::size_t>(block)];
  }

  // The job manager's header word that says which of its counters are enabled.
  std::size_t enable_mask_word() const {
    return instances(mali_block::job_manager)[0].first_word + 2;
  }

  // Whether every block that the GPU has found a place.
  bool holds_all_of(const properties& gpu) const {
    const auto cores = static_cast<std::size_t>(std::popcount(gpu.shader_present));
    return cores != 0 && instances(mali_block::core).size() == cores;
  }

 private:
  // An absent block still takes its room.
  void append(mali_block block, unsigned number, bool present = true) {
    if (present) instances_[static_cast<std::size_t>(block)].push_back({number, words_});
    skip();
  }
  void skip() { words_ += std::uint32_t{words_per_block}; }

  void append_core(const properties& gpu, unsigned bit) {
    append(mali_block::core, bit, bit < 64 && (gpu.shader_present >> bit & 1) != 0);
  }

  void lay_out_v4(const properties& gpu) {
    constexpr unsigned cores_per_group = 4;
    const auto groups = static_cast<unsigned>(std::popcount(gpu.l2_present));
    for (unsigned group = 0; group < groups; ++group) {
      for (unsigned i = 0; i < cores_per_group; ++i) append_core(gpu, group * cores_per_group + i);
      append(mali_block::tiler, 0, group == 0);  // The groups share one tiler.
      append(mali_block::l2, group);
      skip();
      append(mali_block::job_manager, 0, group == 0);
    }
  }

  void lay_out_v5(const properties& gpu) {
    append(mali_block::job_manager, 0);
    append(mali_block::tiler, 0);
    const auto slices = static_cast<unsigned>(gpu.mem_features >> 8 & 15) + 1;
    for (unsigned slice = 0; slice < slices; ++slice) append(mali_block::l2, slice);
    const auto cores = static_cast<unsigned>(64 - std::countl_zero(gpu.shader_present));
    for (unsigned bit = 0; bit < cores; ++bit) append_core(gpu, bit);
  }

  std::array<std::vector<block_instance>, 4> instances_;
  std::uint32_t words_ = 0;
};

}  // namespace gputap::inline v2::detail::mali
