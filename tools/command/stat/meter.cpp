#include "meter.hpp"

namespace gputap::command {
namespace {

capture_info one_set_of(const any_source& source) {
  capture_info info;
  info.counter_sets.push_back(source.layout()->counters);
  return info;
}

// A gauge's last value is of little use, so memory gives its peak and other gauges their mean.
stat_figure figure_of(const detail::counter_summary& summary) {
  const counter_info& counter = *summary.counter;
  if (counter.kind != counter_kind::gauge) return {counter, to_string(counter.kind), summary.run};
  const detail::value_range& levels = summary.intervals;
  const bool is_memory = counter.unit == "bytes";
  stat_figure figure{counter, is_memory ? "peak" : "mean", summary.run};
  if (is_memory && levels.max()) {
    figure.reading = {.value = levels.max(), .quality = quality::saturated};
  } else if (levels.mean()) {
    figure.reading = {.value = levels.mean(),
                      .quality = std::max(quality::estimated, summary.interval_quality)};
  }
  return figure;
}

bool misses_work(const counter_info& counter, blind_spots unseen) {
  if (counter.owner != counter_owner::client) return false;
  const bool is_polled = counter.name.starts_with("fdinfo/") || counter.name.ends_with(".self");
  return is_polled ? unseen.gpu : unseen.cpu;
}

bool is_shown_by_default(const counter_info& counter) {
  return counter.name.starts_with("gpu.") || counter.name.starts_with("fdinfo/") ||
         counter.name == "task-clock";
}

}  // namespace

meter::meter(any_source source, std::vector<std::string> names)
    : source_{std::move(source)},
      names_{std::move(names)},
      info_{one_set_of(source_)},
      interval_{std::make_unique<detail::counter_summarizer>(info_)} {}

void meter::poll() {
  std::vector<sample> now(info_.counter_sets[0].size());
  source_.snapshot(now, latest_);
  latest_ = std::move(now);
  run_.sampled(0, latest_);
  interval_->sampled(0, latest_);
}

std::vector<stat_figure> meter::take_interval(blind_spots unseen) {
  std::vector<stat_figure> taken = figures(*interval_, unseen);
  interval_ = std::make_unique<detail::counter_summarizer>(info_);
  interval_->sampled(0, latest_);
  return taken;
}

std::vector<stat_figure> meter::figures(const detail::counter_summarizer& stretch,
                                        blind_spots unseen) const {
  std::vector<detail::counter_summary> left = stretch.finish();
  std::vector<stat_figure> chosen;
  const auto choose = [&](const auto& wanted) {
    std::erase_if(left, [&](const detail::counter_summary& summary) {
      if (!wanted(*summary.counter)) return false;
      counter_value& reading = chosen.emplace_back(figure_of(summary)).reading;
      if (reading.value && misses_work(*summary.counter, unseen)) {
        reading.quality = quality::saturated;
      }
      return true;
    });
  };
  if (names_.empty()) choose(is_shown_by_default);
  for (const std::string& name : names_) {
    choose([&](const counter_info& counter) { return detail::name_matches(name, counter.name); });
  }
  return chosen;
}

}  // namespace gputap::command
