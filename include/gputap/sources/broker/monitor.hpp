// A client's side of one of the broker's monitors. It reconnects if the broker restarts.
#pragma once

#include <gputap/sources/broker/link.hpp>

namespace gputap::inline v2::detail::broker {

class monitor {
 public:
  static result<monitor> open(std::string socket, service which, std::vector<std::string> names) {
    monitor made{std::move(socket), {which, action::open, std::move(names)}};
    result<grant> granted = made.connect();
    if (!granted) return granted.error();
    made.granted_ = *std::move(granted);
    return made;
  }

  const grant& granted() const noexcept { return granted_; }

  // The body is valid until the next call. While there is no broker, it fails at once between
  // tries.
  result<answer> read() {
    const std::uint64_t began_ns = monotonic_ns();
    if (link_ && link_->is_inherited()) link_.reset();
    if (link_) {
      result<answer> given = ask();
      if (given) return given;
      if (given.error().code == std::errc::timed_out) return back_off(given.error(), began_ns);
    }
    if (!failure_ && began_ns < next_try_ns_) return failure_.error();
    if (const result<> found = reconnect(); !found) return back_off(found.error(), began_ns);
    result<answer> given = ask();
    return given ? given : back_off(given.error(), began_ns);
  }

  // Whether the latest answer came from a new monitor, so that what came before it is lost.
  bool take_gap() noexcept { return std::exchange(has_gap_, false); }

 private:
  static constexpr std::uint64_t shortest_backoff_ns = 100'000'000;
  static constexpr std::uint64_t longest_backoff_ns = 9 * ns_per_second * link::timeout_s;

  monitor(std::string socket, greeting hello)
      : socket_{std::move(socket)}, hello_{std::move(hello)} {}

  result<grant> connect() {
    result<link> made = link::connect(socket_);
    if (!made) return made.error();
    result<grant> granted = greet(*made, hello_);
    if (granted) link_.emplace(*std::move(made));
    return granted;
  }

  result<> reconnect() {
    const result<grant> again = connect();
    if (!again) return again.error();
    has_gap_ = true;
    const auto means_the_same = [](const counter_info& a, const counter_info& b) {
      return a.device == b.device && a.name == b.name && a.kind == b.kind && a.scale == b.scale &&
             a.terms == b.terms && a.simulated == b.simulated;
    };
    if (std::ranges::equal(again->counters, granted_.counters, means_the_same) &&
        encode_types(again->types) == encode_types(granted_.types)) {
      return {};
    }
    link_.reset();
    return make_error(std::errc::no_such_device, "reach the broker at " + socket_,
                      "it is back, with other counters than before", "Enable the counters anew",
                      error_kind::stale_counters);
  }

  result<answer> ask() {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): both callers have a link.
    const result<std::string_view> reply = link_->ask(read_request);
    result<answer> given = reply ? decode_answer(*reply) : reply.error();
    if (!given) link_.reset();
    return given;
  }

  // Puts off the next try, so that a hung broker takes at most a tenth of the caller's time. The
  // delay is capped, since a try that outlasted the link's timeout was stopped, as by a debugger.
  error back_off(error why, std::uint64_t began_ns) {
    const std::uint64_t now_ns = monotonic_ns();
    next_try_ns_ =
        now_ns + std::clamp(9 * (now_ns - began_ns), shortest_backoff_ns, longest_backoff_ns);
    failure_ = why;
    return why;
  }

  std::string socket_;
  greeting hello_;
  grant granted_;
  std::optional<link> link_;
  result<> failure_;
  std::uint64_t next_try_ns_ = 0;
  bool has_gap_ = false;
};

}  // namespace gputap::inline v2::detail::broker
