// The CPU time of an ordinary frame in each of the app's functions, from a run's stack samples.
#pragma once

#include <analysis/compare/run_threads.hpp>
#include <analysis/verdict/frame_facts.hpp>

namespace gputap::inline v2::detail::compare {

// For each frame, with the libraries that it calls but without the app's other functions.
struct function_time {
  double ns = 0;
  double variance = 0;  // From sampling.
};

struct function_times {
  std::map<std::string, function_time> by_name{};
  std::optional<function_time> unseen{};  // Of any other. Empty if the run has too few samples.
};

// Only some frames are sampled, so the samples share out each thread's measured CPU time.
inline function_times functions_in(const frame_facts& facts, const frame_list& list,
                                   const thread_cpu_times& others) {
  constexpr double fewest_samples = 4;
  const auto is_ordinary = [&](const run_frame* frame) {
    return frame != nullptr && frame->time_ns && !facts.frames.is_slow(list.position_of(*frame));
  };
  std::map<std::int32_t, double> own_cpu_ns;
  double frames = 0;
  for (const run_frame& frame : list.frames) {
    const std::size_t at = list.position_of(frame);
    const std::optional<std::uint64_t> ns = facts.frames[at].spent.running_ns;
    if (!is_ordinary(&frame) || !ns) continue;
    own_cpu_ns[facts.tid_of(at)] += static_cast<double>(*ns);
    ++frames;
  }

  function_times out;
  const stack_table& table = facts.stacks.table;
  for (const auto& [tid, thread_name] : facts.stacks.threads()) {
    const std::optional<double> cpu_ns =
        own_cpu_ns.contains(tid) ? std::optional{own_cpu_ns[tid] / frames} : others.of(tid);
    std::map<std::uint32_t, double> by_stack;
    double samples = 0;
    for (const stack_sample& sample : facts.stacks.of(tid, sample_kind::running)) {
      if (!is_ordinary(list.at(stack_evidence::taken_ns(sample)))) continue;
      ++by_stack[sample.stack];
      ++samples;
    }
    if (!cpu_ns || samples < fewest_samples) continue;
    std::map<std::string_view, double> by_function;
    for (const auto& [stack, count] : by_stack) {
      // A function with no name goes by its address, which differs from one build to the next.
      const std::vector<stack_table::entry> entries = table.entries(stack);
      const auto own =
          std::ranges::find_if(entries, [&](const auto& one) { return table[one].is_own; });
      if (own != entries.end() && table[*own].has_name) by_function[table[*own].function] += count;
    }
    const auto add = [&](function_time& time, double count) {
      // A share of 0 or 1 is no more certain than one sample makes it.
      const double share = (count + 1) / (samples + 2);
      time.ns += *cpu_ns * count / samples;
      time.variance += *cpu_ns * *cpu_ns * share * (1 - share) / samples;
    };
    for (const auto& [name, count] : by_function) add(out.by_name[std::string{name}], count);
    if (!by_function.empty()) add(out.unseen ? *out.unseen : out.unseen.emplace(), 0);
  }
  return out;
}

}  // namespace gputap::inline v2::detail::compare
