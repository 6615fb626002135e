// The messages between `gputap serve` and its clients. See docs/broker-protocol.md.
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
inline constexpr std::size_t service_count = 4;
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

inline error protocol_error(std::string cause) {
  return make_error(std::errc::protocol_error, "talk to the broker", std::move(cause),
                    "Check that the socket is that of `gputap serve`, no older than this program");
}

inline result<greeting> decode_greeting(std::string_view message) {
  field_reader fields{message};
  std::uint32_t its_magic = 0;
  std::uint32_t its_version = 0;
  if (!fields(its_magic, its_version) || its_magic != magic) {
    return protocol_error("the first message is no greeting");
  }
  if (its_version != version) {
    return protocol_error(concat("the client speaks version ", std::to_string(its_version),
                                 ", and the broker version ", std::to_string(version)));
  }
  greeting hello;
  fields(hello.service, hello.action);
  while (fields.has_more()) fields(hello.names.emplace_back());
  if (!fields() || hello.service > service::clients || hello.action > action::open) {
    return protocol_error("the greeting is malformed");
  }
  return hello;
}

inline std::string encode_error(const error& problem) {
  return field_writer{}(std::int32_t{problem.code.value()}, problem.operation, problem.cause,
                        problem.remedy)
      .bytes();
}

inline error decode_error(field_reader& fields) {
  error problem;
  std::int32_t number = 0;
  fields(number, problem.operation, problem.cause, problem.remedy);
  problem.code = {number, std::generic_category()};
  return problem;
}

inline std::string encode_failure(const error& problem) {
  return concat(bytes_of(outcome::failure), encode_error(problem));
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

inline std::string encode_errors(std::span<const error> problems) {
  field_writer list;
  for (const error& problem : problems) list(encode_error(problem));
  return list.bytes();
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

inline std::string encode(const grant& granted) {
  return field_writer{}(outcome::success, encode_counters(granted.counters),
                        encode_errors(granted.skipped), encode_types(granted.types))
      .bytes();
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
  bool is_whole = field_reader{reply}(counters, skipped, types) &&
                  decode_errors(skipped, granted.skipped) && decode_list(types, add_type);
  std::optional<std::vector<counter_info>> decoded = decode_counters(counters);
  is_whole = is_whole && decoded.has_value();
  granted.counters = std::move(decoded).value_or(std::vector<counter_info>{});
  for (const counter_info& counter : granted.counters) {
    for_each_input(counter, [&](std::uint32_t at) { is_whole &= at < granted.counters.size(); });
  }
  if (!is_whole) return protocol_error("its list of counters is malformed");
  return granted;
}

// The reply to a read. The body's form depends on the service.
struct answer {
  std::uint64_t time_ns = 0;
  std::vector<error> problems{};  // Those that this connection has not been told of.
  std::string_view body{};
};

inline std::string encode(const answer& given) {
  return field_writer{}(outcome::success, given.time_ns, encode_errors(given.problems), given.body)
      .bytes();
}

inline result<answer> decode_answer(std::string_view reply) {
  answer given;
  std::string_view problems;
  if (field_reader{reply}(given.time_ns, problems, given.body) &&
      decode_errors(problems, given.problems)) {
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

inline void encode_event(field_writer& body, const trace_record& event) {
  body(event_entry::record, event.time_ns, event.cpu, event.type, event.tid,
       bytes_in(event.payload));
}

inline void encode_event(field_writer& body, const trace_gap& lost) {
  body(event_entry::gap, lost.time_ns, lost.cpu, lost.count, lost.count_known);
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
