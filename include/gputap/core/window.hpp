// What a counter did between two snapshots. Regions and capture analysis share this arithmetic.
#pragma once

#include <gputap/core/clock.hpp>
#include <gputap/core/counter.hpp>

#include <algorithm>
#include <optional>
#include <span>

namespace gputap::inline v2 {

// Every figure is in the counter's unit. Members are only ever appended.
struct counter_value {
  std::optional<double> value{};  // Empty when unknown; a lower bound when saturated.
  gputap::quality quality = gputap::quality::unknown;
  double resolution = 0;          // Of `value`, for this window.
  std::optional<double> begin{};  // Gauges: the level at the start.
  std::optional<double> peak{};   // Gauges whose source sees every change.
  std::string_view why_unknown{};
};

namespace detail {

// A sampled counter says nothing about a window of fewer samples than this.
inline constexpr std::uint64_t fewest_timer_samples = 4;

// Two snapshots of the same counters.
struct window {
  std::span<const counter_info> counters;
  std::span<const sample> begin;
  std::span<const sample> end;

  counter_value operator[](std::size_t index) const {
    switch (counters[index].kind) {
      case counter_kind::total: return total(index);
      case counter_kind::gauge: return gauge(index);
      case counter_kind::ratio: return ratio(counters[index]);
    }
    return unknown("this version does not know the counter's kind");
  }

 private:
  static constexpr std::string_view too_few_samples =
      "the window spans too few of the counter's samples";

  static counter_value unknown(std::string_view why) { return {.why_unknown = why}; }

  std::uint64_t elapsed_ns(std::size_t index) const {
    return end[index].time_ns - std::min(begin[index].time_ns, end[index].time_ns);
  }

  counter_value total(std::size_t index) const {
    const counter_info& info = counters[index];
    const sample& from = begin[index];
    const sample& to = end[index];
    if (!from.known || !to.known) return unknown("the source gave no reading");
    if (from.gaps != to.gaps || to.value < from.value) return unknown("counts were lost");
    const bool sampled = info.counting == counter_class::timer_sampled;
    if (elapsed_ns(index) / fewest_timer_samples < info.sample_period_ns) {
      return unknown(too_few_samples);
    }
    const double value = static_cast<double>(to.value - from.value) * info.scale;
    quality trust = quality::exact;
    if (sampled || from.estimates != to.estimates) trust = quality::estimated;
    if (from.saturations != to.saturations) trust = quality::saturated;
    double resolution = info.resolution;
    if (info.sample_period_ns != 0) {  // The window may catch one sample more or less.
      resolution += (value + info.resolution) * static_cast<double>(info.sample_period_ns) /
                    static_cast<double>(elapsed_ns(index) - info.sample_period_ns);
    }
    return {.value = value, .quality = trust, .resolution = resolution};
  }

  counter_value gauge(std::size_t index) const {
    const counter_info& info = counters[index];
    const sample& from = begin[index];
    const sample& to = end[index];
    const auto scaled = [&](std::uint64_t raw) { return static_cast<double>(raw) * info.scale; };
    counter_value out = unknown("the source gave no reading");
    if (to.known) {
      out = {.value = scaled(to.value), .quality = quality::exact, .resolution = info.resolution};
      if (info.counting == counter_class::timer_sampled || from.estimates != to.estimates) {
        out.quality = quality::estimated;
      }
      if (from.saturations != to.saturations) out.quality = quality::saturated;
    }
    if (from.known) out.begin = scaled(from.value);
    if (from.known && to.known && to.peak_known && from.gaps == to.gaps) {
      out.peak = scaled(std::max({from.value, to.value, to.peak}));
    }
    return out;
  }

  counter_value sum(std::span<const std::uint32_t> inputs) const {
    counter_value out{.quality = quality::exact};
    double value = 0;
    for (const std::uint32_t input : inputs) {
      if (input >= counters.size()) return unknown("an input of the ratio is not enabled");
      const counter_value part = total(input);
      if (!part.value) return part;
      value += *part.value;
      out.resolution += part.resolution;
      out.quality = std::max(out.quality, part.quality);
    }
    out.value = value;
    return out;
  }

  // A timer may run for only part of a window, such as the time awake. A ratio over that time rests
  // on the samples taken in it. 0 for any other ratio.
  double timer_period_within_divisor(const ratio_term& term) const {
    const counter_info& top = counters[term.numerators[0]];
    const bool over_part =
        !term.denominators.empty() && counters[term.denominators[0]].unit == "ns";
    return over_part && top.counting == counter_class::timer_sampled
               ? static_cast<double>(top.sample_period_ns)
               : 0;
  }

  counter_value term_value(const ratio_term& term) const {
    if (term.numerators.empty()) return unknown("the ratio has no inputs");
    const counter_value top = sum(term.numerators);
    if (!top.value) return top;
    counter_value bottom = sum(term.denominators);
    if (term.denominators.empty()) {
      bottom.value = static_cast<double>(elapsed_ns(term.numerators[0])) / ns_per_second;
    }
    if (!bottom.value) return bottom;
    if (bottom.quality == quality::saturated) return unknown("the ratio's divisor saturated");
    if (*bottom.value <= bottom.resolution) return unknown("there is too little to divide by");
    const double quotient = *top.value / *bottom.value;
    double spread =
        (top.resolution + quotient * bottom.resolution) / (*bottom.value - bottom.resolution);
    quality trust = std::max(top.quality, bottom.quality);
    if (const double period_ns = timer_period_within_divisor(term); period_ns != 0) {
      if (*bottom.value < fewest_timer_samples * period_ns) return unknown(too_few_samples);
      spread += (quotient + spread) * period_ns / (*bottom.value - period_ns);
      // The timer starts afresh after each stop, and loses what it had counted of a period. Nothing
      // tells how often that happened.
      const auto whole_ns = static_cast<double>(elapsed_ns(term.denominators[0]));
      if (*bottom.value < whole_ns - period_ns) trust = quality::saturated;
    }
    return {.value = quotient * term.scale, .quality = trust, .resolution = spread * term.scale};
  }

  counter_value ratio(const counter_info& info) const {
    if (info.terms.empty()) return unknown("the ratio has no inputs");
    counter_value out{.quality = quality::exact};
    double largest = 0;
    for (const ratio_term& term : info.terms) {
      const counter_value part = term_value(term);
      if (!part.value) return part;
      largest = std::max(largest, *part.value);
      out.resolution = std::max(out.resolution, part.resolution);
      out.quality = std::max(out.quality, part.quality);
    }
    // Coarse counts over a short window give a quotient that is mostly rounding, even a false 0.
    if (out.resolution > std::max(info.coarsest, largest / 2)) {
      return unknown("the window is too short for the counter's resolution");
    }
    out.value = std::min(largest, info.maximum);
    return out;
  }
};

// Whether a report shows the counter: it is not internal, and no other provider of its key wins.
inline bool is_shown(std::span<const counter_info> counters, std::size_t index) {
  const counter_info& mine = counters[index];
  if (mine.internal) return false;
  for (std::size_t i = 0; i < counters.size(); ++i) {
    const counter_info& other = counters[i];
    if (other.internal || other.name != mine.name || other.device != mine.device) continue;
    if (other.precedence < mine.precedence || (other.precedence == mine.precedence && i < index)) {
      return false;
    }
  }
  return true;
}

}  // namespace detail
}  // namespace gputap::inline v2
