// Opens a Mali's render node, and asks the driver what the GPU is.
#pragma once

#include <gputap/os/drm.hpp>
#include <gputap/os/panfrost_uapi.hpp>
#include <gputap/sources/mali/layout.hpp>

#include <cmath>

namespace gputap::inline v2::detail::mali {

template <kernel_policy Kernel>
struct device {
  descriptor<Kernel> file;
  std::string name;
  std::uint64_t product_id;
  const mali::product* product;  // Null for an unknown one.
  dump_layout layout;
  double bytes_per_beat;
};

inline std::string hex(std::uint64_t value) {
  std::array<char, 16> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), value, 16).ptr;
  return concat("0x", std::string_view{digits.data(), end});
}

// An empty `node` means the first Mali's.
template <kernel_policy Kernel>
result<device<Kernel>> open_device(const Kernel& kernel, const std::string& node) {
  result<drm_node<Kernel>> opened = open_drm_node(kernel, "panfrost", node);
  if (!opened) return opened.error();
  const std::string operation = "identify the Mali " + opened->device;

  using panfrost_uapi::param;
  properties gpu;
  for (const auto& [which, value] : {std::pair{param::product_id, &gpu.product_id},
                                     {param::shader_present, &gpu.shader_present},
                                     {param::l2_present, &gpu.l2_present},
                                     {param::l2_features, &gpu.l2_features},
                                     {param::mem_features, &gpu.mem_features}}) {
    panfrost_uapi::get_param query{.param = which};
    const int status =
        drm_ioctl(kernel, opened->fd.get(), panfrost_uapi::get_param::request, &query);
    if (status < 0) {
      return errno_error(-status, operation,
                         "Use a kernel whose panfrost reports the GPU's cores and caches");
    }
    *value = query.value;
  }
  dump_layout layout{gpu};
  if (!layout.holds_all_of(gpu)) {
    return make_error(std::errc::not_supported, operation,
                      concat("its cores (", hex(gpu.shader_present), ") and L2 caches (",
                             hex(gpu.l2_present), ") fit no layout of a dump"),
                      concat("Report this, with the product id ", hex(gpu.product_id)));
  }
  const double bus_bits = std::ldexp(1, static_cast<int>(gpu.l2_features >> 24 & 0xff));
  return device<Kernel>{std::move(opened->fd),        std::move(opened->device), gpu.product_id,
                        find_product(gpu.product_id), std::move(layout),         bus_bits / 8};
}

}  // namespace gputap::inline v2::detail::mali
