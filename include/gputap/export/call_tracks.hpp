// Lays the driver calls that `gputap record` timed out on a timeline.
#pragma once

#include <gputap/capture/contents.hpp>
#include <gputap/capture/driver_calls.hpp>
#include <gputap/export/lanes.hpp>

#include <map>

namespace gputap::inline v2::detail {

// Calls come in no common order with their thread's scopes, so they have tracks of their own.
template <timeline_writer Writer>
class call_tracks {
 public:
  call_tracks(const capture_info& info, Writer& out) : info_{info}, out_{out} {}

  void add(const driver_call& call) {
    std::vector<annotation> notes = notes_of(call);
    if (!call.object.empty()) notes.push_back({"object", trace_text(call.object)});
    const track_id track = lanes_of(call.tid).take(out_, call.begin_ns, call.end_ns);
    const name_id name = names_.find_or_add(out_, call.name);
    out_.begin(track, call.begin_ns, name, notes);
    out_.end(track, call.end_ns, name, {});
  }

  // Short calls are only counted, so each total is an instant at the end of its frame.
  void add(const call_totals& all) {
    if (!totals_) totals_ = out_.add_lane_track("short driver calls");
    for (const call_total& total : all.totals) {
      std::vector<annotation> notes = notes_of(total);
      notes.insert(notes.end(), {{"calls", total.count}, {"total ns", total.ns}});
      const name_id name = names_.find_or_add(out_, total.name);
      out_.begin(*totals_, all.time_ns, name, notes);
      out_.end(*totals_, all.time_ns, name, {});
    }
  }

 private:
  static std::vector<annotation> notes_of(const auto& call) {
    std::vector<annotation> notes{{"kind", std::string{to_string(call.kind)}}};
    if (call.tid > 0) notes.push_back({"tid", static_cast<std::uint64_t>(call.tid)});
    if (call.bytes) notes.push_back({"bytes", *call.bytes});
    return notes;
  }

  lanes& lanes_of(std::int32_t tid) {
    if (const auto found = lanes_.find(tid); found != lanes_.end()) return found->second;
    const auto thread = std::ranges::find(info_.threads, tid, &captured_thread::tid);
    const std::string name = thread == info_.threads.end() ? "thread" : trace_text(thread->name);
    const std::string label = concat("driver calls of ", name, " ", std::to_string(tid));
    return lanes_.try_emplace(tid, label).first->second;
  }

  const capture_info& info_;
  Writer& out_;
  std::map<std::int32_t, lanes> lanes_;  // By tid.
  slice_names names_;
  std::optional<track_id> totals_;
};

}  // namespace gputap::inline v2::detail
