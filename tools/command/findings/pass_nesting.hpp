// Which of one frame's passes lie inside which.
#pragma once

#include <analysis/verdict/pass_evidence.hpp>

#include <numeric>

namespace gputap::command {

// For each pass, the position of the label or span that is directly around it, if there is one. No
// pass is inside a wrapper, since the wrappers of several submits share one name.
inline std::vector<std::optional<std::size_t>> parents_of(std::span<const detail::pass_share> all) {
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return detail::pass_sum::is_earlier(all[a], all[b]);
  });
  std::map<std::uint32_t, std::size_t> labels;  // By name.
  for (const std::size_t at : order) {
    if (all[at].is_group) labels[all[at].name] = at;
  }

  std::vector<std::optional<std::size_t>> parents(all.size());
  std::vector<std::size_t> open;  // The app's own spans, which nest by their times.
  for (const std::size_t at : order) {
    const detail::pass_share& pass = all[at];
    if (pass.is_wrapper) continue;
    while (!open.empty() && !all[open.back()].holds(pass)) open.pop_back();
    const auto label = labels.find(pass.parent);
    if (label != labels.end() && all[label->second].level < pass.level) {
      parents[at] = label->second;
    } else if (!open.empty()) {
      parents[at] = open.back();
    }
    if (!pass.is_found()) open.push_back(at);
  }
  return parents;
}

struct nested_row {
  std::size_t at = 0;
  std::size_t depth = 0;
};

// The first `count` positions, each followed by those inside it, and otherwise in their order.
inline std::vector<nested_row> nested_rows(std::span<const std::optional<std::size_t>> parents,
                                           std::size_t count) {
  std::vector<std::vector<std::size_t>> inside(count);
  std::vector<nested_row> waiting;
  for (std::size_t at = count; at-- != 0;) {
    const std::size_t parent = at < parents.size() ? parents[at].value_or(count) : count;
    if (parent < count) {
      inside[parent].push_back(at);
    } else {
      waiting.push_back({at, 0});
    }
  }
  std::vector<nested_row> rows;
  while (!waiting.empty()) {
    const nested_row row = rows.emplace_back(waiting.back());
    waiting.pop_back();
    for (const std::size_t at : inside[row.at]) waiting.push_back({at, row.depth + 1});
  }
  return rows;
}

}  // namespace gputap::command
