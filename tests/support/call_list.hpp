// A capture's driver calls, and its scopes.
#pragma once

#include <analysis/driver_calls.hpp>
#include <gputap/capture/reader.hpp>

#include <doctest/doctest.h>

namespace gputap::test {

struct call_list : capture_visitor {
  using detail_records = detail::record_list<detail::driver_call, detail::call_totals>;

  explicit call_list(const std::string& path) {
    const result<capture> opened = capture::open(path);
    REQUIRE(static_cast<bool>(opened));
    info = opened->info();
    REQUIRE(static_cast<bool>(opened->visit(*this)));
    REQUIRE(!info.damage);
    summaries_ = summarizer_.finish();
  }

  void called(const detail::driver_call& call) {
    long_calls.push_back(call);
    summarizer_.add(call);
  }
  void called(const detail::call_totals& all) {
    totals.push_back(all);
    summarizer_.add(all);
  }
  void scope_end(const captured_scope& scope) { scopes[info.names[scope.name]].push_back(scope); }

  // Of long and short calls together, since a busy machine can make any call long.
  detail::driver_call_summary sum(std::string_view name, detail::call_kind kind) const {
    for (const detail::driver_call_summary& each : summaries_) {
      if (each.name == name && each.kind == kind) return each;
    }
    return {};
  }

  capture_info info;
  std::vector<detail::driver_call> long_calls;
  std::vector<detail::call_totals> totals;
  std::map<std::string, std::vector<captured_scope>> scopes;

 private:
  detail::driver_call_summarizer summarizer_;
  std::vector<detail::driver_call_summary> summaries_;
};

}  // namespace gputap::test
