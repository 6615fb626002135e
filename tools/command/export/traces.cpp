// The library's traces, with a capture's verdicts and stack samples added.
#include "formats.hpp"
#include "sampled_stacks.hpp"
#include "verdict_tracks.hpp"

#include <gputap/export/chrome_json.hpp>
#include <gputap/export/perfetto.hpp>

namespace gputap::command {
namespace {

// A function's slice lasts for as long as one sample after another has it.
template <detail::timeline_writer Writer>
void draw_flame_charts(const sampled_stacks& sampled, Writer& out) {
  // A running thread's samples stand for CPU time, so even a short wait for a CPU parts them.
  constexpr std::uint64_t longest_bridge_ns = 1'000'000;
  detail::slice_names names;
  std::vector<std::vector<detail::name_id>> stacks;
  for (const std::vector<detail::sampled_function>& functions : sampled.stacks) {
    std::vector<detail::name_id>& stack = stacks.emplace_back();
    for (const detail::sampled_function& function : functions) {
      if (stack.size() < detail::deepest_slices)
        stack.push_back(names.find_or_add(out, function.name));
    }
  }
  for (const sampled_stacks::thread& thread : sampled.threads) {
    const detail::track_id track = out.add_lane_track(
        detail::concat("sampled stacks of ", thread.name, " ", std::to_string(thread.tid)));
    std::vector<detail::name_id> open;
    std::uint64_t now_ns = 0;
    const auto keep_open = [&](std::size_t depth) {
      for (; open.size() > depth; open.pop_back()) out.end(track, now_ns, open.back(), {});
    };
    for (const sampled_stacks::sample& one : thread.samples) {
      if (one.end_ns <= now_ns) continue;
      const std::uint64_t begin_ns = std::max(one.begin_ns, now_ns);
      if (begin_ns - now_ns > longest_bridge_ns) keep_open(0);
      const std::vector<detail::name_id>& stack = stacks[one.stack];
      keep_open(static_cast<std::size_t>(std::ranges::mismatch(open, stack).in1 - open.begin()));
      while (open.size() < stack.size())
        out.begin(track, begin_ns, open.emplace_back(stack[open.size()]), {});
      now_ns = one.end_ns;
    }
    keep_open(0);
  }
}

// Perfetto's flame graph counts samples, whereas ours stand for times of any length. So each is
// repeated at a fixed step.
void add_perf_samples(const sampled_stacks& sampled, detail::perfetto_writer& out) {
  constexpr double shortest_step_ns = 1e6;
  constexpr double longest_step_ns = 1e18;
  constexpr double most_steps = 1e6;
  double total_ns = 0;
  for (const sampled_stacks::thread& thread : sampled.threads) {
    for (const sampled_stacks::sample& one : thread.samples)
      total_ns += static_cast<double>(one.end_ns - one.begin_ns);
  }
  const auto step_ns = static_cast<std::uint64_t>(
      std::clamp(total_ns / most_steps, shortest_step_ns, longest_step_ns));

  std::vector<std::uint64_t> stacks;
  stacks.reserve(sampled.stacks.size());
  for (const auto& functions : sampled.stacks) stacks.push_back(out.add_stack(functions));
  for (const sampled_stacks::thread& thread : sampled.threads) {
    out.name_sampled_thread(thread.tid, thread.name);
    for (const sampled_stacks::sample& one : thread.samples) {
      for (std::uint64_t at = one.begin_ns / step_ns; at < one.end_ns / step_ns; ++at)
        out.sample(thread.tid, (at + 1) * step_ns - 1, stacks[one.stack]);
    }
  }
}

template <detail::timeline_writer Writer>
void add_diagnosis(const detail::diagnosis& diagnosis, Writer& out) {
  verdict_tracks<Writer>{diagnosis, out}.draw();
  const sampled_stacks sampled{diagnosis.facts()};
  draw_flame_charts(sampled, out);
  if constexpr (std::same_as<Writer, detail::perfetto_writer>) add_perf_samples(sampled, out);
}

}  // namespace

result<> write_perfetto_trace(const diagnosed_capture& from, std::ostream& stream) {
  return detail::write_perfetto(from.source, stream,
                                [&](auto& out) { add_diagnosis(from.diagnosis, out); });
}

result<> write_json_trace(const diagnosed_capture& from, std::ostream& stream) {
  return detail::write_chrome_json(from.source, stream,
                                   [&](auto& out) { add_diagnosis(from.diagnosis, out); });
}

}  // namespace gputap::command
