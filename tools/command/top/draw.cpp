// The whole page: a title, the devices, their clients, notes and keys.
#include "draw.hpp"

#include "../layout.hpp"
#include "../units.hpp"

#include <fmt/core.h>

namespace gputap::command::top {
namespace {

void append_lines(page& to, const page& more) { to.insert(to.end(), more.begin(), more.end()); }

line draw_title(const scene& from, bool paused) {
  const record& now = from.now;
  line badges;
  const auto badge = [&](std::string_view text) { badges.add(" ").add(text, style::badge); };
  if (now.simulated) badge(" SIMULATED ");
  if (now.replayed) badge(" REPLAY ");
  if (paused) badge(" PAUSED ");
  line title = line{}.add(" gputap top", style::strong).add(badges);
  if (title.width() > from.width && badges.width() != 0) return badges;
  std::string summary = format_count(now.clients.size(), "client");
  if (now.interval_ns) summary += " over " + format_duration(static_cast<double>(*now.interval_ns));
  if (title.width() + summary.size() + 3 <= from.width) {
    title.add_right(summary, from.width - title.width() - 1, style::faint);
  }
  return title;
}

line draw_keys(const scene& from, const view& shown) {
  const table_options& table = shown.table;
  line keys;
  if (shown.help) return keys.add(" Any key goes back", style::accent);
  if (shown.typing_filter) {
    keys.add(" Filter: ", style::accent).add(table.filter).add("_", style::strong);
    return keys.add("  Enter keeps it, Esc clears it", style::faint);
  }
  const auto add = [&](std::string_view key, const std::string& does, bool changed = false) {
    const line both = line{}
                          .add(" ")
                          .add(key, style::accent)
                          .add(" " + does + " ", changed ? style::note : style::faint);
    if (keys.width() + both.width() <= from.width + 1) keys.add(both);
  };
  add("q", "quit");
  add("?", "help");
  add("/", table.filter.empty() ? "filter" : "filter: " + table.filter, !table.filter.empty());
  add("<>", "sort");
  add("c", table.contexts ? "processes" : "contexts");
  add("a", table.active_only ? "show idle" : "hide idle", table.active_only);
  add("g", "graphs");
  add("space", shown.paused ? "resume" : "pause", shown.paused);
  return keys;
}

page draw_help(const scene& from) {
  page lines;
  for (const std::string& note : notes(from.now))
    append_lines(lines, wrap(note, from.width, style::note));
  lines.emplace_back();
  for (const key_help& one : keys_help) {
    lines.emplace_back().add(" ").add_left(one.keys, 16, style::accent).add(one.does);
  }
  lines.emplace_back();
  const auto explain = [&](std::string_view mark, std::string_view meaning) {
    lines.emplace_back().add(" ").add_left(mark, 16, style::strong).add(meaning);
  };
  explain(unknown_text, "Unknown");
  explain(from.with.at_least, "A lower bound, such as a sum of the processes that you can see");
  explain("~", "An estimate, from samples or only the interval's last moment");
  explain("busy", "The load of the GPU's busiest engine type, such as render");
  explain("throttle", "What holds the GPU clock down: heat, power, current or other");
  explain("vram", "Video memory in use, and how much is available in all");
  explain("queue", "GPU jobs waiting or running, averaged over 1, 10 and 60 s");
  return lines;
}

// The tables of all devices, one under another.
struct tables {
  page lines;
  std::vector<std::size_t> headings;  // For each line, where its columns' titles are.
};

tables draw_tables(const scene& from, const table_options& options) {
  tables all;
  for (const device_record& device : from.now.devices) {
    const std::vector<row> rows = rows_of(from.now, device, options);
    if (rows.empty()) continue;
    if (from.now.devices.size() > 1) {
      all.headings.push_back(all.lines.size());
      all.lines.emplace_back().add(" " + title_of(device), style::accent);
    }
    const std::size_t heading = all.lines.size();
    append_lines(all.lines, draw_table(from, device, rows, options, false));
    all.headings.resize(all.lines.size(), heading);
  }
  if (all.lines.empty() && !from.now.devices.empty()) {
    all.headings.push_back(0);
    all.lines.emplace_back().add(from.now.clients.empty() ? " No client is visible."
                                 : options.filter.empty() ? " No client is active."
                                                          : " No client matches the filter.",
                                 style::faint);
  }
  return all;
}

// The part that is scrolled to, under its titles, and how much more there is.
page visible_part(const tables& all, std::size_t room, view& shown) {
  const std::size_t size = all.lines.size();
  shown.page_height = std::max<std::size_t>(room, 3) - 2;
  shown.scroll = std::min(shown.scroll, size - std::min(size, room));
  if (size <= room) return all.lines;
  const auto first = all.lines.begin() + static_cast<std::ptrdiff_t>(shown.scroll);
  page part(first, first + static_cast<std::ptrdiff_t>(room));
  if (room >= 2) part.front() = all.lines[all.headings[shown.scroll]];
  if (const std::size_t below = size - shown.scroll - room; below != 0 && room >= 4) {
    part.back() = line{}.add(fmt::format(" {} more below", below + 1), style::faint);
  }
  return part;
}

// In the most detail that fits.
page draw_devices(const scene& from, std::size_t room, bool graphs) {
  page lines;
  for (const panel_size size :
       {panel_size::graphs, panel_size::meters, panel_size::figures, panel_size::one_line}) {
    if (!graphs && size > panel_size::figures) continue;
    lines.clear();
    for (const device_record& device : from.now.devices) {
      append_lines(lines, draw_device(from, device, size));
    }
    if (lines.size() <= room) break;
  }
  lines.resize(std::min(lines.size(), room));
  return lines;
}

// A note that is long, or for which there is no room, gets one line. The help has it whole.
page draw_notes(const scene& from, std::size_t room) {
  constexpr std::string_view more = " ? for more";
  page lines;
  const std::vector<std::string> all = notes(from.now);
  for (std::size_t i = 0; i < all.size() && lines.size() < room; ++i) {
    const page whole = wrap(all[i], from.width, style::note);
    const bool fits = lines.size() + whole.size() + (all.size() - i - 1) <= room;
    if (whole.size() == 1 || (fits && (whole.size() == 2 || from.now.devices.empty()))) {
      append_lines(lines, whole);
    } else {
      lines.emplace_back()
          .add_left(" " + all[i], from.width - std::min(from.width, more.size()), style::note)
          .add(more, style::faint);
    }
  }
  return lines;
}

page draw_body(const scene& from, std::size_t height, view& shown) {
  if (from.now.devices.empty()) {
    page lines(height > 4 ? 1 : 0);
    append_lines(lines, draw_notes(from, height - lines.size()));
    return lines;
  }
  const page said = draw_notes(from, height / 4);
  const std::size_t room = height - said.size();
  const tables all = draw_tables(from, shown.table);
  const std::size_t for_tables = std::min(all.lines.size(), (room + 1) / 2);
  page lines = draw_devices(from, room - for_tables, shown.graphs);
  if (lines.size() + all.lines.size() < room) lines.emplace_back();
  append_lines(lines, visible_part(all, room - lines.size(), shown));
  lines.resize(room);
  append_lines(lines, said);
  return lines;
}

}  // namespace

page draw_screen(const scene& from, std::size_t height, view& shown) {
  if (height == 0) return {};
  const bool has_keys = height >= 6 || (shown.typing_filter && height >= 2);
  const std::size_t body = height - (has_keys ? 2 : 1);
  page lines{draw_title(from, shown.paused)};
  append_lines(lines, shown.help ? draw_help(from) : draw_body(from, body, shown));
  lines.resize(1 + body);
  if (has_keys) lines.push_back(draw_keys(from, shown));
  for (line& one : lines) one.cut_to(from.width);
  return lines;
}

std::string to_text(const record& now, const table_options& options) {
  const history none;
  const scene from{now, none, ascii_glyphs, page_width};
  page lines{draw_title(from, false)};
  for (const device_record& device : now.devices) {
    append_lines(lines, draw_device(from, device, panel_size::figures));
    const std::vector<row> rows = rows_of(now, device, options);
    if (!rows.empty()) append_lines(lines, draw_table(from, device, rows, options, true));
  }
  for (const std::string& note : notes(now))
    append_lines(lines, wrap(note, from.width, style::note));
  std::string text;
  for (const line& one : lines) text += one.text() + '\n';
  return text;
}

}  // namespace gputap::command::top
