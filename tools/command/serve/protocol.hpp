// The server's half of the protocol's encoding. See docs/reference/monitoring.md.
#pragma once

#include <gputap/sources/broker/protocol.hpp>

namespace gputap::inline v2::detail::broker {

inline constexpr std::size_t service_count = 4;

inline result<greeting> decode_greeting(std::string_view message) {
  field_reader fields{message};
  std::uint32_t its_magic = 0;
  std::uint32_t its_version = 0;
  if (!fields(its_magic, its_version) || its_magic != magic) {
    return protocol_error("the first message is not a greeting");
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
                        problem.remedy, problem.kind, problem.counter)
      .bytes();
}

inline std::string encode_failure(const error& problem) {
  return concat(bytes_of(outcome::failure), encode_error(problem));
}

inline std::string encode_errors(std::span<const error> problems) {
  field_writer list;
  for (const error& problem : problems) list(encode_error(problem));
  return list.bytes();
}

inline std::string encode(const grant& granted) {
  return field_writer{}(outcome::success, encode_counters(granted.counters),
                        encode_errors(granted.skipped), encode_types(granted.types))
      .bytes();
}

inline std::string encode(const answer& given) {
  return field_writer{}(outcome::success, given.time_ns, encode_errors(given.problems), given.body)
      .bytes();
}

inline void encode_event(field_writer& body, const trace_record& event) {
  body(event_entry::record, event.time_ns, event.cpu, event.type, event.tid,
       bytes_in(event.payload));
}

inline void encode_event(field_writer& body, const trace_gap& lost) {
  body(event_entry::gap, lost.time_ns, lost.cpu, lost.count, lost.count_known);
}

}  // namespace gputap::inline v2::detail::broker
