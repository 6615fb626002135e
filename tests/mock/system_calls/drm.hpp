// DRM's device nodes, fdinfo and ioctls. See host.hpp.
#pragma once

#include <gputap/os/amdgpu_uapi.hpp>
#include <gputap/os/panfrost_uapi.hpp>
#include <gputap/sources/fdinfo/scanner.hpp>

#include "host.hpp"

#include <sys/stat.h>

namespace gputap::test::system_calls {

namespace uapi = detail::panfrost_uapi;

template <class Host>
class drm_checks {
 public:
  explicit drm_checks(const host_options& options = {}) : host_{options} {}

  void nodes() {
    for (const gpu_index gpu : {i915, amdgpu, panfrost}) {
      const std::string minor = std::to_string(128 + gpu);
      const std::string folder = class_folder(gpu);
      CHECK(text_of(kernel_, folder + "/dev") == concat("226:", minor, "\n"));
      CHECK(text_of(kernel_, folder + "/uevent") == concat("MAJOR=226\nMINOR=", minor,
                                                           "\nDEVNAME=dri/renderD", minor,
                                                           "\nDEVTYPE=drm_minor\n"));
      CHECK(detail::link_name(kernel_, folder + "/device/driver") == driver_names[gpu]);
      CHECK(detail::link_name(kernel_, folder + "/device/subsystem") ==
            (gpu == panfrost ? "platform" : "pci"));
      CHECK(detail::link_name(kernel_, "/sys/dev/char/226:" + minor) == "renderD" + minor);

      const std::string held = concat("/proc/self/fd/", std::to_string(host_.client_fd(gpu)));
      std::string target;
      CHECK(kernel_.readlink(held.c_str(), target) == 0);
      CHECK(target == render_node(gpu));
      detail::file_status status;
      CHECK(kernel_.stat(held.c_str(), status) == 0);
      CHECK(S_ISCHR(status.mode));
      CHECK(status.device_major == detail::drm_major);
      CHECK(status.device_minor == 128 + gpu);
    }
    CHECK(text_of(kernel_, class_folder(i915) + "/device/vendor") == "0x8086\n");

    const auto descriptors = [&] {
      detail::file_status status;
      REQUIRE(kernel_.stat("/proc/self/fd", status) == 0);
      return status.size;
    };
    const std::uint64_t before = descriptors();
    const auto node = open_file(kernel_, render_node(i915), O_RDWR | O_NONBLOCK);
    CHECK(descriptors() == before + 1);
    std::array<char, 64> room{};
    CHECK(kernel_.read(node.get(), room.data(), room.size()) == -EAGAIN);
    CHECK(kernel_.write(node.get(), room.data(), room.size()) == -EINVAL);
  }

  void client_lists() {
    const auto right = [](std::size_t width, const std::string& text) {
      return std::string(width - text.size(), ' ') + text;
    };
    const std::string name = detail::read_attribute(kernel_, "/proc/self/comm").value();
    CHECK(text_of(kernel_, "/sys/kernel/debug/dri/128/clients") ==
          concat("             command  tgid dev master a   uid      magic\n", right(20, name), " ",
                 right(5, std::to_string(kernel_.getpid())), " 128   n    y     0          0\n"));

    host_.permit({});
    std::vector<std::string> names;
    std::string target;
    CHECK(kernel_.list_directory("/sys/kernel/debug/dri", names) == -EACCES);
    CHECK(kernel_.list_directory("/proc/1/fd", names) == -EACCES);
    CHECK(kernel_.list_directory("/proc/1/fdinfo", names) == -EACCES);
    CHECK(kernel_.readlink("/proc/1/fd/0", target) == -EACCES);
    CHECK(status_of(open_file(kernel_, "/proc/1/fdinfo/0", O_RDONLY)) == -EACCES);
    CHECK(status_of(open_file(kernel_, "/proc/1/stat", O_RDONLY)) == 0);
    CHECK(stat_of(kernel_, "/proc/1/fd") == 0);
  }

  void versions() {
    CHECK(version_of(open(i915)) == "i915 1.6.0 0 Intel Graphics");
    CHECK(version_of(open(amdgpu)) == "amdgpu 3.59.0 0 AMD GPU");
    CHECK(version_of(open(panfrost)) == "panfrost 1.2.0 0 panfrost DRM");

    // What fits is copied, with no terminator, and the whole length is told.
    const auto node = open(panfrost);
    std::string name = "........";
    detail::drm_version version{};
    version.name_length = 3;
    version.name = name.data();
    CHECK(kernel_.ioctl(node.get(), detail::drm_ioctl_version, &version) == 0);
    CHECK(name == "pan.....");
    CHECK(version.name_length == 8);
    CHECK(version.description_length == 12);

    // The DRM core goes by the number alone, and copies what both sides have.
    std::array<int, 3> numbers{0, 0, 7};
    CHECK(kernel_.ioctl(node.get(), _IOWR('d', 0, std::int64_t), numbers.data()) == 0);
    CHECK(numbers == std::array{1, 2, 7});

    CHECK(kernel_.ioctl(node.get(), detail::drm_ioctl_version, nullptr) == -EFAULT);
    CHECK(kernel_.ioctl(node.get(), _IO('x', 0), nullptr) == -ENOTTY);
    CHECK(kernel_.ioctl(node.get(), _IO('d', 0x90), nullptr) == -EINVAL);
    const auto file = open_file(kernel_, class_folder(i915) + "/dev", O_RDONLY);
    CHECK(kernel_.ioctl(file.get(), detail::drm_ioctl_version, &version) == -ENOTTY);
  }

  void fdinfo() {
    const auto memory = [](const std::string& region, std::string_view size) {
      return concat("drm-total-", region, ":\t", size, "\ndrm-shared-", region, ":\t0\ndrm-active-",
                    region, ":\t0\ndrm-resident-", region, ":\t", size, "\ndrm-purgeable-", region,
                    ":\t0\n");
    };
    const auto engine = [](const std::string& name, std::uint64_t ns) {
      return concat("drm-engine-", name, ":\t", std::to_string(ns), " ns\n");
    };
    const auto mali_engine = [&](const std::string& name, std::uint64_t ns) {
      return concat(engine(name, ns), "drm-cycles-", name, ":\t", std::to_string(ns * 4 / 5),
                    "\ndrm-maxfreq-", name, ":\t800000000 Hz\ndrm-curfreq-", name,
                    ":\t800000000 Hz\n");
    };

    host_.allocate(panfrost, 3 << 20);
    std::uint64_t ns = host_.run(panfrost, {});
    CHECK(usage_of(panfrost) == concat(identity_of(panfrost), mali_engine("fragment", ns),
                                       mali_engine("vertex-tiler", 0), memory("memory", "3 MiB")));

    // The mock's other two drivers have more memory regions than the module's.
    host_.allocate(i915, (1 << 20) + 4096);
    ns = host_.run(i915, {});
    CHECK_CONTAINS(usage_of(i915), identity_of(i915) + memory("system0", "1028 KiB"));
    CHECK_CONTAINS(usage_of(i915), engine("render", ns) + engine("copy", 0));

    host_.allocate(amdgpu, 1 << 20);
    CHECK(!contains(usage_of(amdgpu), "drm-engine-"));
    ns = host_.run(amdgpu, {});
    CHECK_CONTAINS(usage_of(amdgpu), identity_of(amdgpu));
    CHECK_CONTAINS(
        usage_of(amdgpu),
        "drm-memory-vram:\t1024 KiB\ndrm-memory-gtt: \t0 KiB\ndrm-memory-cpu: \t0 KiB\n");
    CHECK(usage_of(amdgpu).ends_with(engine("gfx", ns)));

    // An open fdinfo file is made anew from offset 0, until its descriptor is closed.
    auto node = open(i915);
    const auto file = open_file(kernel_, fdinfo_path(node.get()), O_RDONLY);
    std::array<char, 2048> room{};
    const long size = kernel_.pread(file.get(), room.data(), room.size(), 0);
    CHECK(size > 0);
    CHECK(kernel_.pread(file.get(), room.data(), room.size(), 0) == size);
    CHECK(node.close() == 0);
    CHECK(kernel_.pread(file.get(), room.data(), room.size(), 0) == -ENOENT);
  }

  void mali_parameters() {
    const auto node = open(panfrost);
    const auto get = [&](std::uint32_t number, std::uint32_t pad = 0) {
      uapi::get_param asked{.param = uapi::param{number}, .pad = pad};
      const int status = call(node, asked);
      return status < 0 ? status : static_cast<std::int64_t>(asked.value);
    };
    CHECK(get(0) == 0x7212);
    CHECK(get(2) == 0b1011);
    CHECK(get(4) == 1);
    CHECK(get(8) == 0x07110206);
    CHECK(get(11) == 1);
    CHECK(get(40) == 0);
    CHECK(get(41) == -EINVAL);
    CHECK(get(0, 1) == -EINVAL);
  }

  void mali_ownership() {
    auto first = open(panfrost);
    const auto second = open(panfrost);
    std::vector<std::uint32_t> words(dump_words);
    CHECK(dump(first, words.data()) == -EINVAL);
    CHECK(enable(first, 0) == -EINVAL);
    CHECK(enable(first, 1, 2) == -EINVAL);
    CHECK(enable(first, 1) == 0);
    CHECK(enable(first, 1) == 0);
    CHECK(dump(first, nullptr) == -EFAULT);
    CHECK(enable(second, 1) == -EBUSY);
    CHECK(enable(second, 0) == -EINVAL);
    CHECK(dump(second, words.data()) == -EINVAL);
    CHECK(first.close() == 0);
    CHECK(enable(second, 1, 1) == 0);
    CHECK(enable(second, 0) == 0);
  }

  void mali_refusals() {
    const auto node = open(panfrost);
    CHECK(enable(node, 1) == -ENOSYS);
    CHECK(dump(node, nullptr) == -ENOSYS);
  }

  void mali_dumps() {
    const auto node = open(panfrost);
    host_.run(panfrost, {.triangles = 99});
    REQUIRE(enable(node, 1) == 0);
    const std::uint64_t ns = host_.run(panfrost, {.triangles = 1234});

    constexpr std::uint32_t untouched = 0x55555555;
    std::vector<std::uint32_t> words(dump_words + 1, untouched);
    const auto word = [&](std::size_t block, std::size_t at) { return words[block * 64 + at]; };
    uapi::perfcnt_dump asked{.buffer = address_of(words.data()), .state = untouched};
    CHECK(call(node, asked) == 0);
    CHECK(asked.state == untouched);  // This kernel's struct ends before it.
    CHECK(words[dump_words - 1] != untouched);
    CHECK(words[dump_words] == untouched);
    CHECK(word(0, 2) == 0xffff);
    CHECK(word(0, 8) == 1);  // Fragment jobs.
    CHECK(word(0, 10) >= ns * 4 / 5);
    CHECK(word(0, 10) <= ns * 4 / 5 + 1);
    CHECK(word(1, 6) == 1234);
    CHECK(word(5, 4) == 0xdead0004);  // The absent core.

    CHECK(dump(node, words.data()) == 0);
    CHECK(word(1, 6) == 0);
    host_.run(panfrost, {.triangles = 1ULL << 33});
    CHECK(dump(node, words.data()) == 0);
    CHECK(word(1, 6) == 0xffffffff);
  }

  void amd_registers() {
    namespace amd = detail::amdgpu;
    const auto node = open(amdgpu);
    std::array<std::uint32_t, 6> answer{};
    const auto ask = [&](auto change) {
      answer.fill(7);
      amd::info_request asked{address_of(answer.data()), 4, amd::read_register,
                              amd::grbm_status,          1, amd::every_instance};
      change(asked);
      return kernel_.ioctl(node.get(), amd::ioctl_info, &asked);
    };
    CHECK(ask([](auto&) {}) == 0);
    CHECK(answer[0] == 0x3028);
    CHECK(ask([](auto& asked) { asked.count = 0; }) == 0);
    CHECK(answer[0] == 7);
    CHECK(ask([](auto& asked) { asked.count = 129; }) == -EINVAL);
    CHECK(ask([](auto& asked) { asked.dword_offset = 0; }) == -EFAULT);
    CHECK(ask([](auto& asked) { asked.instance = 0x103; }) == 0);
    CHECK(ask([](auto& asked) { asked.instance = 0x004; }) == -EINVAL);
    CHECK(ask([](auto& asked) { asked.instance = 0x200; }) == -EINVAL);
    CHECK(ask([](auto& asked) { asked.return_size = 0; }) == -EINVAL);
    CHECK(ask([](auto& asked) { asked.return_pointer = 0; }) == -EINVAL);
    CHECK(ask([](auto& asked) { asked.query = 0x999; }) == -EINVAL);

    CHECK(ask([](auto& asked) {
            asked.query = amd::read_device_info;
            asked.return_size = sizeof(amd::device_info);
          }) == 0);
    CHECK(answer[4] == amd::first_gfx10_family);
    CHECK(answer[5] == 7);
  }

  void unbinding() {
    for (const gpu_index gpu : {i915, amdgpu, panfrost}) {
      INFO(driver_names[gpu]);
      auto node = open(gpu);
      const std::string held = concat("/proc/self/fd/", std::to_string(node.get()));
      host_.unbind(gpu);
      CHECK(status_of(open(gpu)) == -ENOENT);
      CHECK(stat_of(kernel_, class_folder(gpu)) == -ENOENT);
      CHECK(version_of(node) == concat("errno ", std::to_string(ENODEV)));
      CHECK(usage_of(gpu) == "");
      std::string target;
      CHECK(kernel_.readlink(held.c_str(), target) == 0);
      CHECK(target == render_node(gpu) + " (deleted)");
      CHECK(stat_of(kernel_, held) == 0);
      CHECK(node.close() == 0);
    }
  }

 private:
  using kernel_type = decltype(Host::kernel);
  using descriptor = detail::descriptor<kernel_type>;

  static constexpr std::size_t dump_words = std::size_t{7} * 64;

  static std::uint64_t address_of(const void* data) {
    return reinterpret_cast<std::uintptr_t>(data);
  }
  static std::string fdinfo_path(int fd) { return "/proc/self/fdinfo/" + std::to_string(fd); }

  descriptor open(gpu_index gpu) const { return open_file(kernel_, render_node(gpu), O_RDWR); }

  template <class Request>
  int call(const descriptor& node, Request& asked) const {
    return kernel_.ioctl(node.get(), Request::request, &asked);
  }
  int enable(const descriptor& node, std::uint32_t on, std::uint32_t set = 0) const {
    uapi::perfcnt_enable asked{on, set};
    return call(node, asked);
  }
  int dump(const descriptor& node, std::uint32_t* words) const {
    uapi::perfcnt_dump asked{.buffer = address_of(words)};
    return call(node, asked);
  }

  std::string version_of(const descriptor& node) const {
    std::array<char, 32> name{}, date{}, description{};
    detail::drm_version got{0, 0, 0, 31, name.data(), 31, date.data(), 31, description.data()};
    const int status = kernel_.ioctl(node.get(), detail::drm_ioctl_version, &got);
    if (status != 0) return concat("errno ", std::to_string(-status));
    return concat(name.data(), " ", std::to_string(got.major), ".", std::to_string(got.minor), ".",
                  std::to_string(got.patch_level), " ", date.data(), " ", description.data());
  }

  // The lines after those that every descriptor has.
  std::string usage_of(gpu_index gpu) const {
    const std::string text = text_of(kernel_, fdinfo_path(host_.client_fd(gpu)));
    std::string_view rest = text;
    CHECK(detail::take_until(rest, '\n') == "pos:\t0");
    CHECK(detail::take_until(rest, '\n') == "flags:\t02100002");
    CHECK(detail::take_until(rest, '\n').starts_with("mnt_id:\t"));
    CHECK(detail::take_until(rest, '\n').starts_with("ino:\t"));
    return std::string{rest};
  }

  std::string identity_of(gpu_index gpu) const {
    const std::string device = detail::link_name(kernel_, class_folder(gpu) + "/device");
    return concat("drm-driver:\t", driver_names[gpu], "\ndrm-client-id:\t",
                  std::to_string(host_.client_id(gpu)), "\n",
                  gpu == panfrost ? "" : concat("drm-pdev:\t", device, "\n"));
  }

  Host host_;
  kernel_type kernel_ = host_.kernel;
};

TEST_CASE_TEMPLATE_DEFINE("DRM's system calls", Host, drm_calls) {
  using checks = drm_checks<Host>;
  SUBCASE("nodes") { checks{}.nodes(); }
  SUBCASE("who may list clients") { checks{}.client_lists(); }
  SUBCASE("versions") { checks{}.versions(); }
  SUBCASE("fdinfo") { checks{}.fdinfo(); }
  SUBCASE("a Mali's parameters") { checks{}.mali_parameters(); }
  SUBCASE("who owns a Mali's counters") { checks{}.mali_ownership(); }
  SUBCASE("without unstable ioctls") { checks{{.unstable_ioctls = false}}.mali_refusals(); }
  SUBCASE("a Mali's dumps") { checks{}.mali_dumps(); }
  SUBCASE("AMD's registers") { checks{}.amd_registers(); }
  SUBCASE("unbinding") { checks{}.unbinding(); }
}

}  // namespace gputap::test::system_calls
