// Which command buffer holds each slot of a Vulkan timer, and when the slot may be used again.
//
// A slot stays with its command buffer until that is known to have been recorded anew or dropped,
// so a second submit can never write into another scope. It is then reset: at once on the host, or
// with others by a submit, whose fence must signal before the slot is read.
#pragma once

#include <gputap/graphics/vulkan_queries.hpp>

namespace gputap::inline v2::detail {

// Not thread-safe.
class vulkan_scopes {
 public:
  static constexpr bool finish_in_order = false;

  vulkan_scopes(const vulkan_queue& queue, std::string name, slot_limits limits,
                std::uint32_t max_views)
      : most_slots_{limits.most}, max_views_{max_views}, tracker_{0, {}, name} {
    if (const result<> opened = open(queue, limits.first, max_views); !opened) {
      tracker_.disable(opened.error());
      return;
    }
    tracker_ = span_tracker{0, clock_.format(), std::move(name), slot_reuse::when_offered};
    if (const VkResult code = grow(limits.first); code != VK_SUCCESS)
      tracker_.disable(vulkan_failure(code));
  }

  vulkan_scopes(const vulkan_scopes&) = delete;
  vulkan_scopes& operator=(const vulkan_scopes&) = delete;
  ~vulkan_scopes() {
    for (holding& slot : slots_) slot.is_settled = true;
    collect(/*everything=*/true);
    tracker_.fail_all(gpu_span_failure::not_collected);
    queries_.close();
  }

  const result<>& status() const noexcept { return tracker_.status(); }
  std::uint32_t slots() const noexcept { return tracker_.slots(); }
  std::uint32_t max_views() const noexcept { return max_views_; }

  gpu_scope_id begin(VkCommandBuffer commands, std::string_view name, frame_id frame,
                     span_rider* rider = nullptr) {
    if (tracker_.is_new_frame(current_frame())) {
      refused_ = 0;
      collect(/*everything=*/false);
    }
    if (is_short_of_slots()) collect(/*everything=*/true);
    // The command buffer is being recorded anew, so those of its scopes that have run are over.
    if (const auto known = find_holder(commands); known != holders_.end())
      settle(known, known->ran_until);
    if (status() && is_half_used() && slots() < most_slots_) grow_or_stay();
    if (status() && tracker_.is_full()) explain_shortage();
    const gpu_scope_id scope = tracker_.begin(name, frame, rider);
    if (!scope) return scope;
    holding& slot = slots_[scope.slot];
    slot = {.commands = commands, .order = ++order_, .awaits_reset = slot.awaits_reset};
    if (const auto known = find_holder(commands); known != holders_.end()) {
      slots_[std::exchange(known->last, scope.slot)].next = scope.slot;
    } else {
      holders_.push_back({commands, scope.slot, scope.slot});
    }
    queries_.stamp_begin(commands, scope.slot);
    return scope;
  }

  void end(gpu_scope_id scope) {
    if (status() && tracker_.end(scope))
      queries_.stamp_end(slots_[scope.slot].commands, scope.slot);
  }

  void drop(VkCommandBuffer commands) {
    if (const auto known = find_holder(commands); known != holders_.end()) settle(known, order_);
  }

  // The commands of its scopes have finished.
  void dismiss(const span_rider& rider) {
    for (std::uint32_t number = 0; number < slots(); ++number) {
      slots_[number].is_settled |= tracker_.carries(number, rider);
    }
    collect(/*everything=*/true);
    tracker_.dismiss(rider);
  }

  void collect(bool everything) {
    if (!tracker_.has_ended_scopes()) return;
    check_reset();
    if (tracker_.collect(*this, everything)) return;
    if (!saw_too_many_views_) return tracker_.disable(vulkan_failure(VK_ERROR_DEVICE_LOST));
    give_up(gpu_span_failure::implausible,
            vulkan_error(std::errc::invalid_argument,
                         "a scope was in a subpass with more views than `max_views`",
                         "Set `max_views` to the most that any subpass has"));
  }

  // Submits only once as many slots await it as are free, so seldom.
  void reset_queries(VkQueue queue) {
    if (!status() || to_reset_.size() < std::max<std::size_t>(tracker_.free_slots(), 1)) return;
    check_reset();
    if (!status() || is_resetting_) return;
    std::sort(to_reset_.begin(), to_reset_.end());
    if (const VkResult code = queries_.submit_reset(queue, to_reset_); code != VK_SUCCESS) {
      return give_up(code == VK_ERROR_DEVICE_LOST ? gpu_span_failure::device_lost
                                                  : gpu_span_failure::not_collected,
                     vulkan_failure(code));
    }
    is_resetting_ = true;
    for (; !to_reset_.empty(); to_reset_.pop_back()) {
      slots_[to_reset_.back()].awaits_reset = true;
      tracker_.offer(to_reset_.back());
    }
  }

  // For the tracker, from here on.
  query_answer read(std::uint32_t number) {
    using reading = vulkan_queries::reading;
    const holding& slot = slots_[number];
    if (slot.awaits_reset) return {};
    query_answer answer;
    const reading is = queries_.read(number, answer);
    saw_too_many_views_ |= is == reading::too_many_views;
    if (saw_too_many_views_ || is == reading::device_lost) return {query_answer::state::lost};
    if (is != reading::pending) note_run(slot);
    // Views may run one after another, and nothing says how many are still to come.
    return max_views_ > 1 && !slot.is_settled ? query_answer{} : answer;
  }
  void recycle(std::uint32_t number) { slots_[number].is_reported = true; }
  std::optional<std::uint64_t> clock_ticks() const { return clock_.ticks(); }
  static bool was_disjoint() { return false; }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct holding {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    std::uint64_t order = 0;    // Counts the scopes begun.
    std::uint32_t next = none;  // The command buffer's next slot.
    bool awaits_reset = false;
    bool is_settled = false;  // Its commands have finished, or never will start.
    bool is_reported = false;
  };

  // A command buffer that holds slots.
  struct holder {
    VkCommandBuffer commands;
    std::uint32_t first;
    std::uint32_t last;
    std::uint64_t ran_until = 0;  // The order of its latest scope that is known to have run.
  };
  using holder_place = std::vector<holder>::iterator;

  result<> open(const vulkan_queue& queue, std::uint32_t slots, std::uint32_t max_views) {
    if (slots > slot_limits::highest) {
      return vulkan_error(std::errc::invalid_argument, "`max_scopes` is " + std::to_string(slots),
                          slot_limits::remedy);
    }
    if (max_views == 0 || max_views > vulkan_queries::most_views) {
      return vulkan_error(std::errc::invalid_argument,
                          "`max_views` is " + std::to_string(max_views), "Choose from 1 to 32");
    }
    const result<vulkan_finder<VkDevice>> in_device = device_finder(queue);
    if (!in_device) return in_device.error();
    const result<vulkan_clock> clock = vulkan_clock::open(queue, in_device->get);
    if (!clock) return clock.error();
    clock_ = *clock;
    if (!queue.host_query_reset && !clock_.can_reset_queries()) {
      return vulkan_error(std::errc::not_supported,
                          "a queue that neither draws nor computes cannot reset queries",
                          "Enable the feature `hostQueryReset`, and set `host_query_reset`");
    }
    return queries_.open(queue, *in_device, slots, max_views, clock_.format().in_software);
  }

  // To that many slots. If it fails or throws, it has as many as before.
  VkResult grow(std::uint32_t count) {
    const std::uint32_t before = slots();
    slots_.resize(count);
    to_reset_.reserve(count);
    holders_.reserve(count);
    if (const VkResult code = queries_.grow(count); code != VK_SUCCESS) return code;
    tracker_.grow(count);
    for (std::uint32_t slot = count; slot != before; --slot) {
      queries_.resets_on_host() ? tracker_.offer(slot - 1) : to_reset_.push_back(slot - 1);
    }
    return VK_SUCCESS;
  }

  void grow_or_stay() {
    const std::uint32_t before = slots();
    ran_without_throwing([&] { grow(2 * before); });
    if (slots() == before) most_slots_ = before;
  }

  // It grows from here on, since new slots may have to wait for a reset.
  bool is_half_used() const noexcept {
    return 2 * (slots() - tracker_.free_slots() - to_reset_.size() + refused_) >= slots();
  }

  // An app with no frames collects here. Once a millisecond is enough, however many scopes it has.
  bool is_short_of_slots() {
    if (!is_half_used()) return false;
    const std::uint64_t now_ms = profiler_now_ns() / 1'000'000;
    return std::exchange(short_at_ms_, now_ms) != now_ms;
  }

  holder_place find_holder(VkCommandBuffer commands) {
    return std::ranges::find(holders_, commands, &holder::commands);
  }

  void note_run(const holding& slot) {
    std::uint64_t& ran_until = find_holder(slot.commands)->ran_until;
    ran_until = std::max(ran_until, slot.order);
  }

  // The command buffer's scopes up to `order` are not pending, and will not be submitted.
  void settle(holder_place held, std::uint64_t order) {
    const auto is_over = [&](std::uint32_t number) {
      return status() && number != none && slots_[number].order <= order;
    };
    bool lacks_results = false;
    for (std::uint32_t number = held->first; is_over(number); number = slots_[number].next) {
      slots_[number].is_settled = true;
      lacks_results |= !slots_[number].is_reported;
    }
    if (lacks_results) collect(/*everything=*/true);
    while (is_over(held->first)) free_slot(std::exchange(held->first, slots_[held->first].next));
    if (held->first == none) holders_.erase(held);
  }

  void free_slot(std::uint32_t number) {
    tracker_.drop(*this, number);
    slots_[number] = {.awaits_reset = slots_[number].awaits_reset};
    if (!queries_.resets_on_host()) return to_reset_.push_back(number);
    queries_.reset_on_host(number);
    tracker_.offer(number);
  }

  void check_reset() {
    const VkResult code = is_resetting_ ? queries_.reset_status() : VK_NOT_READY;
    if (code == VK_ERROR_DEVICE_LOST) tracker_.disable(vulkan_failure(code));
    if (code != VK_SUCCESS) return;
    is_resetting_ = false;
    for (holding& slot : slots_) slot.awaits_reset = false;
  }

  void give_up(gpu_span_failure failure, const error& why) {
    tracker_.fail_all(failure);
    tracker_.disable(why);
  }

  void explain_shortage() {
    ++refused_;
    const std::uint64_t session = current_session();
    if (std::exchange(explained_to_session_, session) == session) return;
    report_problem(vulkan_error(
        std::errc::no_buffer_space, "a timer ran out of queries, so some scopes have no time",
        to_reset_.empty() ? "Leave `max_scopes` at 0 or raise it, and `drop` command buffers that "
                            "you free or discard"
                          : "Call `reset_queries` before each frame, and set `max_scopes` high "
                            "enough for the busiest frames"));
  }

  std::uint32_t most_slots_;
  std::uint32_t max_views_;
  vulkan_clock clock_;
  vulkan_queries queries_;
  span_tracker tracker_;
  std::vector<holding> slots_;
  std::vector<std::uint32_t> to_reset_;
  std::vector<holder> holders_;
  std::size_t refused_ = 0;  // The scopes of this frame that found no slot.
  std::uint64_t order_ = 0;
  std::uint64_t short_at_ms_ = 0;
  std::uint64_t explained_to_session_ = session_state::idle;
  bool is_resetting_ = false;
  bool saw_too_many_views_ = false;
};

}  // namespace gputap::inline v2::detail
