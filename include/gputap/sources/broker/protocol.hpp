// The messages between `gputap serve` and its clients, and the client's half of their encoding.
// See docs/reference/monitoring.md.
#pragma once

#include <gputap/core/counter_encoding.hpp>
#include <gputap/core/trace_record.hpp>

namespace gputap::inline v2::detail::broker {

inline constexpr std::string_view standard_socket = "/run/gputap/broker.sock";
inline constexpr std::uint32_t magic = four_letters("GTAP");
inline constexpr std::uint32_t version = 1;
inline constexpr std::uint32_t largest_request = 64 << 10;
inline constexpr std::uint32_t largest_reply = 8 << 20;
inline constexpr std::string_view read_request = "R";

enum class service : std::uint8_t { pmu, perfcnt, events, clients };
enum class action : std::uint8_t { list, open };
enum class outcome : std::uint8_t { success, failure };
enum class event_entry : std::uint8_t { record, gap };

inline std::string framed(std::string_view message) { return field_writer{}(message).bytes(); }

// A connection's first message.
struct greeting {
  broker::service service{};
  broker::action action{};
  std::vector<std::string> names{};
};

inline std::string encode(const greeting& hello) {
  field_writer fields;
  fields(magic, version, hello.service, hello.action);
  for (const std::string& name : hello.names) fields(name);
  return fields.bytes();
}

inline error protocol_error(std::string_view cause) {
  return make_error(std::errc::protocol_error, "talk to the broker", cause,
                    "Check that the socket is that of `gputap serve`, no older than this program",
                    error_kind::broker_unavailable);
}

// A broker may leave out the kind and the counter. Two errnos imply their kind: ECANCELED anywhere,
// and ENODEV in the answer to a read.
inline error decode_error(field_reader& fields) {
  error problem;
  std::int32_t number = 0;
  fields(number, problem.operation, problem.cause, problem.remedy);
  problem.code = {number, std::generic_category()};
  if (fields.has_more()) fields(problem.kind, problem.counter);
  if (problem.kind > error_kind::broker_unavailable) problem.kind = error_kind::general;
  if (problem.code == std::errc::operation_canceled) problem.kind = error_kind::would_disturb;
  return problem;
}

// What follows a reply's outcome, or the error that the reply holds.
inline result<std::string_view> decode_reply(std::string_view message) {
  field_reader fields{message};
  outcome how{};
  if (fields(how) && how == outcome::success) return fields.rest();
  error problem = decode_error(fields);
  if (!fields() || how != outcome::failure) return protocol_error("its reply is malformed");
  return problem;
}

inline bool decode_errors(std::string_view list, std::vector<error>& problems) {
  return decode_list(list, [&](field_reader& fields) {
    problems.push_back(decode_error(fields));
    return true;
  });
}

// The reply to a greeting: what the broker offers, or what it has enabled.
struct grant {
  std::vector<counter_info> counters{};
  std::vector<error> skipped{};
  std::vector<event_type> types{};  // One for each counter, when events are opened.
};

void event_field_fields(auto&& io, auto& field) {
  io(field.name, field.offset, field.size, field.is_signed, field.is_text, field.element_size);
}

inline std::string encode_types(std::span<const event_type> types) {
  field_writer list;
  for (const event_type& type : types) {
    field_writer its_fields;
    for (const event_field& field : type.fields) {
      field_writer one;
      event_field_fields(one, field);
      its_fields(one.bytes());
    }
    list(field_writer{}(type.name, its_fields.bytes()).bytes());
  }
  return list.bytes();
}

inline result<grant> decode_grant(std::string_view reply) {
  grant granted;
  const auto add_type = [&](field_reader& fields) {
    event_type& type = granted.types.emplace_back();
    std::string_view its_fields;
    return fields(type.name, its_fields) && decode_list(its_fields, [&](field_reader& one) {
             event_field& field = type.fields.emplace_back();
             event_field_fields(one, field);
             return field.offset <= largest_request && field.size <= largest_request;
           });
  };
  std::string_view counters;
  std::string_view skipped;
  std::string_view types;
  bool is_valid = field_reader{reply}(counters, skipped, types) &&
                  decode_errors(skipped, granted.skipped) && decode_list(types, add_type);
  std::optional<std::vector<counter_info>> decoded = decode_counters(counters);
  is_valid = is_valid && decoded.has_value();
  granted.counters = std::move(decoded).value_or(std::vector<counter_info>{});
  for (const counter_info& counter : granted.counters) {
    for_each_input(counter, [&](std::uint32_t at) { is_valid &= at < granted.counters.size(); });
  }
  if (!is_valid) return protocol_error("its list of counters is malformed");
  return granted;
}

// The reply to a read. The body's form depends on the service.
struct answer {
  std::uint64_t time_ns = 0;
  std::vector<error> problems{};  // Those that this connection has not been told of.
  std::string_view body{};
};

inline result<answer> decode_answer(std::string_view reply) {
  answer given;
  std::string_view problems;
  if (field_reader{reply}(given.time_ns, problems, given.body) &&
      decode_errors(problems, given.problems)) {
    for (error& problem : given.problems) {
      if (problem.code == std::errc::no_such_device) problem.kind = error_kind::stale_counters;
    }
    return given;
  }
  return protocol_error("its answer is malformed");
}

void reading_fields(auto&& io, auto& one) { io(one.value, one.quality, one.gap); }

// Leaves them all unknown if the body is short.
inline bool decode_readings(std::string_view body, std::span<reading> out) {
  field_reader fields{body};
  for (reading& one : out) {
    reading_fields(fields, one);
    one.quality = std::min(one.quality, quality::unknown);
  }
  if (!fields()) std::ranges::fill(out, reading{});
  return fields();
}

// False at the first entry that is malformed.
template <class Sink>
bool decode_events(std::string_view body, std::size_t types, Sink& sink) {
  for (field_reader fields{body}; fields.has_more();) {
    event_entry kind{};
    trace_record event;
    fields(kind, event.time_ns, event.cpu);
    if (kind == event_entry::record) {
      std::string_view payload;
      if (!fields(event.type, event.tid, payload) || event.type >= types) return false;
      event.payload = std::as_bytes(std::span{payload});
      sink.record(event);
    } else {
      trace_gap lost{event.time_ns, event.cpu};
      if (!fields(lost.count, lost.count_known) || kind != event_entry::gap) return false;
      sink.gap(lost);
    }
  }
  return true;
}

}  // namespace gputap::inline v2::detail::broker
