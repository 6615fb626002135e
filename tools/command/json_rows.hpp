// What the subcommands' JSON has in common.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/core/window.hpp>

#include <nlohmann/json.hpp>

#include <ostream>

namespace gputap::command {

using json = nlohmann::ordered_json;

// All ASCII, so that a name cannot steer the terminal that shows it.
inline std::string to_ascii(const json& value) {
  return value.dump(-1, ' ', true, json::error_handler_t::replace);
}

// Writes one object, a row to a line, so that a long list is never in memory as a whole.
class document {
 public:
  explicit document(std::ostream& out) : out_{out} {}

  void member(std::string_view key, const json& value) {
    begin(key);
    write(value);
  }

  void list(std::string_view key, const auto& items, const auto& to_row) {
    begin(key);
    out_ << '[';
    for (const auto& item : items) {
      out_ << (&item == items.data() ? "\n    " : ",\n    ");
      write(to_row(item));
    }
    out_ << (items.empty() ? "]" : "\n  ]");
  }

  void end() { out_ << "\n}\n"; }

 private:
  void begin(std::string_view key) {
    out_ << std::exchange(separator_, ",\n  \"") << key << "\": ";
  }

  void write(const json& value) { out_ << to_ascii(value); }

  std::ostream& out_;
  const char* separator_ = "{\n  \"";
};

template <class Value>
json or_null(const std::optional<Value>& value) {
  return value ? json(*value) : json(nullptr);
}

json json_array(const auto& items, const auto& to_row) {
  json rows = json::array();
  for (const auto& item : items) rows.push_back(to_row(item));
  return rows;
}

inline void add_counter(json& row, const counter_info& counter) {
  row["name"] = counter.name;
  row["device"] = counter.device;
  row["unit"] = counter.unit;
  row["kind"] = to_string(counter.kind);
  row["class"] = to_string(counter.counting);
  row["owner"] = to_string(counter.owner);
  row["simulated"] = counter.simulated;
}

inline void add_value(json& row, const counter_value& reading) {
  row["value"] = or_null(reading.value);
  row["quality"] = to_string(reading.quality);
  row["why_unknown"] = reading.value ? json(nullptr) : json(reading.why_unknown);
}

inline json error_row(const error& problem) {
  json row;
  row["operation"] = problem.operation;
  row["cause"] = problem.cause;
  row["remedy"] = problem.remedy;
  return row;
}

}  // namespace gputap::command
