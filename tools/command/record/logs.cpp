#include "logs.hpp"

#include <gputap/capture/reader.hpp>
#include <gputap/capture/session_log.hpp>

namespace gputap::command {
namespace {

struct log_visitor : capture_visitor {
  using detail_records = detail::record_list<detail::settled_triggers, detail::recording_failure>;

  void settled(const detail::settled_triggers& record) { log.settled = record.count; }
  void failed(const error& failure) { log.failures.push_back(failure); }

  process_log log;
};

}  // namespace

std::vector<process_log> read_logs(const std::vector<std::filesystem::path>& paths) {
  std::vector<process_log> logs;
  for (const std::filesystem::path& path : paths) {
    const result<capture> opened = capture::open(path);
    if (!opened) continue;
    log_visitor visitor{{}, {opened->info()}};
    if (opened->visit(visitor)) logs.push_back(std::move(visitor.log));
  }
  std::ranges::sort(logs, {}, [](const process_log& log) { return log.info.started_unix_ns; });
  return logs;
}

}  // namespace gputap::command
