// What the counters did during a region.
#pragma once

#include <gputap/core/concepts.hpp>
#include <gputap/core/window.hpp>

#include <chrono>

namespace gputap::inline v2 {
namespace detail {
struct measurement_access;
}

// Holds a region's two snapshots, and works values out when asked. Reused for another region on the
// same source, it allocates nothing. Everything is unknown until its region has ended. Once it has,
// any number of threads may read it. Reading never touches the source or blocks; a name is found by
// a linear search.
class measurement {
 public:
  // The value in the counter's unit, if it is exact or estimated. Empty otherwise, never a false
  // zero; `find` says why.
  std::optional<double> operator[](std::string_view name) const {
    const lookup found = locate(name, {});
    if (!found.unique()) return std::nullopt;
    const counter_value value = at(found.index);
    return value.quality == quality::saturated ? std::nullopt : value.value;
  }

  // Everything known of a counter. `device` is needed only where several have that name. Fails when
  // the name is not one enabled counter's.
  result<counter_value> find(std::string_view name, std::string_view device = {}) const {
    const lookup found = locate(name, device);
    if (found.unique()) return at(found.index);
    const std::string operation = detail::concat("look up ", name);
    if (found.ambiguous) {
      return detail::make_error(std::errc::invalid_argument, operation,
                                "several devices have a counter of that name",
                                "Name one of: " + devices_with(name));
    }
    if (layout_ == nullptr) {
      return detail::make_error(std::errc::invalid_argument, operation, "no region has run",
                                "Pass this measurement to a gputap::region first");
    }
    if (const std::string devices = devices_with(name); !devices.empty()) {
      return detail::make_error(std::errc::no_such_device, operation,
                                detail::concat("device ", device, " has no such counter"),
                                "Name one of: " + devices);
    }
    if (const error* const problem = detail::find_problem(layout_->skipped, name)) return *problem;
    if (counters().empty() && !layout_->skipped.empty()) return layout_->skipped.front();
    return detail::no_such_counter(operation, name, counters());
  }

  // For going through everything: `at(i)` is the value of `counters()[i]`.
  std::span<const counter_info> counters() const noexcept {
    return layout_ == nullptr ? std::span<const counter_info>{} : layout_->counters;
  }
  counter_value at(std::size_t index) const {
    if (!complete_ || index >= counters().size()) return {.why_unknown = "the window has no end"};
    return detail::window{counters(), begin_, end_}[index];
  }

  // The time between the two snapshots, on the source's clock.
  std::optional<std::chrono::nanoseconds> elapsed() const noexcept {
    if (!complete_) return std::nullopt;
    return std::chrono::nanoseconds{end_ns_ - begin_ns_};
  }

 private:
  friend class region;
  friend detail::measurement_access;

  struct lookup {
    std::size_t index = 0;
    bool found = false;
    bool ambiguous = false;
    bool unique() const noexcept { return found && !ambiguous; }
  };

  lookup locate(std::string_view name, std::string_view device) const noexcept {
    const std::span<const counter_info> all = counters();
    lookup best;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].internal || all[i].name != name) continue;
      if (!device.empty() && all[i].device != device) continue;
      if (best.found && all[i].device != all[best.index].device) best.ambiguous = true;
      if (!best.found || all[i].precedence < all[best.index].precedence) best.index = i;
      best.found = true;
    }
    return best;
  }

  std::string devices_with(std::string_view name) const {
    std::vector<std::string> devices;
    for (std::size_t i = 0; i < counters().size(); ++i) {
      if (counters()[i].name == name && detail::is_shown(counters(), i)) {
        devices.push_back(counters()[i].device);
      }
    }
    return detail::join(devices, ", ");
  }

  // Allocates before the first read, so that the region does not measure its own page faults.
  [[gnu::cold]] void adopt(const std::shared_ptr<const counter_layout>& layout) {
    layout_ = layout;
    begin_.assign(layout_->counters.size(), {});
    end_.assign(layout_->counters.size(), {});
  }

  template <counter_source Source>
  [[gnu::always_inline]] void begin(Source& source) {
    complete_ = false;
    if (layout_ != source.layout()) adopt(source.layout());
    begin_ns_ = source.snapshot(begin_, {});
  }

  template <counter_source Source>
  [[gnu::always_inline]] void end(Source& source) {
    if (layout_ != source.layout()) return;  // The measurement or the source was replaced.
    end_ns_ = source.snapshot(end_, begin_);
    complete_ = true;
  }

  std::shared_ptr<const counter_layout> layout_;
  std::vector<sample> begin_;
  std::vector<sample> end_;
  std::uint64_t begin_ns_ = 0;
  std::uint64_t end_ns_ = 0;
  bool complete_ = false;
};

// For snapshots that no region took.
struct detail::measurement_access {
  static measurement unknown(counter_layout layout) {
    measurement made;
    made.adopt(std::make_shared<const counter_layout>(std::move(layout)));
    return made;
  }

  static measurement between(counter_layout layout, std::vector<sample> begin,
                             std::vector<sample> end, std::uint64_t begin_ns,
                             std::uint64_t end_ns) {
    measurement made = unknown(std::move(layout));
    made.begin_ = std::move(begin);
    made.end_ = std::move(end);
    made.begin_ns_ = begin_ns;
    made.end_ns_ = end_ns;
    made.complete_ = true;
    return made;
  }
};

}  // namespace gputap::inline v2
