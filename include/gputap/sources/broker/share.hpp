// What `select_anywhere` takes from a broker. Without one it takes nothing.
#pragma once

#include <gputap/core/wanted_names.hpp>
#include <gputap/sources/broker/fallback.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/gpu_memory.hpp>

namespace gputap::inline v2::detail {

class broker_share {
 public:
  broker_share(bool may_ask, any_source& chosen) : may_ask_{may_ask}, chosen_{chosen} {}

  // Enables there those of the names that it offers, and leaves the rest.
  void take(broker::service which, std::vector<std::string>& names) {
    if (names.empty()) return;
    std::vector<std::string> taken = broker::take_offered(names, offer(which));
    if (!taken.empty()) chosen_.add(select(broker_source{}, std::move(taken)));
  }

  // `enable` makes a source of the names that it is given. `listed` are that source's counters.
  template <class Enable>
  void enable_unless_refused(std::vector<std::string> names, std::span<const counter_info> listed,
                             Enable enable) {
    if (names.empty()) return;
    any_source direct = enable(names);
    if (broker::is_complete(*direct.layout())) return chosen_.add(std::move(direct));
    const std::vector<counter_info> offered = offer(broker::service::pmu);
    const std::vector<std::string> taken = broker::take_offered(names, offered);
    if (taken.empty()) return chosen_.add(std::move(direct));
    direct = {};
    chosen_.add(select(broker_source{}, taken));

    // A pattern may match more than the broker has. Those are counted here, or refused aloud.
    std::vector<std::string> rest = broker::names_matching(listed, taken);
    broker::take_offered(rest, offered);
    names.insert(names.end(), rest.begin(), rest.end());
    if (!names.empty()) chosen_.add(any_source{enable(names)});
  }

  void claim_counters(wanted_names& names) {
    if (names.empty()) return;
    std::vector<std::string> claimed = names.claim(offer(broker::service::pmu));
    take(broker::service::pmu, claimed);
    names.drop_claimed();
  }

  // A reducer's counters are known only once it is bound, so each is tried.
  void claim_traced(wanted_names& names, const gpu_memory& memory) {
    if (names.empty()) return;
    const std::vector<counter_info> events = offer(broker::service::events);
    if (events.empty()) return;
    if (const selection claimed = names.claim(events); !claimed.empty()) {
      chosen_.add(select(broker_stream{}, claimed));
    }
    names.drop_claimed();
    if (names.empty()) return;
    std::array<any_source, 2> reduced{reduce(broker_stream{}, gpu_jobs{}),
                                      reduce(broker_stream{}, memory)};
    for (any_source& source : reduced) {
      if (!names.claim(source.layout()->counters).empty()) chosen_.add(std::move(source));
    }
  }

  const std::vector<error>& problems() const noexcept { return problems_; }

 private:
  std::vector<counter_info> offer(broker::service which) {
    if (!may_ask_) return {};
    auto offered = broker::list(broker::socket_from_environment(), which);
    if (offered) return *std::move(offered);
    note_problem(problems_, offered.error());
    may_ask_ = offered.error().code != std::errc::timed_out;
    return {};
  }

  bool may_ask_;
  any_source& chosen_;
  std::vector<error> problems_;
};

}  // namespace gputap::inline v2::detail
