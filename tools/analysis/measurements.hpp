// The measurements that were recorded on scopes, for each name of scope and each counter.
#pragma once

#include <gputap/analysis/value_range.hpp>
#include <gputap/capture/contents.hpp>

#include <map>
#include <tuple>

namespace gputap::inline v2::detail {

struct measurement_summary {
  std::uint32_t scope = 0;  // Its name.
  const counter_info* counter = nullptr;
  std::uint64_t count = 0;
  std::uint64_t unknown = 0;                           // Of those.
  value_range values{};                                // Of the others.
  gputap::quality quality = gputap::quality::unknown;  // The worst of `values`.

  // Only totals add up, and only when none is missing.
  std::optional<double> sum() const {
    return counter->kind == counter_kind::total && unknown == 0 ? values.sum() : std::nullopt;
  }
};

class measurement_summarizer {
 public:
  explicit measurement_summarizer(const capture_info& info)
      : info_{info}, columns_of_set_(info.counter_sets.size()) {}

  void add(std::uint32_t scope, std::span<const captured_value> values) {
    if (values.empty()) return;
    std::map<std::size_t, measurement_summary>& rows = rows_[scope];
    for (const captured_value& one : values) {
      const std::optional<std::size_t> column = columns_of(one.set)[one.counter];
      if (!column) continue;
      measurement_summary& row = rows[*column];
      if (row.count++ == 0) {
        row.scope = scope;
        row.counter = &info_.counter_sets[one.set][one.counter];
      }
      if (!one.value.value) {
        ++row.unknown;
        continue;
      }
      row.values.add(*one.value.value);
      const bool first = row.quality == quality::unknown;
      row.quality = first ? one.value.quality : std::max(row.quality, one.value.quality);
    }
  }

  // A scope's rows are together, in the order that the sources list their counters.
  std::vector<measurement_summary> finish() const {
    std::vector<measurement_summary> out;
    for (const auto& [scope, rows] : rows_) {
      for (const auto& [column, row] : rows) out.push_back(row);
    }
    return out;
  }

 private:
  using counter_key =
      std::tuple<std::string_view, std::string_view, std::string_view, counter_kind>;

  // One counter has one column, though each thread may have read it from a source of its own.
  const std::vector<std::optional<std::size_t>>& columns_of(std::uint32_t set) {
    const std::vector<counter_info>& counters = info_.counter_sets[set];
    std::vector<std::optional<std::size_t>>& columns = columns_of_set_[set];
    for (std::size_t i = columns.size(); i < counters.size(); ++i) {
      columns.emplace_back();
      if (!is_shown(counters, i)) continue;
      const counter_info& counter = counters[i];
      const counter_key key{counter.device, counter.name, counter.unit, counter.kind};
      columns.back() = columns_.try_emplace(key, columns_.size()).first->second;
    }
    return columns;
  }

  const capture_info& info_;
  std::map<counter_key, std::size_t> columns_;
  std::vector<std::vector<std::optional<std::size_t>>> columns_of_set_;
  std::map<std::uint32_t, std::map<std::size_t, measurement_summary>> rows_;  // Then by column.
};

}  // namespace gputap::inline v2::detail
