// What the checks in this folder share. Each is a template over a host, and the mock and a real
// kernel with the module must both pass it as written, so the mock cannot drift from Linux.
//
// A host has two CPUs, another user's process 1, and the three GPUs below, each with one client
// of the process under test, which starts as root. It is made from `host_options`, and has these
// members:
//   kernel                     a kernel policy
//   permit(mock::permissions)  changes who the process is
//   run(gpu, job)              runs a job on engine 0 to its end, and gives the time that it took
//   allocate(gpu, bytes)
//   client_fd(gpu), client_id(gpu)
//   unbind(gpu)
#pragma once

#include <gputap/mock/options.hpp>
#include <gputap/os/drm.hpp>

#include <support/support.hpp>

#include <cstring>

namespace gputap::test::system_calls {

using detail::concat;

// In the order of their device nodes. The Mali is a G52 at 800 MHz, with cores 0, 1 and 3.
enum gpu_index : unsigned { i915, amdgpu, panfrost };

inline constexpr std::array<std::string_view, 3> driver_names{"i915", "amdgpu", "panfrost"};
inline constexpr mock::permissions as_root{.paranoid = 3, .root = true};

struct host_options {
  bool unstable_ioctls = true;
  bool memory_per_context = false;
};

struct job {
  std::chrono::nanoseconds duration = std::chrono::milliseconds{2};
  std::uint64_t triangles = 0;
};

inline std::string render_node(gpu_index gpu) {
  return concat("/dev/dri/renderD", std::to_string(128 + gpu));
}

inline std::string class_folder(gpu_index gpu) {
  return concat("/sys/class/drm/renderD", std::to_string(128 + gpu));
}

template <class Kernel>
detail::descriptor<Kernel> open_file(const Kernel& kernel, const std::string& path, int flags) {
  return {kernel, kernel.open(path.c_str(), flags)};
}

// 0 or -errno.
template <class Kernel>
int status_of(const detail::descriptor<Kernel>& file) {
  return std::min(file.get(), 0);
}

// A file's bytes, or "errno N".
template <class Kernel>
std::string text_of(const Kernel& kernel, const std::string& path) {
  std::string text;
  const int status = detail::read_file(kernel, path, text);
  return status == 0 ? text : concat("errno ", std::to_string(-status));
}

// 0 or -errno.
template <class Kernel>
int write_text(const Kernel& kernel, const std::string& path, std::string_view text) {
  const auto file = open_file(kernel, path, O_WRONLY);
  if (!file) return file.get();
  const long written = kernel.write(file.get(), &text.front(), text.size());
  if (written < 0) return static_cast<int>(written);
  CHECK(written == std::ssize(text));
  return 0;
}

template <class Kernel>
int stat_of(const Kernel& kernel, const std::string& path) {
  detail::file_status status;
  return kernel.stat(path.c_str(), status);
}

}  // namespace gputap::test::system_calls
