// Names for a Mali's counters, beyond the built-in ones. <gputap/sources/mali_xml.hpp> loads them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gputap::inline v2 {

enum class mali_block : std::uint8_t { job_manager, tiler, l2, core };

// Members of these two are only ever appended.

struct mali_counter {
  std::string name{};
  mali_block block = mali_block::job_manager;
  unsigned index = 0;  // Its word in the block, header included.
  unsigned shift = 0;  // One count stands for 2^shift events.
  unsigned counter_set = 0;
  std::string description{};

  bool operator==(const mali_counter&) const = default;
};

struct mali_table {
  std::string product{};  // One such as "Mali-G52" is checked against the GPU.
  std::vector<mali_counter> counters{};

  bool operator==(const mali_table&) const = default;
};

namespace detail::mali {

inline constexpr unsigned first_index = 4;  // After the header.
inline constexpr unsigned last_index = 63;
// Arm's Midgard tables name the header's last word too.
inline constexpr unsigned first_table_index = 3;
inline constexpr unsigned largest_shift = 31;

}  // namespace detail::mali
}  // namespace gputap::inline v2
