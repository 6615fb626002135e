// Where each thread's own stack lies. That stays mapped while the thread lives, so the thread can
// copy it with no system call and no risk of a fault. A fiber's stack has no such guarantee.
#pragma once

#include "own_memory.hpp"

#include <gputap/core/text.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

#include <fnmatch.h>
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
    detail::read_file(linux_kernel{}, "/proc/thread-self/maps", text, longest);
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
    // glibc puts a thread's descriptor at the top of its stack, and tells the kernel of a list that
    // is in there.
    std::uintptr_t list = 0;
    std::size_t size = 0;
    ::syscall(SYS_get_robust_list, tid, &list, &size);
    const auto found = find(list);
    if (found != areas_.end()) {
      if (const address_range noted = stack_noted_after(list, found->range); noted.end != 0)
        return noted;
    }
    if (tid == ::getpid()) return first_threads_stack();
    // Failing that, a guard below shows that the whole area is that stack.
    if (found == areas_.end() || found == areas_.begin()) return {};
    const bool is_guarded = found[-1].is_guard && found[-1].range.end == found->range.begin;
    return is_guarded ? address_range{found->range.begin, list} : address_range{};
  }

  bool is_mapped(std::uint64_t address) const { return find(address) != areas_.end(); }

  // The file that is mapped there, and where. Empty if there is none.
  std::pair<std::string_view, address_range> file_at(std::uint64_t address) const {
    auto found = find(address);
    if (found == areas_.end()) return {};
    // Where a Windows file's sections are not on page boundaries, Wine maps only its header, and
    // copies the code to just after that.
    if (found->path.empty() && found != areas_.begin() && is_windows_header(found - 1) &&
        found[-1].range.end == found->range.begin)
      --found;
    if (!found->path.starts_with('/')) return {};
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

  bool is_windows_header(std::vector<area>::const_iterator one) const {
    const bool is_first_part = one == areas_.begin() || one[-1].path != one->path;
    return is_first_part && (::fnmatch("/*.exe", one->path.c_str(), FNM_CASEFOLD) == 0 ||
                             ::fnmatch("/*.dll", one->path.c_str(), FNM_CASEFOLD) == 0);
  }

  std::vector<area>::const_iterator find(std::uint64_t address) const {
    return std::ranges::find_if(areas_, [&](const area& one) { return one.range.holds(address); });
  }

  // Further on in the descriptor are the stack's address, its size and its guard's. Their place
  // differs between versions, but no other three words describe a block that holds the descriptor.
  // The map alone cannot tell: a stack may have no guard, and from glibc 2.42 on none shows there.
  static address_range stack_noted_after(std::uint64_t list, const address_range& area) {
    std::array<std::uintptr_t, 1536 / sizeof(void*)> words{};
    const std::size_t count = read_memory(words.data(), list, sizeof words) / sizeof words[0];
    for (std::size_t i = 0; i + 2 < count; ++i) {
      const auto [block, size, guard] =
          std::array<std::uint64_t, 3>{words[i], words[i + 1], words[i + 2]};
      const bool holds_list = block < list && size > list - block && size <= area.end - block;
      if (holds_list && block != 0 && size < block && guard < list - block)
        return {std::max(block + guard, area.begin), list};
    }
    return {};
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
