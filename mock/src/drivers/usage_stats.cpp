// What each driver tells of its clients: the DRM part of fdinfo, and the list in debugfs.
#include <gputap/core/text.hpp>

#include "../machine_state.hpp"
#include "drivers.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;
using class_names = std::array<std::string_view, engine_class_count>;  // As in intel_classes.

struct region_use {
  std::uint64_t total = 0, shared = 0, active = 0;
};

// Everything is resident, and active while the client has a job on the GPU.
region_use memory_of(const client_state& client) {
  region_use use;
  for (const auto& [handle, held] : client.buffers) {
    use.total += held.memory->bytes;
    if (held.imported || held.memory->holders > 1) use.shared += held.memory->bytes;
  }
  const auto its_own = [&](const queued_job& job) { return job.context->client == &client; };
  for (const engine& unit : client.gpu->engines) {
    if ((unit.running && its_own(*unit.running)) ||
        std::any_of(unit.queue.begin(), unit.queue.end(), its_own)) {
      use.active = use.total;
    }
  }
  return use;
}

class printer {
 public:
  explicit printer(const client_state& client)
      : client_{&client}, gpu_{client.gpu}, memory_{memory_of(client)} {}

  std::string print() && {
    text_ = concat("drm-driver:\t", personality_of(*gpu_).name, "\n");
    line("drm-client-id", "", client_->id);
    if (!gpu_->pci_address.empty()) text_ += concat("drm-pdev:\t", gpu_->pci_address, "\n");
    if (client_->named) text_ += concat("drm-client-name:\t", client_->name, "\n");
    switch (gpu_->options.driver) {
      case driver::i915: i915(); break;
      case driver::xe: xe(); break;
      case driver::amdgpu: amdgpu(); break;
      case driver::panfrost: panfrost(); break;
      case driver::msm: msm(); break;
    }
    return std::move(text_);
  }

 private:
  enum optional_keys : unsigned { active = 1, purgeable = 2 };

  void line(std::string_view key, std::string_view name, std::uint64_t value,
            std::string_view unit = {}) {
    text_ += concat(key, name, ":\t", std::to_string(value), unit, "\n");
  }

  // In the largest unit that divides it.
  void size(std::string_view key, std::string_view name, std::uint64_t bytes) {
    constexpr std::array units{"", " KiB", " MiB"};
    std::size_t unit = 0;
    for (; unit + 1 < units.size() && bytes != 0 && bytes % 1024 == 0; ++unit) bytes /= 1024;
    line(key, name, bytes, units[unit]);
  }

  void region(std::string_view name, bool used, unsigned keys = active | purgeable) {
    region(name, used ? memory_ : region_use{}, keys);
  }

  void region(std::string_view name, const region_use& use, unsigned keys) {
    size("drm-total-", name, use.total);
    size("drm-shared-", name, use.shared);
    if ((keys & active) != 0) size("drm-active-", name, use.active);
    size("drm-resident-", name, use.total);
    if ((keys & purgeable) != 0) size("drm-purgeable-", name, 0);
  }

  std::uint64_t busy_ns(engine_class kind) const {
    const std::uint64_t ns = client_->usage.read()[kind].busy_ns;
    return ns - std::min(ns, gpu_->dip_ns() + unaccounted_ns(kind));
  }

  std::uint64_t unaccounted_ns(engine_class kind) const {
    const auto& delay = gpu_->options.accounting_delay;
    if (!delay) return 0;
    const std::uint64_t now_ns = gpu_->host.time_ns;
    std::uint64_t ns = 0;
    for (const engine& unit : gpu_->engines) {
      if (unit.kind != kind || !unit.running || unit.running->context->client != client_) continue;
      ns += now_ns - unit.running->done->job.start_ns;
    }
    // NOLINTNEXTLINE(modernize-loop-convert): <ranges> is slow to compile.
    for (auto job = gpu_->history.rbegin(); job != gpu_->history.rend(); ++job) {
      if (later(job->end_ns, *delay) <= now_ns) break;
      if (job->client_id == client_->id && job->engine == kind) ns += job->end_ns - job->start_ns;
    }
    return ns;
  }

  void time_and_cycles(std::string_view name, engine_class kind) {
    const usage used = client_->usage.read()[kind];
    integral dip;
    dip.add(gpu_->options.max_mhz, used.busy_ns - busy_ns(kind));
    line("drm-engine-", name, busy_ns(kind), " ns");
    line("drm-cycles-", name, used.busy_cycles - std::min(used.busy_cycles, dip.value()));
  }

  void hertz(std::string_view key, std::string_view name, std::uint64_t mhz) {
    line(key, name, mhz * 1'000'000, " Hz");
  }

  template <class Print>
  void each_intel_class(const class_names& names, Print print_class) {
    const std::vector<engine_class>& all = gpu_->options.engines;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto capacity =
          static_cast<std::uint64_t>(std::count(all.begin(), all.end(), intel_classes[i]));
      if (capacity > 0) print_class(names[i], busy_ns(intel_classes[i]));
      if (capacity > 1) line("drm-engine-capacity-", names[i], capacity);
    }
  }

  void i915() {
    const bool discrete = gpu_->options.discrete;
    region("system0", !discrete);
    if (discrete) region("local0", true);
    region(discrete ? "stolen-local0" : "stolen-system0", false);
    each_intel_class(
        {"render", "copy", "video", "video-enhance", "compute"},
        [&](std::string_view name, std::uint64_t ns) { line("drm-engine-", name, ns, " ns"); });
  }

  void xe() {
    const bool discrete = gpu_->options.discrete;
    region("system", false);
    region("gtt", !discrete, active);
    if (discrete) region("vram0", true, active);
    region("stolen", false, active);
    gpu_->wake();  // To read the timestamp.
    each_intel_class({"rcs", "bcs", "vcs", "vecs", "ccs"},
                     [&](std::string_view name, std::uint64_t ns) {
                       line("drm-cycles-", name, xe_ticks(ns));
                       line("drm-total-cycles-", name, xe_ticks(gpu_->age_ns()));
                     });
  }

  void amdgpu() {
    line("pasid", "", 32'768 + client_->id);
    const region_use gtt{gpu_->evicted_of(memory_.total), gpu_->evicted_of(memory_.shared)};
    const region_use vram{memory_.total - gtt.total, memory_.shared - gtt.shared};
    for (const std::string_view name : {"cpu", "gtt", "vram", "gds", "gws", "oa", "doorbell"}) {
      region(name, name == "vram" ? vram : name == "gtt" ? gtt : region_use{}, purgeable);
    }
    line("drm-memory-vram", "", vram.total / 1024, " KiB");
    text_ += concat("drm-memory-gtt: \t", std::to_string(gtt.total / 1024),
                    " KiB\ndrm-memory-cpu: \t0 KiB\n");
    line("amd-evicted-vram", "", gtt.total / 1024, " KiB");
    line("amd-requested-vram", "", memory_.total / 1024, " KiB");
    text_ += "amd-requested-gtt:\t0 KiB\n";
    for (const auto& [name, kind] : {std::pair{"gfx", engine_class::render},
                                     {"compute", engine_class::compute},
                                     {"dma", engine_class::copy},
                                     {"dec", engine_class::video},
                                     {"vpe", engine_class::video_enhance}}) {
      if (busy_ns(kind) > 0) line("drm-engine-", name, busy_ns(kind), " ns");
    }
  }

  void panfrost() {
    for (const auto& [name, kind] :
         {std::pair{"fragment", engine_class::render}, {"vertex-tiler", engine_class::compute}}) {
      if (gpu_->options.mali.profiling) time_and_cycles(name, kind);
      hertz("drm-maxfreq-", name, gpu_->options.max_mhz);
      hertz("drm-curfreq-", name, gpu_->gts.front().truth().frequency_mhz);
    }
    region("memory", true);
  }

  void msm() {
    time_and_cycles("gpu", engine_class::render);
    hertz("drm-maxfreq-", "gpu", gpu_->options.max_mhz);
    region("memory", true);
  }

  const client_state* client_;
  device* gpu_;
  region_use memory_;
  std::string text_;
};

std::string client_list(const device& gpu) {
  const machine_state& host = gpu.host;
  std::string text;
  const auto cell = [&](std::size_t width, std::string_view value, char after = ' ') {
    text.append(width - std::min(width, value.size()), ' ').append(value).push_back(after);
  };
  const auto end_row = [&](std::string_view magic, std::string_view name, std::string_view id) {
    cell(10, magic, host.options.debugfs_client_ids ? ' ' : '\n');
    if (!host.options.debugfs_client_ids) return;
    cell(64, name);
    cell(20, id, '\n');
  };
  text = "             command  tgid dev master a   uid ";
  end_row("magic", "name", "id");
  for (const auto& client : gpu.clients) {
    const process* const owner = host.processes.find(client->pid);
    cell(20, owner != nullptr ? owner->comm() : "<unknown>");
    cell(5, std::to_string(client->pid));
    cell(3, std::to_string(client->minor));
    const bool root = client->pid == host.options.pid && host.allowed.root;
    text += root ? "  n    y " : "  n    n ";  // Never master, and authenticated only as root.
    cell(5, std::to_string(owner == nullptr ? 65'534 : root ? 0 : owner->uid()));
    end_row("0", client->named ? client->name : "<unset>", std::to_string(client->id));
  }
  return text;
}

}  // namespace

std::string usage_stats(const client_state& client) {
  return client.gpu->bound ? printer{client}.print() : std::string{};
}

void add_debugfs(device& gpu) {
  file_system& files = gpu.host.files;
  files.add_folder("/sys/kernel/debug")->closed = [&host = gpu.host] { return !host.allowed.root; };
  const std::string folder = concat("/sys/kernel/debug/dri/", gpu.bus_name);
  files.add_generated(concat(folder, "/clients"), [&gpu] { return client_list(gpu); })
      ->status.size = 0;
  remove_on_unbind(gpu, folder);
  for (const auto& [minor, node] : gpu.nodes) {
    const std::string link = concat("/sys/kernel/debug/dri/", std::to_string(minor));
    files.add_link(link, gpu.bus_name);
    remove_on_unbind(gpu, link);
  }
}

}  // namespace gputap::inline v2::mock::internal
