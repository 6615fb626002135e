// Which units of an AMD GPU are busy, from its GRBM_STATUS register. Needs no privilege.
#pragma once

#include <gputap/os/amdgpu_uapi.hpp>
#include <gputap/os/drm.hpp>
#include <gputap/os/linux_kernel.hpp>
#include <gputap/sources/amdgpu/flag_shares.hpp>

namespace gputap::inline v2 {

// Members are only ever appended.
struct amdgpu_options {
  std::string node{};  // "/dev/dri/renderD129". The default is the first amdgpu device's.
};

// A stream with one record for each drain, so it says something only when it is read often: give it
// to a `one_shot`. Selected or composed, it has a counter "amdgpu/UNIT-busy" for each unit. The
// flags are device-wide, and each poll keeps the GPU out of its deepest sleep for 100 ms. For one
// thread at a time. A drain is one ioctl, which may wait for the GPU to wake.
template <detail::kernel_policy Kernel = linux_kernel>
class amdgpu_idle_flags {
 public:
  explicit amdgpu_idle_flags(Kernel kernel = {}, amdgpu_options options = {})
      : kernel_{std::move(kernel)}, render_node_{std::move(options.node)} {}
  explicit amdgpu_idle_flags(amdgpu_options options)
      : amdgpu_idle_flags{Kernel{}, std::move(options)} {}

  amdgpu_idle_flags(amdgpu_idle_flags&&) noexcept = default;
  amdgpu_idle_flags& operator=(amdgpu_idle_flags&&) noexcept = default;
  ~amdgpu_idle_flags() = default;

  std::vector<counter_info> counters() const {
    for (const detail::drm_device& device : detail::list_drm_devices(kernel_)) {
      if (device.driver != "amdgpu") continue;
      if (render_node_.empty() || render_node_ == device.render_node)
        return {describe(device.name)};
    }
    return {};
  }

  result<lease> enable(const selection& /*wanted*/) {
    result<detail::drm_node<Kernel>> node = detail::open_drm_node(kernel_, "amdgpu", render_node_);
    if (!node) return node.error();
    detail::amdgpu::device_info info;
    if (const int asked = query(node->fd.get(), {.query = detail::amdgpu::read_device_info}, info);
        asked < 0) {
      return detail::errno_error(-asked, "identify " + node->device, "Check `dmesg`");
    }
    if (info.family < detail::amdgpu::first_gfx9_family ||
        info.family > detail::amdgpu::last_gfx12_family) {
      return detail::make_error(
          std::errc::not_supported, "read the idle flags of " + node->device,
          detail::concat("their meaning is not known for GPU family ", std::to_string(info.family)),
          "Use a GPU from GFX9 (Vega) to GFX12, or trace its jobs instead");
    }
    geometry_bit_ = info.family < detail::amdgpu::first_gfx10_family ? 17 : 21;
    node_ = std::make_shared<detail::drm_node<Kernel>>(*std::move(node));
    return lease{{describe(node_->device)}, [held = node_] { held->fd.close(); }};
  }

  // The register, then a flag for each unit.
  static std::vector<event_type> event_types() {
    event_type type{std::string{event_name}, {{.name = "status", .size = 4}}};
    for (std::uint32_t i = 0; i < units.size(); ++i) {
      type.fields.push_back({.name = std::string{units[i].name}, .offset = 4 + i, .size = 1});
    }
    return {type};
  }

  template <class Sink>
  result<> drain(Sink& sink) {
    if (node_ == nullptr || !node_->fd) return {};
    struct {
      std::uint32_t status = 0;
      std::array<std::uint8_t, units.size()> flags{};
    } poll;
    const int read = query(node_->fd.get(),
                           {.query = detail::amdgpu::read_register,
                            .dword_offset = detail::amdgpu::grbm_status,
                            .count = 1,
                            .instance = detail::amdgpu::every_instance},
                           poll.status);
    // A device that has dropped off the bus reads as all ones.
    if (read < 0 || poll.status == UINT32_MAX) [[unlikely]] {
      return detail::errno_error(read < 0 ? -read : ENODEV,
                                 "read the idle flags of " + node_->device,
                                 "The GPU may be resetting or gone; check `dmesg`");
    }
    for (std::size_t i = 0; i < units.size(); ++i) {
      poll.flags[i] = (poll.status >> (units[i].bit == 0 ? geometry_bit_ : units[i].bit)) & 1;
    }
    sink.record(trace_record{.time_ns = now_ns(), .payload = std::as_bytes(std::span{&poll, 1})});
    return {};
  }

  // What `select` folds the stream with. It is gputap's own.
  static detail::flag_shares detail_default_reducer(const selection& wanted) {
    return {"amdgpu/", wanted};
  }

  std::uint64_t now_ns() const { return kernel_.now_ns(); }

 private:
  struct unit {
    std::string_view name;
    unsigned bit;  // 0: it depends on the generation.
  };

  static constexpr std::string_view event_name = "amdgpu/grbm_status";
  static constexpr std::array<unit, 10> units{{{"graphics-pipe", 31},
                                               {"command-processor", 29},
                                               {"geometry", 0},
                                               {"primitive-assembly", 25},
                                               {"scan-converter", 24},
                                               {"shader-launch", 22},
                                               {"texture-addressing", 14},
                                               {"shader-export", 20},
                                               {"depth", 26},
                                               {"color", 30}}};

  counter_info describe(const std::string& device) const {
    return {.device = device,
            .name = std::string{event_name},
            .counting = counter_class::activated,
            .owner = counter_owner::device,
            .disturbs = disturbance::wakes_device,
            .description = "Polls of the register that says which units are busy",
            .simulated = kernel_.simulated()};
  }

  template <class Answer>
  int query(int fd, detail::amdgpu::info_request request, Answer& answer) const {
    request.return_pointer = reinterpret_cast<std::uintptr_t>(&answer);
    request.return_size = sizeof answer;
    return detail::drm_ioctl(kernel_, fd, detail::amdgpu::ioctl_info, &request);
  }

  [[no_unique_address]] Kernel kernel_;
  std::string render_node_;
  std::shared_ptr<detail::drm_node<Kernel>> node_;
  unsigned geometry_bit_ = 0;
};

amdgpu_idle_flags(amdgpu_options) -> amdgpu_idle_flags<linux_kernel>;

}  // namespace gputap::inline v2
