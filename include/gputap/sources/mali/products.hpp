// The Mali products that panfrost drives, and where each keeps its main counters.
#pragma once

#include <cstdint>
#include <string_view>

namespace gputap::inline v2::detail::mali {

// Words within a block, header included.
struct main_words {
  unsigned active_cycles, fragment_jobs, fragment_queue_cycles, vertex_queue_cycles;  // Job manager
  unsigned tiler_cycles, triangles;                                                   // Tiler
  unsigned read_beats, write_beats;                                                   // L2
  unsigned fragment_cycles, compute_cycles, execution_cycles, quads;                  // Core
};

inline constexpr main_words t720_words{4, 6, 8, 11, 22, 4, 5, 4, 4, 17, 20, 9};
inline constexpr main_words t820_words{6, 8, 10, 18, 22, 4, 31, 30, 4, 22, 26, 14};
inline constexpr main_words midgard_words{6, 8, 10, 18, 45, 4, 31, 30, 4, 22, 26, 14};
inline constexpr main_words bifrost_words{6, 8, 10, 18, 4, 6, 32, 47, 4, 22, 26, 11};

struct product {
  std::uint32_t id;
  std::string_view name;
  const main_words* words;
  bool v4_layout = false;
  std::string_view table = name;  // The product whose table of Arm's fits it.
};

inline constexpr product products[] = {
    {0x600, "Mali-T60x", &midgard_words, true},
    {0x620, "Mali-T62x", &midgard_words, true},
    {0x720, "Mali-T720", &t720_words, true},
    {0x750, "Mali-T760", &midgard_words},  // Arm's library says v4, but the kernel sizes it as v5.
    {0x820, "Mali-T820", &t820_words},
    {0x830, "Mali-T830", &t820_words},
    {0x860, "Mali-T860", &midgard_words},
    {0x880, "Mali-T880", &midgard_words},
    {0x6000, "Mali-G71", &bifrost_words},
    {0x6001, "Mali-G72", &bifrost_words},
    {0x7000, "Mali-G51", &bifrost_words},
    {0x7001, "Mali-G76", &bifrost_words},
    {0x7002, "Mali-G52", &bifrost_words},
    {0x7003, "Mali-G31", &bifrost_words},
    {0x9001, "Mali-G57", &bifrost_words, false, "Mali-G77"},
    {0x9003, "Mali-G57", &bifrost_words, false, "Mali-G77"},
};

// Null for an unknown one. From Bifrost on, the middle of an id holds revisions.
constexpr const product* find_product(std::uint64_t id) {
  if ((id & 0xf000) != 0) id &= 0xf00f;
  for (const product& known : products) {
    if (known.id == id) return &known;
  }
  return nullptr;
}

}  // namespace gputap::inline v2::detail::mali
