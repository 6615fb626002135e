// A GL frame as it was cut into stretches, and how those become passes once their results are in.
//
//   | window, empty | shadows | empty | compute | empty | compute | window |     Stretches
//                   | shadows |       |          compute          | window |     Passes
#pragma once

#include "../injected/pass_tree.hpp"
#include "gl_groups.hpp"
#include "gl_stretch_queries.hpp"
#include "gl_target_names.hpp"

namespace gputap::preload {

// The commands from one timestamp to the next.
struct stretch {
  gl_stretch_queries::set queries = 0;
  pass_kind kind = pass_kind::draw;
  bool has_work = false;   // A hook has seen some. Otherwise only its counters can tell.
  counter_set wanted = 0;  // The others are 0 by its nature.
  counter_set counted = 0;
  group_tree::node group = group_tree::root;
  std::uint64_t target = 0;
  shared_target_name name{};  // Null for the window.
  std::uint64_t sent_ns = 0;  // By then its last stamp had been flushed.
};

// About how many passes some cuts were for, where no result says which stretches were empty.
struct cut_tally {
  std::uint64_t groups = 0;
  std::uint64_t binds = 0;
  std::uint64_t calls = 0;

  std::uint64_t passes() const { return std::max({groups, binds, std::uint64_t{1}}) + calls; }
};

struct cut_frame {
  std::uint32_t slot = 0;  // Its wrapper's, whose two stamps begin and end it.
  std::vector<stretch> stretches;
  group_tree groups;
  shared_target_name window;
  cut_tally tally;

  // If queries ran out: what came after the last stretch, and the group that this began in.
  std::optional<cut_tally> untimed;
  group_tree::node untimed_group = group_tree::root;
};

// One context's. It needs that current.
class pass_reader {
 public:
  explicit pass_reader(bool draws_in_calls) : draws_in_calls_{draws_in_calls} {}

  void record(const cut_frame& frame, const gl_stretch_queries& queries,
              const detail::span_placement& wrapper) {
    tree_.begin(wrapper);
    group_ = group_tree::root;
    std::optional<run> pending;
    std::optional<std::uint64_t> begin = wrapper.begin_ticks;
    for (const stretch& each : frame.stretches) {
      const bool is_last = &each == &frame.stretches.back() && !frame.untimed;
      const auto end = is_last ? wrapper.end_ticks : queries.ticks_of(each.queries);
      const std::optional<run> found = read(each, queries, wrapper, std::exchange(begin, end), end);
      if (!found) continue;
      if (pending && pending->extend(*found)) continue;
      if (pending) add(*pending, frame, wrapper);
      pending = found;
    }
    if (pending) add(*pending, frame, wrapper);
    if (frame.untimed) {
      enter(frame.groups, frame.untimed_group);
      tree_.add_untimed(frame.untimed->passes());
    }
    tree_.record();
  }

 private:
  // Where nothing else can tell, a stretch that is shorter is taken to be empty.
  static constexpr std::uint64_t shortest_work_ns = 5'000;

  // Stretches of one kind, group and target, with only empty ones between them.
  struct run {
    const stretch* last;
    pass_kind kind;
    std::optional<std::uint64_t> begin_ticks;
    std::optional<std::uint64_t> end_ticks;
    std::uint64_t own_ns;  // Without those between.
    injected::pass_counts counts{};

    bool extend(const run& next) {
      if (next.kind != kind || next.last->group != last->group ||
          (kind == pass_kind::draw && next.last->target != last->target)) {
        return false;
      }
      last = next.last;
      end_ticks = next.end_ticks;
      own_ns += next.own_ns;
      for (std::size_t i = 0; i < counts.size(); ++i) {
        const auto& [own, more] = std::tie(counts[i], next.counts[i]);
        own = own && more ? std::optional{*own + *more} : std::nullopt;
      }
      return true;
    }
  };

  // Empty if the stretch is.
  static std::optional<run> read(const stretch& part, const gl_stretch_queries& queries,
                                 const detail::span_placement& wrapper,
                                 std::optional<std::uint64_t> begin,
                                 std::optional<std::uint64_t> end) {
    const auto count_of = [&](std::size_t counter) {
      const bool is_counted = (part.counted & counters::only(counter)) != 0;
      return is_counted ? queries.count_of(part.queries, counter) : std::nullopt;
    };
    const std::optional<std::uint64_t> vertices = count_of(detail::statistic::vertices);
    const double length_ns = begin && end ? wrapper.clock.ns_between(*begin, *end) : 0x1p62;
    run found{&part, part.kind, begin, end,
              static_cast<std::uint64_t>(std::min(length_ns, 0x1p62))};
    if (!part.has_work) {
      if (part.wanted == 0) return std::nullopt;  // The context was not current.
      const auto witness = vertices ? vertices : count_of(counters::any_samples);
      if (witness ? *witness == 0 : found.own_ns < shortest_work_ns) return std::nullopt;
    }
    for (std::size_t i = 0; i < found.counts.size(); ++i) {
      if ((queries.reported() & counters::only(i)) == 0) continue;
      found.counts[i] = (part.wanted & counters::only(i)) == 0 ? 0
                        : i == detail::statistic::vertices     ? vertices
                                                               : count_of(i);
    }
    // Some drivers offer this counter, and never count.
    auto& invocations = found.counts[detail::statistic::compute_invocations];
    if (part.kind == pass_kind::compute && invocations == 0U) invocations.reset();
    return found;
  }

  // The GPU can run out of work until a pass's last stamp has been flushed. Where the CPU draws
  // inside the call, a span holds all else that the app does: in a group, that is the app's choice,
  // as it is with a GPU scope.
  bool may_hold_idle(const run& pass, const detail::span_placement& wrapper) const {
    if (!pass.begin_ticks || !pass.end_ticks) return false;
    const std::uint64_t begin_ns = wrapper.ns_at(*pass.begin_ticks).value_or(UINT64_MAX);
    const std::uint64_t end_ns = wrapper.ns_at(*pass.end_ticks).value_or(0);
    if (end_ns < begin_ns) return false;
    const std::uint64_t length_ns = end_ns - begin_ns;
    if (draws_in_calls_) {
      const std::uint64_t sure_ns = pass.kind == pass_kind::draw ? 0 : pass.own_ns;
      return pass.last->group == group_tree::root &&
             detail::is_idle_notable(length_ns - std::min(length_ns, sure_ns), length_ns);
    }
    const bool is_rough = (wrapper.outcome.flags & detail::span_flag::roughly_placed) != 0;
    const std::uint64_t from_ns =
        is_rough ? begin_ns - (wrapper.outcome.begin_ns - wrapper.span.issued_ns) : begin_ns;
    return pass.last->sent_ns > from_ns &&
           detail::is_idle_notable(pass.last->sent_ns - from_ns, length_ns);
  }

  void add(const run& pass, const cut_frame& frame, const detail::span_placement& wrapper) {
    enter(frame.groups, pass.last->group);
    injected::finished_pass finished{.kind = pass.kind == pass_kind::draw      ? "draw"
                                             : pass.kind == pass_kind::compute ? "compute"
                                                                               : "blit",
                                     .begin_ticks = pass.begin_ticks,
                                     .end_ticks = pass.end_ticks,
                                     .counts = pass.counts,
                                     .may_hold_idle = may_hold_idle(pass, wrapper)};
    const shared_target_name& name = pass.last->name ? pass.last->name : frame.window;
    if (pass.kind == pass_kind::draw && name) {
      finished.description = name->description;
      finished.object_name = name->label;
    }
    tree_.add(finished);
  }

  void enter(const group_tree& groups, group_tree::node group) {
    std::uint32_t depth = groups.depth_of(groups.common_ancestor(group_, group));
    for (std::uint32_t left = groups.depth_of(group_); left > depth; --left) tree_.pop_label();
    while (depth < groups.depth_of(group)) {
      tree_.push_label(groups.text_of(groups.ancestor_at(group, ++depth)));
    }
    group_ = group;
  }

  bool draws_in_calls_;
  injected::pass_tree tree_;
  group_tree::node group_ = group_tree::root;  // The one that `tree_` is in.
};

}  // namespace gputap::preload
