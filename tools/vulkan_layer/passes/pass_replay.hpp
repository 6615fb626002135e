// Plays a batch's lists in the order in which they ran, which pairs each pass's ends and shows
// which labels were around it.
#pragma once

#include "../../injected/pass_tree.hpp"
#include "pass_list.hpp"

namespace gputap::vulkan_layer {

// Labels that stay open from one batch to the next. Of an app that never closes some, the oldest
// are forgotten.
class open_labels {
 public:
  std::span<const std::string> all() const noexcept { return texts_; }

  void push(std::string_view text) {
    if (texts_.size() == most) texts_.erase(texts_.begin());
    texts_.emplace_back(text);
  }

  void pop(std::size_t count) { texts_.resize(texts_.size() - std::min(count, texts_.size())); }

  void follow(const pass_list& list) {
    pop(list.outer_pops());
    for (const text_place label : list.open_labels()) push(list.text(label));
  }

 private:
  static constexpr std::size_t most = 8;

  std::vector<std::string> texts_;
};

// A queue has labels of its own, around those that its command buffers open.
struct queue_labels {
  open_labels of_queue;
  open_labels of_commands;
};

// One for each queue. Call `begin`, `play` for each list, and then `finish`.
class pass_replay {
 public:
  void begin(const detail::span_placement& wrapper, const queue_labels& labels) {
    tree_.begin(wrapper);
    for (const std::string& label : labels.of_queue.all()) tree_.push_label(label);
    depth_ = 0;
    pass_.reset();
    for (const std::string& label : labels.of_commands.all()) push(label);
    tree_.keep_open_labels_as_groups();
  }

  // `read(query, word)` gives a word of a query's result, or nothing.
  template <class Read>
  void play(const pass_list& list, Read read) {
    for (const pass_event& event : list.events()) {
      switch (event.is) {
        case pass_event::type::push: push(list.text(event.text)); break;
        case pass_event::type::pop: pop(); break;
        case pass_event::type::begin:
          end_pass();
          pass_.emplace(injected::finished_pass{to_string(event.work), list.text(event.text),
                                                list.text(event.object_name),
                                                read(event.query, 0)});
          pass_->counts.fill(0);
          break;
        case pass_event::type::counts:
          add_counts(list.blocks()[event.query.block], event.query, read);
          break;
        case pass_event::type::end:
          if (!pass_) break;
          pass_->end_ticks = read(event.query, 0);
          if (!event.is_counted) pass_->counts = {};
          end_pass();
          break;
        case pass_event::type::untimed: end_pass(); tree_.add_untimed(event.passes);
      }
    }
  }

  void finish() {
    end_pass();
    tree_.keep_open_labels_as_groups();
    tree_.record();
  }

 private:
  template <class Read>
  void add_counts(const query_block& block, query_place query, Read read) {
    if (!pass_) return;
    const auto add = [&](std::size_t statistic, std::optional<std::uint64_t> count) {
      std::optional<std::uint64_t>& sum = pass_->counts[statistic];
      sum = sum && count ? std::optional{*sum + *count} : std::nullopt;
    };
    if (block.kind == query_kind::compute)
      return add(detail::statistic::compute_invocations, read(query, 0));
    const bool has_geometry = block.words_each != 1;
    add(detail::statistic::vertices, has_geometry ? read(query, 0) : std::nullopt);
    add(detail::statistic::primitives, has_geometry ? read(query, 1) : std::nullopt);
    add(detail::statistic::fragments, read(query, block.words_each - 1U));
  }

  // Those inside a pass take effect after it.
  void push(std::string_view label) {
    if (!pass_) {
      ++depth_;
      return tree_.push_label(label);
    }
    if (inner_.empty() && ++outermost_count_ == 1) outermost_ = label;
    inner_.push_back(label);
  }

  void pop() {
    if (!inner_.empty()) return inner_.pop_back();
    if (pass_) {
      ++late_pops_;
    } else if (depth_ != 0) {
      --depth_;
      tree_.pop_label();
    }
  }

  // A pass that holds a single label is named after it. One that is still open may be of the next
  // pass, since some apps end a pass only when the next begins.
  void end_pass() {
    if (!pass_) return;
    const bool is_named = std::exchange(outermost_count_, 0) == 1 && inner_.empty();
    if (is_named) tree_.push_label(outermost_);
    tree_.add(*pass_);
    if (is_named) tree_.pop_label();
    pass_.reset();
    left_open_.swap(inner_);
    for (; late_pops_ != 0; --late_pops_) pop();
    for (const std::string_view label : left_open_) push(label);
    left_open_.clear();
  }

  injected::pass_tree tree_;
  std::size_t depth_ = 0;  // Of the labels that commands have opened, and so may close.
  std::optional<injected::finished_pass> pass_;  // The one that has begun.
  std::vector<std::string_view> inner_;          // Labels that are open inside it.
  std::vector<std::string_view> left_open_;
  std::string_view outermost_;  // The first of those that lay directly in it.
  std::size_t outermost_count_ = 0;
  std::size_t late_pops_ = 0;
};

}  // namespace gputap::vulkan_layer
