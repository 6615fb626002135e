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

  vulkan_scopes(const vulkan_queue& queue, std::string name, std::uint32_t slots,
                std::uint32_t max_views)
      : max_views_{max_views}, tracker_{0, {}, name} {
    if (const result<> opened = open(queue, slots, max_views); !opened) {
      tracker_.disable(opened.error());
      return;
    }
    tracker_ = span_tracker{slots, clock_.format(), std::move(name), slot_reuse::when_offered};
    slots_.resize(slots);
    to_reset_.reserve(slots);
    have_run_.reserve(slots);
    for (std::uint32_t slot = slots; slot != 0; --slot) {
      queries_.resets_on_host() ? tracker_.offer(slot - 1) : to_reset_.push_back(slot - 1);
    }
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
    if (tracker_.is_new_frame(current_frame())) collect(/*everything=*/false);
    if (is_short_of_slots()) collect(/*everything=*/true);
    // The command buffer is being recorded anew, so those of its scopes that have run are over.
    if (const auto ran = find_run(commands); ran != have_run_.end()) settle(commands, ran->order);
    if (status() && tracker_.is_full()) explain_shortage();
    const gpu_scope_id scope = tracker_.begin(name, frame, rider);
    if (!scope) return scope;
    holding& slot = slots_[scope.slot];
    slot = {.commands = commands, .order = ++order_, .awaits_reset = slot.awaits_reset};
    queries_.stamp_begin(commands, scope.slot);
    return scope;
  }

  void end(gpu_scope_id scope) {
    if (status() && tracker_.end(scope))
      queries_.stamp_end(slots_[scope.slot].commands, scope.slot);
  }

  void drop(VkCommandBuffer commands) { settle(commands, order_); }

  // The commands of its scopes have finished.
  void dismiss(const span_rider& rider) {
    for (std::uint32_t number = 0; number < slots_.size(); ++number) {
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
  struct holding {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    std::uint64_t order = 0;  // Counts the scopes begun.
    bool awaits_reset = false;
    bool is_settled = false;  // Its commands have finished, or never will start.
    bool is_reported = false;
  };

  struct latest_run {
    VkCommandBuffer commands;
    std::uint64_t order;
  };

  result<> open(const vulkan_queue& queue, std::uint32_t slots, std::uint32_t max_views) {
    if (slots == 0 || slots > 65'536) {
      return vulkan_error(std::errc::invalid_argument, "`max_scopes` is " + std::to_string(slots),
                          "Choose from 1 to 65536");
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

  // An app with no frames collects here. Once a millisecond is enough, however many scopes it has.
  bool is_short_of_slots() {
    if (2 * tracker_.free_slots() > slots_.size()) return false;
    const std::uint64_t now_ms = profiler_now_ns() / 1'000'000;
    return std::exchange(short_at_ms_, now_ms) != now_ms;
  }

  std::vector<latest_run>::iterator find_run(VkCommandBuffer commands) {
    return std::find_if(have_run_.begin(), have_run_.end(),
                        [&](const latest_run& run) { return run.commands == commands; });
  }

  void note_run(const holding& slot) {
    if (const auto known = find_run(slot.commands); known != have_run_.end()) {
      known->order = std::max(known->order, slot.order);
    } else {
      have_run_.push_back({slot.commands, slot.order});
    }
  }

  // The command buffer's scopes up to `order` are not pending, and will not be submitted.
  void settle(VkCommandBuffer commands, std::uint64_t order) {
    if (commands == VK_NULL_HANDLE || !status()) return;
    bool lacks_results = false;
    for (holding& slot : slots_) {
      if (slot.commands != commands || slot.order > order) continue;
      slot.is_settled = true;
      lacks_results |= !slot.is_reported;
    }
    if (lacks_results) collect(/*everything=*/true);
    for (std::uint32_t number = 0; number < slots_.size() && status(); ++number) {
      if (slots_[number].is_settled) free_slot(number);
    }
    std::erase_if(have_run_, [&](const latest_run& run) {
      return run.commands == commands && run.order <= order;
    });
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
    const std::uint64_t session = current_session();
    if (std::exchange(explained_to_session_, session) == session) return;
    report_problem(vulkan_error(
        std::errc::no_buffer_space, "a timer ran out of queries, so some scopes have no time",
        to_reset_.empty()
            ? "Raise `max_scopes`, and `drop` command buffers that you free or discard"
            : "Call `reset_queries` before each frame, or raise `max_scopes`"));
  }

  std::uint32_t max_views_;
  vulkan_clock clock_;
  vulkan_queries queries_;
  span_tracker tracker_;
  std::vector<holding> slots_;
  std::vector<std::uint32_t> to_reset_;
  std::vector<latest_run> have_run_;  // One for each command buffer that holds a slot that has run.
  std::uint64_t order_ = 0;
  std::uint64_t short_at_ms_ = 0;
  std::uint64_t explained_to_session_ = session_state::idle;
  bool is_resetting_ = false;
  bool saw_too_many_views_ = false;
};

}  // namespace gputap::inline v2::detail
