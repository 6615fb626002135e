// The page's tables. A cell is its text, or else its text and the number that it is sorted by.
#include "page.hpp"
#include "text_section.hpp"

namespace gputap::command {
namespace {

json count_cell(std::uint64_t count, std::string_view sign = {}) {
  return json::array({detail::concat(sign, format_count(count)), count});
}

json time_cell(std::optional<double> ns, std::string_view sign = {}) {
  return json::array({detail::concat(ns ? sign : "", format_duration(ns)), or_null(ns)});
}

void add_time_cells(json& row, const std::optional<duration_spread>& times,
                    std::string_view sign = {}) {
  row.push_back(time_cell(times ? std::optional{times->mean_ns} : std::nullopt, sign));
  for (const auto field :
       {&duration_spread::p50_ns, &duration_spread::p99_ns, &duration_spread::max_ns}) {
    row.push_back(time_cell(times ? std::optional<double>{(*times).*field} : std::nullopt, sign));
  }
}

template <class Item, class ToRow>
void add_table(json& tables, const char* title, const std::vector<const char*>& columns,
               const std::vector<Item>& items, ToRow to_row) {
  constexpr std::size_t most = 5000;
  if (items.empty()) return;
  json& added = tables.emplace_back();
  added["title"] = title;
  added["columns"] = columns;
  for (const Item& item : std::span{items}.first(std::min(items.size(), most)))
    added["rows"].push_back(to_row(item));
  added["leftOut"] = items.size() - std::min(items.size(), most);
}

json scope_cells(const findings& found, const detail::scope_summary& scope) {
  const detail::capture_summary& summary = found.diagnosis.summary;
  std::optional<double> per_frame;
  if (scope.total_ns && summary.frames.count != 0 &&
      detail::count_lost(summary.losses, lost_item::frame) == 0) {
    per_frame = static_cast<double>(*scope.total_ns) / static_cast<double>(summary.frames.count);
  }
  json row =
      json::array({page_text(found.info.names[scope.name]), count_cell(scope.count),
                   time_cell(scope.total_ns), time_cell(scope.self_ns), time_cell(per_frame)});
  add_time_cells(row, scope.times);
  return row;
}

json pass_cells(const findings& found, const detail::gpu_pass_summary& pass) {
  const bool lacks_some =
      detail::count_lost(found.diagnosis.summary.losses, lost_item::gpu_span) != 0 ||
      std::ranges::any_of(pass.why_unknown,
                          [](const auto& why) { return why.first != gpu_span_failure::never_ran; });
  json row = json::array(
      {page_text(found.info.names[pass.name]) + (pass.whole_frame ? " (with any idle time)" : ""),
       page_text(found.info.names[pass.queue]), count_cell(pass.count), count_cell(pass.unknown),
       time_cell(pass.total_ns, lacks_some ? ">=" : "")});
  add_time_cells(row, pass.times);
  return row;
}

json engine_cells(const findings& found, const detail::engine_summary& one) {
  const char* const at_least = found.diagnosis.summary.job_gaps != 0 ? ">=" : "";
  const char* const about = one.estimated != 0 ? "~" : "";
  json row =
      json::array({page_text(one.device.empty() ? one.engine : one.engine + ", " + one.device),
                   count_cell(one.count, at_least), count_cell(one.own, at_least),
                   time_cell(static_cast<double>(one.busy_ns), detail::concat(at_least, about))});
  add_time_cells(row, one.spans, about);
  return row;
}

}  // namespace

json page_tables(const findings& found) {
  const detail::capture_summary& summary = found.diagnosis.summary;
  json tables = json::array();
  add_table(tables, "Scopes",
            {"name", "count", "total", "self", "per frame", "mean", "p50", "p99", "max"},
            summary.scopes, [&](const auto& scope) { return scope_cells(found, scope); });
  add_table(tables, "GPU passes",
            {"name", "queue", "count", "unknown", "total", "mean", "p50", "p99", "max"},
            summary.gpu_passes, [&](const auto& pass) { return pass_cells(found, pass); });
  add_table(tables, "GPU jobs", {"engine", "count", "own", "busy", "mean", "p50", "p99", "max"},
            summary.engines, [&](const auto& engine) { return engine_cells(found, engine); });
  add_table(tables, "Losses", {"item", "count", "cause", "remedy"}, summary.losses,
            [](const loss& one) {
              return json::array({to_string(one.item), count_cell(one.count), to_string(one.cause),
                                  detail::remedy_for(one.cause)});
            });
  add_table(
      tables, "Problems", {"operation", "cause", "remedy"}, found.info.problems,
      [](const error& one) {
        return json::array({page_text(one.operation), page_text(one.cause), page_text(one.remedy)});
      });
  return tables;
}

}  // namespace gputap::command
