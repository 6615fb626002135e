// The scopes that are open on one thread, while its events are read.
#pragma once

#include <gputap/capture/contents.hpp>

#include <unordered_map>
#include <utility>

namespace gputap::inline v2::detail {

// Whether a thread in such a scope is waiting for the GPU or the display.
constexpr bool is_wait(scope_role role) {
  return role == scope_role::gpu_wait || role == scope_role::present;
}

struct scope_origin {
  std::uint32_t thread;
  std::uint32_t name;
  std::uint32_t site;
  bool is_wait = false;
};

// A scope is known by its offset: where its begin lay in the ring.
//
// A wait directly inside a wait of the same name is that wait seen twice, as when an app's scope
// `present` holds the swap that `gputap record` hooks. Only the outer one is played.
template <class Visitor>
class scope_stack {
 public:
  scope_stack(Visitor& visitor, std::vector<loss>& losses) noexcept
      : visitor_{visitor}, losses_{losses} {}

  void begin(std::uint32_t offset, scope_origin origin, std::uint64_t frame, std::uint64_t now_ns) {
    if (is_full()) [[unlikely]] {
      for (; open_.size() > always_kept; ++pushed_out_) pop_lost(loss_cause::not_nested, now_ns);
    }
    const auto depth = played_depth();
    // Filled in place: copying a temporary loads wide what was just stored narrow, which stalls.
    entry& top = open_.emplace_back();
    top.offset = offset;
    top.scope.thread = origin.thread;
    top.scope.name = origin.name;
    top.scope.site = origin.site;
    top.scope.depth = depth;
    top.scope.frame = frame;
    top.scope.begin_ns = now_ns;
    top.outer_wait = wait_;
    wait_ = origin.is_wait ? origin.name : no_wait;
    if (origin.is_wait && wait_ == top.outer_wait) [[unlikely]] {
      top.is_repeat = true;
      ++repeats_;
      return;
    }
    visitor_.scope_begin(std::as_const(top.scope));
  }

  bool can_be_leaf(std::uint32_t name) const noexcept { return !is_full() && name != wait_; }

  // A scope with none inside it. If it `can_be_leaf`, this is a quicker begin and end.
  void leaf(scope_origin origin, std::uint64_t begin_ns, std::uint64_t end_ns) {
    captured_scope scope;
    scope.thread = origin.thread;
    scope.name = origin.name;
    scope.site = origin.site;
    scope.depth = played_depth();
    scope.begin_ns = begin_ns;
    visitor_.scope_begin(std::as_const(scope));
    scope.end_ns = end_ns;
    scope.ending = scope_ending::ended;
    scope.self_ns = end_ns - begin_ns;
    visitor_.scope_end(std::as_const(scope));
    if (!open_.empty()) open_.back().children_ns += end_ns - begin_ns;
    pop_abandoned(end_ns);
  }

  // A scope that was already open when the capture starts. A frame (site 0) is not played, since
  // its time would be false, but a gap may still count its end among those that it dropped.
  void resume(std::uint32_t offset, scope_origin origin, std::uint64_t now_ns) {
    if (origin.site == 0) {
      around_unseen_frame_ = open_.size();
      unseen_frame_offset_ = offset;
    } else {
      begin(offset, origin, 0, now_ns);
      open_.back().begun_earlier = true;
    }
  }

  // An end with no begin belongs to a scope that was already counted as lost.
  void end(std::uint32_t offset, std::uint64_t now_ns) {
    if ((open_.empty() || open_.back().offset != offset) && unwind_to(offset, now_ns) == nullptr) {
      if (pushed_out_ != 0 && open_.size() == always_kept) --pushed_out_;
      if (offset == unseen_frame_offset_) around_unseen_frame_ = 0;
      return;
    }
    pop(scope_ending::ended, now_ns);
    pop_abandoned(now_ns);
  }

  // Makes that scope the innermost, by losing any inside it. Null if it is not open.
  const captured_scope* unwind_to(std::uint32_t offset, std::uint64_t now_ns) {
    const std::optional<std::size_t> depth = find(offset);
    if (!depth) return nullptr;
    while (open_.size() > *depth + 1) pop_lost(loss_cause::not_nested, now_ns);
    return &open_.back().scope;
  }

  // It ended on another thread. It leaves the stack once the scopes inside it have.
  void abandon(std::uint32_t offset, std::uint64_t now_ns) {
    if (const std::optional<std::size_t> depth = find(offset)) open_[*depth].abandoned = true;
    pop_abandoned(now_ns);
  }

  // The ring was full, and dropped that many ends. Any begins were inside what is still open.
  void gap(std::uint64_t ends, std::uint64_t now_ns) {
    for (; ends != 0 && !open_.empty(); --ends) {
      if (pushed_out_ != 0 && open_.size() == always_kept) {
        --pushed_out_;
        continue;
      }
      if (open_.size() == around_unseen_frame_) {
        around_unseen_frame_ = 0;
        continue;
      }
      pop_lost(loss_cause::ring_full, now_ns);
      pop_abandoned(now_ns);
    }
    if (!open_.empty()) open_.back().nothing_lost = false;
  }

  void finish(std::uint64_t now_ns) {
    while (!open_.empty()) {
      pop(scope_ending::unfinished, now_ns);
      pop_abandoned(now_ns);
    }
  }

 private:
  // Bounds memory. A stack that reaches this loses its inner half, so the outer scopes survive.
  static constexpr std::size_t deepest = 65'536;
  static constexpr std::size_t always_kept = deepest / 2;
  static constexpr std::size_t none = SIZE_MAX;
  static constexpr std::uint32_t no_wait = UINT32_MAX;

  struct entry {
    entry() noexcept {}  // NOLINT(modernize-use-equals-default): that would first zero it, slowly.

    captured_scope scope;
    std::uint64_t children_ns = 0;
    std::size_t outer_at_same_offset = none;  // From an earlier lap of the ring.
    std::uint32_t offset = 0;
    std::uint32_t outer_wait = no_wait;
    bool is_repeat = false;
    bool nothing_lost = true;
    bool abandoned = false;
    bool begun_earlier = false;
  };

  bool is_full() const noexcept { return open_.size() == deepest; }
  std::uint32_t played_depth() const noexcept {
    return static_cast<std::uint32_t>(open_.size()) - repeats_;
  }

  // The index is brought up to date only here, so scopes that nest never pay for it.
  std::optional<std::size_t> find(std::uint32_t offset) {
    for (; indexed_ < open_.size(); ++indexed_) {
      std::size_t& innermost = depths_.try_emplace(open_[indexed_].offset, none).first->second;
      open_[indexed_].outer_at_same_offset = std::exchange(innermost, indexed_);
    }
    const auto found = depths_.find(offset);
    return found == depths_.end() ? std::nullopt : std::optional{found->second};
  }

  [[gnu::noinline]] void unindex_top() {
    const entry& top = open_[--indexed_];
    if (top.outer_at_same_offset == none) {
      depths_.erase(top.offset);
    } else {
      depths_[top.offset] = top.outer_at_same_offset;
    }
  }

  void pop_abandoned(std::uint64_t now_ns) {
    while (!open_.empty() && open_.back().abandoned) pop_lost(loss_cause::not_nested, now_ns);
  }

  [[gnu::noinline]] void pop_lost(loss_cause cause, std::uint64_t now_ns) {
    const lost_item item = open_.back().scope.frame != 0 ? lost_item::frame : lost_item::scope;
    add_loss(losses_, {item, cause, 1});
    pop(scope_ending::lost, now_ns);
  }

  void pop(scope_ending ending, std::uint64_t now_ns) {
    entry& top = open_.back();
    const std::uint64_t length = now_ns - top.scope.begin_ns;
    if (top.begun_earlier) [[unlikely]] {
      if (ending == scope_ending::ended) ending = scope_ending::begun_earlier;
      if (open_.size() == around_unseen_frame_) around_unseen_frame_ = 0;
    }
    const bool ended = ending == scope_ending::ended;
    top.scope.end_ns = now_ns;
    top.scope.ending = ending;
    if (ended && top.nothing_lost) top.scope.self_ns = length - top.children_ns;
    const std::uint64_t played_ns = top.is_repeat ? top.children_ns : length;
    const bool nothing_lost = ended && (!top.is_repeat || top.nothing_lost);
    if (top.is_repeat) [[unlikely]] {
      --repeats_;
    } else {
      visitor_.scope_end(std::as_const(top.scope));
    }
    wait_ = top.outer_wait;
    if (indexed_ == open_.size()) unindex_top();
    open_.pop_back();
    if (open_.size() < always_kept) pushed_out_ = 0;
    if (open_.empty()) return;
    open_.back().children_ns += played_ns;
    open_.back().nothing_lost &= nothing_lost;
  }

  Visitor& visitor_;
  std::vector<loss>& losses_;
  std::vector<entry> open_;
  std::unordered_map<std::uint32_t, std::size_t> depths_;  // Of the first `indexed_`, by offset.
  std::size_t indexed_ = 0;
  std::uint32_t wait_ = no_wait;         // The name of the innermost scope, if that is a wait.
  std::uint32_t repeats_ = 0;            // How many of the open scopes are not played.
  std::uint64_t pushed_out_ = 0;         // Lost to a full stack, and their ends are yet to come.
  std::size_t around_unseen_frame_ = 0;  // How many scopes; 0 once it has ended.
  std::uint32_t unseen_frame_offset_ = 0;
};

}  // namespace gputap::inline v2::detail
