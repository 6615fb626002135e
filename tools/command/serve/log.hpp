// What the broker tells its operator.
#pragma once

#include "limits.hpp"

#include <functional>
#include <mutex>
#include <string>
#include <utility>

namespace gputap::command::serve {

struct log_entry {
  std::string event;  // "refused", "dropped" or "failed".
  std::string who;
  std::string reason;
  std::uint64_t left_out = 0;  // Entries since the last one that were too many to write.
};

// Thread-safe. A client must not be able to fill the disk through it.
class event_log {
 public:
  explicit event_log(std::function<void(const log_entry&)> write) : write_{std::move(write)} {}

  void add(std::string event, std::string who, const std::string& reason) {
    const std::lock_guard lock{mutex_};
    if (!rate_.try_spend(steady::now())) {
      ++left_out_;
    } else if (write_) {
      write_(
          {std::move(event), std::move(who), reason.substr(0, 512), std::exchange(left_out_, 0)});
    }
  }

 private:
  std::function<void(const log_entry&)> write_;
  std::mutex mutex_;
  rate_limit rate_{10, 100};
  std::uint64_t left_out_ = 0;
};

}  // namespace gputap::command::serve
