// A crafted capture of a GPU-bound app under `gputap record`, with the passes found in its submits.
#pragma once

#include <gputap/core/pipeline_statistics.hpp>

#include <support/crafted_capture.hpp>

namespace gputap::test {

inline constexpr std::uint64_t us = 1000;
inline constexpr std::uint64_t ms = 1'000'000;

struct planned_pass {
  std::string name;
  std::uint64_t ns = 0;                 // For a label, 0: it lasts as long as what it holds.
  std::vector<std::uint64_t> counts{};  // Vertices, primitives, fragments, compute invocations.
  std::uint16_t depth = 0;
  std::uint16_t flags = detail::span_flag::named_by_app;
  std::uint64_t gap_before_ns = 0;
};

struct pass_plan {
  std::vector<planned_pass> passes{{"shadows", 2 * ms, {9000, 3000, 500'000, 0}},
                                   {"scene"},
                                   {"geometry", 3 * ms, {60'000, 20'000, 2'000'000, 0}, 1},
                                   {"lighting", 4 * ms, {6, 2, 1'000'000, 0}, 1},
                                   {"render pass 64x64", ms, {3, 1, 4096, 0}, 0, 0}};

  planned_pass& operator[](std::string_view name) {
    const auto found = std::ranges::find(passes, name, &planned_pass::name);
    REQUIRE(found != passes.end());
    return *found;
  }
};

// Each frame is 1 ms of work, then a submit that the thread waits for.
class passing_app {
 public:
  std::uint64_t frames = 120;
  std::function<void(pass_plan&, std::uint64_t frame)> change = [](pass_plan&, std::uint64_t) {};
  std::function<void(crafted_capture&, std::uint64_t begin_ns, std::uint64_t end_ns,
                     std::uint64_t frame)>
      after_frame{};
  bool finds_passes = true;
  bool has_own_scopes = false;  // The passes are then the app's own measured spans.
  std::uint32_t wrapper_flags = detail::span_flag::wrapper;

  void in_frame_60(const std::function<void(pass_plan&)>& action) {
    change = [action, before = change](pass_plan& plan, std::uint64_t frame) {
      before(plan, frame);
      if (frame == 60) action(plan);
    };
  }

  void record(const std::string& path) const {
    crafted_capture made;
    made.thread(701, "render");
    made.define({"wait for GPU", scope_role::gpu_wait});
    const std::uint32_t set = made.counter_set(detail::pipeline_statistics());
    std::uint64_t now = 0;
    for (std::uint64_t frame = 1; frame <= frames; ++frame) {
      pass_plan plan;
      change(plan, frame);
      const std::uint64_t begin = now;
      const std::uint64_t issued = begin + ms;
      const std::vector<found> passes = lay_out(plan, issued + 10 * us);
      const std::uint64_t done = passes.back().end_ns;
      made.begin_frame(begin, frame, (frame - 1) * ms, 0);
      if (has_own_scopes) {
        for (const found& one : passes) add_own(made, issued, frame, set, one);
      } else {
        const bool is_whole = (wrapper_flags & detail::span_flag::whole_frame) != 0;
        made.pass(issued, frame, is_whole ? "whole frame" : "submit",
                  {passes.front().begin_ns, done, 0, wrapper_flags});
        if (finds_passes) made.passes_inside(issued, passes, set);
      }
      now = done + 10 * us;
      made.scope(issued, now, "wait for GPU");
      made.end_frame(now);
      if (after_frame) after_frame(made, begin, now, frame);
    }
    made.last_until(now + crafted_capture::length_ns);
    made.finish();
    write_file(path, read_file(made.path()));
  }

 private:
  using found = crafted_capture::found_pass;

  static std::vector<found> lay_out(const pass_plan& plan, std::uint64_t now) {
    std::vector<found> passes;
    std::vector<std::size_t> labels;
    for (const planned_pass& one : plan.passes) {
      labels.resize(one.depth);
      now += one.gap_before_ns;
      passes.push_back({one.name, now, now + one.ns, one.flags, one.counts,
                        labels.empty() ? "" : passes[labels.back()].name, one.depth});
      now += one.ns;
      if (one.ns == 0) {
        passes.back().flags |= detail::span_flag::group;
        passes.back().counts.resize(detail::statistic::count);
        labels.push_back(passes.size() - 1);
        continue;
      }
      for (const std::size_t at : labels) {
        found& label = passes[at];
        label.end_ns = now;
        label.flags |= static_cast<std::uint16_t>(one.flags & detail::span_flag::may_hold_idle);
        label.counts.resize(std::min(label.counts.size(), one.counts.size()));
        for (std::size_t i = 0; i < label.counts.size(); ++i) label.counts[i] += one.counts[i];
      }
    }
    return passes;
  }

  static void add_own(crafted_capture& made, std::uint64_t ns, std::uint64_t frame,
                      std::uint32_t set, const found& pass) {
    std::vector<counter_value> values;
    values.reserve(pass.counts.size());
    for (const std::uint64_t count : pass.counts)
      values.push_back({.value = static_cast<double>(count), .quality = quality::exact});
    made.pass(ns, frame, pass.name, {pass.begin_ns, pass.end_ns, 0, 0}, set, values);
  }
};

}  // namespace gputap::test
