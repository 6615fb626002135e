// The memory that several clients hold together.
#pragma once

#include <gputap/core/clients.hpp>
#include <gputap/core/counter.hpp>

#include <algorithm>

namespace gputap::inline v2::detail {

// Clients may hold the same shared buffers, and nothing tells which. So only those of the largest
// holder count, which gives a lower bound.
class memory_sum {
 public:
  // Returns false if the client tells no memory.
  bool add(const gpu_client& client) {
    const std::optional<std::uint64_t> bytes = client.memory_bytes();
    if (!bytes) return false;
    std::optional<std::uint64_t> stated;
    for (const memory_region& region : client.memory) {
      if (region.shared_bytes) stated = stated.value_or(0) + *region.shared_bytes;
    }
    const std::uint64_t shared = std::min(stated.value_or(0), *bytes);
    unshared_ += *bytes - shared;
    most_shared_ = std::max(most_shared_, shared);
    sharers_ += shared != 0 ? 1U : 0U;
    doubtful_ += !stated && *bytes != 0 ? 1U : 0U;
    return true;
  }

  std::uint64_t bytes() const noexcept { return unshared_ + most_shared_; }

  // It is an estimate where a driver does not say what is shared.
  quality trust() const noexcept {
    if (doubtful_ != 0 && doubtful_ + sharers_ > 1) return quality::estimated;
    return sharers_ > 1 ? quality::saturated : quality::exact;
  }

 private:
  std::uint64_t unshared_ = 0;
  std::uint64_t most_shared_ = 0;
  unsigned sharers_ = 0;
  unsigned doubtful_ = 0;
};

}  // namespace gputap::inline v2::detail
