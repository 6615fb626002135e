// `panfrost_perfcnt` in the table of sources. It is exclusive, so it is never a default.
#pragma once

#include <gputap/os/privilege.hpp>
#include <gputap/sources/broker/protocol.hpp>
#include <gputap/sources/panfrost_perfcnt.hpp>
#include <gputap/sources/table/description.hpp>

namespace gputap::inline v2::detail {

struct mali_description {
  static constexpr source_traits traits{
      .name = "panfrost_perfcnt", .cost = read_cost::high, .turn = claim_turn::prefix};

  template <kernel_policy Kernel>
  static std::optional<source_listing> list(const Kernel& kernel) {
    source_listing listing{.counters = panfrost_perfcnt{kernel}.counters()};
    if (listing.counters.empty()) {
      if (const auto opened = open_drm_node(kernel, "panfrost"); !opened) {
        listing.problems.push_back(opened.error());
        return listing;
      }
    }
    const std::string parameter = "/sys/module/panfrost/parameters/unstable_ioctls";
    if (read_attribute(kernel, parameter) == "N") {
      listing.problems.push_back(make_error(
          std::errc::function_not_supported, "enable Mali counters",
          "panfrost's `unstable_ioctls` is off", run_as_root(kernel, "echo Y > " + parameter)));
    }
    return listing;
  }

  // The broker is tried first: the counters have one owner, so taking them here would shut out the
  // broker and all its clients.
  static void claim(auto& request) {
    const std::vector<std::string> claimed = request.names.claim_unlisted(has_prefix);
    if (claimed.empty()) return;
    const auto open = [&](const selection& names) {
      return select(panfrost_perfcnt{request.kernel}, names);
    };
    std::optional<any_source> shared =
        request.open_through_broker(broker::service::perfcnt, claimed, {}, open);
    request.chosen.add(shared ? *std::move(shared) : any_source{open(claimed)});
  }

  static void add_defaults(any_source& /*all*/, default_set /*set*/, const auto& /*kernel*/,
                           const task_options& /*task*/) {}

 private:
  static bool has_prefix(std::string_view name) { return name.starts_with("mali/"); }
};

}  // namespace gputap::inline v2::detail
