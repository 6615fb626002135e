// Who may connect, and how much.
#pragma once

#include "limits.hpp"

#include <gputap/core/result.hpp>

#include <map>
#include <mutex>
#include <vector>

namespace gputap::command::serve {

// As the kernel saw the other end when it connected.
struct peer {
  std::int32_t pid = 0;
  std::uint32_t uid = 0;
  std::vector<std::uint32_t> groups{};  // Its own group first.

  static result<peer> of(int socket);
  std::string describe() const;
};

// By name or by number.
result<std::uint32_t> find_group(const std::string& name);

// Thread-safe.
class gate {
 public:
  // Holds a connection's place. The gate must outlive it.
  using place = std::shared_ptr<const peer>;

  gate(std::uint32_t owner, std::optional<std::uint32_t> group, const limits& most)
      : owner_{owner}, group_{group}, most_{most} {}

  result<place> admit(const peer& who);

 private:
  struct user {
    std::size_t connections = 0;
    rate_limit arrivals;
  };

  void leave(std::uint32_t uid);

  std::uint32_t owner_;
  std::optional<std::uint32_t> group_;
  limits most_;
  std::mutex mutex_;
  std::size_t connections_ = 0;
  std::map<std::uint32_t, user> users_;  // Only those who have been let in.
};

}  // namespace gputap::command::serve
