// A device's header: meters and figures on the left, and their history on the right.
#include "../units.hpp"
#include "draw.hpp"

#include <fmt/core.h>

namespace gputap::command::top {
namespace {

constexpr std::size_t label_width = 14;
constexpr std::size_t share_width = 9;
constexpr std::size_t axis_width = 7;
constexpr std::size_t shortest_graph = 5;

struct gauge {
  std::string_view label;
  std::string text;
  bool known;
  const series& past;
  double top = 0;  // Of its graph, unless a value is higher.
};

std::string queue_text(const record& now, const device_record& device) {
  if (const auto& depth = device.queue_depth) {
    return fmt::format("{:.2f} {:.2f} {:.2f}", (*depth)[0], (*depth)[1], (*depth)[2]);
  }
  return now.traces_jobs || now.replayed ? unknown_text : "- (see --jobs)";
}

std::string throttle_text(const device_record& device) {
  const std::optional<std::vector<std::string>> limits = device.limits();
  if (!limits) return unknown_text;
  return limits->empty() ? std::string{detail::no_throttle} : detail::join(*limits, ", ");
}

std::vector<gauge> gauges_of(const scene& from, const device_record& device) {
  const device_history& past = from.past.of(device);
  const auto of = [&](std::string_view label, const figure& amount, std::string_view unit,
                      const series& values) {
    return gauge{label, quantity_text(amount, unit, from.with), amount.value.has_value(), values};
  };
  std::vector<gauge> all{of("frequency", device.frequency_hz, "Hz", past.frequency)};
  if (device.has_throttles) {
    all.push_back(
        {"throttle", throttle_text(device), device.limits().has_value(), past.throttle, 1});
  }
  all.push_back(of("power", device.power_w, "W", past.power));
  all.push_back(of("memory", device.memory_bytes, "bytes", past.memory));
  if (device.has_budget) {
    gauge& video =
        all.emplace_back(of("vram", device.video_memory_bytes, "bytes", past.video_memory));
    video.text += " of " + quantity_text(device.memory_budget_bytes, "bytes", from.with);
    video.top = device.memory_budget_bytes.value.value_or(0);
  }
  all.push_back(
      {"queue", queue_text(from.now, device), device.queue_depth.has_value(), past.queue_depth});
  return all;
}

line rule(const scene& from, const device_record& device) {
  line drawn;
  drawn.add(from.with.rule, style::faint).add(" " + title_of(device) + " ", style::accent);
  while (drawn.width() < from.width) drawn.add(from.with.rule, style::faint);
  return drawn;
}

// Starts another line where a figure would not fit.
void add_figure(page& lines, std::size_t width, std::string_view label, const std::string& text) {
  const line both = line{}.add(" ").add(label, style::faint).add(" " + text);
  if (lines.back().width() != 0) {
    if (lines.back().width() + 1 + both.width() > width) {
      lines.emplace_back();
    } else {
      lines.back().add(" ");
    }
  }
  lines.back().add(both);
}

page draw_figures(const scene& from, const device_record& device, line start, bool engines) {
  page lines{std::move(start)};
  add_figure(lines, from.width, "busy", share_text(device.busy, from.with));
  for (const gauge& one : gauges_of(from, device)) {
    add_figure(lines, from.width, one.label, one.text);
  }
  if (!engines || device.engines.empty()) return lines;
  lines.emplace_back();
  for (const engine_figure& engine : device.engines) {
    add_figure(lines, from.width, engine.name, share_text(engine.busy, from.with));
  }
  return lines;
}

page draw_meters(const scene& from, const device_record& device, std::size_t width) {
  page lines;
  const auto add = [&](std::string_view label, const figure& share, style look) {
    lines.emplace_back()
        .add(" ")
        .add_left(label, label_width - 1, look)
        .add(" ")
        .add(meter(share.value, width - 1 - label_width - share_width, from.with))
        .add_right(share_text(share, from.with), share_width,
                   share.value > 0.0 ? look : style::faint);
  };
  add("busy", device.busy, style::strong);
  for (const engine_figure& engine : device.engines) add(engine.name, engine.busy, style::plain);
  return lines;
}

page draw_graphs(const scene& from, const device_record& device) {
  const std::size_t left = std::clamp<std::size_t>(from.width * 2 / 5, 34, 52);
  const std::size_t right = from.width - left - axis_width - 1;
  page lines = draw_meters(from, device, left);
  lines.resize(std::max(lines.size(), shortest_graph));
  const page busy = graph(from.past.of(device).busy, right, lines.size(), from.with);
  const auto add_axis = [&](line& to, std::string_view label) -> line& {
    return to.pad_to(left)
        .add_right(label, axis_width - 1, style::faint)
        .add(from.with.axis, style::faint);
  };
  for (std::size_t i = 0; i < lines.size(); ++i) {
    add_axis(lines[i], i == 0 ? "100%" : i + 1 == lines.size() ? "0%" : "").add(busy[i]);
  }
  for (const gauge& one : gauges_of(from, device)) {
    line& drawn = lines.emplace_back().add(" ").add_left(one.label, 10);
    drawn.add_right(one.text, left - drawn.width(), one.known ? style::strong : style::faint);
    add_axis(drawn, "").add(sparkline(one.past, one.top, right, style::accent, from.with));
  }
  return lines;
}

}  // namespace

std::string title_of(const device_record& device) {
  const std::string& kind = device.product.empty() ? device.driver : device.product;
  if (kind.empty() && device.name.empty()) return "(unknown device)";
  return detail::concat(kind, kind.empty() || device.name.empty() ? "" : " ", device.name);
}

page draw_device(const scene& from, const device_record& device, panel_size size) {
  if (size == panel_size::one_line) {
    const std::string name =
        from.width < 60 && !device.driver.empty() ? device.driver : title_of(device);
    return {draw_figures(from, device, line{}.add(" " + name, style::accent), false).front()};
  }
  page lines{rule(from, device)};
  const auto append = [&](const page& more) {
    lines.insert(lines.end(), more.begin(), more.end());
  };
  if (size == panel_size::graphs && from.width >= 60) {
    append(draw_graphs(from, device));
  } else if (size != panel_size::figures && from.width >= 30) {
    append(draw_meters(from, device, from.width - 1));
    lines.emplace_back();
    for (const gauge& one : gauges_of(from, device)) {
      add_figure(lines, from.width, one.label, one.text);
    }
  } else {
    append(draw_figures(from, device, {}, true));
  }
  return lines;
}

}  // namespace gputap::command::top
