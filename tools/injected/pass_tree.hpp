// Nests the passes that ran inside one wrapper as the app's labels do, names them, and records
// them. It serves GL and Vulkan alike, once the GPU's results are in.
//
// A label takes no timestamp. It lasts from its first pass's begin to its last one's end, and one
// around a single pass just names that.
#pragma once

#include "pass_names.hpp"

#include <gputap/core/pipeline_statistics.hpp>
#include <gputap/graphics/span_tracker.hpp>

#include <deque>

namespace gputap::injected {

// In the order of `detail::pipeline_statistics()`.
using pass_counts = std::array<std::optional<std::uint64_t>, detail::statistic::count>;
static_assert(detail::statistic::count == detail::given_pass::most_counts);

struct finished_pass {
  std::string_view kind;           // Such as "render pass".
  std::string_view description{};  // Its kind, size and formats. Empty if only the kind is known.
  std::string_view object_name{};  // The app's name for its target, if it has one.
  std::optional<std::uint64_t> begin_ticks{};  // Without both, it is counted as lost.
  std::optional<std::uint64_t> end_ticks{};
  pass_counts counts{};
  bool may_hold_idle = false;
};

// One for each queue or context, and not thread-safe. Call `begin`, then the others in the order of
// the app's commands, and then `record`. The texts that it is given must last until then.
class pass_tree {
 public:
  void begin(const detail::span_placement& wrapper) {
    wrapper_ = &wrapper;
    names_.begin(wrapper.span.frame);
    passes_.clear();
    open_.clear();
    depth_ = too_deep_ = 0;
    untimed_ = ignored_labels_ = 0;
  }

  void push_label(std::string_view text) {
    if (open_.size() + 1 == detail::given_pass::deepest) {
      ++too_deep_;
    } else {
      open_.push_back({text});
    }
  }

  // One that has no push is ignored.
  void pop_label() {
    if (too_deep_ != 0) {
      --too_deep_;
    } else if (!open_.empty()) {
      if (const std::optional<std::size_t> at = open_.back().at) close_group(*at);
      open_.pop_back();
    }
  }

  // For those that also lie around other wrappers, and so may hold more passes than are seen here.
  void keep_open_labels_as_groups() {
    for (label& each : open_) each.stays_a_group = true;
  }

  void add(const finished_pass& pass) {
    open_groups();
    is_last_a_label_ = false;
    const bool is_named = !pass.object_name.empty() && can_name(pass.object_name);
    const bool is_described = !pass.description.empty() && names_.admits(pass.description);
    detail::given_pass& added = append(is_named       ? pass.object_name
                                       : is_described ? pass.description
                                                      : pass.kind,
                                       is_named ? detail::span_flag::named_by_app : 0);
    if (pass.may_hold_idle) added.flags |= detail::span_flag::may_hold_idle;
    const auto begin_ns = pass.begin_ticks ? wrapper_->ns_at(*pass.begin_ticks) : std::nullopt;
    const auto end_ns = pass.end_ticks ? wrapper_->ns_at(*pass.end_ticks) : std::nullopt;
    added.begin_ns = begin_ns.value_or(0);
    added.end_ns = end_ns.value_or(0);
    added.is_timed = begin_ns && end_ns && added.begin_ns <= added.end_ns;
    for (std::size_t i = 0; i < pass.counts.size(); ++i) {
      added.known |= pass.counts[i] ? 1U << i : 0;
      added.counts[i] = pass.counts[i].value_or(0);
    }
  }

  // For passes of which nothing was kept. The labels around them then have no time either.
  void add_untimed(std::uint64_t passes) {
    untimed_ += passes;
    for (label& each : open_) each.lacks_passes |= passes != 0;
  }

  void record() {
    for (too_deep_ = 0; !open_.empty();) pop_label();
    number_alike_passes();
    static const auto* const counters =
        new std::string{detail::encode_counters(detail::pipeline_statistics())};
    give(&wrapper_->span, {passes_.data(), passes_.size(), counters->data(), counters->size(),
                           untimed_, ignored_labels_});
  }

  // For passes whose wrapper has no time.
  static void count_as_lost(std::uint64_t passes) noexcept {
    give(nullptr, {nullptr, 0, nullptr, 0, passes, 0});
  }

 private:
  struct label {
    std::string_view text;
    bool is_decided = false;  // It is, at its first pass.
    bool lacks_passes = false;
    bool stays_a_group = false;
    std::optional<std::size_t> at{};  // In `passes_`, if it is used.
  };

  static void give(const detail::span_token* wrapper, const detail::given_passes& passes) noexcept {
    detail::recorder_table* const recorder = detail::active_recorder();
    if (passes.count + passes.untimed != 0 && recorder != nullptr &&
        recorder->size > offsetof(detail::recorder_table, add_passes)) {
      recorder->add_passes(recorder, &detail::this_thread, wrapper, &passes);
    }
  }

  // Figures are added up by name, so nothing may have the name of a label around it.
  bool can_name(std::string_view text) {
    const auto has_it = [&](const label& each) { return each.at && each.text == text; };
    if (text.empty() || std::ranges::any_of(open_, has_it)) return false;
    const bool is_admitted = names_.admits(text);
    ignored_labels_ += is_admitted ? 0 : 1;
    return is_admitted;
  }

  detail::given_pass& append(std::string_view name, std::uint32_t flags) {
    constexpr std::uint32_t inherited =
        detail::span_flag::roughly_placed | detail::span_flag::in_software;
    detail::given_pass& added = passes_.emplace_back();
    added.name = name.data();
    added.name_size = name.size();
    added.depth = depth_;
    added.flags = flags | (wrapper_->outcome.flags & inherited);
    return added;
  }

  void open_groups() {
    for (label& each : open_) {
      if (std::exchange(each.is_decided, true) || !can_name(each.text)) continue;
      each.at = passes_.size();
      append(each.text, detail::span_flag::named_by_app | detail::span_flag::group);
      ++depth_;
    }
  }

  void close_group(std::size_t at) {
    const std::span inside = std::span{passes_}.subspan(at + 1);
    detail::given_pass& group = passes_[at];
    --depth_;
    group.begin_ns = inside.front().begin_ns;
    group.is_timed = !open_.back().lacks_passes;
    group.known = inside.front().known;
    for (const detail::given_pass& part : inside) {
      if (part.depth != group.depth + 1) continue;
      group.end_ns = std::max(group.end_ns, part.end_ns);
      group.is_timed &= part.is_timed;
      group.flags |= part.flags & detail::span_flag::may_hold_idle;
      group.known &= part.known;
      for (std::size_t i = 0; i < detail::statistic::count; ++i) group.counts[i] += part.counts[i];
    }
    const bool holds_label = std::exchange(is_last_a_label_, true);
    if (inside.size() != 1 || holds_label || open_.back().stays_a_group) return;
    group.flags &= ~detail::span_flag::group;
    passes_.pop_back();
  }

  void number_alike_passes() {
    std::size_t used = 0;
    for (detail::given_pass& pass : passes_) {
      if ((pass.flags & detail::span_flag::named_by_app) != 0) continue;
      const std::string_view description{pass.name, pass.name_size};
      const std::uint32_t number = names_.number_of(description);
      if (number == 1) continue;
      if (used == numbered_.size()) numbered_.emplace_back();
      std::string& name = numbered_[used++];
      name.assign(description).append(" #").append(std::to_string(number));
      if (number > pass_names::most_alike) name += '+';
      pass.name = name.data();
      pass.name_size = name.size();
    }
  }

  const detail::span_placement* wrapper_ = nullptr;
  pass_names names_;
  std::vector<detail::given_pass> passes_;
  std::vector<label> open_;
  std::deque<std::string> numbered_;  // Kept for their memory.
  std::uint32_t depth_ = 0;           // The open labels that are used.
  std::uint32_t too_deep_ = 0;
  bool is_last_a_label_ = false;  // Whether the latest of `passes_` is named after one.
  std::uint64_t untimed_ = 0;
  std::uint64_t ignored_labels_ = 0;
};

}  // namespace gputap::injected
