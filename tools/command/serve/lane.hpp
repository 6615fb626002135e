// One service, with its connections, on a thread of its own: a dump that blocks, or a slow start of
// tracing, delays no client of another service.
#pragma once

#include "connection.hpp"
#include "service.hpp"

namespace gputap::command::serve {

class lane {
 public:
  lane(std::unique_ptr<service> served, event_log& log, steady::duration timeout);
  lane(const lane&) = delete;
  lane& operator=(const lane&) = delete;
  ~lane();

  // From any thread.
  void take_over(owned_descriptor socket, gate::place who, protocol::greeting hello);

 private:
  class member;

  void greet(member& client, std::uint32_t uid, const protocol::greeting& hello);
  const result<std::vector<counter_info>>& offer();
  void read_for(const std::shared_ptr<member>& client);
  void plan_refresh();
  void refresh();

  std::unique_ptr<service> service_;
  event_log& log_;
  steady::duration timeout_;
  service_pace pace_;
  result<std::vector<counter_info>> offer_ = std::vector<counter_info>{};
  steady::time_point offer_expires_{};
  steady::time_point refreshed_{};
  bool has_monitors_ = false;
  std::uint64_t latest_plan_ = 0;  // A timer that has already fired cannot be cancelled.

  event_loop loop_;  // Its handlers own the connections, whose monitors need the service.
  timer refresh_timer_{loop_.get()};
  std::vector<std::weak_ptr<member>> waiting_;
};

}  // namespace gputap::command::serve
