// What is gathered for a verdict, from events that are written out here.
#include "judged.hpp"
#include "support/crafted_capture.hpp"

namespace gputap::test {
namespace {

// Frames of 10 ms, each with the GPU work that `add_work` gives it.
struct crafted_frames {
  static constexpr std::uint64_t ms = 1'000'000;
  crafted_capture file;
  std::optional<judged> capture;

  void write(const std::function<void(std::uint64_t number, std::uint64_t ns)>& add_work,
             std::uint64_t lost_frame = 0) {
    file.thread(crafted_capture::pid, "main");
    for (std::uint64_t number = 1, ns = 0; number <= 40; ++number, ns += 10 * ms) {
      if (number != lost_frame) file.begin_frame(ns, number);
      add_work(number, ns);
      if (number != lost_frame) file.end_frame(ns + 10 * ms);
    }
    file.finish();
    capture.emplace(file.path());
  }

  void job(const char* engine, std::uint64_t begin_ns, std::uint64_t end_ns) {
    file.job({.engine = engine, .start_ns = begin_ns, .end_ns = end_ns, .own = true});
  }

  const detail::frame_facts& facts() const { return capture.value().all().facts(); }
  std::optional<detail::frame_work> work(std::uint64_t number) const {
    return facts().gpu.work(facts().frames.stream.numbered(number).value());
  }
};

TEST_CASE_FIXTURE(crafted_frames, "jobs on two engines count once, and those of lost frames not") {
  write(
      [&](std::uint64_t /*number*/, std::uint64_t ns) {
        job("copy", ns + 5 * ms, ns + 6 * ms);
        job("render", ns + 1 * ms, ns + 8 * ms);
      },
      /*lost_frame=*/20);
  CHECK(work(10).value().busy_ns == 7 * ms);
  CHECK_FALSE(work(19));
}

TEST_CASE_FIXTURE(crafted_frames, "one frame's odd GPU times spoil no other's") {
  write([&](std::uint64_t number, std::uint64_t ns) {
    const std::uint64_t begin_ns = number == 5 ? 1'000'000 * ms : ns + 3 * ms;
    if (number != 30) file.pass(ns, number, "scene", {begin_ns, begin_ns + 4 * ms, 0, 0});
    file.pass(
        ns, number, "all",
        {ns, ns + 9 * ms, 0, detail::span_flag::whole_frame | detail::span_flag::may_hold_idle});
  });
  CHECK(work(10).value().held_up_ns() == 3 * ms);
  CHECK(work(30).value().is_bound());  // Its 9 ms may hold idle time.
  const std::uint64_t start_ns = crafted_capture::start_ns;
  CHECK(facts().gpu.busy_within(start_ns + 105 * ms, start_ns + 254 * ms) == (2 + 14 * 4 + 1) * ms);
}

TEST_CASE("only the clock of a GPU that the process uses is read") {
  const capture_info info{
      .counter_sets = {
          {{.device = "integrated", .name = "gpu.frequency", .kind = counter_kind::gauge}}}};
  detail::frame_stream_builder builder{frame_stream_kind::thread, 0};
  builder.add({.number = 1}, 0);
  const detail::frame_stream stream = builder.finish(0);
  const detail::frame_table frames{stream, 0};
  for (const std::string used : {"integrated", "discrete"}) {
    detail::sampled_evidence sampled;
    detail::clock_evidence clock{info};
    sampled.add(usage_interval{0, 100, true, {{.device = used, .own = true, .busy_ns = 50}}});
    for (const std::uint64_t ns : {10U, 20U, 30U}) {
      sample reading = level(300'000'000);
      reading.time_ns = ns;
      clock.add(0, {&reading, 1});
    }
    clock.finish(frames, sampled.own_devices());
    CHECK(clock.is_known() == (used == "integrated"));
  }
}

TEST_CASE("waits are known by whole words of their names") {
  for (const char* name : {"present", "vkQueuePresentKHR", "eglSwapBuffers", "Swap", "wait for GPU",
                           "wait for the GPU", "vkWaitForFences", "glFinish", "acquire", "vsync"}) {
    CHECK_MESSAGE(detail::is_wait(detail::default_role(name)), name);
  }
  for (const char* name : {"presentation layer", "represent", "swap weapons", "wait for loader",
                           "acquire lock", "gpu cull", ""}) {
    CHECK_MESSAGE(!detail::is_wait(detail::default_role(name)), name);
  }
}

}  // namespace
}  // namespace gputap::test
