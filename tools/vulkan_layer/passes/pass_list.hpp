// The passes and labels of one recording of a command buffer, and the queries that it writes.
//
// It does not change once the buffer has ended. Each batch that runs the buffer shares it, so its
// queries stay its own until their last results have been copied.
#pragma once

#include "query_blocks.hpp"

#include <memory>

namespace gputap::vulkan_layer {

enum class work_kind : std::uint8_t {
  render,
  compute,
  transfer,
  ray_tracing,
  acceleration_build,
  kernel
};

constexpr std::string_view to_string(work_kind kind) {
  constexpr std::array<std::string_view, 6> names{
      "render pass", "compute", "transfer", "ray tracing", "acceleration structure build",
      "CUDA kernel"};
  return names[static_cast<std::size_t>(kind)];
}

struct text_place {
  std::uint32_t first = 0;
  std::uint32_t size = 0;
};

struct query_place {
  static constexpr std::uint32_t none = UINT32_MAX;

  std::uint32_t block = none;  // Its position in the list's blocks.
  std::uint32_t index = 0;
};

struct pass_event {
  enum class type : std::uint8_t { push, pop, begin, counts, end, untimed };

  type is = type::push;
  work_kind work = work_kind::render;  // Of a begin.
  bool is_counted = false;             // Of an end: the pass's `counts` cover all of it.
  std::uint32_t passes = 0;            // Of `untimed`.
  query_place query{};
  text_place text{};  // A label, or a pass's description.
  text_place object_name{};
};

class pass_list;
using shared_pass_list = std::shared_ptr<const pass_list>;

class pass_list {
 public:
  // Later passes are only counted.
  static constexpr std::size_t most_events = 16'384;

  // `like` is the size of the buffer's previous list.
  struct sizes {
    std::size_t events = 0;
    std::size_t text = 0;
  };
  pass_list(query_blocks& from, sizes like, bool runs_once) : from_{from}, runs_once_{runs_once} {
    events_.reserve(like.events);
    text_.reserve(like.text);
  }

  pass_list(const pass_list&) = delete;
  pass_list& operator=(const pass_list&) = delete;
  ~pass_list() {
    for (const std::uint32_t at : own_blocks_) from_.give_back(blocks_[at]);
  }

  std::span<const pass_event> events() const noexcept { return events_; }
  std::span<const query_block> blocks() const noexcept { return blocks_; }
  std::string_view text(text_place at) const { return {text_.data() + at.first, at.size}; }
  std::uint64_t passes() const noexcept { return passes_; }
  sizes size() const noexcept { return {events_.size(), text_.size()}; }
  bool is_full() const noexcept { return events_.size() >= most_events; }

  // If so, nothing writes to its queries again once it has run.
  bool runs_once() const noexcept { return runs_once_; }

  // What it does to its queue's labels: it closes so many, and then opens these.
  std::uint32_t outer_pops() const noexcept { return outer_pops_; }
  std::span<const text_place> open_labels() const noexcept { return open_; }

  void push_label(std::string_view label) {
    if (is_full()) {
      ++dropped_labels_;
      return;
    }
    open_.push_back(keep(label));
    events_.push_back({.is = pass_event::type::push, .text = open_.back()});
  }

  // Some apps label each draw. So a label that holds no pass is forgotten, but for the first two
  // that lie directly in one: they show whether it has a single label to be named after.
  void pop_label() {
    if (dropped_labels_ != 0) {
      --dropped_labels_;
      return;
    }
    if (open_.empty()) {
      if (is_full()) return;
      ++outer_pops_;
      return events_.push_back({.is = pass_event::type::pop});
    }
    open_.pop_back();
    const bool is_kept = open_.size() == labels_around_pass_ && spare_inner_labels_ != 0;
    labels_around_pass_ = std::min(labels_around_pass_, open_.size());
    spare_inner_labels_ -= is_kept ? 1 : 0;
    if (is_kept || events_.back().is != pass_event::type::push) {
      return events_.push_back({.is = pass_event::type::pop});
    }
    text_.resize(events_.back().text.first);
    events_.pop_back();
  }

  // What follows lies in a render pass, which may have begun in another buffer.
  void enter_render_pass() noexcept {
    labels_around_pass_ = open_.size();
    spare_inner_labels_ = 2;
  }

  void begin_pass(work_kind work, query_place stamp, std::string_view description,
                  std::string_view object_name) {
    events_.push_back({.is = pass_event::type::begin,
                       .work = work,
                       .query = stamp,
                       .text = keep(description),
                       .object_name = keep(object_name)});
    ++passes_;
  }

  void add_counts(query_place query) {
    events_.push_back({.is = pass_event::type::counts, .query = query});
  }

  void end_pass(query_place stamp, bool is_counted) {
    spare_inner_labels_ = 0;
    events_.push_back({.is = pass_event::type::end, .is_counted = is_counted, .query = stamp});
  }

  void add_untimed(std::uint64_t passes) {
    if (passes == 0) return;
    if (events_.empty() || events_.back().is != pass_event::type::untimed) {
      events_.push_back({.is = pass_event::type::untimed});
    }
    events_.back().passes += static_cast<std::uint32_t>(passes);
    passes_ += passes;
  }

  // Its events become this list's.
  void execute(const shared_pass_list& secondary) {
    if (is_full()) return add_untimed(secondary->passes());
    if (!secondary->blocks_.empty()) {
      secondaries_.push_back(secondary);
      runs_once_ &= secondary->runs_once_;
    }
    const auto first_block = static_cast<std::uint32_t>(blocks_.size());
    blocks_.insert(blocks_.end(), secondary->blocks_.begin(), secondary->blocks_.end());
    for (pass_event event : secondary->events_) {
      if (event.query.block != query_place::none) event.query.block += first_block;
      add(event, *secondary);
    }
  }

  // Makes sure of `count` more queries. `reset(block)` is called for a new block.
  template <class Reset>
  bool reserve(query_kind kind, std::uint32_t count, Reset reset) {
    std::uint32_t& current = current_[static_cast<std::size_t>(kind)];
    if (current != query_place::none && blocks_[current].used + count <= query_block::size)
      return true;
    if (count > query_block::size) return false;
    blocks_.reserve(std::bit_ceil(blocks_.size() + 1));
    own_blocks_.reserve(std::bit_ceil(own_blocks_.size() + 1));
    const std::optional<query_block> block = from_.take(kind);
    if (!block) return false;
    current = static_cast<std::uint32_t>(blocks_.size());
    blocks_.push_back(*block);
    own_blocks_.push_back(current);
    reset(*block);
    return true;
  }

  // One that was reserved. It must now be written, since the GPU will wait for its result.
  query_place take(query_kind kind) noexcept {
    const std::uint32_t current = current_[static_cast<std::size_t>(kind)];
    return {current, blocks_[current].used++};
  }

 private:
  text_place keep(std::string_view text) {
    const text_place place{static_cast<std::uint32_t>(text_.size()),
                           static_cast<std::uint32_t>(text.size())};
    text_ += text;
    return place;
  }

  void add(const pass_event& event, const pass_list& of) {
    switch (event.is) {
      case pass_event::type::push: return push_label(of.text(event.text));
      case pass_event::type::pop: return pop_label();
      case pass_event::type::counts: return add_counts(event.query);
      case pass_event::type::end: return end_pass(event.query, event.is_counted);
      case pass_event::type::untimed: return add_untimed(event.passes);
      case pass_event::type::begin:
        begin_pass(event.work, event.query, of.text(event.text), of.text(event.object_name));
        return enter_render_pass();
    }
  }

  query_blocks& from_;
  bool runs_once_;
  std::vector<pass_event> events_;
  std::string text_;
  std::vector<query_block> blocks_;  // Those of its secondaries too.
  std::vector<std::uint32_t> own_blocks_;
  std::vector<shared_pass_list> secondaries_;
  std::array<std::uint32_t, query_kinds> current_{query_place::none, query_place::none,
                                                  query_place::none};
  std::uint64_t passes_ = 0;

  std::vector<text_place> open_;
  std::uint32_t outer_pops_ = 0;
  std::uint64_t dropped_labels_ = 0;
  std::size_t labels_around_pass_ = 0;
  std::uint32_t spare_inner_labels_ = 0;
};

}  // namespace gputap::vulkan_layer
