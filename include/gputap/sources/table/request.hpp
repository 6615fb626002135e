// Lists the sources of a table, and deals the names of a selection out among them.
#pragma once

#include <gputap/sources/broker/fallback.hpp>
#include <gputap/sources/table/description.hpp>
#include <gputap/sources/table/wanted_names.hpp>

namespace gputap::inline v2::detail {

// One call of `select_anywhere`, as each description's `claim` sees it.
template <kernel_policy Kernel>
class counter_request {
 public:
  counter_request(const selection& wanted, Kernel machine, const task_options& whose,
                  bool may_ask_broker)
      : kernel{std::move(machine)}, task{whose}, names{wanted}, may_ask_broker_{may_ask_broker} {}

  Kernel kernel;
  task_options task;
  wanted_names names;
  any_source chosen;

  // Enables those names in a raw source. With no names it does nothing.
  template <class Source>
  void enable(Source source, const selection& claimed) {
    if (!claimed.empty()) chosen.add(select(std::move(source), claimed));
  }

  // Claims and enables the wanted names that a raw source lists.
  template <class Source>
  void enable_listed(Source source) {
    const selection claimed = names.claim(source.counters());
    enable(std::move(source), claimed);
  }

  bool may_ask_broker() const noexcept { return may_ask_broker_; }

  // Empty if there is no broker. One that timed out is not asked again.
  std::vector<counter_info> broker_offer(broker::service which) {
    if (!may_ask_broker_) return {};
    auto offered = broker::list(broker::socket_from_environment(), which);
    if (offered) return *std::move(offered);
    note_problem(broker_problems_, offered.error());
    may_ask_broker_ = offered.error().code != std::errc::timed_out;
    return {};
  }

  // Opens through the broker those of `claimed` that it offers, and the others with
  // `open_direct(names)`. A pattern goes to the broker, and whatever else it matches among `listed`
  // is opened directly. The result is empty if the broker offers none of the names.
  template <class OpenDirect>
  std::optional<any_source> open_through_broker(broker::service which,
                                                std::vector<std::string> claimed,
                                                std::span<const counter_info> listed,
                                                OpenDirect open_direct) {
    const std::vector<counter_info> offered = broker_offer(which);
    const std::vector<std::string> taken = take_offered(claimed, offered);
    if (taken.empty()) return std::nullopt;
    any_source both = select(broker_source{}, taken);
    std::vector<std::string> matched = broker::names_matching(listed, taken);
    take_offered(matched, offered);
    claimed.insert(claimed.end(), matched.begin(), matched.end());
    if (!claimed.empty()) both.add(open_direct(claimed));
    return both;
  }

  // Adds a problem for each name that nobody claimed. The broker's failures are reported only if
  // something is missing.
  any_source finish() && {
    std::vector<error> problems = names.errors();
    if (!problems.empty() || !chosen.layout()->skipped.empty()) {
      problems.insert(problems.end(), broker_problems_.begin(), broker_problems_.end());
    }
    chosen.add(pmu_adapter<only_problems>{{{}, std::move(problems)}, {}});
    return std::move(chosen);
  }

 private:
  struct only_problems : no_counters {
    std::vector<error> reasons;
    result<lease> enable(const selection& /*wanted*/) const { return lease{{}, {}, reasons}; }
  };

  // Removes from `wanted` the names that match an offered counter, and returns them.
  static std::vector<std::string> take_offered(std::vector<std::string>& wanted,
                                               std::span<const counter_info> offered) {
    std::vector<std::string> taken;
    std::erase_if(wanted, [&](const std::string& name) {
      if (broker::names_matching(offered, {name}).empty()) return false;
      taken.push_back(name);
      return true;
    });
    return taken;
  }

  bool may_ask_broker_;
  std::vector<error> broker_problems_;
};

template <class Table, kernel_policy Kernel>
any_source select_from(counter_request<Kernel> request) {
  using enum claim_turn;
  for (const claim_turn turn : {listed, prefix, syntax, remote, last_resort}) {
    if (turn >= remote) request.names.drop_claimed();
    if (request.names.empty()) break;
    Table::for_each([&]<class Description>(Description /*tag*/) {
      if (Description::traits.turn == turn) Description::claim(request);
    });
  }
  return std::move(request).finish();
}

// Calls `visit(traits, listing)` for each source, in the table's order.
template <class Table, kernel_policy Kernel, class Visit>
void list_from(const Kernel& kernel, Visit visit) {
  Table::for_each([&]<class Description>(Description /*tag*/) {
    std::optional<source_listing> listing = Description::list(kernel);
    if (!listing) return;
    listing->name = Description::traits.name;
    visit(Description::traits, *std::move(listing));
  });
}

}  // namespace gputap::inline v2::detail
