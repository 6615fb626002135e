// The app's debug groups in one context, and what a frame keeps of them until its results are in.
#pragma once

#include "../injected/longest_label.hpp"
#include "watcher.hpp"

#include <gputap/core/result.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gputap::preload {

// The groups of one frame, as a tree. Each push is a node of its own, whatever its text.
class group_tree {
 public:
  using node = std::uint32_t;
  static constexpr node root = 0;

  void clear() {
    nodes_.resize(1);
    texts_.clear();
  }

  bool is_full() const { return nodes_.size() > most_nodes; }

  // Gives the parent once the tree is full.
  node add(node parent, std::string_view text) {
    if (is_full()) return parent;
    const std::size_t at = texts_.size();
    texts_.append(text);
    nodes_.push_back({parent, depth_of(parent) + 1, at, text.size()});
    return static_cast<node>(nodes_.size() - 1);
  }

  node parent_of(node child) const { return nodes_[child].parent; }
  std::uint32_t depth_of(node any) const { return nodes_[any].depth; }
  std::string_view text_of(node any) const {
    return {texts_.data() + nodes_[any].text_at, nodes_[any].text_size};
  }

  node ancestor_at(node any, std::uint32_t depth) const {
    while (depth_of(any) > depth) any = parent_of(any);
    return any;
  }

  node common_ancestor(node one, node other) const {
    one = ancestor_at(one, depth_of(other));
    other = ancestor_at(other, depth_of(one));
    for (; one != other; other = parent_of(other)) one = parent_of(one);
    return one;
  }

 private:
  static constexpr std::size_t most_nodes = 4096;

  struct entry {
    node parent = root;
    std::uint32_t depth = 0;
    std::size_t text_at = 0;
    std::size_t text_size = 0;
  };

  std::vector<entry> nodes_{1};
  std::string texts_;
};

// The groups that are open. They may stay so from one frame to the next.
class group_stack {
 public:
  struct group {
    group_form form{};
    std::string text;
    std::uint64_t target = 0;  // What was drawn to at its push, and how many cuts had been made.
    std::uint64_t cuts = 0;
    std::optional<group_tree::node> node{};  // In this frame's tree.
  };

  // KHR_debug promises a stack of 64, one of which is the default group.
  bool has_room(group_form form) const { return count_of(form) < 63; }

  void push(group_form form, std::string_view text, std::uint64_t target, std::uint64_t cuts) {
    if (size_ == groups_.size()) groups_.emplace_back();
    group& added = groups_[size_];
    added.text.assign(text.substr(0, injected::longest_label));
    added.form = form;
    added.target = target;
    added.cuts = cuts;
    added.node.reset();
    ++size_;
  }

  // The place of the one that a pop of that form would end. Each form has its own stack in GL.
  std::optional<std::size_t> innermost(group_form form) const {
    for (std::size_t at = size_; at-- > 0;) {
      if (groups_[at].form == form) return at;
    }
    return std::nullopt;
  }

  const group& operator[](std::size_t at) const { return groups_[at]; }
  std::size_t size() const { return size_; }

  void remove(std::size_t at) {
    for (--size_; at < size_; ++at) {
      std::swap(groups_[at], groups_[at + 1]);
      groups_[at].node.reset();
    }
  }

  void forget_nodes() {
    for (std::size_t at = 0; at < size_; ++at) groups_[at].node.reset();
  }

  // The node of the innermost of the first `depth` groups.
  group_tree::node node_in(group_tree& tree, std::size_t depth) {
    group_tree::node node = group_tree::root;
    for (group& each : std::span{groups_}.first(depth)) {
      if (!each.node) each.node = tree.add(node, each.text);
      node = *each.node;
    }
    return node;
  }

 private:
  std::ptrdiff_t count_of(group_form form) const {
    return std::ranges::count(std::span{groups_}.first(size_), form, &group::form);
  }

  std::vector<group> groups_;  // Those beyond `size_` are kept for their memory.
  std::size_t size_ = 0;
};

// A tiler's pass is not cut at groups, so it is named after those that ended inside it: as one, as
// "scene + sky", or as "scene + sky + more".
class lent_name {
 public:
  std::optional<group_tree::node> node() const { return node_; }

  void add(group_tree& tree, group_tree::node ended) {
    if (!node_) node_ = ended;
    const group_tree::node shared = tree.common_ancestor(*node_, ended);
    if (shared == ended || tree.is_full()) return;
    const std::uint32_t depth = tree.depth_of(shared) + 1;
    const group_tree::node earlier = tree.ancestor_at(*node_, depth);
    const std::string_view text = tree.text_of(tree.ancestor_at(ended, depth));
    if (earlier != joined_) parts_ = 1;
    if (parts_ > 2 || earlier == shared || text == tree.text_of(earlier)) {
      node_ = earlier;
      return;
    }
    const std::string both =
        detail::concat(tree.text_of(earlier), " + ", ++parts_ > 2 ? "more" : text);
    node_ = joined_ = tree.add(shared, both);
  }

 private:
  std::optional<group_tree::node> node_;
  group_tree::node joined_ = group_tree::root;
  unsigned parts_ = 1;
};

}  // namespace gputap::preload
