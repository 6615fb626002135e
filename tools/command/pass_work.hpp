// How the report and the comparison tell of a pass's statistics, in words and in JSON.
#pragma once

#include "json_rows.hpp"
#include "units.hpp"

#include <analysis/pass_work.hpp>

#include <fmt/core.h>

namespace gputap::command {

inline constexpr std::array<std::string_view, detail::statistic::count> statistic_words{
    "vertices", "primitives", "fragments", "compute invocations"};

// "3.1 times the fragments", or "the same work". Empty if the statistics do not tell.
inline std::string work_phrase(const detail::work_change& work) {
  using enum detail::work_trend;
  if (work.trend == unknown) return {};
  if (work.trend == same) return "the same work";
  if (work.trend == less) return "less work";
  const std::size_t at = work.most_grown;
  if (std::isinf(work.ratio(at)))
    return fmt::format("{} {} in place of none", format_quantity(work.now[at]),
                       statistic_words[at]);
  return fmt::format("{}{:.{}f} times the {}", work.trend == partly_more ? "only " : "",
                     work.ratio(at), work.ratio(at) < 10 ? 1 : 0, statistic_words[at]);
}

// Adds `work`, and `statistics` with each count that either side knows, under those two keys.
inline void add_work(json& row, const detail::work_change& work, const char* now_key,
                     const char* usual_key) {
  row["work"] = work.trend == detail::work_trend::unknown ? json() : json(key_of(work.trend));
  json& list = row["statistics"] = json::array();
  for (std::size_t at = 0; at < detail::statistic::count; ++at) {
    if (!work.now[at] && !work.usual[at]) continue;
    json& item = list.emplace_back();
    item["name"] = detail::statistic_names[at];
    item[now_key] = or_null(work.now[at]);
    item[usual_key] = or_null(work.usual[at]);
  }
}

}  // namespace gputap::command
