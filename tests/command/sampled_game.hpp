// A made-up capture of a game whose stacks were sampled, as `gputap record` would write it.
#pragma once

#include <gputap/capture/driver_calls.hpp>
#include <gputap/capture/stacks.hpp>

#include <support/crafted_capture.hpp>

#include <functional>

namespace gputap::test {

// A stack is written as "memcpy@libc.so.6<load<main". A function is the app's unless a module
// follows its name, and has no symbol if its name is a number.
class sampled_game {
 public:
  static constexpr std::uint64_t ms = 1'000'000;
  static constexpr std::int32_t loader_tid = 701;

  sampled_game() { made.thread(crafted_capture::pid, "game"); }

  // Each frame works for 8 ms and then sleeps for 4 in a limiter, after any `hitch`. All running
  // threads are sampled, and sleeps from 14 ms into a frame, and in every fourth frame throughout.
  std::string play(std::uint64_t frames, const std::function<void(std::uint64_t)>& hitch) {
    for (std::uint64_t frame = 1; frame <= frames; ++frame) {
      const std::uint64_t begin_ns = now_ns;
      watched_from_ns_ = begin_ns + (frame % 4 == 0 ? 0 : 14 * ms);
      span = {start_ns + begin_ns};
      made.begin_frame(now_ns, frame, running_ns_, starved_ns_);
      hitch(frame);
      run(8, "compute<simulate<main");
      sleep(4, "clock_nanosleep@libc.so.6<limit<main",
            {.call = "clock_nanosleep", .activity = "sleep"});
      made.scope(now_ns, now_ns + 1000, "present");
      made.end_frame(now_ns += 1000);
      span.end_ns = start_ns + now_ns;
      if (watched_from_ns_ < now_ns) span.watched_from_ns = start_ns + watched_from_ns_;
      made.add(span);
    }
    made.last_until(now_ns);
    made.close();
    return made.path();
  }

  void run(std::uint64_t length_ms, std::string_view stack) {
    run_beside(crafted_capture::pid, length_ms, stack);
    run_unsampled(length_ms);
  }

  void run_unsampled(std::uint64_t length_ms) {
    now_ns += length_ms * ms;
    running_ns_ += length_ms * ms;
  }

  void starve(std::uint64_t length_ms) {
    now_ns += length_ms * ms;
    starved_ns_ += length_ms * ms;
  }

  // It starts now, and the game's own time stands still.
  void run_beside(std::int32_t tid, std::uint64_t length_ms, std::string_view stack) {
    for (std::uint64_t at = 4; at <= length_ms; at += 4)
      add({.tid = tid}, now_ns + (at - 4) * ms, now_ns + at * ms, stack);
  }

  void sleep(std::uint64_t length_ms, std::string_view stack, detail::stack_sample in) {
    in.kind = detail::sample_kind::asleep;
    const std::uint64_t seen_ns = std::max(now_ns, watched_from_ns_);
    now_ns += length_ms * ms;
    if (seen_ns < now_ns) add(std::move(in), seen_ns, now_ns, stack);
  }

  void call(std::uint64_t length_ms, const char* name, detail::call_kind kind,
            std::string_view stack, std::string object = {}) {
    const std::uint64_t end_ns = now_ns + length_ms * ms;
    made.add(detail::driver_call{crafted_capture::pid, name, kind, start_ns + now_ns,
                                 start_ns + end_ns, std::nullopt, std::move(object)});
    add({.kind = detail::sample_kind::driver_call, .call = name}, now_ns, end_ns, stack);
    run_unsampled(length_ms);
  }

  crafted_capture made;
  std::uint64_t now_ns = 0;
  detail::sampled_span span;  // Of the frame under way.

 private:
  static constexpr std::uint64_t start_ns = crafted_capture::start_ns;

  void add(detail::stack_sample sample, std::uint64_t begin_ns, std::uint64_t end_ns,
           std::string_view stack) {
    if (sample.tid == 0) sample.tid = crafted_capture::pid;
    sample.thread = sample.tid == loader_tid ? "loader" : "game";
    sample.begin_ns = start_ns + begin_ns;
    sample.end_ns = start_ns + end_ns;
    sample.stack = number(stacks_, stack, [&] {
      detail::call_stack frames;
      for (std::string_view rest = stack; !rest.empty();)
        frames.places.push_back(place(detail::take_until(rest, '<')));
      return frames;
    });
    made.add(sample);
  }

  std::uint32_t place(std::string_view text) {
    return number(places_, text, [&] {
      std::string_view module = text;
      const std::string function{detail::take_until(module, '@')};
      const auto address = detail::parse_number<std::uint64_t>(function);
      detail::code_place out{number(modules_, module, [&] { return module_named(module); }),
                             address.value_or(0) + 8, address.value_or(0)};
      if (!address) out.locations = {{function, "~/src/" + function + ".cpp", 12}};
      return out;
    });
  }

  static detail::code_module module_named(std::string_view name) {
    using enum detail::module_owner;
    if (name.empty()) return {"~/game", "", app};
    if (name.ends_with(".exe")) return {std::string{name}, "", nobody};
    return {detail::concat("/usr/lib/", name), "",
            name.starts_with("libLLVM") ? shader_compiler
            : name.ends_with("_dri.so") ? driver
                                        : system};
  }

  using numbers = std::map<std::string, std::uint32_t, std::less<>>;

  template <class Make>
  std::uint32_t number(numbers& known, std::string_view key, Make make) {
    if (const auto found = known.find(key); found != known.end()) return found->second;
    made.add(make());
    return known.emplace(key, known.size()).first->second;
  }

  numbers modules_;
  numbers places_;
  numbers stacks_;
  std::uint64_t running_ns_ = 0;
  std::uint64_t starved_ns_ = 0;
  std::uint64_t watched_from_ns_ = 0;
};

}  // namespace gputap::test
