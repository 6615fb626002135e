// Spans that their owner times, GPU time by frame, and the simulated driver's own checks.
#include "rig.hpp"

#include <rapidcheck.h>

#include <set>
#include <thread>

namespace gputap::test {
namespace {

captured_gpu_span timed(std::uint64_t frame, std::uint64_t begin_ns, std::uint64_t end_ns) {
  return {.frame = frame, .issued_ns = begin_ns, .begin_ns = begin_ns, .end_ns = end_ns};
}

TEST_CASE("a span is recorded once, with the frame that issued it, whichever thread ends it") {
  gl_rig gl;
  CHECK(!gpu_span::issue("before", "copy"));
  gl.start();
  const std::uint64_t now_ns = gl.gpu.now_ns();
  std::vector<gpu_span> spans;
  {
    GPUTAP_FRAME();
    for (const char* label : {"blit", "failed", "backwards", "forgotten"}) {
      spans.push_back(gpu_span::issue(std::string{label}, "copy"));
    }
  }
  {
    GPUTAP_FRAME();
    std::thread{[&] { spans[0].finish(now_ns + 10, now_ns + 30); }}.join();
    spans[0].finish(1, 2);
    spans[1].fail(gpu_span_failure::never_ran);
    spans[2].finish(now_ns + 30, now_ns + 10);
  }
  const played_spans found = gl.stop_at_once();
  spans[3].finish(1, 2);
  CHECK(found.only("blit").frame == 1);
  CHECK(found.only("blit").queue_label == "copy");
  CHECK(found.only("blit").issued_ns == now_ns);
  CHECK(found.only("blit").length_ns() == 20);
  CHECK(found.state_of("failed") == "never ran");
  CHECK(found.state_of("backwards") == "implausible");
  CHECK(found.state_of("forgotten") == "not collected");
}

TEST_CASE("a frame's GPU time is the union of its spans, in any order") {
  using bytes = std::tuple<bool, bool, std::uint8_t, std::uint8_t>;
  CHECK(rc::check([](const std::vector<bytes>& spans) {
    detail::frame_gpu_times times;
    std::map<std::uint64_t, std::set<unsigned>> all;
    std::map<std::uint64_t, std::set<unsigned>> passes;
    for (const auto& [is_second, is_whole, begin, length] : spans) {
      captured_gpu_span span = timed(is_second ? 2 : 1, begin, begin + length % 16U + 1);
      span.may_hold_idle = is_whole;
      times.add(span);
      for (unsigned at = begin; at < span.end_ns; ++at) {
        all[span.frame].insert(at);
        if (!is_whole) passes[span.frame].insert(at);
      }
    }
    times.finish({});
    const auto size_of = [](const std::set<unsigned>& moments) {
      return moments.empty() ? std::nullopt : std::optional<std::uint64_t>{moments.size()};
    };
    for (const std::uint64_t frame : {1U, 2U, 3U}) {
      RC_ASSERT(times.of(frame).ns == size_of(all[frame]));
      RC_ASSERT(times.of(frame).passes_ns == size_of(passes[frame]));
      RC_ASSERT(!times.of(frame).is_unknown);
    }
  }));
}

TEST_CASE("only a span that never ran leaves its frame known") {
  detail::frame_gpu_times times;
  times.add(timed(1, 0, 5));
  times.add({.frame = 1, .failure = gpu_span_failure::never_ran});
  times.add(timed(2, 10, 15));
  times.add({.frame = 2, .failure = gpu_span_failure::wrapped});
  times.add({.frame = 3, .failure = gpu_span_failure::never_ran});
  times.finish({});
  CHECK(times.of(1).ns == 5);
  CHECK((times.of(2).is_unknown && !times.of(2).ns && !times.of(2).passes_ns));
  CHECK((!times.of(3).is_unknown && !times.of(3).ns));
}

TEST_CASE("lost spans make the frames unknown that they may belong to") {
  const auto unknown_frames = [](const loss& lost) {
    detail::frame_gpu_times times;
    for (const std::uint64_t frame : {1U, 2U, 3U, 5U, 6U, 7U}) {
      times.add(timed(frame, 100 * frame, 100 * frame + 50));
    }
    times.add(captured_gap{.begin_ns = 390, .end_ns = 410, .events = 2});
    times.finish({&lost, 1});
    std::string frames;
    for (std::uint64_t frame = 1; frame <= 7; ++frame) {
      if (times.of(frame).is_unknown) frames += std::to_string(frame);
    }
    return frames;
  };
  CHECK(unknown_frames({lost_item::scope, loss_cause::ring_full, 2}).empty());
  CHECK(unknown_frames({lost_item::gpu_span, loss_cause::ring_full, 2}) == "345");
  CHECK(unknown_frames({lost_item::gpu_span, loss_cause::ring_full, 3}) == "1234567");
  CHECK(unknown_frames({lost_item::gpu_span, loss_cause::no_ring, 1}) == "1234567");
}

TEST_CASE("a span that comes after its frame's stretches were dropped makes it an estimate") {
  detail::frame_gpu_times times;
  times.add(timed(1, 0, 10));
  for (std::uint64_t i = 0; i < 66'000; ++i) times.add(timed(2, 100 + 3 * i, 102 + 3 * i));
  times.add(timed(1, 5, 20));
  times.finish({});
  CHECK((times.of(1).ns == 20 && times.of(1).is_estimated));
  CHECK((times.of(2).ns == 132'000 && !times.of(2).is_estimated));
}

template <class... Arguments>
void call_gl(const char* name, Arguments... arguments) {
  reinterpret_cast<void (*)(Arguments...)>(mock::gl_context::load(name))(arguments...);
}

TEST_CASE("the simulated driver counts stalls and errors") {
  constexpr std::uint32_t timestamp = 0x8e28;
  constexpr std::uint32_t result = 0x8866;
  const mock::gpu gpu;
  const mock::gl_context context{gpu, {.first_ticks = 1000, .drift_ppm = 100}};
  context.make_current();
  std::array<std::uint32_t, 2> names{};
  std::uint64_t ticks = 0;
  call_gl("glGenQueries", 2, names.data());
  context.submit({.fixed = 1ms});
  call_gl("glQueryCounter", names[1], timestamp);
  call_gl("glGetQueryObjectui64v", names[1], result, &ticks);
  CHECK(context.truth().stalls == 1);
  context.finish();
  call_gl("glGetQueryObjectui64v", names[1], result, &ticks);
  CHECK(ticks == 1'001'100);
  CHECK(context.truth().errors == 0);

  call_gl("glGetQueryObjectui64v", names[0], result, &ticks);
  call_gl("glQueryCounterEXT", names[0], timestamp);
  call_gl("glQueryCounter", 99U, timestamp);
  context.bind_query_buffer(1);
  call_gl("glGetQueryObjectui64v", names[1], result, &ticks);
  CHECK(context.truth().errors == 4);
  CHECK(context.truth().calls == 8);
  CHECK(mock::gl_context::load("glBegin") == nullptr);
}

}  // namespace
}  // namespace gputap::test
