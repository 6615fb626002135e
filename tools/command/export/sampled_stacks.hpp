// A capture's stack samples, as the exports show them.
#pragma once

#include <analysis/verdict/frame_facts.hpp>
#include <gputap/export/timeline.hpp>

namespace gputap::command {

struct sampled_stacks {
  // It holds the samples of running and of sleeping threads, cut to the capture's range.
  explicit sampled_stacks(const detail::frame_facts& facts);

  struct sample {
    std::uint64_t begin_ns = 0;
    std::uint64_t end_ns = 0;
    std::size_t stack = 0;  // A position in `stacks`.
  };

  struct thread {
    std::int32_t tid = 0;
    std::string name;
    std::vector<sample> samples;  // By their begins. One may overlap the next.
  };

  // Outermost function first, and never empty. That of a sleep ends with "[asleep in CALL]".
  std::vector<std::vector<detail::sampled_function>> stacks;
  std::vector<thread> threads;  // Only those that have samples.
};

}  // namespace gputap::command
