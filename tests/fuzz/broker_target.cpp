// The target for the broker's messages, in both directions.
#include "commands.hpp"
#include "record_fields.hpp"

#include <gputap/core/window.hpp>

#include <command/monitor/client_reports.hpp>
#include <command/serve/protocol.hpp>

namespace gputap::fuzz {
namespace {

namespace broker = detail::broker;

bool try_greeting(std::string_view message) {
  const result<broker::greeting> hello = broker::decode_greeting(message);
  if (!hello) expect_clear(hello.error());
  expect(!hello || encode(*hello) == message, "a greeting has one encoding");
  return static_cast<bool>(hello);
}

struct granted_sink {
  void record(const trace_record& event) const {
    expect(event.type < types.size(), "a record's type was granted");
    read_every_field(types[event.type].fields, event);
  }
  static void gap(const trace_gap& /*lost*/) {}

  std::span<const event_type> types;
};

bool try_readings(std::string_view body, std::span<const counter_info> counters) {
  std::vector<reading> readings(counters.size());
  const bool is_whole = broker::decode_readings(body, readings);
  std::vector<sample> begin(counters.size(), {.known = true});
  std::vector<sample> end;
  for (const reading& one : readings) {
    expect(is_whole ? one.quality <= quality::unknown : one.quality == quality::unknown,
           "a reading has a quality that exists, and is unknown if the body is short");
    end.push_back({.value = one.value, .time_ns = 1'000'000'000, .known = true});
  }
  for (std::size_t i = 0; i < counters.size(); ++i) {
    const counter_value value = detail::window{counters, begin, end}[i];
    expect(value.value || !value.why_unknown.empty(), "a counter has a value, or says why not");
  }
  return is_whole;
}

bool try_report(std::string_view body) {
  using namespace command::monitoring;
  const std::optional<shared_report> report = decode_report(body);
  if (!report) return false;
  const std::string again = encode_report(*report);
  const std::optional<shared_report> copy = decode_report(again);
  expect(copy && encode_report(*copy) == again, "a report survives being passed on");
  return true;
}

}  // namespace

// One connection's messages, each after its length: a greeting, a grant, then answers. Each body is
// read as that of every service.
bool broker_target(std::string_view input) {
  detail::field_reader messages{input};
  std::string_view message;
  if (!messages(message)) return false;
  const bool is_greeted = try_greeting(message);

  messages(message);
  result<std::string_view> reply = broker::decode_reply(message);
  if (!reply) return false;
  const result<broker::grant> granted = broker::decode_grant(*reply);
  if (!granted) {
    expect_clear(granted.error());
    return false;
  }
  bool is_answered = false;
  while (messages(message) && (reply = broker::decode_reply(message))) {
    const result<broker::answer> given = broker::decode_answer(*reply);
    if (!given) {
      expect_clear(given.error());
      continue;
    }
    granted_sink sink{granted->types};
    is_answered |= broker::decode_events(given->body, granted->types.size(), sink);
    is_answered |= try_readings(given->body, granted->counters);
    is_answered |= try_report(given->body);
  }
  return is_greeted && is_answered;
}

}  // namespace gputap::fuzz
