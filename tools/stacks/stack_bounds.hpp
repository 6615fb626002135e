// Where each thread's own stack lies. That stays mapped while the thread lives, so the thread can
// copy it with no system call and no risk of a fault. A fiber's stack has no such guarantee.
#pragma once

#include <gputap/core/text.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

#include <sys/resource.h>

#include <charconv>

namespace gputap::stacks {

struct address_range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool holds(std::uint64_t address) const noexcept { return address >= begin && address < end; }
};

class memory_map {
 public:
  static memory_map of_this_process() {
    constexpr std::size_t longest = std::size_t{16} << 20;
    std::string text;
    detail::read_file(linux_kernel{}, "/proc/self/maps", text, longest);
    return memory_map{text};
  }

  // Each line is "BEGIN-END PERMISSIONS OFFSET DEVICE INODE PATH".
  explicit memory_map(std::string_view text) {
    while (!text.empty()) {
      std::string_view line = detail::take_until(text, '\n');
      area& one = areas_.emplace_back();
      one.range.begin = hexadecimal(detail::take_until(line, '-'));
      one.range.end = hexadecimal(detail::take_until(line, ' '));
      one.is_guard = line.starts_with("---");
      for (int field = 0; field < 4; ++field) detail::take_until(line, ' ');
      one.path = detail::trim(line);
    }
  }

  // Empty if it cannot be known.
  address_range stack_of(std::int32_t tid) const {
    if (tid == ::getpid()) return first_threads_stack();
    // glibc puts a thread's descriptor at the top of its stack, and tells the kernel of a list that
    // is in there. Only a guard below shows that the whole area is that stack.
    std::uintptr_t list = 0;
    std::size_t size = 0;
    if (::syscall(SYS_get_robust_list, tid, &list, &size) != 0) return {};
    const auto found = find(list);
    if (found == areas_.end() || found == areas_.begin()) return {};
    const bool is_guarded = found[-1].is_guard && found[-1].range.end == found->range.begin;
    return is_guarded ? address_range{found->range.begin, list} : address_range{};
  }

  // The file that is mapped there, and where. Empty if there is none.
  std::pair<std::string_view, address_range> file_at(std::uint64_t address) const {
    const auto found = find(address);
    if (found == areas_.end() || !found->path.starts_with('/')) return {};
    address_range whole = found->range;
    for (auto at = found; at != areas_.begin() && at[-1].path == found->path; --at)
      whole.begin = at[-1].range.begin;
    return {found->path, whole};
  }

 private:
  struct area {
    address_range range;
    bool is_guard = false;
    std::string path;
  };

  static std::uint64_t hexadecimal(std::string_view digits) {
    std::uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
    return value;
  }

  std::vector<area>::const_iterator find(std::uint64_t address) const {
    return std::ranges::find_if(areas_, [&](const area& one) { return one.range.holds(address); });
  }

  // It grows on demand, into room that the kernel keeps free for it.
  address_range first_threads_stack() const {
    constexpr std::uint64_t least_room = 128 << 20;
    const auto found = std::ranges::find(areas_, "[stack]", &area::path);
    rlimit limit{};
    if (found == areas_.end() || found == areas_.begin() || ::getrlimit(RLIMIT_STACK, &limit) != 0)
      return {};
    const std::uint64_t top = found->range.end;
    const std::uint64_t room = std::min<std::uint64_t>(limit.rlim_cur, least_room) / 8 * 7;
    return {std::min(found->range.begin, std::max(found[-1].range.end, top - room)), top};
  }

  std::vector<area> areas_;
};

}  // namespace gputap::stacks
