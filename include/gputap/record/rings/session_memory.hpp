// All of a session that recording threads use without a lock.
#pragma once

#include <gputap/os/doorbell.hpp>
#include <gputap/record/options.hpp>
#include <gputap/record/rings/block_pool.hpp>
#include <gputap/record/rings/frame_beat.hpp>
#include <gputap/record/rings/site_table.hpp>
#include <gputap/record/rings/tick_clock.hpp>

#include <memory>

#pragma GCC visibility push(hidden)
namespace gputap::inline v2::detail {

// They wake the profiler's two threads.
struct doorbells {
  doorbell collector;
  doorbell sampler;
};

// A thread may be in the middle of an event when its session ends. So each ring shares this, which
// keeps the addresses valid until the thread joins another session or exits.
struct session_memory {
  // `in_file` is a crash ring's area for the blocks, if there is one.
  static result<std::shared_ptr<session_memory>> create(const profiler_options& options,
                                                        mapping in_file,
                                                        std::shared_ptr<const tick_clock> clock,
                                                        std::shared_ptr<doorbells> bells) {
    constexpr std::size_t for_constant_names = std::size_t{32} << 20;
    constexpr std::size_t most_for_names = std::size_t{1} << 30;
    const std::size_t count = block_pool::blocks_for(options.ring_bytes, options.max_threads);
    const std::size_t budget = std::min(options.max_name_bytes, most_for_names);
    const std::size_t room = budget + for_constant_names;
    mapping blocks =
        in_file ? std::move(in_file) : mapping{block_area::bytes(count, block_pool::block_bytes)};
    mapping sites = blocks ? mapping{site_table::bytes_for(room)} : mapping{};
    if (!sites) {
      return errno_error(errno, "make room for events", "Lower `ring_bytes` or `max_name_bytes`");
    }
    // NOLINTNEXTLINE(modernize-make-shared): its members cannot be moved.
    return std::shared_ptr<session_memory>{
        new session_memory{{std::move(blocks), count},
                           {std::move(sites), room},
                           std::move(clock),
                           std::move(bells),
                           options.ring_bytes / sizeof(std::uint64_t),
                           budget}};
  }

  block_pool blocks;
  site_table sites;
  const std::shared_ptr<const tick_clock> clock;
  const std::shared_ptr<doorbells> bells;
  const std::size_t ring_words;  // How many unread words one thread's inner events may make.
  const std::size_t name_budget;
  frame_beat beat{};
};

}  // namespace gputap::inline v2::detail
#pragma GCC visibility pop
