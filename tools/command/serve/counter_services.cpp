// The GPU's PMU events, and a Mali's counter dumps.
#include "service.hpp"

#include <gputap/core/any_source.hpp>
#include <gputap/os/drm.hpp>
#include <gputap/sources/panfrost_perfcnt.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include <numeric>

namespace gputap::command::serve {
namespace {

// Enabled counters and their latest snapshot.
struct counter_feed {
  explicit counter_feed(any_source enabled)
      : source{std::move(enabled)}, latest(source.layout()->counters.size()) {}

  void refresh() { time_ns = source.snapshot(latest, {}); }

  any_source source;
  std::vector<sample> latest;
  std::uint64_t time_ns = 0;
};

// Totals only grow, so what other monitors ask for takes nothing from this one.
class counter_monitor final : public monitor {
 public:
  counter_monitor(std::shared_ptr<counter_feed> feed, detail::picked_counters picked,
                  bool reads_for_itself)
      : feed_{std::move(feed)},
        picked_{std::move(picked)},
        reads_for_itself_{reads_for_itself},
        problems_told_{feed_->source.layout()->skipped.size()} {
    for (const std::size_t origin : picked_.origins) told_.push_back(feed_->latest[origin]);
  }

  protocol::grant granted() const override {
    return {picked_.counters, feed_->source.layout()->skipped};
  }

  std::string answer() override {
    if (reads_for_itself_) feed_->refresh();
    detail::field_writer body;
    bool has_failure = false;
    for (std::size_t i = 0; i < told_.size(); ++i) {
      const sample& now = feed_->latest[picked_.origins[i]];
      const reading step = step_between(std::exchange(told_[i], now), now);
      protocol::reading_fields(body, step);
      has_failure |= step.gap || (!now.known && picked_.counters[i].kind != counter_kind::ratio);
    }
    return encode(protocol::answer{
        feed_->time_ns, has_failure ? new_problems() : std::vector<error>{}, body.bytes()});
  }

 private:
  static reading step_between(const sample& before, const sample& now) {
    reading step{now.value};
    if (now.estimates != before.estimates) step.quality = quality::estimated;
    if (now.saturations != before.saturations) step.quality = quality::saturated;
    step.gap = now.gaps != before.gaps;
    if (!now.known) {
      step.gap |= step.quality != quality::exact;  // An unknown reading could not carry it.
      step.quality = quality::unknown;
    }
    return step;
  }

  std::vector<error> new_problems() {
    std::vector<error> all = feed_->source.problems();
    const std::size_t told = std::min(std::exchange(problems_told_, all.size()), all.size());
    all.erase(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(told));
    return all;
  }

  std::shared_ptr<counter_feed> feed_;
  detail::picked_counters picked_;
  bool reads_for_itself_;
  std::size_t problems_told_;
  std::vector<sample> told_;
};

// Perf events do not exclude each other, so each monitor has its own, and disturbs only as much as
// its own choice does.
class pmu_service final : public service {
 public:
  pmu_service(any_kernel kernel, const limits& most) : kernel_{std::move(kernel)}, most_{most} {}

  service_pace pace() const override { return {{most_.reads_per_second, most_.reads_per_second}}; }

  // Only a GPU's events have a PCI address for their device.
  result<std::vector<counter_info>> offer() override {
    const std::vector<counter_info> all = perf_pmu{kernel_}.counters();
    const std::vector<detail::drm_device> gpus = detail::list_drm_devices(kernel_);
    std::vector<bool> of_a_gpu(all.size());
    for (std::size_t i = 0; i < all.size(); ++i) {
      of_a_gpu[i] = !all[i].internal && all[i].owner == counter_owner::device &&
                    std::ranges::count(gpus, all[i].device, &detail::drm_device::name) != 0;
    }
    return detail::pick_counters(all, of_a_gpu).counters;
  }

  result<std::unique_ptr<monitor>> open(const std::vector<std::string>& names,
                                        std::uint32_t /*uid*/) override {
    auto feed = std::make_shared<counter_feed>(select(perf_pmu{kernel_}, names));
    detail::picked_counters all{feed->source.layout()->counters, {}};
    all.origins.resize(all.counters.size());
    std::iota(all.origins.begin(), all.origins.end(), 0);
    return std::unique_ptr<monitor>{
        std::make_unique<counter_monitor>(std::move(feed), std::move(all), true)};
  }

 private:
  any_kernel kernel_;
  limits most_;
};

// The counters have one owner, and a dump has them all, so all monitors share one feed.
class perfcnt_service final : public service {
 public:
  perfcnt_service(any_kernel kernel, const limits& most)
      : kernel_{std::move(kernel)}, rate_{most.dumps_per_second} {}

  service_pace pace() const override {
    const std::chrono::nanoseconds longest{panfrost_perfcnt<any_kernel>::longest_period_ns()};
    return {{rate_ / 2, rate_ / 20}, rate_limit{rate_, rate_ / 10}, longest};
  }

  result<std::vector<counter_info>> offer() override {
    return panfrost_perfcnt{kernel_}.counters();
  }

  result<std::unique_ptr<monitor>> open(const std::vector<std::string>& names,
                                        std::uint32_t /*uid*/) override {
    std::shared_ptr<counter_feed> feed = feed_.lock();
    if (feed == nullptr) {
      feed = std::make_shared<counter_feed>(select(panfrost_perfcnt{kernel_}, {"mali/*"}));
      const counter_layout& layout = *feed->source.layout();
      if (layout.counters.empty() && !layout.skipped.empty()) return layout.skipped.front();
      feed_ = feed;
    }
    std::vector<std::string> wanted = names;
    wanted.emplace_back("mali/dumps");
    const std::vector<counter_info>& all = feed->source.layout()->counters;
    std::vector<error> unmatched;
    detail::picked_counters picked =
        detail::pick_counters(all, detail::match_selection(all, wanted, unmatched));
    if (!unmatched.empty()) return unmatched.front();
    return std::unique_ptr<monitor>{
        std::make_unique<counter_monitor>(std::move(feed), std::move(picked), false)};
  }

  bool refresh() override {
    const std::shared_ptr<counter_feed> feed = feed_.lock();
    if (feed != nullptr) feed->refresh();
    return feed != nullptr;
  }

 private:
  any_kernel kernel_;
  double rate_;
  std::weak_ptr<counter_feed> feed_;
};

}  // namespace

std::unique_ptr<service> make_pmu_service(const any_kernel& kernel, const limits& most) {
  return std::make_unique<pmu_service>(kernel, most);
}

std::unique_ptr<service> make_perfcnt_service(const any_kernel& kernel, const limits& most) {
  return std::make_unique<perfcnt_service>(kernel, most);
}

}  // namespace gputap::command::serve
