// A whole capture, read into memory.
#pragma once

#include <gputap/capture/reader.hpp>

#include "support/support.hpp"

namespace gputap::test {

struct played : capture_visitor {
  explicit played(const std::string& path) {
    const result<capture> opened = capture::open(path);
    if (!opened) FAIL(opened.error().message());
    info = opened->info();
    const result<std::vector<loss>> visited = opened->visit(*this);
    if (!visited) FAIL(visited.error().message());
    losses = *visited;
  }

  void scope_end(const captured_scope& scope) { scopes.push_back(scope); }
  void mark(const captured_point& point) { marks.push_back(point); }
  void plot(const captured_point& point) { plots.push_back(point); }
  void gap(const captured_gap& lost) { gaps.push_back(lost); }
  void measured(const captured_scope& scope, std::span<const captured_value> values) {
    measurements.push_back({scope, {values.begin(), values.end()}});
  }
  void sampled(std::uint32_t /*set*/, std::span<const sample> snapshot) {
    samples.emplace_back(snapshot.begin(), snapshot.end());
  }

  void frame_start(const captured_frame_start& start) { frame_starts.push_back(start); }
  void gpu_span(const captured_gpu_span& span) { spans.push_back(span); }
  void job(const gpu_job& one) { jobs.push_back(one); }
  void client(const client_event& event) { clients.push_back(event); }
  void usage(const usage_interval& interval) { intervals.push_back(interval); }

  // The names of the unfinished scopes, innermost first.
  std::string open_scopes() const {
    std::string text;
    for (const captured_scope& scope : scopes) {
      if (scope.ending == scope_ending::unfinished) text += info.names[scope.name] + ";";
    }
    return text;
  }

  std::vector<captured_scope> named(std::string_view name) const {
    std::vector<captured_scope> found;
    for (const captured_scope& scope : scopes) {
      if (info.names[scope.name] == name) found.push_back(scope);
    }
    return found;
  }

  captured_scope only(std::string_view name) const {
    const std::vector<captured_scope> found = named(name);
    REQUIRE(found.size() == 1);
    return found[0];
  }

  std::uint64_t lost(lost_item item, std::optional<loss_cause> cause = {}) const {
    std::uint64_t count = 0;
    for (const loss& entry : losses) {
      if (entry.item == item && entry.cause == cause.value_or(entry.cause)) count += entry.count;
    }
    return count;
  }

  // One line for each scope, in the order they ended, with times from the capture's start.
  std::string outline() const {
    std::string text;
    for (const captured_scope& scope : scopes) {
      text += std::string(scope.depth, '.') + info.names[scope.name] + " " +
              std::to_string(scope.begin_ns - info.begin_ns) + "-" +
              (scope.ending == scope_ending::ended  ? std::to_string(scope.end_ns - info.begin_ns)
               : scope.ending == scope_ending::lost ? "lost"
                                                    : "unfinished") +
              "\n";
    }
    return text;
  }

  struct measured_scope {
    captured_scope scope;
    std::vector<captured_value> values;
  };

  capture_info info;
  std::vector<loss> losses;
  std::vector<captured_scope> scopes;
  std::vector<captured_point> marks;
  std::vector<captured_point> plots;
  std::vector<captured_gap> gaps;
  std::vector<measured_scope> measurements;
  std::vector<std::vector<sample>> samples;
  std::vector<captured_frame_start> frame_starts;
  std::vector<captured_gpu_span> spans;
  std::vector<gpu_job> jobs;
  std::vector<client_event> clients;
  std::vector<usage_interval> intervals;
};

}  // namespace gputap::test
