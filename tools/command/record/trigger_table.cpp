#include "trigger_table.hpp"

#include "../units.hpp"

#include <gputap/core/text.hpp>

namespace gputap::command {

std::vector<process_trigger> list_triggers(const std::vector<process_log>& logs,
                                           const std::vector<process_capture>& captures) {
  std::map<std::tuple<std::int32_t, trigger_kind, std::uint64_t, std::uint64_t>, std::string> paths;
  for (const process_capture& capture : captures) {
    for (const captured_trigger& saved : capture.info.triggers) {
      paths[{capture.info.pid, saved.kind, saved.frame, saved.time_ns}] = capture.path;
    }
  }
  std::vector<process_trigger> all;
  for (const process_log& log : logs) {
    for (const captured_trigger& fired : log.info.triggers) {
      const std::string& path = paths[{log.info.pid, fired.kind, fired.frame, fired.time_ns}];
      all.push_back({{fired, path}, log.info.process, log.info.pid});
    }
  }
  std::ranges::sort(all, {}, &process_trigger::time_ns);
  return all;
}

std::vector<std::string> lines_about(const std::vector<process_trigger>& triggers) {
  constexpr std::size_t most_lines = 30;
  if (triggers.empty()) return {};
  const auto unsaved =
      static_cast<std::size_t>(std::ranges::count(triggers, "", &process_trigger::capture));
  std::vector<process_trigger> shown = triggers;
  std::ranges::sort(shown, std::greater{}, detail::severity_of);
  shown.resize(std::min(shown.size(), most_lines));
  std::ranges::sort(shown, {}, &process_trigger::time_ns);

  std::vector<std::string> lines{detail::concat(
      format_count(triggers.size(), "trigger"), ", ", format_count(triggers.size() - unsaved),
      " saved", shown.size() == triggers.size() ? ":" : ". These are the worst; --json has all:")};
  for (const process_trigger& one : shown) {
    lines.push_back(
        detail::concat("  ", describe(one), ": ", one.capture.empty() ? "not saved" : one.capture));
  }
  return lines;
}

}  // namespace gputap::command
