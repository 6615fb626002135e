// What a trace viewer draws: tracks that hold slices or values. It stands between the walk over a
// capture and the writers of trace formats. All its text is valid UTF-8, as `trace_text` makes it.
#pragma once

#include <gputap/core/text.hpp>

#include <concepts>
#include <map>
#include <variant>

namespace gputap::inline v2::detail {

struct annotation {
  std::string key;
  std::variant<std::uint64_t, double, std::string> value;  // A double is finite.
};
using annotations = std::span<const annotation>;

// Tracks are numbered from 0, in the order in which they are added.
using track_id = std::uint32_t;

// Names are numbered from 0 likewise.
using name_id = std::uint32_t;

// An arrow from one slice to another. Never 0.
using flow_id = std::uint64_t;

// A function on a call stack, and the file that holds its code.
struct sampled_function {
  std::string name;
  std::string module;

  auto operator<=>(const sampled_function&) const = default;
};

template <class Writer>
concept timeline_writer =
    requires(Writer& out, std::string_view text, std::int32_t tid, track_id track, name_id name,
             std::uint64_t time_ns, annotations notes, flow_id flow, std::optional<double> value) {
      { out.add_name(text) } -> std::same_as<name_id>;
      { out.add_thread_track(tid, text) } -> std::same_as<track_id>;  // Each tid once.
      { out.add_slice_track(text) } -> std::same_as<track_id>;
      { out.add_lane_track(text) } -> std::same_as<track_id>;  // Of slices, named in any format.
      { out.add_counter_track(text, /*unit=*/text) } -> std::same_as<track_id>;

      // A track is a stack, and events at the same time keep the order of these calls.
      out.begin(track, time_ns, name, notes);
      out.end(track, time_ns, name, notes);
      out.instant(track, time_ns, name);  // Thread tracks only.

      // Of the innermost slice that is open then, on a thread or lane track. Out comes first.
      out.flow_out(track, time_ns, flow);
      out.flow_in(track, time_ns, flow);

      out.value(track, time_ns, value);  // Finite, or empty for unknown. It holds until the next.
    };

// Viewers cut a name at its first NUL, and take an empty one for a writer's mistake.
inline std::string trace_text(std::string_view bytes) {
  if (bytes.empty()) return "(no name)";
  std::string text{bytes};
  std::replace(text.begin(), text.end(), '\0', '\xff');
  return to_valid_utf8(text);
}

// Gives a writer each name once, for slices that are named by text of any bytes.
class slice_names {
 public:
  name_id find_or_add(timeline_writer auto& out, const std::string& text) {
    const auto [entry, is_new] = names_.try_emplace(text);
    if (is_new) entry->second = out.add_name(trace_text(text));
    return entry->second;
  }

 private:
  std::map<std::string, name_id> names_;
};

}  // namespace gputap::inline v2::detail
