#include "sampled_stacks.hpp"

namespace gputap::command {
namespace {

// Empty for a thread that was running.
std::string sleep_label(const detail::stack_sample& sample) {
  if (sample.kind != detail::sample_kind::asleep) return {};
  return detail::concat("[asleep", sample.call.empty() ? "" : " in ", sample.call,
                        sample.path.empty() ? "" : " on ", sample.path, "]");
}

std::vector<detail::sampled_function> outermost_first(std::vector<detail::stack_frame> frames,
                                                      const std::string& sleep) {
  using detail::trace_text;
  std::ranges::reverse(frames);
  std::vector<detail::sampled_function> all;
  all.reserve(frames.size() + 1);
  for (const detail::stack_frame& frame : frames)
    all.push_back({trace_text(frame.function), trace_text(frame.module)});
  if (all.empty()) all.push_back({"[unknown]", "[unknown]"});
  if (!sleep.empty()) all.push_back({trace_text(sleep), "[kernel]"});
  return all;
}

}  // namespace

sampled_stacks::sampled_stacks(const detail::frame_facts& facts) {
  using detail::sample_kind;
  const detail::capture_range range = facts.all_frames.range.value_or(detail::capture_range{});
  std::map<std::pair<std::uint32_t, std::string>, std::size_t> positions;
  const auto position_of = [&](const detail::stack_sample& one) {
    const std::string sleep = sleep_label(one);
    const auto [entry, is_new] = positions.try_emplace({one.stack, sleep}, stacks.size());
    if (is_new) stacks.push_back(outermost_first(facts.stacks.table.frames(one.stack), sleep));
    return entry->second;
  };
  for (const auto& [tid, name] : facts.stacks.threads()) {
    std::vector<sample> samples;
    for (const sample_kind kind : {sample_kind::running, sample_kind::asleep}) {
      for (const auto& [one, ns] : facts.stacks.between(range.begin_ns, range.end_ns, tid, kind)) {
        if (ns <= 0) continue;
        samples.push_back({std::max(one->begin_ns, range.begin_ns),
                           std::min(one->end_ns, range.end_ns), position_of(*one)});
      }
    }
    std::ranges::sort(samples, {},
                      [](const sample& one) { return std::pair{one.begin_ns, one.end_ns}; });
    if (!samples.empty()) threads.push_back({tid, detail::trace_text(name), std::move(samples)});
  }
}

}  // namespace gputap::command
