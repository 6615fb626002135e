// A capture of a game that loads slowly and then runs at 100 frames/s, with one hitch.
#pragma once

#include <gputap/capture/driver_calls.hpp>

#include <nlohmann/json.hpp>

#include "run_command.hpp"
#include "support/crafted_capture.hpp"

namespace gputap::test {

// Frames 1 to 20 load, for 100 ms each, with a compile, a lost scope and 900 MiB of memory. Then
// frame 21 begins at 2 s, and each takes 10 ms: 4 ms in `draw`, and 3 ms on the GPU in `scene`,
// with 300 MiB. Frame 421 begins at 6 s, and links a program for 40 ms more. The last is frame 720.
class loading_game {
 public:
  static constexpr std::uint64_t ms = 1'000'000;

  struct recipe {
    std::uint64_t loading_ns = 100 * ms;
    std::uint64_t frames = 720;
    std::uint64_t draw_ns = 4 * ms;
    bool has_driver_calls = true;
    std::uint32_t span_flags = 0;
    bool crashes = false;
    bool is_cut = false;
  };

  loading_game() { add("run", {}); }

  void add(const std::string& name, const recipe& how) const {
    crafted_capture made{"game"};
    made.thread(701, "render");
    const std::uint32_t memory = made.counter_set({{.device = "card0",
                                                    .name = "gpu.memory.self",
                                                    .unit = "bytes",
                                                    .kind = counter_kind::gauge}});
    made.begin(0, "main");
    std::uint64_t now = 0;
    std::uint64_t running_ns = 0;
    for (std::uint64_t number = 1; number <= how.frames; ++number) {
      const bool loads = number <= 20;
      const std::uint64_t work_ns =
          loads ? how.loading_ns - 6 * ms : how.draw_ns + (number == 421 ? 40 * ms : 0);
      made.snapshot(memory, now, {level(std::uint64_t{loads ? 900U : 300U} << 20)});
      made.begin_frame(now, number, running_ns, 0);
      made.pass(now, number, loads ? "logo" : "scene", {now, now + 3 * ms, 0, how.span_flags});
      made.mark(now, loads ? "loading" : "playing");
      made.scope(now, now + work_ns, loads ? "load" : "draw");
      if (how.has_driver_calls) add_calls(made, number, crafted_capture::start_ns + now);
      if (number == 5) made.gap(now + work_ns, now + work_ns, 1, 0);
      running_ns += work_ns;
      now += work_ns + 6 * ms;
      made.scope(now - 6 * ms, now, "present");
      made.end_frame(now);
    }
    if (!how.crashes) made.end(now, "main");
    if (how.frames >= 5) made.lose({lost_item::scope, loss_cause::ring_full, 1});
    made.last_until(now);
    if (how.crashes)
      made.trigger({trigger_kind::crash, how.frames, crafted_capture::start_ns + now});
    how.is_cut ? made.cut() : made.finish();
    write_file(folder / name, read_file(made.path()));
  }

  outcome run(const std::string& words) const { return shell(folder, "gputap " + words); }

  nlohmann::json parsed(const std::string& words, int status = 0) const {
    const outcome ran = run(words + " --json");
    REQUIRE_MESSAGE(ran.status == status, words, "\n", ran.err, ran.out);
    return nlohmann::json::parse(ran.out);
  }

  scratch_folder folder;

 private:
  static void add_calls(crafted_capture& made, std::uint64_t number, std::uint64_t begin_ns) {
    using enum detail::call_kind;
    if (number == 3 || number == 421) {
      made.add(detail::driver_call{
          701, "glLinkProgram", compile, begin_ns + ms, begin_ns + 41 * ms, {}, "water"});
    }
    made.add(detail::call_totals{begin_ns + 9 * ms,
                                 {{701, "glBufferSubData", upload, 2, 10'000, 1024}}});
  }
};

}  // namespace gputap::test
