// GPU clocks that wrap, drift, jump or cannot be calibrated.
#include "rig.hpp"

#include <rapidcheck.h>

namespace gputap::test {
namespace {

using mock::gl_calibration;

TEST_CASE("a narrow counter may wrap inside a span, and between calibrations") {
  for (const unsigned bits : {26U, 32U, 36U, 64U}) {  // 26 bits last 67 ms.
    CAPTURE(bits);
    gl_rig gl{{.first_ticks = UINT64_MAX - 1'000'000, .counter_bits = bits}};
    gl.start();
    gl.draw_frames(300, 12ms, 16ms);
    gl.check_exact(gl.finish(), 300);
  }
}

TEST_CASE("a span that may hide a whole lap of the counter is unknown") {
  gl_rig gl{{.counter_bits = 26}};
  gl.start();
  gl.draw_frames(1, 70ms, 71ms);
  gl.draw_frames(1, 2ms, 100ms);
  gl.draw_frames(1, 2ms, 10ms);
  const played_spans found = gl.finish();
  CHECK(found.state_of("1") == "wrapped");
  CHECK(found.state_of("2") == "wrapped");
  CHECK(gl.error_ns(found.only("3")) == 0);
}

TEST_CASE("drift is measured, so that it moves neither places nor lengths") {
  for (const double ppm : {-5000.0, -200.0, 200.0, 5000.0}) {
    CAPTURE(ppm);
    gl_rig gl{{.drift_ppm = ppm}};
    gl.start();
    gl.draw_frames(300, 20ms, 30ms);
    for (const named_span& span : gl.finish().spans) {
      CAPTURE(span.frame);
      // The rate is known from the second calibration on. Trust takes 64 spans to come back.
      const double allowed_ns = span.frame > 80 ? 5 : std::abs(ppm) * 300;
      CHECK(static_cast<double>(gl.error_ns(span)) <= allowed_ns);
    }
  }
}

TEST_CASE("spans that touch or nest on the GPU do so on the timeline, whatever the drift") {
  for (const double ppm : {-333.3, 333.3}) {
    gl_rig gl{{.drift_ppm = ppm}};
    gl.start();
    for (int frame = 0; frame < 60; ++frame) {
      GPUTAP_FRAME();
      const std::string number = std::to_string(frame);
      const gpu_scope_id outer = gl.timer->begin("outer " + number);
      gl.pass("first " + number, 1'234'567ns + 1ns * frame);
      gl.gpu.advance(10us);
      gl.pass("second " + number, 2'345'677ns);
      gl.timer->end(outer);
      gl.gpu.advance(10ms);
    }
    const played_spans found = gl.finish();
    for (int frame = 0; frame < 60; ++frame) {
      const std::string number = std::to_string(frame);
      CAPTURE(number);
      CHECK(found.only("first " + number).end_ns == found.only("second " + number).begin_ns);
      CHECK(found.only("second " + number).end_ns == found.only("outer " + number).end_ns);
    }
  }
}

TEST_CASE("without a calibration to trust, lengths hold and places are marked rough") {
  for (const mock::gl_options& driver :
       {mock::gl_options{.calibration = gl_calibration::none},
        {.calibration = gl_calibration::other_epoch},
        {.calibration = gl_calibration::other_epoch, .calibration_offset = -50ms}}) {
    gl_rig gl{driver};
    gl.start();
    gl.gpu.add_client().submit({.fixed = 2ms});
    gl.draw_frames(100, 3ms, 10ms);
    const played_spans found = gl.finish();
    CHECK(found.spans.size() == 100);
    for (const named_span& span : found.spans) {
      CHECK(span.roughly_placed);
      CHECK(span.length_ns() == 3'000'000);
      // The first had to wait. The second starts when it is issued, which gives the epoch away.
      CHECK(gl.error_ns(span) == (span.frame == 1 ? 2'000'000 : 0));
    }
    CHECK(found.frames.of(50).is_estimated);
  }
}

TEST_CASE("a disjoint period spoils the spans that were waiting, and no later one") {
  gl_rig gl{{.api = mock::gl_api::es}};
  gl.context.disturb_clock(1s);
  gl.timer.emplace(mock::gl_context::load);
  gl.start();
  gl.draw_frames(2, 3ms, 10ms);
  gl.draw_frames(1, 3ms, 1ms);
  gl.context.disturb_clock(500us);
  gl.gpu.advance(9ms);
  gl.draw_frames(3, 3ms, 10ms);
  const played_spans found = gl.finish();
  CHECK(found.state_of("3") == "disjoint");
  for (const char* label : {"1", "2", "4", "5", "6"}) {
    CHECK(found.state_of(label) == "known");
    CHECK(gl.error_ns(found.only(label)) == 0);
  }
}

TEST_CASE("a disjoint period between scopes costs only those of the next frame") {
  gl_rig gl{{.api = mock::gl_api::es}};
  gl.start();
  gl.draw_frames(1, 3ms, 10ms);
  gl.timer->collect();
  gl.context.disturb_clock(1s);
  gl.gpu.advance(1ms);
  gl.draw_frames(2, 3ms, 10ms);
  const played_spans found = gl.finish();
  CHECK(found.state_of("2") == "disjoint");
  CHECK(gl.error_ns(found.only("3")) == 0);
}

TEST_CASE("a jump that desktop GL cannot report is caught, and the clock is found again") {
  for (const std::chrono::nanoseconds jump : {5s, -5s}) {
    gl_rig gl;
    gl.start();
    gl.draw_frames(2, 3ms, 10ms);
    gl.draw_frames(1, 3ms, 1ms);
    gl.context.disturb_clock(jump);
    gl.gpu.advance(9ms);
    gl.draw_frames(120, 3ms, 10ms);
    const played_spans found = gl.finish();
    CHECK(found.state_of("3") == "implausible");
    for (const named_span& span : found.spans) {
      if (span.frame != 3) CHECK((gl.error_ns(span) == 0 && !span.roughly_placed));
    }
  }
}

TEST_CASE("a jump that would pass for a slow pass makes it unknown, and a slow pass stays") {
  for (const bool jumps : {true, false}) {
    gl_rig gl;
    gl.start();
    gl.draw_frames(5, 3ms, 10ms);
    gl.draw_frames(1, jumps ? 3ms : 7ms, 1ms);
    if (jumps) gl.context.disturb_clock(4ms);
    gl.gpu.advance(9ms);
    gl.draw_frames(3, 3ms, 10ms);
    const played_spans found = gl.finish();
    CHECK(found.state_of("6") == (jumps ? "disjoint" : "known"));
    for (const char* label : {"5", "7", "8", "9"}) CHECK(gl.error_ns(found.only(label)) == 0);
  }
}

TEST_CASE("an app and its timer both learn of a disjoint period, whichever asks first") {
  for (const bool app_asks_first : {true, false}) {
    gl_rig gl{{.api = mock::gl_api::es}};
    gl.start();
    gl.draw_frames(1, 3ms, 1ms);
    gl.context.disturb_clock(100us);
    gl.gpu.advance(9ms);
    if (!app_asks_first) gl.timer->collect();
    CHECK(gl.timer->read_disjoint());
    CHECK(!gl.timer->read_disjoint());
    CHECK(gl.finish().state_of("1") == "disjoint");
  }
}

TEST_CASE("a calibration that was interrupted is not used") {
  detail::gpu_clock clock{{.ns_per_tick = 10}};
  const detail::timed_work work{
      .begin_ticks = 500'000, .end_ticks = 600'000, .issued_ns = 1'000'000, .seen_ns = 9'000'000};
  clock.calibrate(10'000'000, 800'000, 14'000'000);
  CHECK(clock.wants_calibration(14'000'000));
  CHECK(clock.place(work).is_rough);
  clock.calibrate(14'999'000, 1'300'000, 15'001'000);
  CHECK(!clock.wants_calibration(16'000'000));
  clock.learn_from(work);
  CHECK(!clock.place(work).is_rough);
  CHECK(clock.place(work).begin_ns == 7'000'000);
  CHECK(clock.place(work).end_ns == 8'000'000);
}

TEST_CASE("a timer follows a new profiler whose clock is behind the old one's") {
  gl_rig gl;
  gl.start();
  gl.draw_frames(3, 1ms, 10ms);
  gl.finish();
  constexpr std::uint64_t behind_ns = 500'000'000'000;
  gl.in_virtual_time.clock = {.now_ns = [gpu = gl.gpu] { return gpu.now_ns() - behind_ns; }};
  gl.start();
  gl.draw_frames(3, 1ms, 10ms);
  const played_spans found = gl.finish();
  CHECK(found.state_of("3") == "known");
  CHECK(gl.error_ns(found.only("3")) == behind_ns);
}

template <class Value>
Value one_of(std::initializer_list<Value> values) {
  return *rc::gen::elementOf(std::vector<Value>{values});
}

int below(int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); }

mock::gl_options any_driver() {
  return {.api = one_of({mock::gl_api::desktop, mock::gl_api::es}),
          .first_ticks = *rc::gen::arbitrary<std::uint64_t>(),
          .counter_bits = one_of({24U, 27U, 32U, 64U}),
          .drift_ppm = one_of({0.0, -300.0, 300.0}),
          .calibration = one_of(
              {gl_calibration::same_clock, gl_calibration::none, gl_calibration::other_epoch})};
}

void do_anything(gl_rig& gl, bool reports_jumps) {
  const int choice = below(100);
  if (choice < 50) {
    gl.pass(std::to_string(gl.jobs.size()), 1us * below(8000));
  } else if (choice < 75) {
    GPUTAP_FRAME();
    gl.gpu.advance(1us * below(30'000));
  } else if (choice < 85) {
    gl.gpu.submit({.fixed = 1us * below(10'000)});
  } else if (choice < 92) {
    gl.timer->collect();
  } else if (choice < 96) {
    gl.gpu.advance(1ms * below(400));
  } else if (choice < 99) {
    if (reports_jumps) gl.context.disturb_clock(1us * (below(20'000) - 10'000));
    gl.gpu.advance(1ns);
  } else {
    below(2) == 0 ? gl.context.lose() : gl.context.stop_flushing();
  }
}

TEST_CASE("whatever the driver and the app do, a span is unknown or right") {
  std::map<std::string, int> seen;
  CHECK(rc::check([&] {
    const mock::gl_options driver = any_driver();
    gl_rig gl{driver, {.max_scopes = one_of({3U, 64U})}};
    gl.start();
    for (int step = 0; step < 60; ++step) do_anything(gl, driver.api == mock::gl_api::es);
    const played_spans found = gl.finish();
    if (gl.timer->status()) RC_ASSERT(found.spans.size() == gl.jobs.size());
    for (const named_span& span : found.spans) {
      ++seen[found.state_of(span.label)];
      if (span.failure) continue;
      const mock::job_record job = gl.job_of(span.label);
      const auto drift_over = [&](std::uint64_t ns) {
        return 2 + static_cast<std::uint64_t>(static_cast<double>(ns) * std::abs(driver.drift_ppm) /
                                              1e6);
      };
      const std::uint64_t length_ns = job.end_ns - job.start_ns;
      RC_ASSERT(distance(span.length_ns(), length_ns) <= drift_over(length_ns));
      RC_ASSERT(span.begin_ns >= span.issued_ns);
      // A narrow clock with another epoch can agree with all that is seen of it, by chance.
      const bool may_deceive =
          driver.calibration == gl_calibration::other_epoch && driver.counter_bits < 32;
      if (span.roughly_placed || may_deceive) continue;
      RC_ASSERT(gl.error_ns(span) <= drift_over(gl.gpu.now_ns() - found.info.begin_ns));
    }
  }));
  for (const char* state : {"known", "rough", "disjoint", "wrapped", "out of queries",
                            "device lost", "not collected"}) {
    CHECK_MESSAGE(seen[state] > 0, std::string{state});
  }
}

}  // namespace
}  // namespace gputap::test
