// The GPU clients that a capture saw, and when each came and went.
#pragma once

#include <gputap/core/clients.hpp>

#include <algorithm>

namespace gputap::inline v2::detail {

struct client_stay {
  gpu_client client{};                        // As it was last seen.
  std::optional<std::uint64_t> arrived_ns{};  // When that was noticed.
  std::optional<std::uint64_t> left_ns{};
};

struct client_summary {
  std::vector<client_stay> stays{};  // The first `most_stays`, in order of arrival.
  std::uint64_t arrived = 0;
  std::uint64_t left = 0;
};

class client_summarizer {
 public:
  static constexpr std::size_t most_stays = 1000;

  void add(const client_event& event) {
    std::vector<client_stay>& stays = summary_.stays;
    const auto is_its = [&](const client_stay& stay) {
      return !stay.left_ns && is_same(stay.client, event.client);
    };
    auto stay = event.arrived ? stays.end() : std::ranges::find_if(stays, is_its);
    // The departure of a client that had gone idle does not repeat whose it was.
    const bool is_nameless = !event.arrived && !event.client.user_pid;
    const bool is_full = stays.size() == most_stays;
    if (stay == stays.end() && is_nameless && !is_full) return;
    ++(event.arrived ? summary_.arrived : summary_.left);
    if (stay == stays.end()) {
      if (is_full) return;
      stay = stays.emplace(stay);
    }
    if (!is_nameless) stay->client = event.client;
    (event.arrived ? stay->arrived_ns : stay->left_ns) = event.time_ns;
  }

  client_summary finish() { return std::move(summary_); }

 private:
  // With no id, a client is known by its process.
  static bool is_same(const gpu_client& a, const gpu_client& b) {
    return a.id == b.id && a.driver == b.driver && a.device == b.device &&
           (a.id || a.pids == b.pids);
  }

  client_summary summary_;
};

}  // namespace gputap::inline v2::detail
