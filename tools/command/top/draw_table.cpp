// One device's clients, with as many columns as fit.
#include "../units.hpp"
#include "draw.hpp"

namespace gputap::command::top {
namespace {

constexpr std::size_t shortest_name = 10;
constexpr std::size_t longest_name = 40;
constexpr std::size_t longest_title = 14;
constexpr std::size_t shortest_history = 8;

struct cell {
  std::string text;
  style look = style::plain;
};

struct column {
  std::string title;
  std::string sort_key;
  double worth;  // The lowest is dropped first when there is no room.
  std::size_t width;
  std::vector<cell> cells{};

  bool is_name() const { return sort_key == "name"; }
};

cell number(const auto& value, style look = style::plain) {
  return value ? cell{std::to_string(*value), look} : cell{unknown_text, style::faint};
}

cell name_of(const row& one, bool contexts) {
  if (one.name.empty()) return {"(unknown)", style::faint};
  const std::string& own = one.clients[0]->name;
  return {contexts && !own.empty() ? detail::concat(one.name, " [", own, "]") : one.name,
          one.busy.value > 0.0 ? style::strong : style::plain};
}

std::vector<column> columns_of(const device_record& device, std::span<const row> rows,
                               const table_options& options, const glyphs& with, bool whole) {
  std::vector<column> columns;
  const auto add = [&](std::string title, const std::string& key, double worth, std::size_t width,
                       const auto& cell_of) {
    if (!whole) title = line{}.add_left(title, longest_title).text();
    // There is always room for the arrow, so that sorting moves no column.
    width = std::max(width, line{}.add(title).width() + 1);
    if (key == options.sort) {
      if (!whole) title += options.descends() ? with.descending : with.ascending;
      worth = std::max(worth, 8.0);
    }
    column& added = columns.emplace_back(column{std::move(title), key, worth, width});
    for (const row& one : rows) {
      added.cells.push_back(cell_of(one));
      added.width = std::max(added.width, line{}.add(added.cells.back().text).width());
    }
  };
  const auto share = [&](const figure& busy) {
    return cell{share_text(busy, with), style_of_share(busy.value)};
  };
  add("PID", "pid", 6, 6, [](const row& one) { return number(one.pid); });
  add("NAME", "name", 9, 14, [&](const row& one) { return name_of(one, options.contexts); });
  if (options.contexts) {
    add("CLIENT", "", 6.5, 0, [](const row& one) { return number(one.clients[0]->id); });
  } else {
    add("CTX", "", 0.5, 0,
        [](const row& one) { return number(std::optional{one.clients.size()}, style::faint); });
  }
  add("MEMORY", "memory", 5, 9, [&](const row& one) {
    return cell{quantity_text(one.memory_bytes, "bytes", with),
                one.memory_bytes.value ? style::plain : style::faint};
  });
  add("BUSY", "busy", 7, 6, [&](const row& one) { return share(one.busy); });
  for (std::size_t i = 0; i < device.engines.size(); ++i) {
    const engine_figure& engine = device.engines[i];
    add(engine.name, engine.name, engine.busy.value > 0.0 ? 1 : 0, 6,
        [&](const row& one) { return share(one.engines[i]); });
  }
  return columns;
}

std::size_t width_of(const std::vector<column>& columns) {
  std::size_t width = 0;
  for (const column& one : columns) width += 1 + one.width;
  return width;
}

// Drops columns until the rest fit beside a short name, and gives the name what is left.
void fit(std::vector<column>& columns, std::size_t width) {
  const auto name = [&] { return std::ranges::find_if(columns, &column::is_name); };
  const std::size_t wanted = std::min(std::exchange(name()->width, shortest_name), longest_name);
  while (columns.size() > 2 && width_of(columns) > width) {
    columns.erase(std::min_element(columns.rbegin(), columns.rend(),
                                   [](auto& a, auto& b) { return a.worth < b.worth; })
                      .base() -
                  1);
  }
  name()->width = 0;
  name()->width = std::clamp<std::size_t>(width - std::min(width, width_of(columns)), 1, wanted);
}

void add_cell(line& to, const column& in, const cell& one) {
  if (in.is_name()) {
    to.add_left(one.text, in.width, one.look);
  } else {
    to.add_right(one.text, in.width, one.look);
  }
}

}  // namespace

page draw_table(const scene& from, const device_record& device, std::span<const row> rows,
                const table_options& options, bool whole) {
  std::vector<column> columns = columns_of(device, rows, options, from.with, whole);
  if (!whole) fit(columns, from.width);
  page lines(1 + rows.size());
  for (const column& one : columns) {
    const style look = one.sort_key == options.sort ? style::sorted_heading : style::heading;
    add_cell(lines[0].add(" ", style::heading), one, {one.title, look});
    for (std::size_t i = 0; i < rows.size(); ++i)
      add_cell(lines[i + 1].add(" "), one, one.cells[i]);
  }
  if (whole) return lines;
  if (lines[0].width() + 3 + shortest_history <= from.width) {
    const std::size_t room = from.width - lines[0].width() - 3;
    lines[0].add("  HISTORY", style::heading);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      lines[i + 1].add("  ").add(sparkline(from.past.of(rows[i]), 1, room, style::low, from.with));
    }
  }
  lines[0].pad_to(from.width, style::heading);
  return lines;
}

}  // namespace gputap::command::top
