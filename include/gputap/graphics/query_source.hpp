// Counters that the GPU reads in order with its work: what supplies them, and what they give.
#pragma once

#include <gputap/graphics/span_tracker.hpp>
#include <gputap/region.hpp>

namespace gputap::inline v2 {

// What a meter asks of its source. Members are only ever appended.
struct gpu_query_request {
  std::uint32_t queries = 0;    // They are numbered from 0.
  std::uint32_t max_views = 1;  // The Vulkan timer's.
};

// A query counts the work of the commands between its begin and its end. `Commands` is nothing for
// GL, and VkCommandBuffer for Vulkan. A meter calls its source from one thread at a time, and has
// at most one query active in a context or a command buffer. No member may wait for the GPU.
//
//   open(request)              Makes the queries, and gives their counters. It is called once.
//   begin(commands, query)
//   end(commands, query)
//   read(query, out)           Called after a timestamp behind the query has been written. False
//                              if it has no result yet. Or else it sets a reading for each counter:
//                              what a total gained, or a gauge's level. One left alone is unknown.
//
// These are optional:
//
//   bool can_split()           Whether a query may end, and the next begin, wherever a scope begins
//                              or ends. Without it, a scope inside another has no counts.
//   recycle(query)             Its commands have run, or never will, and it may begin again.
//   close()                    Frees what `open` made. Not called for a GL context that is gone.
template <class S, class... Commands>
concept gpu_query_source =
    std::move_constructible<S> &&
    requires(S& source, const gpu_query_request& request, std::uint32_t query,
             std::span<reading> out, Commands... commands) {
      { source.open(request) } -> std::same_as<result<std::vector<counter_info>>>;
      source.begin(commands..., query);
      source.end(commands..., query);
      { source.read(query, out) } -> std::same_as<bool>;
    };

// A measured scope that has begun. A default-constructed one ends as nothing. Each measured scope
// allocates its measurement, and takes a short lock if a profiler runs.
struct measured_scope_id {
  gpu_scope_id detail{};
};

// What a measured scope's commands did on the GPU. Members are only ever appended.
struct gpu_measurement {
  std::string name{};
  frame_id frame{};
  measurement cost{};  // Its `elapsed()` is the GPU's time.

  std::optional<gpu_span_failure> failure{};  // If there is one, all of `cost` is unknown.
  std::string_view why_incomplete{};  // If some or all of its work was not counted. A constant.
};

}  // namespace gputap::inline v2
