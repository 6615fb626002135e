// Names the file of a call that never sleeps, such as a read from the page cache. Its sample comes
// as the call returns, with only a descriptor, and the app may close that at once. So while a late
// frame is busy in the kernel, each look notes what the descriptors are.
#pragma once

#include "sleeping_threads.hpp"

#include <gputap/os/files.hpp>

#include <deque>

namespace gputap::stacks {

class open_files {
 public:
  void look(std::uint64_t now_ns, std::int32_t tid) {
    std::vector<std::string> numbers;
    linux_kernel::list_directory(descriptors_of(tid).c_str(), numbers);
    if (numbers.size() > most_descriptors) return;
    if (looks_.size() == most_looks) looks_.pop_front();
    listing& now = looks_.emplace_back(listing{now_ns});
    for (const std::string& number : numbers) {
      const std::uint32_t descriptor = detail::parse_number<std::uint32_t>(number).value_or(0);
      now.targets.emplace(descriptor, target_of(tid, descriptor));
    }
  }

  void clear() { looks_.clear(); }

  // Empty unless a look fell within the call, or those on both sides of it agree.
  std::string_view target_in(const raw_sample& sample, std::uint64_t period_ns) const {
    const auto after = std::ranges::upper_bound(looks_, sample.end_ns, {}, &listing::time_ns);
    if (after == looks_.begin()) return {};
    const std::string_view before = after[-1].target(sample.descriptor);
    // The first period that it stands for may have passed before the call.
    const bool was_in_call = after[-1].time_ns > sample.begin_ns + period_ns;
    const bool stayed_open = after != looks_.end() && after->target(sample.descriptor) == before;
    return was_in_call || stayed_open ? before : "";
  }

 private:
  static constexpr std::size_t most_descriptors = 256;
  static constexpr std::size_t most_looks = 32;

  struct listing {
    std::uint64_t time_ns;
    std::map<std::int32_t, std::string> targets{};

    std::string_view target(std::int32_t descriptor) const {
      const auto found = targets.find(descriptor);
      return found == targets.end() ? std::string_view{} : found->second;
    }
  };

  std::deque<listing> looks_;
};

}  // namespace gputap::stacks
