// How much a capture lacks, and what to do about it.
#pragma once

#include <gputap/capture/contents.hpp>

namespace gputap::inline v2::detail {

inline std::uint64_t count_lost(std::span<const loss> losses, lost_item item) {
  std::uint64_t count = 0;
  for (const loss& one : losses) count += one.item == item ? one.count : 0;
  return count;
}

// A sentence with no full stop, like an error's remedy.
constexpr std::string_view remedy_for(loss_cause cause) {
  switch (cause) {
    case loss_cause::ring_full: return "Raise `ring_bytes`, or record less";
    case loss_cause::no_ring: return "Raise `max_threads`";
    case loss_cause::not_nested: return "End each scope on its own thread, innermost first";
    case loss_cause::too_many_names: return "Raise `max_name_bytes`, or use fewer distinct names";
    case loss_cause::untimed: return "Use fewer passes, or run each command buffer once in a batch";
    case loss_cause::passing_label: return "Leave frame numbers and the like out of labels";
  }
  return "Update gputap, which does not know this cause";
}

}  // namespace gputap::inline v2::detail
