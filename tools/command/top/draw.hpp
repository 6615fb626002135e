// Lays a record out as lines.
#pragma once

#include "view.hpp"
#include "widgets.hpp"

namespace gputap::command::top {

// What every part of a page is drawn from.
struct scene {
  const record& now;
  const history& past;
  const glyphs& with;
  std::size_t width;
};

// Exactly `height` lines, none wider than the scene. The less room, the less detail.
page draw_screen(const scene& from, std::size_t height, view& shown);

// A whole record, with nothing cut or left out.
std::string to_text(const record& now, const table_options& options);

// The parts.

enum class panel_size { one_line, figures, meters, graphs };
page draw_device(const scene& from, const device_record& device, panel_size size);

// A heading, and a line for each row. With `whole`, it is as wide as it needs to be.
page draw_table(const scene& from, const device_record& device, std::span<const row> rows,
                const table_options& options, bool whole);

std::string title_of(const device_record& device);

}  // namespace gputap::command::top
