// One thing that can be read by itself, such as a file or a call, and whether to read it now.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/sources/budget/read_budget.hpp>

#include <memory>

namespace gputap::inline v2::detail {

enum class read_outcome : std::uint8_t {
  made,
  put_off,  // By the budget. Its counters get `reading::later()`.
  resting,  // It stalled a while ago. Its counters are unknown.
};

// As it is made, it always reads: that is for counters that the user named.
class paced_read {
 public:
  // `subject` completes "read ...".
  explicit paced_read(std::string subject = {}) : subject_{std::move(subject)} {}

  // From now on a read that stalls is followed by a long rest.
  void avoid_stalls() noexcept { avoids_stalls_ = true; }

  // From now on it also keeps to the budget, and leaves unused GPUs alone. It feeds those positions
  // of `counters`.
  void join(std::shared_ptr<read_budget> budget, std::span<const counter_info> counters,
            std::span<const std::size_t> fed) {
    account_ = &budget->open_account(counters, fed);
    budget_ = std::move(budget);
    avoid_stalls();
  }

  // For the read that tells whether a GPU is in use. Call it after `join`.
  void read_unused_gpus_too() noexcept { account_->devices.clear(); }

  // What `attempt` would do.
  read_outcome outlook(std::uint64_t now_ns) const {
    if (now_ns < rests_until_ns_) return read_outcome::resting;
    if (budget_ == nullptr) return read_outcome::made;
    const auto is_unused = [&](const std::string& device) { return budget_->is_unused(device); };
    const bool is_needless =
        !account_->devices.empty() && std::ranges::all_of(account_->devices, is_unused);
    return is_needless || account_->balance_ns < 0 ? read_outcome::put_off : read_outcome::made;
  }

  // Calls `read()` if it is due, and times it by `clock.now_ns()`.
  template <class Clock, class Read>
  read_outcome attempt(Clock& clock, Read read) {
    if (!avoids_stalls_) {
      read();
      return read_outcome::made;
    }
    const std::uint64_t began_ns = clock.now_ns();
    if (const read_outcome outcome = outlook(began_ns); outcome != read_outcome::made) {
      return outcome;
    }
    const std::optional<std::uint64_t> cpu_before_ns = cpu_ns();
    read();
    const std::optional<std::uint64_t> cpu_after_ns = cpu_ns();
    const std::uint64_t ended_ns = std::max(clock.now_ns(), began_ns);
    const std::uint64_t wall_ns = ended_ns - began_ns;
    if (wall_ns >= stall_ns) {
      rest(ended_ns, wall_ns);
    } else if (budget_ != nullptr) {
      budget_->charge(*account_, cpu_after_ns.value_or(wall_ns) - cpu_before_ns.value_or(0),
                      wall_ns);
    }
    return read_outcome::made;
  }

  // Set once a read has stalled.
  const std::optional<error>& problem() const noexcept { return problem_; }

 private:
  static constexpr std::uint64_t stall_ns = 250'000'000;
  static constexpr std::uint64_t longest_rest_ns = ns_per_second * 8 * 3600;

  std::optional<std::uint64_t> cpu_ns() const {
    return budget_ != nullptr ? budget_->cpu_ns() : std::nullopt;
  }

  // It is not given up, since a debugger that stops the process in mid-read looks the same.
  [[gnu::cold]] void rest(std::uint64_t now_ns, std::uint64_t took_ns) {
    rests_until_ns_ = now_ns + next_rest_ns_;
    next_rest_ns_ = std::min(8 * next_rest_ns_, longest_rest_ns);
    if (problem_) return;
    problem_ = make_error(std::errc::timed_out, "read " + subject_,
                          concat("it blocked for ", std::to_string(took_ns / 1'000'000),
                                 " ms, so it is left alone for a minute, and longer each time"),
                          "Name its counters to have them read all the same");
  }

  std::string subject_;
  bool avoids_stalls_ = false;
  std::shared_ptr<read_budget> budget_;
  read_budget::account* account_ = nullptr;  // The budget owns it.
  std::uint64_t rests_until_ns_ = 0;
  std::uint64_t next_rest_ns_ = 60 * ns_per_second;
  std::optional<error> problem_;
};

}  // namespace gputap::inline v2::detail
