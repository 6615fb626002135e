// Finds the stack that grew: of a thread's samples in a frame, the one with the most functions that
// took far longer than they usually do.
#pragma once

#include <analysis/verdict/stack_evidence.hpp>

#include <cmath>
#include <ranges>

namespace gputap::inline v2::detail {

struct grown_stack {
  std::vector<stack_frame> frames;  // From the innermost function that grew.
  double innermost_ns = 0;          // In the first of those.
  std::string origin;               // As in `culprit_detail`.
  // Those that were in the innermost of the app's own functions, or else in the innermost of all.
  // Where that one is always there, only those that came through the callers that grew.
  std::vector<sample_share> samples;

  double ns() const { return total_ns(samples); }

  template <class Predicate>
  double ns_where(Predicate holds) const {
    double sum_ns = 0;
    for (const sample_share& one : samples) sum_ns += holds(*one.sample) ? one.ns : 0;
    return sum_ns;
  }

  // The value of that member for over half of the time, or else an empty one.
  template <class Value>
  const Value& mostly(Value stack_sample::* member) const {
    static const Value none{};
    std::map<Value, double> times_ns;
    for (const sample_share& one : samples) times_ns[one.sample->*member] += one.ns;
    const double half_ns = ns() / 2;
    const auto found = std::ranges::find_if(
        samples, [&](const sample_share& one) { return times_ns[one.sample->*member] > half_ns; });
    return found == samples.end() ? none : found->sample->*member;
  }
};

class stack_growth {
 public:
  // The samples are of one thread, and of one kind. They may be of several frames near `frame`, and
  // times are then those of the mean one.
  stack_growth(const stack_evidence& stacks, std::size_t frame, std::vector<sample_share> samples,
               std::size_t frames = 1)
      : table_{stacks.table}, samples_{std::move(samples)}, frames_{static_cast<double>(frames)} {
    for (sample_share& one : samples_) {
      one.ns /= frames_;
      for (const std::uint32_t function : table_.functions(one.sample->stack)) {
        const auto [found, is_new] = functions_.try_emplace(function);
        function_time& time = found->second;
        if (is_new) {
          time.typical_ns =
              stacks.typical_ns(frame, one.sample->tid, one.sample->kind, function).value_or(0);
        }
        time.ns += one.ns;
        // One sample of user code can stand for long only because ticks missed the thread.
        const bool may_be_chance =
            one.sample->kind == sample_kind::running && one.sample->call.empty();
        time.is_certain |= !is_new || !may_be_chance;
      }
    }
  }

  // Empty unless some function accounts for enough of `wanted_ns`. No function can usually take
  // more than `most_typical_ns`, whatever a few samples say.
  std::optional<grown_stack> find(double wanted_ns, double most_typical_ns = HUGE_VAL) {
    if (samples_.empty()) return std::nullopt;
    const bool is_running = samples_.front().sample->kind == sample_kind::running;
    for (auto& [function, time] : functions_) {
      time.typical_ns = std::min(time.typical_ns, most_typical_ns);
      const double noise_ns =
          is_running ? threshold::sample_ns / frames_ +
                           threshold::sampling_errors *
                               std::sqrt(threshold::sample_ns * time.typical_ns / frames_)
                     : threshold::longer_sleep * time.typical_ns;
      time.has_grown =
          time.is_certain &&
          time.ns - time.typical_ns > std::max(threshold::names_function * wanted_ns, noise_ns);
    }
    const std::vector<entry> best = best_stack();
    auto first = std::ranges::find_if(best, [&](const entry& one) { return has_grown(one); });
    if (first == best.end()) return std::nullopt;
    // To name a function that the thread is always in, for work all over it, would say nothing.
    const double always_ns = functions_.at(best.back().function).typical_ns;
    if (first != best.begin() && always_ns > 0 &&
        functions_.at(first->function).typical_ns >= always_ns)
      return std::nullopt;
    // A library's function may have grown through many of the app's, none of which did.
    const auto own = std::find_if(
        first, best.end(), [&](const entry& one) { return table_[one].is_own && has_grown(one); });
    return describe({first, best.end()}, (own == best.end() ? first : own)->function);
  }

 private:
  using entry = stack_table::entry;

  struct function_time {
    double ns = 0;
    double typical_ns = 0;
    bool is_certain = false;
    bool has_grown = false;
  };

  bool has_grown(const entry& one) const { return functions_.at(one.function).has_grown; }

  // A function that typical frames are never in says more than any number that they are in too, and
  // one of the app's own more than a library's.
  std::vector<entry> best_stack() const {
    std::map<std::uint32_t, double> times_ns;
    for (const sample_share& one : samples_) times_ns[one.sample->stack] += one.ns;
    std::tuple<double, double, double> most{};
    std::uint32_t best = times_ns.begin()->first;
    for (const auto& [stack, ns] : times_ns) {
      std::map<std::uint32_t, bool> grown;
      for (const entry& one : table_.entries(stack)) {
        if (has_grown(one)) grown[one.function] = table_[one].is_own;
      }
      auto [in_own, in_others] = std::pair{0.0, 0.0};
      for (const auto& [function, is_own] : grown) {
        const function_time& time = functions_.at(function);
        (is_own ? in_own : in_others) += 1 - time.typical_ns / time.ns;
      }
      if (const std::tuple score{in_own, in_others, ns}; score > most) {
        most = score;
        best = stack;
      }
    }
    return table_.entries(best);
  }

  // It leaves out those callers that only a few of the function's samples had.
  grown_stack describe(std::span<const entry> entries, std::uint32_t function) const {
    grown_stack out;
    // The innermost new function that has nearly all the time of the outermost. That one may only
    // dispatch, and samples fall on different ones further in.
    std::uint32_t through = function;
    double new_ns = 0;
    for (const entry& one : entries | std::views::reverse) {
      const function_time& time = functions_.at(one.function);
      if (!table_[one].is_own || !time.has_grown || time.typical_ns != 0) continue;
      if (new_ns == 0) new_ns = time.ns;
      if (time.ns < threshold::nearly_exact * new_ns) continue;
      through = one.function;
      out.origin = table_[one].function;
    }
    std::map<std::uint32_t, double> shared_ns;
    for (const sample_share& one : samples_) {
      const std::vector<std::uint32_t> all = table_.functions(one.sample->stack);
      if (!std::ranges::binary_search(all, function) || !std::ranges::binary_search(all, through))
        continue;
      out.samples.push_back(one);
      for (const std::uint32_t other : all) shared_ns[other] += one.ns;
    }
    bool is_inside = true;
    for (const entry& one : entries) {
      const stack_frame& frame = table_[one];
      is_inside &= one.function != function;
      if (!has_grown(one) &&
          (is_inside ? frame.is_own : 2 * shared_ns[one.function] < shared_ns[function]))
        continue;
      if (out.frames.empty()) out.innermost_ns = shared_ns[one.function];
      out.frames.push_back(frame);
    }
    return out;
  }

  const stack_table& table_;
  std::vector<sample_share> samples_;
  double frames_;
  std::map<std::uint32_t, function_time> functions_;
};

}  // namespace gputap::inline v2::detail
