// Shares a little CPU time among everything that a profiler reads unasked.
//
// Each thing that can be read by itself has an account. A read is charged what it cost, and the
// next waits until the debt is paid. The budget pays the accounts by weighted fair shares, and what
// a cheap one does not need goes to the others. So the sum keeps to the budget with no table of
// costs, and a dear read is rare without delaying a cheap one.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/core/universal.hpp>

#include <algorithm>
#include <deque>
#include <memory>
#include <set>
#include <span>
#include <utility>

namespace gputap::inline v2::detail {

struct budget_options {
  std::optional<double> share_of_core{};  // Empty: no read is put off for its cost.
  std::vector<std::string> watched{};     // Counters that keep their rate, whatever they cost.
  // The reading thread's CPU time. Empty: all the time that a read takes counts as that.
  std::function<std::uint64_t()> cpu_ns{};
};

// For one thread at a time.
class read_budget {
 public:
  struct account {
    std::set<std::string> devices{};  // Whose counters it feeds.
    double weight = 1;
    bool is_exempt = false;
    double balance_ns = 0;  // It may be read unless this is negative.
    std::optional<double> last_cost_ns{};
    double unbilled_ns = 0;  // Of reads that cost more than usual.
  };

  explicit read_budget(budget_options options = {}) : options_{std::move(options)} {}

  // Another budget on the same clock, for reads that are made only now and then.
  std::shared_ptr<read_budget> with_share(double share_of_core) const {
    return std::make_shared<read_budget>(
        budget_options{.share_of_core = share_of_core, .cpu_ns = options_.cpu_ns});
  }

  // For the read that feeds those positions of `counters`. It lives as long as the budget.
  account& open_account(std::span<const counter_info> counters, std::span<const std::size_t> fed) {
    account& opened = accounts_.emplace_back();
    const auto is_fed = [&](std::size_t at) { return std::ranges::count(fed, at) != 0; };
    for (std::size_t i = 0; i < counters.size(); ++i) {
      const counter_info& counter = counters[i];
      bool feeds = is_fed(i);
      for_each_input(counter, [&](std::uint32_t input) { feeds |= is_fed(input); });
      if (!feeds) continue;
      opened.devices.insert(counter.device);
      if (counter.internal) continue;
      opened.is_exempt |= std::ranges::count(options_.watched, counter.name) != 0;
      if (counter.name == universal::busy || counter.name == universal::frequency) {
        opened.weight = weight_of_load_and_clock;
      } else if (counter.name == counter_of(throttle_reason::any).name) {
        opened.weight = weight_of_throttle;
      }
    }
    return opened;
  }

  // Pays out the share of the time since the last call. An account saves up for one read at most,
  // so a pause earns no burst.
  void earn(std::uint64_t now_ns) {
    const std::uint64_t before_ns = std::exchange(earned_until_ns_, now_ns).value_or(now_ns);
    double left_ns = static_cast<double>(now_ns - std::min(before_ns, now_ns)) *
                     options_.share_of_core.value_or(0);
    const auto room_of = [](const account& each) {
      return each.last_cost_ns.value_or(0) - each.balance_ns;
    };
    // Each pass either spends all that is left, or fills at least one account.
    while (left_ns >= 1) {
      double weights = 0;
      for (const account& each : accounts_) weights += room_of(each) >= 1 ? each.weight : 0;
      if (weights == 0) return;
      const double per_weight_ns = left_ns / weights;
      for (account& each : accounts_) {
        if (room_of(each) < 1) continue;
        const double paid_ns = std::min(room_of(each), per_weight_ns * each.weight);
        each.balance_ns += paid_ns;
        left_ns -= paid_ns;
      }
    }
  }

  void forgive_debts() noexcept {
    for (account& each : accounts_) each.balance_ns = std::max(each.balance_ns, 0.0);
  }

  std::optional<std::uint64_t> cpu_ns() const {
    return options_.cpu_ns ? std::optional{options_.cpu_ns()} : std::nullopt;
  }

  // A read that sleeps may hold a driver's lock meanwhile, so that time counts too. It counts for
  // less, since it may only have been waiting for a CPU.
  void charge(account& reader, std::uint64_t cpu_ns, std::uint64_t wall_ns) const {
    if (!options_.share_of_core || reader.is_exempt) return;
    const double cost_ns =
        static_cast<double>(cpu_ns) +
        static_cast<double>(wall_ns - std::min(cpu_ns, wall_ns)) * price_of_sleep;
    // One slow read is paid off in instalments, so that it leaves no hole in a cheap counter.
    const double usual_ns = std::min(cost_ns, reader.last_cost_ns.value_or(cost_ns));
    reader.unbilled_ns += cost_ns - usual_ns;
    const double instalment_ns = reader.unbilled_ns / instalments;
    reader.unbilled_ns -= instalment_ns;
    reader.balance_ns -= usual_ns + instalment_ns;
    reader.last_cost_ns = cost_ns;
  }

  // A source says what it is sure of. A device that this process has once used stays in use.
  void note_used(const std::string& device) { used_.insert(device); }
  void note_idle(const std::string& device) { idle_.insert(device); }

  // Whether this process leaves that GPU alone and works on another. Until it uses one, any may be
  // the one.
  bool is_unused(const std::string& device) const {
    return !used_.empty() && idle_.contains(device) && !used_.contains(device);
  }

 private:
  static constexpr double weight_of_load_and_clock = 8;
  // A verdict on the clock takes three samples of it, and one of the reason.
  static constexpr double weight_of_throttle = 3;
  static constexpr double price_of_sleep = 0.1;
  static constexpr double instalments = 16;

  budget_options options_;
  std::deque<account> accounts_;
  std::optional<std::uint64_t> earned_until_ns_;
  std::set<std::string> used_;
  std::set<std::string> idle_;
};

}  // namespace gputap::inline v2::detail
