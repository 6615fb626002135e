// One frame's flame graph: its stacks, scopes and passes, each beside what typical frames spend
// there.
#pragma once

#include "../findings/culprit_wording.hpp"
#include "page_packing.hpp"
#include "page_timelines.hpp"

#include <ranges>

namespace gputap::command {

// By a slice's name, and the names of those around it from the outermost on, its self time.
using nesting = std::map<std::string_view, std::map<std::vector<std::string_view>, double>>;

inline nesting nesting_of(std::vector<timeline_slice> slices) {
  std::ranges::sort(slices, {}, [](const timeline_slice& one) {
    return std::tuple{one.lane, one.begin_ns, ~one.end_ns, one.depth};
  });
  nesting out;
  std::vector<std::pair<const timeline_slice*, double*>> open;
  std::vector<std::string_view> outers;
  for (const timeline_slice& one : slices) {
    std::erase_if(open, [&](const auto& outer) {
      return outer.first->lane != one.lane || outer.first->end_ns < one.end_ns;
    });
    outers.resize(open.size());
    const auto ns = static_cast<double>(one.length_ns());
    if (!open.empty()) *open.back().second = std::max(0.0, *open.back().second - ns);
    open.emplace_back(&one, &(out[one.name][outers] += ns));
    outers.push_back(one.name);
  }
  return out;
}

class flame_graph {
 public:
  // `issuer` is the position of the frame whose passes matter to this one.
  flame_graph(const findings& found, const timeline_gatherer& gathered, const frame_detail& frame,
              std::size_t issuer)
      : facts_{found.diagnosis.facts()}, gathered_{gathered}, index_{frame.index} {
    using enum detail::sample_kind;
    const std::int32_t own = facts_.tid_of(index_);
    add_scopes(facts_.scopes.in(index_));
    // Time in a driver call has a stack of its own, which matters where samples missed that time.
    const double running_ns = add_stacks(own, running);
    if (running_ns + add_stacks(own, asleep) < frame.row.time_ns() / 2)
      add_stacks(own, driver_call);
    add_scopes(facts_.scopes.beside(index_));
    for (const auto& [tid, name] : facts_.stacks.threads()) {
      if (tid == own) continue;
      add_stacks(tid, running);
      if (frame.verdict && was_waited_for(frame.verdict->culprit, tid)) add_stacks(tid, asleep);
    }
    add_passes(issuer, frame.verdict ? frame.verdict->culprit.pass : std::string{});
  }

  // About the `most` widest boxes, each before those that it holds.
  void pack(std::size_t most, page_names& names, packed_bytes& out) const {
    std::vector<double> widths_ns;
    widths_ns.reserve(boxes_.size());
    for (const box& one : boxes_) widths_ns.push_back(one.ns);
    std::ranges::sort(widths_ns, std::greater{});
    const double least_ns = std::max(1.0, most < widths_ns.size() ? widths_ns[most] : 0);

    std::vector<std::size_t> order;
    for (std::vector<std::size_t> pending{0}; !pending.empty() && order.size() < 2 * most;) {
      const std::size_t at = pending.back();
      pending.pop_back();
      if (at != 0) order.push_back(at);
      std::vector<std::size_t> inner = boxes_[at].inner;
      std::erase_if(inner, [&](std::size_t one) { return boxes_[one].ns < least_ns; });
      if (at != 0)
        std::ranges::sort(inner, {}, [&](auto one) { return std::pair{-boxes_[one].ns, one}; });
      pending.insert(pending.end(), inner.rbegin(), inner.rend());
    }
    out.number(order.size());
    for (const std::size_t at : order) {
      const box& one = boxes_[at];
      out.number(4 * (one.depth - 1) + static_cast<std::size_t>(one.how));
      out.number(names.number_of(one.name));
      out.time(one.ns);
      out.time(one.typical_ns);
    }
  }

 private:
  enum class known_by : std::uint8_t {
    timing,
    samples,
    upper_bound
  };  // As page/flames.js has them.

  struct box {
    std::string name{};
    std::size_t depth = 0;
    known_by how = known_by::timing;
    double ns = 0;
    std::optional<double> typical_ns{0};
    std::vector<std::size_t> inner{};
  };

  // Typical times are known by name and not by path, so a name's paths share its ratio.
  struct step {
    std::string name;
    std::optional<double> typical_ratio;
  };

  static bool was_waited_for(const detail::culprit& culprit, std::int32_t tid) {
    for (const auto* at = culprit.waited_for.get(); at != nullptr; at = at->waited_for.get()) {
      if (at->tid == tid) return true;
    }
    return false;
  }

  void add(std::span<const step> path, double ns, known_by how) {
    std::size_t at = 0;
    for (const step& next : path) {
      const auto [found, is_new] = positions_.try_emplace({at, next.name}, boxes_.size());
      if (is_new) {
        boxes_[at].inner.push_back(boxes_.size());
        boxes_.push_back({next.name, boxes_[at].depth + 1});
      }
      box& one = boxes_[at = found->second];
      one.ns += ns;
      one.how = std::max(one.how, how);
      one.typical_ns = one.typical_ns && next.typical_ratio
                           ? std::optional{*one.typical_ns + *next.typical_ratio * ns}
                           : std::nullopt;
    }
  }

  // Outermost first. As in the text, it leaves out start-up code and the standard library's
  // templates, and a library's functions that have no names are one step.
  std::vector<step> steps_of(const detail::stack_sample& sample,
                             const std::map<std::uint32_t, double>& totals_ns) const {
    const detail::stack_table& table = facts_.stacks.table;
    std::vector<detail::stack_table::entry> entries = table.entries(sample.stack);
    const auto is_own = [&](const auto& one) { return table[one].is_own; };
    if (std::ranges::any_of(entries, is_own)) {
      while (!is_own(entries.back())) entries.pop_back();
    }
    std::vector<step> steps;
    for (const detail::stack_table::entry& one : entries | std::views::reverse) {
      const detail::stack_frame& frame = table[one];
      if (frame.owner == detail::module_owner::app && !frame.is_own) continue;
      const bool is_nameless = !frame.has_name && !frame.is_own && !frame.module.empty();
      const std::string& name = is_nameless ? frame.module : frame.function;
      if (!steps.empty() && steps.back().name == name) continue;
      const std::optional<double> typical_ns =
          facts_.stacks.typical_ns(index_, sample.tid, sample.kind, one.function);
      steps.push_back({name, typical_ns ? std::optional{*typical_ns / totals_ns.at(one.function)}
                                        : std::nullopt});
    }
    if (steps.empty()) steps.push_back({"unknown code", std::nullopt});
    if (!sample.activity.empty()) {
      const thread_stack state{.activity = sample.activity,
                               .call = sample.call,
                               .path = sample.path,
                               .holder = sample.holder};
      steps.push_back({state_of(state), steps.back().typical_ratio});
    }
    return steps;
  }

  // Returns the time that the samples stand for.
  double add_stacks(std::int32_t tid, detail::sample_kind kind) {
    std::vector<detail::sample_share> samples = facts_.stacks.in(index_, tid, kind);
    std::erase_if(samples, [](const detail::sample_share& one) { return one.ns <= 0; });
    if (samples.empty()) return 0;
    std::map<std::uint32_t, double> totals_ns;
    for (const detail::sample_share& one : samples) {
      for (const std::uint32_t function : facts_.stacks.table.functions(one.sample->stack))
        totals_ns[function] += one.ns;
    }
    const std::string title =
        gathered_.thread_title(tid) + (kind == detail::sample_kind::running  ? ", running"
                                       : kind == detail::sample_kind::asleep ? ", asleep"
                                                                             : ", in driver calls");
    for (const detail::sample_share& one : samples) {
      std::vector<step> path = steps_of(*one.sample, totals_ns);
      path.insert(path.begin(), step{title, path.front().typical_ratio});
      add(path, one.ns, known_by::samples);
    }
    return detail::total_ns(samples);
  }

  // The analysis knows times by name alone, and the timeline tells what each part was nested in.
  // What the timeline lacks goes where the rest is, or at the top if that is in several places.
  void add_timed(const std::string& title, const nesting& nested, const std::string& name,
                 double ns, std::optional<double> ratio, known_by how) {
    const auto add_within = [&](std::span<const std::string_view> outers, double part_ns) {
      std::vector<step> path{{title, ratio}};
      for (const std::string_view outer : outers) path.push_back({std::string{outer}, ratio});
      if (!name.empty()) path.push_back({name, ratio});
      add(path, part_ns, how);
    };
    const auto found = nested.find(name);
    if (found == nested.end()) return add_within({}, ns);
    if (found->second.size() == 1) return add_within(found->second.begin()->first, ns);
    double seen_ns = 0;
    for (const auto& [outers, self_ns] : found->second) seen_ns += self_ns;
    for (const auto& [outers, self_ns] : found->second)
      add_within(outers, self_ns * ns / std::max(seen_ns, ns));
    add_within({}, std::max(0.0, ns - seen_ns));
  }

  void add_scopes(std::span<const detail::scope_share> scopes) {
    constexpr double least_share = 0.1;  // Under `gputap record`, scopes may be next to nothing.
    const detail::frame_row row = facts_.frames[index_];
    double named_ns = 0;
    for (const detail::scope_share& scope : scopes) named_ns += scope.name == 0 ? 0 : scope.ns;
    if (named_ns < least_share * row.time_ns()) return;
    const bool has_baseline =
        !facts_.frames.stretches[facts_.frames.stretch_of(index_)].baseline.empty();
    std::map<std::int32_t, nesting> by_thread;
    for (const detail::scope_share& scope : scopes) {
      if (scope.ns <= 0) continue;
      std::optional<double> ratio;
      if (has_baseline) ratio = facts_.scopes.typical_ns(index_, scope) / scope.ns;
      const std::int32_t tid = facts_.info.threads[scope.thread].tid;
      const auto [nested, is_new] = by_thread.try_emplace(tid);
      if (is_new) nested->second = nesting_of(gathered_.scopes_in(index_, tid));
      add_timed(gathered_.thread_title(tid) + ", scopes", nested->second,
                facts_.info.names[scope.name], scope.ns, ratio, known_by::timing);
    }
  }

  // A pass that may hold idle time grows with any delay of its thread. So it has no typical time to
  // be drawn against, unless the verdict blames it or a label around it.
  void add_passes(std::size_t issuer, const std::string& blamed_name) {
    const std::vector<detail::pass_share> passes = facts_.passes.in(issuer);
    if (passes.empty()) return;
    const std::string title =
        fmt::format("GPU passes of frame {}", facts_.frames.stream.number(issuer));
    const nesting nested = nesting_of(gathered_.passes_of(issuer));
    const auto blamed = std::ranges::find_if(passes, [&](const detail::pass_share& one) {
      return !blamed_name.empty() && facts_.info.names[one.name] == blamed_name;
    });
    for (const detail::pass_share& pass : passes) {
      if (!pass.is_leaf || pass.ns <= 0) continue;
      std::optional<double> ratio;
      const bool is_blamed = blamed != passes.end() && (&*blamed == &pass || blamed->holds(pass));
      if (facts_.usual(issuer).gpu_ns && (is_blamed || !pass.may_hold_idle))
        ratio = pass.typical_ns / pass.ns;
      add_timed(title, nested, facts_.info.names[pass.name], pass.ns, ratio,
                pass.may_hold_idle ? known_by::upper_bound : known_by::timing);
    }
  }

  const detail::frame_facts& facts_;
  const timeline_gatherer& gathered_;
  std::size_t index_;
  std::vector<box> boxes_{box{}};  // The first holds those that are outermost.
  std::map<std::pair<std::size_t, std::string>, std::size_t> positions_;  // By outer box and name.
};

}  // namespace gputap::command
