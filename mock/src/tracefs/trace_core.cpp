#include "trace_core.hpp"

#include <gputap/core/text.hpp>

#include "../timeline.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

namespace gputap::inline v2::mock {
namespace internal {
namespace {

constexpr std::size_t first_event_id = 1200;
constexpr std::uint64_t other_clocks_ahead_ns = 3'141'592'653;

// The machine never suspends and its clock is never slewed, so these three agree.
std::uint64_t stamp_of(std::string_view clock, std::uint64_t time_ns) {
  const bool monotonic = clock == "mono" || clock == "mono_raw" || clock == "boot";
  return monotonic ? time_ns : time_ns + other_clocks_ahead_ns;
}

void spoil(std::string& page, page_fault fault) {
  if (fault == page_fault::long_commit) {
    const std::uint64_t commit = 0x3ffffff0;
    std::memcpy(&page[ring::commit_offset], &commit, sizeof commit);
  } else {
    const std::array<std::uint32_t, 2> header{0, 0x7ffffff0};
    std::memcpy(&page[ring::header_size], header.data(), sizeof header);
  }
}

}  // namespace

trace_core::trace_core(machine_state& machine)
    : host{machine}, global{.folder = "/sys/kernel/tracing"} {
  file_node& root = *host.files.add_folder(global.folder);
  if (!mounted()) return;
  if (host.options.tracefs.access == tracefs_access::forbidden) {
    root.status.mode &= ~0077U;
    root.closed = [this] { return !host.allowed.root; };
  }
  add_buffer_files(*this, global);
  file_node& folder = *host.files.add_folder(detail::concat(global.folder, "/instances"));
  folder.mkdir = [this](const std::string& name) { return make_instance(name); };
  folder.rmdir = [this](const std::string& name) { return remove_instance(name); };
}

bool trace_core::mounted() const {
  return host.options.tracefs.access != tracefs_access::unmounted;
}

int trace_core::cpus() const { return std::max(host.options.cpus, 1); }

int trace_core::task_cpu() {
  if (std::exchange(task_cpu_since_ns_, host.time_ns) != host.time_ns) {
    task_cpu_ = (task_cpu_ + 1) % cpus();
  }
  return task_cpu_;
}

int trace_core::make_instance(const std::string& name) {
  auto& made = instances[name];
  made = std::make_unique<trace_buffer>(
      trace_buffer{.folder = detail::concat(global.folder, "/instances/", name)});
  add_buffer_files(*this, *made);
  for (const tracepoint& event : events) add_event_files(*this, *made, event);
  return 0;
}

int trace_core::remove_instance(const std::string& name) {
  const auto found = instances.find(name);
  if (found == instances.end()) return -ENODEV;
  if (found->second->open_files > 0) return -EBUSY;
  host.files.remove(found->second->folder);
  instances.erase(found);
  return 0;
}

std::uint16_t trace_core::add_event(std::string_view system, std::string_view name,
                                    std::string_view format) {
  for (const tracepoint& event : events) {
    if (event.system == system && event.name == name) return event.id;
  }
  events.push_back({static_cast<std::uint16_t>(first_event_id + events.size()), std::string{system},
                    std::string{name}, std::string{format}});
  if (mounted()) add_event_files(*this, global, events.back());
  for (const auto& [title, buffer] : instances) add_event_files(*this, *buffer, events.back());
  return events.back().id;
}

bool trace_core::enabled(std::uint16_t id) const {
  return global.enabled.contains(id) ||
         std::any_of(instances.begin(), instances.end(),
                     [id](const auto& each) { return each.second->enabled.contains(id); });
}

bool trace_core::emit(std::uint16_t id, std::string_view fields, int cpu, int pid) {
  if (id < first_event_id || id >= first_event_id + events.size() || cpu < 0 || cpu >= cpus() ||
      common_size + fields.size() > ring::largest_payload(4096)) {
    return false;
  }
  std::string record(common_size, '\0');
  std::memcpy(record.data(), &id, sizeof id);
  std::memcpy(&record[4], &pid, sizeof pid);
  record.append(fields);
  if (global.enabled.contains(id)) write(global, record, cpu);
  for (const auto& [name, buffer] : instances) {
    if (buffer->enabled.contains(id)) write(*buffer, record, cpu);
  }
  return true;
}

void trace_core::write(trace_buffer& buffer, std::string_view record, int cpu) {
  if (!buffer.on) return;
  ring& pages = buffer.rings.try_emplace(cpu, buffer.page_size).first->second;
  overwritten += pages.write(stamp_of(buffer.clock, host.time_ns), record, buffer.most_pages);
  ++written;
}

std::string trace_core::read_page(trace_buffer& buffer, int cpu) {
  const auto found = buffer.rings.find(cpu);
  std::string page = found == buffer.rings.end() ? std::string{} : found->second.read();
  if (!page.empty() && next_page_fault) {
    spoil(page, *next_page_fault);
    next_page_fault.reset();
  }
  return page;
}

namespace {

template <class Action>
auto on_core(const machine& handle, Action action) {
  machine_state& state = *access::timeline_of(handle)->state;
  const auto lock = state.lock();
  return action(state.trace);
}

}  // namespace
}  // namespace internal

using internal::on_core;

std::vector<std::string> tracefs::instances() const {
  return on_core(machine_, [](auto& core) {
    std::vector<std::string> names;
    names.reserve(core.instances.size());
    for (const auto& each : core.instances) names.push_back(each.first);
    return names;
  });
}

std::uint64_t tracefs::global_buffer_touches() const {
  return on_core(machine_, [](auto& core) { return core.global_touches; });
}

std::uint64_t tracefs::written_events() const {
  return on_core(machine_, [](auto& core) { return core.written; });
}

std::uint64_t tracefs::overwritten_events() const {
  return on_core(machine_, [](auto& core) { return core.overwritten; });
}

void tracefs::corrupt_next_page(page_fault fault) const {
  on_core(machine_, [&](auto& core) { core.next_page_fault = fault; });
}

std::uint16_t tracefs::add_event(std::string_view system, std::string_view name,
                                 std::string_view format) const {
  return on_core(machine_, [&](auto& core) { return core.add_event(system, name, format); });
}

bool tracefs::emit(std::uint16_t id, std::string_view fields, int cpu, int pid) const {
  return on_core(machine_, [&](auto& core) { return core.emit(id, fields, cpu, pid); });
}

}  // namespace gputap::inline v2::mock
