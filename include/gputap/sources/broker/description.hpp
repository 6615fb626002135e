// The broker in the table of sources: what it offers that this process cannot even list.
#pragma once

#include <gputap/sources/tracefs/description.hpp>

namespace gputap::inline v2::detail {

struct broker_description {
  static constexpr source_traits traits{
      .name = "broker", .cost = read_cost::high, .turn = claim_turn::remote};

  template <kernel_policy Kernel>
  static std::optional<source_listing> list(const Kernel& kernel) {
    if (!broker::may_ask(kernel)) return std::nullopt;
    source_listing listing;
    for (const broker::service which :
         {broker::service::pmu, broker::service::perfcnt, broker::service::events}) {
      const auto offered = broker::list(broker::socket_from_environment(), which);
      if (offered) {
        append_counters(listing.counters, *offered);
      } else {
        note_problem(listing.problems, offered.error());
      }
    }
    return listing;
  }

  static void claim(auto& request) {
    request.enable(broker_source{},
                   request.names.claim(request.broker_offer(broker::service::pmu)));
    request.names.drop_claimed();
    if (!request.names.empty() && !find_tracefs(request.kernel)) claim_events(request);
  }

  static void add_defaults(any_source& /*all*/, default_set /*set*/, const auto& /*kernel*/,
                           const task_options& /*task*/) {}

 private:
  static void claim_events(auto& request) {
    const std::vector<counter_info> events = request.broker_offer(broker::service::events);
    if (events.empty()) return;
    request.enable(broker_stream{}, request.names.claim(events));
    request.names.drop_claimed();
    if (request.names.empty()) return;
    // The broker describes its events only once they are enabled, so each reducer is tried.
    std::array<any_source, 2> reduced{
        reduce(broker_stream{}, gpu_jobs{}),
        reduce(broker_stream{}, memory_reducer(request.kernel, request.task.fdinfo.pid))};
    for (any_source& source : reduced) {
      if (!request.names.claim(source.layout()->counters).empty())
        request.chosen.add(std::move(source));
    }
  }
};

}  // namespace gputap::inline v2::detail
