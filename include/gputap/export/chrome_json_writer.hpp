// Encodes a timeline in Chrome's Trace Event Format, one event on each line.
#pragma once

#include <gputap/export/output.hpp>
#include <gputap/export/timeline.hpp>

#include <nlohmann/json.hpp>

namespace gputap::inline v2::detail {

class chrome_json_writer {
 public:
  chrome_json_writer(export_output& out, std::int32_t pid, std::string_view process)
      : out_{out}, pid_{concat(R"("pid":)", std::to_string(pid))} {
    out_.bytes() += "{\"traceEvents\":[\n";
    describe("process_name", pid_, process);
  }

  name_id add_name(std::string_view text) {
    names_.push_back(quoted(text));
    return static_cast<name_id>(names_.size() - 1);
  }

  track_id add_thread_track(std::int32_t tid, std::string_view name) {
    const std::string place = concat(pid_, R"(,"tid":)", std::to_string(tid));
    out_.bytes() += ",\n";
    describe("thread_name", place, name);
    return add_track({.place = place, .is_thread = true});
  }

  // The format has no named tracks: viewers name an asynchronous one after its slices.
  track_id add_slice_track(std::string_view /*name*/) {
    return add_track({concat(pid_, R"(,"cat":"gputap","id2":{"local":")",
                             std::to_string(tracks_.size()), R"("})")});
  }

  // Only a thread has a name of its own, and can be the end of an arrow.
  track_id add_lane_track(std::string_view name) { return add_thread_track(lane_tid_++, name); }

  // The format has no units, but viewers show the key of a value after the counter's name.
  track_id add_counter_track(std::string_view name, std::string_view unit) {
    return add_track({concat(pid_, R"(,"name":)", quoted(name), R"(,"args":{)",
                             quoted(unit.empty() ? "value" : unit), ":")});
  }

  void begin(track_id track, std::uint64_t time_ns, name_id name, annotations notes) {
    slice_event(tracks_[track].is_thread ? "B" : "b", track, time_ns, name, notes);
  }
  void end(track_id track, std::uint64_t time_ns, name_id name, annotations notes) {
    slice_event(tracks_[track].is_thread ? "E" : "e", track, time_ns, name, notes);
  }
  void instant(track_id track, std::uint64_t time_ns, name_id name) {
    slice_event(R"(i","s":"t)", track, time_ns, name, {});
  }

  void flow_out(track_id track, std::uint64_t time_ns, flow_id flow) {
    flow_event("s", track, time_ns, flow);
  }
  void flow_in(track_id track, std::uint64_t time_ns, flow_id flow) {
    flow_event(R"(f","bp":"e)", track, time_ns, flow);
  }

  // JSON has no NaN, and Perfetto takes null for 0. It reads this string as NULL.
  void value(track_id track, std::uint64_t time_ns, std::optional<double> value) {
    std::string& text = start_event("C", track, time_ns);
    if (value) {
      append_number(text, *value);
    } else {
      text += R"("NaN")";
    }
    text += "}}";
    out_.end_record();
  }

  void finish() { out_.bytes() += "\n]}\n"; }

 private:
  struct track_fields {
    std::string place;  // What every event on the track says after its time.
    bool is_thread = false;
  };

  // In printable ASCII, so that the file is also safe in a terminal.
  static std::string quoted(std::string_view text) {
    return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                     nlohmann::json::error_handler_t::replace);
  }

  track_id add_track(track_fields fields) {
    tracks_.push_back(std::move(fields));
    return static_cast<track_id>(tracks_.size() - 1);
  }

  void describe(std::string_view what, std::string_view place, std::string_view name) {
    out_.bytes() += concat(R"({"ph":"M","name":")", what, R"(",)", place, R"(,"args":{"name":)",
                           quoted(name), "}}");
    out_.end_record();
  }

  // Times are microseconds. The decimals come from integers, so no nanosecond is rounded away.
  std::string& start_event(std::string_view phase, track_id track, std::uint64_t time_ns) {
    std::string& text = out_.bytes();
    text.append(",\n{\"ph\":\"").append(phase).append(R"(","ts":)");
    append_number(text, time_ns / 1000);
    const auto digit = [&](unsigned place) {
      return static_cast<char>('0' + time_ns / place % 10);
    };
    text += {'.', digit(100), digit(10), digit(1), ','};
    return text += tracks_[track].place;
  }

  void flow_event(std::string_view phase, track_id track, std::uint64_t time_ns, flow_id flow) {
    std::string& text = start_event(phase, track, time_ns);
    append_number(text.append(R"(,"cat":"gputap","name":"submit","id":)"), flow);
    text += '}';
    out_.end_record();
  }

  void slice_event(std::string_view phase, track_id track, std::uint64_t time_ns, name_id name,
                   annotations notes) {
    std::string& text = start_event(phase, track, time_ns);
    text.append(R"(,"name":)").append(names_[name]);
    for (const annotation& note : notes) {
      text.append(&note == notes.data() ? R"(,"args":{)" : ",").append(quoted(note.key)) += ':';
      if (const auto* whole = std::get_if<std::uint64_t>(&note.value)) {
        append_number(text, *whole);
      } else if (const auto* real = std::get_if<double>(&note.value)) {
        append_number(text, *real);
      } else if (const auto* words = std::get_if<std::string>(&note.value)) {
        text += quoted(*words);
      }
    }
    text += notes.empty() ? "}" : "}}";
    out_.end_record();
  }

  export_output& out_;
  std::string pid_;
  std::int32_t lane_tid_ = 8 << 20;  // Above real tids, and their stand-ins.
  std::vector<std::string> names_;
  std::vector<track_fields> tracks_;
};

}  // namespace gputap::inline v2::detail
