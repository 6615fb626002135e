// GPU memory, from the kernel's `gpu_mem_total` event.
//
//   auto memory = gputap::reduce(gputap::tracefs_stream{}, gputap::gpu_memory{});
#pragma once

#include <gputap/core/reduce.hpp>
#include <gputap/core/universal.hpp>

#include <unistd.h>

#include <unordered_map>

namespace gputap::inline v2 {

// Members are only ever appended.
struct gpu_memory_options {
  std::uint32_t gpu_id = 0;  // The driver's number for the GPU: 0 on msm, the N of cardN on xe.
  std::optional<int> pid{};  // Whose memory is "self". Empty: this process's.
  std::optional<std::uint32_t> context{};  // The same, where the event is per context.
  std::string device{};                    // For the counters' key. Empty: "gpu" and the number.
  // A pid's figure is that of one of its open files, so "self" is a lower bound. That is msm's way,
  // and is taken to be so wherever the stream has msm's own events.
  bool per_file = false;
};

// A stream reducer. The kernel tells only of changes, so each level is unknown until its first
// event, and again after events were lost.
class gpu_memory {
 public:
  explicit gpu_memory(gpu_memory_options options = {}) : options_{std::move(options)} {}

  selection events(std::span<const counter_info> available) {
    options_.per_file |= std::ranges::any_of(available, [](const counter_info& event) {
      return event.name.starts_with("drm_msm_gpu/");
    });
    return {event_name};
  }

  result<std::vector<counter_info>> bind(std::span<const counter_info> /*enabled*/,
                                         std::span<const event_type> types) {
    const auto found = std::ranges::find(types, event_name, &event_type::name);
    if (found == types.end()) return std::vector<counter_info>{};  // The stream says why.
    type_ = static_cast<std::uint32_t>(found - types.begin());
    per_context_ = found->find("ctx_id") != nullptr;
    detail::field_binder fields{*found};
    gpu_ = fields.number("gpu_id");
    holder_ = fields.number(per_context_ ? "ctx_id" : "pid");
    bytes_ = fields.number(per_context_ ? "mem_total" : "size");
    if (per_context_) imported_ = fields.number("import_mem_total");
    if (!fields.status()) return fields.status().error();
    self_ = per_context_ ? options_.context
                         : static_cast<std::uint32_t>(options_.pid.value_or(::getpid()));
    return describe();
  }

  void record(const trace_record& event) {
    if (event.type != type_ || gpu_(event) != options_.gpu_id) return;
    const std::optional<std::uint64_t> holder = holder_(event);
    const std::optional<std::uint64_t> bytes = bytes_(event);
    if (!holder || !bytes) return;
    const std::optional<std::uint64_t> imported = per_context_ ? imported_(event) : std::nullopt;
    if (*holder == 0) {
      levels_[device].set(bytes);
      levels_[device_imported].set(imported);
      return;
    }
    holders_total_ += *bytes - std::exchange(holders_[*holder], *bytes);
    if (*bytes == 0) holders_.erase(*holder);
    levels_[holders].set(holders_total_);
    if (holder != self_) return;
    levels_[self].set(bytes);
    levels_[self_imported].set(imported);
  }

  void gap(const trace_gap& /*lost*/) {
    for (level& each : levels_) each = {.gap = true};
    holders_.clear();
    holders_total_ = 0;
  }

  void read(std::span<reading> out) {
    for (std::size_t i = 0; i < shown_.size(); ++i) {
      const bool is_part =
          shown_[i] == holders || (shown_[i] == self && options_.per_file && !per_context_);
      out[i] = levels_[shown_[i]].take(is_part ? quality::saturated : quality::exact);
    }
  }

 private:
  static constexpr std::string_view event_name = "gpu_mem/gpu_mem_total";
  enum slot : std::uint8_t { device, holders, self, device_imported, self_imported, slot_count };

  struct level {
    std::optional<std::uint64_t> bytes{};
    std::uint64_t peak = 0;  // Since the last reading.
    bool gap = false;

    void set(std::optional<std::uint64_t> now) noexcept {
      bytes = now;
      peak = std::max(peak, now.value_or(0));
    }

    reading take(quality trust) noexcept {
      reading out = bytes ? reading{*bytes, trust} : reading{};
      out.gap = std::exchange(gap, false);
      out.peak_known = bytes.has_value();
      out.peak = std::exchange(peak, out.value);
      return out;
    }
  };

  std::vector<counter_info> describe() {
    std::vector<counter_info> counters;
    const auto add = [&](slot which, std::string_view name, std::string description) {
      shown_.push_back(which);
      counters.push_back({.device = options_.device.empty()
                                        ? "gpu" + std::to_string(options_.gpu_id)
                                        : options_.device,
                          .name = std::string{name},
                          .unit = "bytes",
                          .kind = counter_kind::gauge,
                          .counting = counter_class::activated,
                          .owner = which == self || which == self_imported ? counter_owner::client
                                                                           : counter_owner::device,
                          .description = std::move(description),
                          .precedence = static_cast<int>(detail::provider::tracepoint)});
    };
    add(device, detail::universal::memory, "Memory allocated on the device, by everyone");
    add(holders, "gpu.memory.clients",
        "The sum over the clients seen so far; shared memory repeats");
    if (self_) add(self, detail::universal::memory_self, "Memory that this client holds");
    if (per_context_) add(device_imported, "gpu.memory.imported", "Memory imported to the device");
    if (per_context_ && self_) {
      add(self_imported, "gpu.memory.self.imported", "Memory that this client has imported");
    }
    return counters;
  }

  gpu_memory_options options_;
  std::optional<std::uint32_t> type_;
  bool per_context_ = false;
  number_field gpu_, holder_, bytes_, imported_;
  std::optional<std::uint64_t> self_;
  std::vector<slot> shown_;
  std::array<level, slot_count> levels_{};
  std::unordered_map<std::uint64_t, std::uint64_t> holders_;
  std::uint64_t holders_total_ = 0;
};

static_assert(stream_reducer<gpu_memory>);

}  // namespace gputap::inline v2
