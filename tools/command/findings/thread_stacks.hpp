// Where each thread was: during one frame, and at the end of a capture.
#pragma once

#include <analysis/verdict/frame_facts.hpp>

namespace gputap::command {

// One thread's samples that had the same functions.
struct thread_stack {
  std::int32_t tid = 0;
  std::string thread{};
  bool is_asleep = false;
  std::string activity{};
  std::string call{};
  std::string path{};
  std::vector<detail::stack_frame> frames{};  // Innermost first.
  std::uint64_t seen_ns = 0;
  std::int32_t holder = 0;  // Of the mutex that it waits for.
  double ns = 0;

  static thread_stack of(const detail::stack_sample& sample, const detail::stack_table& table) {
    return {sample.tid,
            sample.thread,
            sample.kind == detail::sample_kind::asleep,
            sample.activity,
            sample.call,
            sample.path,
            table.frames(sample.stack),
            sample.end_ns,
            sample.holder};
  }
};

// Samples that differ only inside a library that the app called count as one, and show the part
// that they share. The frame's own thread comes first, then threads that ran, the longest first.
inline std::vector<thread_stack> stacks_in(const detail::frame_facts& facts, std::size_t index) {
  using detail::sample_kind;
  const detail::stack_table& table = facts.stacks.table;
  std::vector<thread_stack> all;
  for (const auto& [tid, name] : facts.stacks.threads()) {
    for (const sample_kind kind : {sample_kind::running, sample_kind::asleep}) {
      std::map<std::pair<std::vector<std::uint32_t>, std::string_view>, std::size_t> positions;
      for (const detail::sample_share& one : facts.stacks.in(index, tid, kind)) {
        const std::vector<detail::stack_table::entry> entries = table.entries(one.sample->stack);
        auto from =
            std::ranges::find_if(entries, [&](const auto& each) { return table[each].is_own; });
        std::vector<std::uint32_t> functions;
        for (from = from == entries.end() ? entries.begin() : from; from != entries.end(); ++from)
          functions.push_back(from->function);
        thread_stack next = thread_stack::of(*one.sample, table);
        const auto [found, is_new] =
            positions.try_emplace({functions, one.sample->path}, all.size());
        if (is_new) all.push_back(next);
        thread_stack& merged = all[found->second];
        const auto differs =
            std::mismatch(merged.frames.rbegin(), merged.frames.rend(), next.frames.rbegin(),
                          next.frames.rend(),
                          [](const auto& a, const auto& b) { return a.function == b.function; })
                .first;
        merged.frames.erase(merged.frames.begin(), differs.base());
        if (merged.call != next.call) merged.call = merged.activity = "";
        if (merged.holder != next.holder) merged.holder = 0;
        merged.ns += one.ns;
      }
    }
  }
  std::ranges::sort(all, std::greater{}, [&](const thread_stack& one) {
    const bool is_long =
        one.ns >= detail::threshold::works_on_frames * facts.frames[index].time_ns();
    return std::tuple{is_long, one.tid == facts.tid_of(index), !one.is_asleep, one.ns, one.seen_ns,
                      one.tid};
  });
  return all;
}

// Each thread's last sample. The last frame's own thread comes first, and then those that ran most
// recently.
inline std::vector<thread_stack> last_stacks(const detail::frame_facts& facts) {
  using detail::sample_kind;
  std::vector<thread_stack> all;
  for (const auto& [tid, name] : facts.stacks.threads()) {
    const detail::stack_sample* last = nullptr;
    for (const sample_kind kind : {sample_kind::running, sample_kind::asleep}) {
      const std::span<const detail::stack_sample> samples = facts.stacks.of(tid, kind);
      if (!samples.empty() && (last == nullptr || samples.back().end_ns > last->end_ns))
        last = &samples.back();
    }
    if (last != nullptr) all.push_back(thread_stack::of(*last, facts.stacks.table));
  }
  const std::int32_t own = facts.frames.size() == 0 ? 0 : facts.tid_of(facts.frames.size() - 1);
  std::ranges::sort(all, std::greater{}, [&](const thread_stack& one) {
    const bool is_apps = std::ranges::any_of(one.frames, &detail::stack_frame::is_own);
    return std::tuple{one.tid == own, is_apps, one.seen_ns, ~one.tid};
  });
  return all;
}

}  // namespace gputap::command
