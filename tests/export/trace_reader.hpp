// Reads both trace formats back into rows, as `awkward_slices` and `awkward_values` spell them.
#pragma once

#include "support/crafted_capture.hpp"

#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>

#include <charconv>
#include <cmath>

namespace gputap::test {

class read_trace {
 public:
  std::string process;
  std::map<std::int64_t, std::string> threads;  // By tid.
  std::vector<std::string> slices;
  std::vector<std::string> values;
  std::vector<std::string> texts;  // Every string of a protobuf.
  std::size_t arrow_ends = 0;

  static read_trace from_perfetto(const std::string& bytes) {
    read_trace trace;
    for (protozero::pbf_reader file{bytes}; file.next();) {
      REQUIRE(file.tag() == 1);
      trace.read_packet(decode(file.get_string()));
    }
    trace.finish();
    return trace;
  }

  static read_trace from_json(const std::string& text) {
    read_trace trace;
    const nlohmann::json file = nlohmann::json::parse(text);
    // The parser's doubles cannot hold these times, so they are read from each event's own line.
    std::string_view lines = text;
    detail::take_until(lines, '\n');
    for (const nlohmann::json& event : file.at("traceEvents")) {
      trace.read_event(event, exact_time(detail::take_until(lines, '\n')));
    }
    trace.finish();
    return trace;
  }

 private:
  using note_map = std::map<std::string, std::string>;

  struct open_slice {
    std::uint64_t ns;
    std::string name;
    note_map notes;
  };
  struct track {
    std::string label;
    std::vector<open_slice> stack;
  };

  static std::string number(double value) {
    if (std::isnan(value)) return "unknown";
    std::array<char, 32> digits{};
    return {digits.data(),
            std::to_chars(digits.begin(), digits.end(), value, std::chars_format::general, 15).ptr};
  }

  static std::string since_start(std::uint64_t ns) {
    return std::to_string(ns - crafted_capture::start_ns);
  }

  void close(track& on, std::optional<std::uint64_t> ns, note_map more) {
    REQUIRE(!on.stack.empty());
    open_slice top = on.stack.back();
    on.stack.pop_back();
    top.notes.merge(more);
    std::string row = detail::concat(on.label, ": ", since_start(top.ns), " ",
                                     ns ? std::to_string(*ns - top.ns) : "-1", " ",
                                     std::to_string(on.stack.size()), " ", top.name);
    for (const auto& [key, value] : top.notes) {
      row += key == "message" ? " {message}" : detail::concat(" {", key, "=", value, "}");
    }
    slices.push_back(row);
  }

  void finish() {
    for (auto& entry : tracks_) {
      while (!entry.second.stack.empty()) close(entry.second, std::nullopt, {});
    }
  }

  // A protobuf message. Field numbers are spelled out, apart from the exporter's own.
  struct message {
    std::map<std::uint32_t, std::uint64_t> numbers;
    std::multimap<std::uint32_t, std::string> strings;

    bool has(std::uint32_t field) const {
      return numbers.contains(field) || strings.contains(field);
    }
    std::string bytes(std::uint32_t field) const {
      return strings.contains(field) ? strings.find(field)->second : "";
    }
    double real(std::uint32_t field) const { return std::bit_cast<double>(numbers.at(field)); }
  };

  static message decode(const std::string& bytes) {
    message out;
    for (protozero::pbf_reader fields{bytes}; fields.next();) {
      const std::uint32_t tag = fields.tag();
      if (fields.wire_type() == protozero::pbf_wire_type::length_delimited) {
        out.strings.emplace(tag, fields.get_string());
      } else {
        const bool fixed = fields.wire_type() == protozero::pbf_wire_type::fixed64;
        out.numbers[tag] = fixed ? fields.get_fixed64() : fields.get_uint64();
      }
    }
    return out;
  }

  std::string text_of(const message& from, std::uint32_t field) {
    return texts.emplace_back(from.bytes(field));
  }

  void read_packet(const message& packet) {
    REQUIRE(packet.numbers.at(10) == 1);
    if (packet.has(12) && decode(packet.bytes(12)).has(2)) {
      const message name = decode(decode(packet.bytes(12)).bytes(2));
      REQUIRE(names_.emplace(name.numbers.at(1), text_of(name, 2)).second);
    }
    if (packet.has(60)) read_descriptor(decode(packet.bytes(60)));
    if (packet.has(11)) read_track_event(decode(packet.bytes(11)), packet.numbers.at(8));
  }

  void read_descriptor(const message& described) {
    const std::string name = text_of(described, 2);
    std::string label;
    if (described.has(3)) process = text_of(decode(described.bytes(3)), 6);
    if (described.has(4)) {
      const message thread = decode(described.bytes(4));
      label = threads[static_cast<std::int64_t>(thread.numbers.at(2))] = text_of(thread, 5);
    }
    if (described.has(8)) {
      const message counter = decode(described.bytes(8));
      const std::map<std::uint64_t, std::string> units{{1, "ns"}, {3, "bytes"}};
      const std::string unit = text_of(counter, 6);
      CHECK(name.ends_with(unit));
      label = counter.has(3) ? name + " " + units.at(counter.numbers.at(3)) : name;
    }
    REQUIRE(tracks_.emplace(std::to_string(described.numbers.at(1)), track{label, {}}).second);
  }

  void read_track_event(const message& event, std::uint64_t ns) {
    track& on = tracks_.at(std::to_string(event.numbers.at(11)));
    if (event.has(6)) {
      ++arrow_ends;
      return;
    }
    note_map notes;
    for (auto [at, end] = event.strings.equal_range(4); at != end; ++at) {
      const message note = decode(at->second);
      notes[text_of(note, 10)] = note.has(3)   ? std::to_string(note.numbers.at(3))
                                 : note.has(5) ? number(note.real(5))
                                               : text_of(note, 6);
    }
    const std::uint64_t type = event.numbers.at(9);
    if (type == 1 || type == 3) on.stack.push_back({ns, names_.at(event.numbers.at(10)), notes});
    if (type == 2 || type == 3) close(on, ns, notes);
    if (type == 4)
      values.push_back(on.label + " " + since_start(ns) + " " + number(event.real(44)));
  }

  static std::uint64_t exact_time(std::string_view line) {
    const std::size_t at = line.find(R"("ts":)");
    if (line.starts_with(R"({"ph":"M")") || at == std::string_view::npos) return 0;
    line.remove_prefix(at + 5);
    const std::string whole{detail::take_until(line, '.')};
    return std::stoull(whole + std::string{detail::take_until(line, ',')});
  }

  void read_event(const nlohmann::json& event, std::uint64_t ns) {
    REQUIRE(event.at("pid").get<int>() == crafted_capture::pid);
    const std::string phase = event.at("ph");
    const std::string name = event.at("name");
    note_map notes;
    const nlohmann::json args = event.value("args", nlohmann::json::object());
    for (const auto& [key, value] : args.items()) {
      notes[key] = value.is_string() ? value.get<std::string>() : number(value.get<double>());
    }
    if (phase == "M") {
      (name == "process_name" ? process : threads[event.at("tid")]) = notes.at("name");
    } else if (phase == "s" || phase == "f") {
      ++arrow_ends;
    } else if (phase == "C") {
      const auto& [unit, value] = *notes.begin();
      values.push_back(detail::concat(name, unit == "value" ? "" : " " + unit, " ", since_start(ns),
                                      " ", value == "NaN" ? "unknown" : value));
    } else {
      track& on = tracks_[event.at(event.contains("tid") ? "tid" : "id2").dump()];
      if (event.contains("tid")) on.label = threads.at(event.at("tid"));
      if (phase != "E" && phase != "e") on.stack.push_back({ns, name, notes});
      if (phase != "B" && phase != "b") close(on, ns, notes);
    }
  }

  std::map<std::string, track> tracks_;
  std::map<std::uint64_t, std::string> names_;
};

}  // namespace gputap::test
