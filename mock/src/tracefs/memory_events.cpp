// gpu_mem_total, in the mainline layout or the proposed one. Totals include imports.
#include "../machine_state.hpp"
#include "gpu_events.hpp"

#include <map>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

class memory_tracer final : public device_view {
 public:
  explicit memory_tracer(device& gpu)
      : gpu_{&gpu}, per_context_{gpu.host.options.tracefs.memory_per_context} {
    const auto make = [&](std::initializer_list<trace_field> fields) {
      return trace_event{gpu.host.trace, "gpu_mem", "gpu_mem_total", fields};
    };
    event_ = per_context_
                 ? make({{"u32", "gpu_id"},
                         {"u32", "ctx_id"},
                         {"u64", "mem_total"},
                         {"u64", "import_mem_total"}})
                 : make({{"uint32_t", "gpu_id"}, {"uint32_t", "pid"}, {"uint64_t", "size"}});
  }

  void memory_changed(const client_state& client) override {
    const trace_origin origin = origin_of(client);
    report(origin, 0, gpu_->memory.bytes, 0);
    const bool msm = gpu_->options.driver == driver::msm;
    if (client.gpu != gpu_ || !(msm || gpu_->options.traces_memory)) return;
    const std::uint64_t total = client.memory.bytes + client.imported_bytes;
    const auto pid = static_cast<std::uint64_t>(client.pid);
    if (per_context_) {
      report(origin, client.id, total, client.imported_bytes);
    } else if (msm) {
      // msm counts for each open file, and reports that under the file's pid.
      if (changed(client.id, total, 0)) event_.fire(origin, {gpu_id(), pid, total});
    } else {
      report(origin, pid, process_total(client.pid), 0);
    }
  }

 private:
  unsigned gpu_id() const { return gpu_->options.driver == driver::msm ? 0 : gpu_->index; }

  std::uint64_t process_total(int pid) const {
    std::uint64_t sum = 0;
    for (const auto& user : gpu_->clients) {
      if (user->pid == pid) sum += user->memory.bytes + user->imported_bytes;
    }
    return sum;
  }

  bool changed(std::uint64_t owner, std::uint64_t total, std::uint64_t imported) {
    const std::pair now{total, imported};
    return std::exchange(last_[owner], now) != now;
  }

  void report(trace_origin at, std::uint64_t owner, std::uint64_t total, std::uint64_t imported) {
    if (!changed(owner, total, imported)) return;
    if (per_context_) {
      event_.fire(at, {gpu_id(), owner, total, imported});
    } else {
      event_.fire(at, {gpu_id(), owner, total});
    }
  }

  device* gpu_;
  bool per_context_;
  trace_event event_;
  std::map<std::uint64_t, std::pair<std::uint64_t, std::uint64_t>> last_;  // The device's is at 0.
};

}  // namespace

void trace_memory(device& gpu) {
  const driver id = gpu.options.driver;
  if (id == driver::msm || id == driver::xe || gpu.options.traces_memory) {
    gpu.views.push_back(std::make_unique<memory_tracer>(gpu));
  }
}

}  // namespace gputap::inline v2::mock::internal
