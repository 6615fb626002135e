// Encodes a timeline as Perfetto's TracePackets, all on one sequence.
#pragma once

#include <gputap/export/output.hpp>
#include <gputap/export/timeline.hpp>

#include <protozero/pbf_writer.hpp>

#include <limits>
#include <map>
#include <set>

namespace gputap::inline v2::detail {

// Field numbers and constants of Perfetto's protos, by message.
namespace perfetto_proto {
// clang-format off
namespace trace { enum : std::uint32_t { packet = 1 }; }
namespace packet {
enum : std::uint32_t { clock_snapshot = 6, timestamp = 8, sequence_id = 10, track_event = 11,
                       interned_data = 12, sequence_flags = 13, defaults = 59,
                       track_descriptor = 60, perf_sample = 66 };
}
namespace defaults { enum : std::uint32_t { perf_sample = 12, timestamp_clock_id = 58 }; }
namespace clock_snapshot { enum : std::uint32_t { clocks = 1, primary_trace_clock = 2 }; }
namespace clock { enum : std::uint32_t { id = 1, timestamp = 2 }; }
namespace track {
enum : std::uint32_t { uuid = 1, name = 2, process = 3, thread = 4, parent_uuid = 5, counter = 8 };
}
namespace process { enum : std::uint32_t { pid = 1, name = 6 }; }
namespace thread { enum : std::uint32_t { pid = 1, tid = 2, name = 5 }; }
namespace counter { enum : std::uint32_t { unit = 3, unit_name = 6 }; }
namespace event {
enum : std::uint32_t { annotations = 4, legacy_event = 6, type = 9, name_iid = 10, track_uuid = 11,
                       name = 23, double_counter_value = 44 };
}
namespace legacy_event { enum : std::uint32_t { phase = 2, id = 6, bind_to_enclosing = 12 }; }
namespace annotation {
enum : std::uint32_t { uint_value = 3, double_value = 5, string_value = 6, name = 10 };
}
namespace interned_data {
enum : std::uint32_t { event_names = 2, function_names = 5, frames = 6, callstacks = 7,
                       mapping_paths = 17, mappings = 19 };
}
namespace interned_name { enum : std::uint32_t { iid = 1, name = 2 }; }
namespace mapping { enum : std::uint32_t { iid = 1, path_string_ids = 7 }; }
namespace frame { enum : std::uint32_t { iid = 1, function_name_id = 2, mapping_id = 3, rel_pc = 4 }; }
namespace callstack { enum : std::uint32_t { iid = 1, frame_ids = 2 }; }
namespace perf_sample {
enum : std::uint32_t { pid = 2, tid = 3, callstack_iid = 4, timebase_count = 6 };
}
namespace perf_defaults { enum : std::uint32_t { timebase = 1 }; }
namespace timebase { enum : std::uint32_t { name = 10 }; }

enum event_type : std::uint32_t { slice_begin = 1, slice_end = 2, instant = 3, counter_value = 4 };
enum builtin_clock : std::uint32_t { monotonic = 3 };
enum sequence_flag : std::uint32_t { state_cleared = 1, needs_state = 2 };
enum unit : std::uint32_t { time_ns = 1, size_bytes = 3 };
// clang-format on
}  // namespace perfetto_proto

class perfetto_writer {
 public:
  perfetto_writer(export_output& out, std::int32_t pid, const std::string& process,
                  std::uint64_t start_ns)
      : out_{out}, pid_{pid}, start_ns_{start_ns} {
    describe_clock(start_ns);
    write_packet(perfetto_proto::needs_state, [&](message& packet) {
      using namespace perfetto_proto;
      message described{packet, packet::track_descriptor};
      described.add_uint64(track::uuid, process_uuid);
      message details{described, track::process};
      details.add_int32(process::pid, pid);
      details.add_string(process::name, process);
    });
  }

  name_id add_name(std::string_view text) {
    write_packet(perfetto_proto::needs_state, [&](message& packet) {
      using namespace perfetto_proto;
      message interned{packet, packet::interned_data};
      intern_text(interned, interned_data::event_names, iid_of(names_), text);
    });
    return names_++;
  }

  track_id add_thread_track(std::int32_t tid, std::string_view name) {
    tids_.insert(tid);
    return add_track([&](message& described) {
      using namespace perfetto_proto;
      message details{described, track::thread};
      details.add_int32(thread::pid, pid_);
      details.add_int32(thread::tid, tid);
      details.add_string(thread::name, name.data(), name.size());
    });
  }

  track_id add_slice_track(std::string_view name) {
    return add_track([&](message& described) { name_under_process(described, name); });
  }

  track_id add_lane_track(std::string_view name) { return add_slice_track(name); }

  track_id add_counter_track(std::string_view name, std::string_view unit) {
    return add_track([&](message& described) {
      using namespace perfetto_proto;
      // Older trace processors drop a unit that is not built in, so the name says it too.
      const bool built_in = unit == "ns" || unit == "bytes";
      name_under_process(described, built_in || unit.empty() ? name : concat(name, " ", unit));
      // Even an empty descriptor has to be there, and protozero drops an empty nested writer.
      std::string bytes;
      message details{bytes};
      if (built_in) {
        details.add_uint32(counter::unit, unit == "ns" ? time_ns : size_bytes);
      } else if (!unit.empty()) {
        details.add_string(counter::unit_name, unit.data(), unit.size());
      }
      described.add_message(track::counter, bytes);
    });
  }

  void begin(track_id track, std::uint64_t time_ns, name_id name, annotations notes) {
    slice_event(perfetto_proto::slice_begin, track, time_ns, iid_of(name), notes);
  }
  void end(track_id track, std::uint64_t time_ns, name_id /*name*/, annotations notes) {
    slice_event(perfetto_proto::slice_end, track, time_ns, no_iid, notes);
  }
  void instant(track_id track, std::uint64_t time_ns, name_id name) {
    slice_event(perfetto_proto::instant, track, time_ns, iid_of(name), {});
  }

  void flow_out(track_id track, std::uint64_t time_ns, flow_id flow) {
    flow_event('s', track, time_ns, flow);
  }
  void flow_in(track_id track, std::uint64_t time_ns, flow_id flow) {
    flow_event('f', track, time_ns, flow);
  }

  // The trace processor reads NaN as NULL.
  void value(track_id track, std::uint64_t time_ns, std::optional<double> value) {
    write_event(perfetto_proto::counter_value, track, time_ns, [&](message& event) {
      event.add_double(perfetto_proto::event::double_counter_value,
                       value.value_or(std::numeric_limits<double>::quiet_NaN()));
    });
  }

  // Outermost function first. It returns the stack's number, for `sample`.
  std::uint64_t add_stack(std::span<const sampled_function> functions) {
    using namespace perfetto_proto;
    if (stacks_ == 0) describe_sampling();
    write_packet(needs_state, [&](message& packet) {
      message interned{packet, packet::interned_data};
      std::vector<std::uint64_t> ids;
      ids.reserve(functions.size());
      for (const sampled_function& one : functions) ids.push_back(intern(interned, one));
      message stack{interned, interned_data::callstacks};
      stack.add_uint64(callstack::iid, ++stacks_);
      for (const std::uint64_t id : ids) stack.add_uint64(callstack::frame_ids, id);
    });
    return stacks_;
  }

  // A thread that has no scopes has no name yet.
  void name_sampled_thread(std::int32_t tid, std::string_view name) {
    if (!tids_.contains(tid)) add_thread_track(tid, name);
  }

  // A viewer's flame graph counts these, so each should stand for about the same time.
  void sample(std::int32_t tid, std::uint64_t time_ns, std::uint64_t stack) {
    using namespace perfetto_proto;
    write_packet(needs_state, [&](message& packet) {
      packet.add_uint64(packet::timestamp, time_ns);
      message taken{packet, packet::perf_sample};
      taken.add_uint32(perf_sample::pid, static_cast<std::uint32_t>(pid_));
      taken.add_uint32(perf_sample::tid, static_cast<std::uint32_t>(tid));
      taken.add_uint64(perf_sample::callstack_iid, stack);
      taken.add_uint64(perf_sample::timebase_count, time_ns - std::min(time_ns, start_ns_));
    });
  }

 private:
  using message = protozero::pbf_writer;

  static constexpr std::uint32_t sequence = 1;
  static constexpr std::uint64_t process_uuid = 1;
  static constexpr std::uint64_t no_iid = 0;

  static std::uint64_t uuid_of(track_id track) { return process_uuid + 1 + track; }
  static std::uint64_t iid_of(name_id name) { return no_iid + 1 + name; }

  static void name_under_process(message& described, std::string_view name) {
    described.add_uint64(perfetto_proto::track::parent_uuid, process_uuid);
    described.add_string(perfetto_proto::track::name, name.data(), name.size());
  }

  static void annotate(message& event, const annotation& note) {
    namespace field = perfetto_proto::annotation;
    message entry{event, perfetto_proto::event::annotations};
    entry.add_string(field::name, note.key);
    if (const auto* whole = std::get_if<std::uint64_t>(&note.value)) {
      entry.add_uint64(field::uint_value, *whole);
    } else if (const auto* real = std::get_if<double>(&note.value)) {
      entry.add_double(field::double_value, *real);
    } else if (const auto* text = std::get_if<std::string>(&note.value)) {
      entry.add_string(field::string_value, *text);
    }
  }

  template <class Fill>
  void write_packet(std::uint32_t flags, Fill fill) {
    {
      message trace{out_.bytes()};
      message packet{trace, perfetto_proto::trace::packet};
      packet.add_uint32(perfetto_proto::packet::sequence_id, sequence);
      packet.add_uint32(perfetto_proto::packet::sequence_flags, flags);
      fill(packet);
    }
    out_.end_record();
  }

  void describe_clock(std::uint64_t start_ns) {
    using namespace perfetto_proto;
    write_packet(state_cleared, [&](message& packet) {
      message{packet, packet::defaults}.add_uint32(defaults::timestamp_clock_id, monotonic);
      message snapshot{packet, packet::clock_snapshot};
      snapshot.add_uint32(clock_snapshot::primary_trace_clock, monotonic);
      message reading{snapshot, clock_snapshot::clocks};
      reading.add_uint32(perfetto_proto::clock::id, monotonic);
      reading.add_uint64(perfetto_proto::clock::timestamp, start_ns);
    });
  }

  // Viewers draw the counter that drives the sampling. Unless it is named, they take it for CPU
  // time.
  void describe_sampling() {
    using namespace perfetto_proto;
    write_packet(needs_state, [&](message& packet) {
      message all{packet, packet::defaults};
      all.add_uint32(defaults::timestamp_clock_id, monotonic);
      message sampling{all, defaults::perf_sample};
      message{sampling, perf_defaults::timebase}.add_string(perfetto_proto::timebase::name,
                                                            "wall-clock");
    });
  }

  // Both of these give the id, and describe what has none yet.
  std::uint64_t intern(message& interned, const sampled_function& function) {
    using namespace perfetto_proto;
    const auto [entry, is_new] = functions_.try_emplace(function, functions_.size() + 1);
    const std::uint64_t id = entry->second;
    if (!is_new) return id;
    const std::uint64_t module = intern_module(interned, function.module);
    intern_text(interned, interned_data::function_names, id, function.name);
    message described{interned, interned_data::frames};
    described.add_uint64(perfetto_proto::frame::iid, id);
    described.add_uint64(perfetto_proto::frame::function_name_id, id);
    described.add_uint64(perfetto_proto::frame::mapping_id, module);
    described.add_uint64(perfetto_proto::frame::rel_pc, 0);
    return id;
  }

  std::uint64_t intern_module(message& interned, const std::string& name) {
    using namespace perfetto_proto;
    const auto [entry, is_new] = modules_.try_emplace(name, modules_.size() + 1);
    const std::uint64_t id = entry->second;
    if (!is_new) return id;
    intern_text(interned, interned_data::mapping_paths, id, name);
    message described{interned, interned_data::mappings};
    described.add_uint64(perfetto_proto::mapping::iid, id);
    described.add_uint64(perfetto_proto::mapping::path_string_ids, id);
    return id;
  }

  static void intern_text(message& interned, std::uint32_t table, std::uint64_t id,
                          std::string_view text) {
    message entry{interned, table};
    entry.add_uint64(perfetto_proto::interned_name::iid, id);
    entry.add_string(perfetto_proto::interned_name::name, text.data(), text.size());
  }

  template <class Fill>
  track_id add_track(Fill fill) {
    write_packet(perfetto_proto::needs_state, [&](message& packet) {
      message described{packet, perfetto_proto::packet::track_descriptor};
      described.add_uint64(perfetto_proto::track::uuid, uuid_of(tracks_));
      fill(described);
    });
    return tracks_++;
  }

  template <class Fill>
  void write_event(perfetto_proto::event_type type, track_id track, std::uint64_t time_ns,
                   Fill fill) {
    write_packet(perfetto_proto::needs_state, [&](message& packet) {
      packet.add_uint64(perfetto_proto::packet::timestamp, time_ns);
      message event{packet, perfetto_proto::packet::track_event};
      event.add_uint32(perfetto_proto::event::type, type);
      event.add_uint64(perfetto_proto::event::track_uuid, uuid_of(track));
      fill(event);
    });
  }

  // Unlike `flow_ids`, this form can join a slice whose begin is already written.
  void flow_event(char phase, track_id track, std::uint64_t time_ns, flow_id flow) {
    using namespace perfetto_proto;
    write_packet(needs_state, [&](message& packet) {
      packet.add_uint64(packet::timestamp, time_ns);
      message event{packet, packet::track_event};
      event.add_uint64(event::track_uuid, uuid_of(track));
      event.add_string(event::name, "submit");
      message legacy{event, event::legacy_event};
      legacy.add_int32(legacy_event::phase, phase);
      legacy.add_uint64(legacy_event::id, flow);
      legacy.add_bool(legacy_event::bind_to_enclosing, true);
    });
  }

  [[gnu::always_inline]] void slice_event(perfetto_proto::event_type type, track_id track,
                                          std::uint64_t time_ns, std::uint64_t iid,
                                          annotations notes) {
    if (notes.empty()) return bare_slice_event(type, track, time_ns, iid);
    write_event(type, track, time_ns, [&](message& event) {
      if (iid != no_iid) event.add_uint64(perfetto_proto::event::name_iid, iid);
      for (const annotation& note : notes) annotate(event, note);
    });
  }

  // What `write_event` would write, for nearly every packet of a trace. These are so short that
  // each tag and length fits one byte, which spares the moves with which a nested writer closes.
  void bare_slice_event(perfetto_proto::event_type type, track_id track, std::uint64_t time_ns,
                        std::uint64_t iid) {
    using namespace perfetto_proto;
    using enum protozero::pbf_wire_type;
    std::array<char, 64> bytes;
    char* at = bytes.data();
    const auto put = [&](std::uint32_t field, protozero::pbf_wire_type wire, std::uint64_t value) {
      *at++ = static_cast<char>(protozero::tag_and_type(field, wire));
      at += protozero::add_varint_to_buffer(at, value);
    };
    put(trace::packet, length_delimited, 0);
    char* const packet_start = at;
    put(packet::sequence_id, varint, sequence);
    put(packet::sequence_flags, varint, needs_state);
    put(packet::timestamp, varint, time_ns);
    put(packet::track_event, length_delimited, 0);
    char* const event_start = at;
    put(event::type, varint, type);
    put(event::track_uuid, varint, uuid_of(track));
    if (iid != no_iid) put(event::name_iid, varint, iid);
    packet_start[-1] = static_cast<char>(at - packet_start);
    event_start[-1] = static_cast<char>(at - event_start);
    out_.bytes().append(bytes.data(), static_cast<std::size_t>(at - bytes.data()));
    out_.end_record();
  }

  export_output& out_;
  std::int32_t pid_;
  std::uint64_t start_ns_;
  name_id names_ = 0;
  track_id tracks_ = 0;
  std::set<std::int32_t> tids_;
  std::uint64_t stacks_ = 0;
  std::map<sampled_function, std::uint64_t> functions_;
  std::map<std::string, std::uint64_t> modules_;
};

}  // namespace gputap::inline v2::detail
