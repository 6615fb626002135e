// What a one-shot trace's counters did: in each batch, and step by step.
#pragma once

#include <gputap/capture/contents.hpp>

#include <map>

namespace gputap::inline v2::detail {

struct one_shot_summary {
  one_shot_trace trace{};  // Without its polls.
  std::size_t polls = 0;
  std::vector<const counter_info*> counters{};  // Those that are shown. The values follow them.
  std::vector<counter_value> whole{};
  std::vector<std::vector<counter_value>> batches{};
};

// A level that the driver works out now and then is about the time before a batch, unless the batch
// holds several of those.
inline bool is_too_slow_for(const counter_info& counter, std::chrono::nanoseconds batch) {
  if (counter.kind != counter_kind::gauge) return false;
  if (counter.sample_period_ns == 0) return counter.counting == counter_class::timer_sampled;
  return static_cast<std::uint64_t>(batch.count()) / fewest_timer_samples <
         counter.sample_period_ns;
}

// A batch's count runs from the poll before it to the poll after, so it can hold other work's.
// Where that may be much of it, as for what jumps when the previous job ends, it is only a bound.
inline bool is_upper_bound(const counter_info& counter, const counter_value& polled) {
  constexpr double notable_share = 0.25;
  return counter.kind == counter_kind::total && counter.counting != counter_class::timer_sampled &&
         counter.sample_period_ns == 0 && polled.quality == quality::estimated &&
         polled.resolution - counter.resolution > notable_share * polled.value.value_or(0);
}

// What each of the polled counters did, in their order: during a batch, or with none, the whole
// trace.
inline std::vector<counter_value> polled_values(const one_shot_trace& trace,
                                                const traced_batch* batch = nullptr) {
  const std::span<const counter_info> counters = trace.polls.counters();
  const measurement cost = batch == nullptr ? trace.cost() : trace.cost(*batch);
  const std::optional<std::chrono::nanoseconds> length = cost.elapsed();
  const measurement inside =
      batch == nullptr ? cost
                       : trace.polls.within(batch->begin_ns.value_or(0), batch->end_ns.value_or(0));
  std::vector<counter_value> values(counters.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!length) {
      values[i].why_unknown = batch != nullptr && batch->roughly_placed
                                  ? "the GPU's clock could not be matched with the polls"
                                  : "no polls enclose it";
    } else if (batch != nullptr && is_too_slow_for(counters[i], *length)) {
      values[i].why_unknown = "the driver updates it too seldom for one batch";
    } else {
      values[i] = cost.at(i);
      if (counters[i].kind != counter_kind::total || !values[i].value) continue;
      const double at_edges = values[i].value.value_or(0) - inside.at(i).value.value_or(0);
      values[i].resolution = counters[i].resolution + at_edges;
    }
  }
  return values;
}

// For a batch that has no times.
inline std::string_view why_untimed(const one_shot_trace& trace, const traced_batch& batch) {
  if (batch.failure) return to_string(*batch.failure);
  return trace.cut == trace_cut::none ? "its fence was refused"
                                      : "the trace was cut before it finished";
}

inline one_shot_summary summarize_one_shot(std::span<const counter_info> set,
                                           const one_shot_trace& trace) {
  one_shot_summary out{trace, trace.polls.size()};
  out.trace.polls = {};
  std::vector<std::size_t> shown;
  for (std::size_t i = 0; i < set.size(); ++i) {
    if (!is_shown(set, i)) continue;
    shown.push_back(i);
    out.counters.push_back(&set[i]);
  }
  const auto values_of = [&](const traced_batch* batch) {
    const std::vector<counter_value> all = polled_values(trace, batch);
    std::vector<counter_value> values(shown.size());
    for (std::size_t i = 0; i < shown.size(); ++i) values[i] = all[shown[i]];
    return values;
  };
  out.whole = values_of(nullptr);
  for (const traced_batch& batch : trace.batches) out.batches.push_back(values_of(&batch));
  return out;
}

// How many polls make one step of a counter: enough for it to be known, and few steps in all.
inline std::size_t polls_per_step(const poll_table& polls, const counter_info& counter) {
  constexpr std::size_t most_steps = 2000;
  constexpr std::size_t polls_per_share = 32;
  const std::size_t gaps = polls.size() - 1;
  const std::size_t thinned = (gaps + most_steps - 1) / most_steps;
  if (counter.kind == counter_kind::gauge) return thinned;

  std::uint64_t period_ns = counter.sample_period_ns;
  bool coarse = false;
  for_each_input(counter, [&](std::uint32_t at) {
    if (at >= polls.counters().size()) return;
    period_ns = std::max(period_ns, polls.counters()[at].sample_period_ns);
    coarse |= polls.counters()[at].resolution != 0;
  });
  const std::uint64_t spacing_ns =
      std::max<std::uint64_t>((polls.time_ns(gaps) - polls.time_ns(0)) / gaps, 1);
  // Twice the least, since real polls are not evenly spaced.
  const std::uint64_t sampled = 2 * fewest_timer_samples * period_ns / spacing_ns;
  return std::max({thinned, coarse ? polls_per_share : 1,
                   static_cast<std::size_t>(std::min<std::uint64_t>(sampled, gaps))});
}

// Calls `visit(index, step, samples)` for each shown counter, in time order for each. The step is
// the window that ends with those samples, and is empty for the first poll.
template <class Visit>
void for_each_step(const poll_table& polls, Visit visit) {
  if (polls.size() < 2) return;
  const std::span<const counter_info> counters = polls.counters();
  std::map<std::size_t, std::vector<std::size_t>> by_stride;
  for (std::size_t i = 0; i < counters.size(); ++i) {
    if (is_shown(counters, i)) by_stride[polls_per_step(polls, counters[i])].push_back(i);
  }
  for (const auto& group : by_stride) {
    const std::size_t stride = group.first;
    std::vector<sample> before;
    std::vector<sample> samples;
    std::size_t next_poll = 0;
    const auto step_to = [&](std::span<const sample> polled) {
      const std::size_t poll = std::exchange(next_poll, next_poll + stride);
      // What is left over at the end is too short to stand alone, so it joins the last step.
      if (poll != 0 && poll + 1 < polls.size() && poll + stride >= polls.size()) return;
      samples.assign(polled.begin(), polled.end());
      std::optional<window> step;
      if (poll != 0) step = window{counters, before, samples};
      for (const std::size_t index : group.second) visit(index, step, samples);
      before.swap(samples);
    };
    polls.for_each(step_to, stride);
  }
}

}  // namespace gputap::inline v2::detail
