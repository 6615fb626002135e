// Counters from perf_event_open, by the names that `perf` uses.
#pragma once

#include <gputap/core/select.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/sources/perf/resolver.hpp>

namespace gputap::inline v2 {

// Events such as "i915/rcs0-busy/", "power/energy-gpu/", "cpu/event=0xc0/u" and "page-faults", and
// on Intel GPUs "gpu.busy", "gpu.frequency" and "gpu.power". The defaults are those three, where
// they disturb nothing. A read is one system call for each PMU. For one thread at a time.
template <detail::kernel_policy Kernel = linux_kernel>
class perf_pmu {
 public:
  explicit perf_pmu(Kernel kernel = {}, perf_options options = {})
      : kernel_{std::move(kernel)}, options_{options} {}
  explicit perf_pmu(perf_options options) : options_{options} {}

  perf_pmu(perf_pmu&&) noexcept = default;
  perf_pmu& operator=(perf_pmu&&) noexcept = default;
  ~perf_pmu() = default;

  // Reads sysfs and opens nothing, so an event that is listed may still be refused.
  std::vector<counter_info> counters() const {
    const std::vector<detail::pmu_description> pmus = detail::read_pmus(kernel_);
    detail::event_set<Kernel> set{kernel_, options_, /*listing=*/true};
    detail::event_resolver resolver{set, pmus};
    std::vector<error> unusable;
    for (const std::string& name : resolver.names()) resolver.add(name, unusable);
    return std::move(set.counters());
  }

  // One lease at a time.
  result<lease> enable(const selection& wanted) {
    if (groups_ != nullptr && !groups_->empty()) {
      return detail::lease_is_held("enable perf events");
    }
    lone_group_ = nullptr;
    const std::vector<detail::pmu_description> pmus = detail::read_pmus(kernel_);
    detail::event_set<Kernel> set{kernel_, options_, /*listing=*/false};
    detail::event_resolver resolver{set, pmus};
    std::vector<error> skipped;
    if (wanted.empty()) resolver.add_defaults(skipped);
    for (const std::string& name : resolver.expand(wanted)) resolver.add(name, skipped);
    if (set.counters().empty() && skipped.size() == 1) return skipped.front();

    std::vector<counter_info> enabled = std::move(set.counters());
    result<group_list> started = std::move(set).start();
    if (!started) return started.error();
    groups_ = std::make_shared<group_list>(*std::move(started));
    enabled_counters_ = enabled.size();
    const bool lone = groups_->size() == 1 && groups_->front().is_all_of(enabled.size());
    lone_group_ = lone ? groups_->data() : nullptr;
    // Closing is the only way of disabling that leaves a parent's counters alone after a fork.
    return lease{std::move(enabled), [groups = groups_] { groups->clear(); }, std::move(skipped)};
  }

  // A PMU that fails leaves its own counters unknown; the others are still read.
  result<> read(std::span<reading> out) {
    if (groups_ == nullptr) return {};
    if (out.size() < enabled_counters_) {
      return detail::span_is_short("read perf events");
    }
    result<> outcome;
    for (detail::event_group<Kernel>& group : *groups_) {
      if (result<> read = group.deliver(group.fetch(), out); !read) outcome = std::move(read);
    }
    return outcome;
  }

  std::uint64_t now_ns() const { return kernel_.now_ns(); }

 private:
  using group_list = std::vector<detail::event_group<Kernel>>;

  template <pmu_event_source>
  friend class detail::pmu_adapter;

  // Null unless one group delivers every counter. Valid while the lease is held. It is gputap's
  // own.
  detail::event_group<Kernel>* detail_lone_group() const noexcept { return lone_group_; }

  [[no_unique_address]] Kernel kernel_{};
  perf_options options_;
  std::shared_ptr<group_list> groups_;
  detail::event_group<Kernel>* lone_group_ = nullptr;
  std::size_t enabled_counters_ = 0;
};

perf_pmu(perf_options) -> perf_pmu<linux_kernel>;

}  // namespace gputap::inline v2
