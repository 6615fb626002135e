// The machine's tracepoints and trace buffers, and their files under /sys/kernel/tracing.
#pragma once

#include <gputap/mock/tracefs.hpp>

#include "ring.hpp"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2::mock::internal {

struct machine_state;

struct tracepoint {
  std::uint16_t id = 0;
  std::string system;
  std::string name;
  std::string format;  // After the common fields.
};

// The global buffer, or an instance.
struct trace_buffer {
  std::string folder;
  std::string clock = "local";
  std::size_t page_size = 4096;
  std::size_t most_pages = 354;  // For each CPU.
  std::uint64_t percent = 50;
  bool on = true;
  std::set<std::uint16_t> enabled{};
  std::map<int, ring> rings{};  // By CPU, once written to.
  std::size_t open_files = 0;
};

class trace_core {
 public:
  static constexpr std::size_t common_size = 8;

  explicit trace_core(machine_state& machine);
  trace_core(const trace_core&) = delete;
  trace_core& operator=(const trace_core&) = delete;

  machine_state& host;
  std::deque<tracepoint> events;
  trace_buffer global;
  std::map<std::string, std::unique_ptr<trace_buffer>> instances;
  std::uint64_t global_touches = 0;
  std::uint64_t written = 0;
  std::uint64_t overwritten = 0;
  std::optional<page_fault> next_page_fault;

  // What the drivers of all GPUs draw on.
  std::uint64_t last_fence_context = 100;
  std::uint64_t last_address = 0xffff888100000000;

  std::uint16_t add_event(std::string_view system, std::string_view name, std::string_view format);
  bool enabled(std::uint16_t id) const;
  bool emit(std::uint16_t id, std::string_view fields, int cpu, int pid);
  std::string read_page(trace_buffer& buffer, int cpu);

  // Where tasks run now. It changes only as time moves, so that what happens in one instant of
  // virtual time keeps its order.
  int task_cpu();
  int cpus() const;

 private:
  int make_instance(const std::string& name);
  int remove_instance(const std::string& name);
  bool mounted() const;
  void write(trace_buffer& buffer, std::string_view record, int cpu);

  int task_cpu_ = 0;
  std::uint64_t task_cpu_since_ns_ = 0;
};

void add_buffer_files(trace_core& core, trace_buffer& buffer);
void add_event_files(trace_core& core, trace_buffer& buffer, const tracepoint& event);

}  // namespace gputap::inline v2::mock::internal
