// The one-shot trace, and the jobs and traces that reach a capture.
#include <gputap/mock/mock.hpp>
#include <gputap/one_shot.hpp>
#include <gputap/sources/amdgpu_idle_flags.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <thread>

#include "record/rig.hpp"

namespace gputap::test {
namespace {

struct amd_rig {
  explicit amd_rig(mock::amd_family family = mock::amd_family::nv)
      : gpu{{.driver = mock::driver::amdgpu, .amd_family = family}} {}

  any_source flags() const { return amdgpu_idle_flags{gpu.kernel()}; }
  any_source jobs() const { return reduce(tracefs_stream{gpu.kernel()}, gpu_jobs{}); }

  mock::fence submit(one_shot& shot, const mock::job_options& job) const {
    mock::fence done = gpu.submit(job);
    shot.flag(job.name, [done] { return done.signaled(); });
    return done;
  }

  // Traces a frame, lets the GPU finish, and takes the result.
  one_shot_trace trace(one_shot& shot, const std::function<void()>& frame) const {
    REQUIRE(shot.arm());
    {
      GPUTAP_FRAME();
      GPUTAP_ONE_SHOT(shot);
      frame();
    }
    gpu.advance(2s);
    std::optional<one_shot_trace> taken = shot.take();
    REQUIRE(taken);
    return *std::move(taken);
  }

  mock::gpu gpu;
  one_shot_options options{.clock = gpu.clock(), .period = 10us};
};

doctest::Approx near(double share) { return doctest::Approx{share}.epsilon(0.03); }

TEST_CASE("each batch gets each unit's busy share, on every generation") {
  for (const auto family :
       {mock::amd_family::ai, mock::amd_family::nv, mock::amd_family::gc_12_0_0}) {
    const amd_rig rig{family};
    one_shot shot{rig.flags(), rig.options};
    const one_shot_trace trace = rig.trace(shot, [&] {
      rig.gpu.advance(1ms);
      rig.submit(shot,
                 {.name = "shadows", .fixed = 20ms, .units = {.depth = 0.9, .geometry = 0.5}});
      rig.submit(shot, {.name = "lighting",
                        .fixed = 40ms,
                        .units = {.color = 0.7,
                                  .primitive_assembly = 0.1,
                                  .scan_converter = 0.2,
                                  .shader_launch = 0.3,
                                  .shader_export = 0.4,
                                  .texture_addressing = 0.6}});
    });
    CHECK(trace.sequence == 1);
    CHECK(trace.cut == trace_cut::none);
    CHECK(trace.end_ns - trace.begin_ns == 61'000'000);  // Long after the frame's scope ended.
    CHECK(trace.polls.size() == 6101);
    CHECK_FALSE(trace.unflagged);
    REQUIRE(trace.batches.size() == 2);
    CHECK(trace.batches[1].name == "lighting");
    CHECK(trace.batches[1].begin_ns == trace.begin_ns + 21'000'000);
    CHECK(trace.batches[1].estimated);
    CHECK_FALSE(trace.batches[1].overlapped_ns);

    const measurement shadows = trace.cost(trace.batches[0]);
    const measurement lighting = trace.cost(trace.batches[1]);
    CHECK(shadows["amdgpu/depth-busy"].value() == near(0.9));
    CHECK(shadows["amdgpu/geometry-busy"].value() == near(0.5));
    CHECK(shadows["amdgpu/color-busy"].value() == near(0));
    CHECK(shadows["amdgpu/command-processor-busy"].value() == near(1));
    CHECK(lighting["amdgpu/color-busy"].value() == near(0.7));
    CHECK(lighting["amdgpu/primitive-assembly-busy"].value() == near(0.1));
    CHECK(lighting["amdgpu/scan-converter-busy"].value() == near(0.2));
    CHECK(lighting["amdgpu/shader-launch-busy"].value() == near(0.3));
    CHECK(lighting["amdgpu/shader-export-busy"].value() == near(0.4));
    CHECK(lighting["amdgpu/texture-addressing-busy"].value() == near(0.6));
    CHECK(lighting.find("amdgpu/color-busy")->quality == quality::estimated);
    CHECK(trace.cost()["amdgpu/graphics-pipe-busy"].value() == near(60.0 / 61));
  }
}

TEST_CASE_FIXTURE(amd_rig, "too few polls say nothing") {
  one_shot shot{flags(), options};
  const one_shot_trace brief = trace(shot, [&] { submit(shot, {.fixed = 25us}); });
  CHECK_FALSE(brief.cost(brief.batches.at(0))["amdgpu/graphics-pipe-busy"]);

  any_source source = flags();
  measurement cost;
  region{source, cost}.end();
  REQUIRE(cost.find("amdgpu/depth-busy"));
  CHECK_FALSE(cost["amdgpu/depth-busy"]);
}

TEST_CASE("idle flags that cannot be read say why") {
  const auto problem = [](any_source source) { return source.problems().at(0).message(); };
  CHECK_CONTAINS(problem(amd_rig{mock::amd_family{130}}.flags()), "not known for GPU family 130");
  const mock::gpu intel;
  CHECK_CONTAINS(problem(amdgpu_idle_flags{intel.kernel()}), "/sys/class/drm lists none");
  CHECK_CONTAINS(problem(amdgpu_idle_flags{intel.kernel(), {.node = intel.render_node()}}),
                 "its driver is i915, not amdgpu");
  CHECK_CONTAINS(problem(select(amdgpu_idle_flags{amd_rig{}.gpu.kernel()}, {"amdgpu/colour-busy"})),
                 "nearest names are amdgpu/color-busy");
}

TEST_CASE_FIXTURE(amd_rig, "job events give exact spans, and show the work that was not flagged") {
  one_shot shot{compose(flags(), jobs()), options};
  const mock::client other = gpu.add_client({.pid = 555});
  other.submit({.engine = mock::engine_class::video, .fixed = 1s});  // Outlasts the trace.
  other.submit({.fixed = 3ms, .units = {.color = 1}});               // Goes first.
  gpu.advance(1ms);
  mock::fence done;
  const one_shot_trace traced = trace(shot, [&] {
    done = submit(shot, {.name = "draw", .fixed = 4'003us, .units = {.depth = 1}});
    gpu.submit({.engine = mock::engine_class::copy, .fixed = 1ms});
  });
  const traced_batch& batch = traced.batches.at(0);
  CHECK(batch.begin_ns == done.job()->start_ns);
  CHECK(batch.end_ns == done.job()->end_ns);
  CHECK_FALSE(batch.estimated);
  CHECK_FALSE(batch.engine.empty());
  CHECK(traced.cost(batch)["amdgpu/color-busy"] == 0);
  CHECK(batch.overlapped_ns == 4'003'000);
  REQUIRE(traced.unflagged.value().size() == 3);
  CHECK(std::ranges::count(*traced.unflagged, 555, &gpu_job::tid) == 2);
  CHECK(std::ranges::count(*traced.unflagged, std::optional<std::uint64_t>{}, &gpu_job::end_ns) ==
        1);

  const one_shot_trace alone = trace(shot, [&] { submit(shot, {.fixed = 1ms}); });
  CHECK(alone.batches.at(0).overlapped_ns == 0);
  CHECK(alone.unflagged.value().empty());
}

TEST_CASE_FIXTURE(amd_rig, "batches that end within one poll keep their own jobs") {
  options.period = 1ms;
  one_shot shot{jobs(), options};
  const one_shot_trace traced = trace(shot, [&] {
    const mock::fence big = gpu.submit({.fixed = 20'100us});
    gpu.advance(20us);
    shot.flag("big", [big] { return big.signaled(); });
    gpu.advance(5us);
    submit(shot, {.name = "tiny", .fixed = 30us});
  });
  CHECK(traced.batches.at(0).end_ns.value() - traced.batches[0].begin_ns.value() == 20'100'000);
  CHECK(traced.batches.at(1).end_ns.value() - traced.batches[1].begin_ns.value() == 30'000);
}

TEST_CASE_FIXTURE(amd_rig, "other work is unknown when some of it cannot be accounted for") {
  const mock::job_options video{.engine = mock::engine_class::video, .fixed = 2ms};
  std::function<void()> before = [] {};
  bool hangs = false;
  SUBCASE("a job from before the stream") { gpu.submit(video); }
  SUBCASE("events lost just before the frame") {
    before = [&] {
      gpu.submit(video);
      gpu.advance(1ms);
      mock::tracefs{gpu.machine()}.corrupt_next_page();
    };
  }
  SUBCASE("a batch that does not finish") { hangs = true; }
  one_shot shot{jobs(), options};
  before();
  const one_shot_trace traced = trace(shot, [&] {
    submit(shot, {.fixed = 5ms});
    if (hangs) submit(shot, {.hangs = true});
  });
  CHECK_FALSE(traced.unflagged);
  CHECK_FALSE(traced.batches.at(0).overlapped_ns);
}

TEST_CASE_FIXTURE(amd_rig, "lost job events leave the other work unknown, not absent") {
  one_shot shot{jobs(), options};
  const one_shot_trace traced = trace(shot, [&] {
    submit(shot, {.fixed = 1ms});
    mock::tracefs{gpu.machine()}.corrupt_next_page();
  });
  CHECK_FALSE(traced.unflagged);
  CHECK(traced.batches.at(0).estimated);
  CHECK_CONTAINS(shot.problems().at(0).message(), "corrupt");
}

TEST_CASE_FIXTURE(amd_rig, "unarmed, nothing is read and no fence is kept") {
  one_shot shot{flags(), options};
  const std::uint64_t ioctls = gpu.machine().calls(mock::call::ioctl);
  {
    GPUTAP_ONE_SHOT(shot);
    REQUIRE(shot.arm());  // For the next frame, not this one.
    shot.flag("never", [] {
      FAIL_CHECK("the fence was asked");
      return true;
    });
    gpu.advance(1ms);
  }
  CHECK(gpu.machine().calls(mock::call::ioctl) == ioctls);
  CHECK_FALSE(shot.take());
}

TEST_CASE_FIXTURE(amd_rig, "one trace is read while the next is recorded, in the caller's memory") {
  std::vector<std::byte> memory(1 << 20);
  options.memory = memory;
  one_shot shot{flags(), options};
  const auto draw = [&](double depth) {
    return trace(shot, [&] { submit(shot, {.fixed = 5ms, .units = {.depth = depth}}); });
  };
  std::optional<one_shot_trace> first = draw(1);
  const one_shot_trace second = draw(0);
  CHECK(first->polls.bytes().data() == memory.data());
  CHECK(second.polls.bytes().data() == &memory[memory.size() / 2]);
  CHECK(first->cost()["amdgpu/depth-busy"].value() == near(1));

  const result<> refused = shot.arm();
  REQUIRE_FALSE(refused);
  CHECK_CONTAINS(refused.error().message(), "both of its buffers are held");
  first.reset();
  CHECK(draw(1).sequence == 3);
  CHECK(second.sequence == 2);
  CHECK(second.cost()["amdgpu/depth-busy"] == 0);
}

TEST_CASE_FIXTURE(amd_rig, "armed during a trace, it takes the first frame after that") {
  one_shot shot{flags(), options};
  for (int frame = 0; frame < 4; ++frame) {
    if (frame < 2) REQUIRE(shot.arm());
    GPUTAP_ONE_SHOT(shot);
    submit(shot, {.name = std::to_string(frame), .fixed = frame == 0 ? 1500us : 10us});
    gpu.advance(1ms);
  }
  CHECK(shot.take().value().batches.at(0).name == "0");
  CHECK(shot.take().value().batches.at(0).name == "2");
  CHECK_FALSE(shot.take());
}

TEST_CASE_FIXTURE(amd_rig, "overflow and time-out cut the trace, and keep what finished") {
  trace_cut expected = trace_cut::overflow;
  SUBCASE("of the buffer") { options.buffer_bytes = 100'000; }
  SUBCASE("of time") {
    options.timeout = 5ms;
    expected = trace_cut::timeout;
  }
  one_shot shot{flags(), options};
  const one_shot_trace cut = trace(shot, [&] {
    submit(shot, {.fixed = 2ms});
    submit(shot, {.hangs = true});
  });
  CHECK(cut.cut == expected);
  CHECK(cut.polls.bytes().size() <= options.buffer_bytes);
  CHECK(cut.cost(cut.batches.at(0))["amdgpu/graphics-pipe-busy"].value() == near(1));
  CHECK_FALSE(cut.batches.at(1).end_ns);
  CHECK_FALSE(cut.cost(cut.batches.at(1))["amdgpu/graphics-pipe-busy"]);
  CHECK(std::ranges::count(shot.problems(), std::make_error_code(std::errc::timed_out),
                           &error::code) == (expected == trace_cut::timeout ? 1 : 0));
}

TEST_CASE("a fence that only its own thread can ask, as a GLsync, is refused with no time-out") {
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  one_shot shot{amdgpu_idle_flags{gpu.kernel()}, {.period = 1ms, .timeout = 1h}};
  const auto has_context = [own = std::this_thread::get_id()] {
    return std::this_thread::get_id() == own;
  };
  REQUIRE(shot.arm());
  {
    GPUTAP_ONE_SHOT(shot);
    shot.flag("EGL", [] { return true; });
    shot.flag("GL", has_context);
  }
  SUBCASE("in a later frame") {
    while (shot.detail_is_recording()) {
      GPUTAP_ONE_SHOT(shot);
      std::this_thread::yield();
    }
  }
  SUBCASE("in take") {}
  std::optional<one_shot_trace> trace;
  while (!(trace = shot.take())) std::this_thread::yield();
  CHECK(trace->cut == trace_cut::none);
  CHECK(trace->batches.at(0).end_ns);
  CHECK_FALSE(trace->batches.at(1).end_ns);
  const std::vector<error> problems = shot.problems();
  REQUIRE(problems.size() == 1);
  CHECK(problems[0].code == std::errc::not_supported);
  CHECK_CONTAINS(problems[0].message(), "the batch GL");
  CHECK_CONTAINS(problems[0].remedy, "an EGL sync in place of a GLsync");
}

TEST_CASE_FIXTURE(amd_rig, "a slow fence that the flagging thread sees signalled first is kept") {
  one_shot shot{flags(), options};
  REQUIRE(shot.arm());
  {
    GPUTAP_ONE_SHOT(shot);
    submit(shot, {.fixed = 5'002us}).wait();  // Between two polls.
  }
  gpu.advance(1ms);
  CHECK(shot.take().value().batches.at(0).end_ns);
  CHECK(shot.problems().empty());
}

TEST_CASE_FIXTURE(amd_rig, "too many batches, and options that cannot work") {
  options.max_batches = 1;
  one_shot shot{flags(), options};
  const one_shot_trace cut = trace(shot, [&] {
    for (int i = 0; i < 2; ++i) submit(shot, {.fixed = 1ms});
  });
  CHECK(cut.cut == trace_cut::overflow);
  CHECK(cut.batches.size() == 1);
  CHECK_CONTAINS((one_shot{flags(), {.buffer_bytes = 10}}.arm().error().message()),
                 "a buffer holds 10 bytes");
  CHECK_CONTAINS((one_shot{flags(), {.timeout = 0s}}.arm().error().message()), "`timeout`");
}

TEST_CASE_FIXTURE(amd_rig, "a result outlives its one_shot, which may go in mid-trace") {
  std::optional<one_shot> shot{std::in_place, flags(), options};
  const one_shot_trace kept = trace(*shot, [&] { submit(*shot, {.fixed = 1ms}); });
  REQUIRE(shot->arm());
  {
    GPUTAP_ONE_SHOT(*shot);
    submit(*shot, {.hangs = true});
  }
  shot.reset();
  gpu.advance(1ms);
  CHECK(kept.cost()["amdgpu/graphics-pipe-busy"].value() == near(1));
}

TEST_CASE("in real time, a thread polls until the fences signal") {
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}, {.real_time = true}};
  one_shot shot{amdgpu_idle_flags{gpu.kernel()}, {.period = 30us, .timeout = 1h}};
  for (std::uint64_t sequence = 1; sequence <= 5; ++sequence) {
    REQUIRE(shot.arm());
    {
      GPUTAP_ONE_SHOT(shot);
      const auto flag = [&] {
        shot.flag("batch", [asked = 0]() mutable { return ++asked == 20; });
      };
      const std::jthread other{flag};
      flag();
    }
    std::optional<one_shot_trace> trace;
    while (!(trace = shot.take())) std::this_thread::yield();
    CHECK(trace->sequence == sequence);
    CHECK(trace->batches.size() == 2);
    CHECK(trace->polls.size() > 20);
  }
}

TEST_CASE_FIXTURE(amd_rig, "a running profiler gets the traces, and every job once") {
  const scratch_folder folder;
  const shared_source shared_jobs = share(jobs());
  gpu.submit({.fixed = 1ms}).wait();  // Before the capture.
  gpu.advance(1ms);
  recording run{{.output = folder / "run.gputap", .clock = gpu.clock()}, shared_jobs};
  options.period = 1us;  // So that the trace takes several chunks.
  one_shot shot{compose(flags(), shared_jobs), options};
  {
    GPUTAP_FRAME();
  }
  const one_shot_trace taken = trace(shot, [&] {
    gpu.submit({.fixed = 1ms});
    submit(shot, {.name = "draw", .fixed = 8ms, .units = {.depth = 0.25}});
  });
  mock::tracefs{gpu.machine()}.corrupt_next_page();
  gpu.submit({.fixed = 1ms}).wait();
  REQUIRE(run.stop());

  struct : capture_visitor {
    std::vector<gpu_job> jobs;
    std::vector<one_shot_trace> traces;
    int losses = 0;
    void job(const gpu_job& one) { jobs.push_back(one); }
    void jobs_lost(std::uint64_t /*time_ns*/) { ++losses; }
    void one_shot(std::uint32_t /*set*/, const one_shot_trace& one) { traces.push_back(one); }
  } found;
  REQUIRE(capture::open(folder / "run.gputap")->visit(found));
  REQUIRE(found.jobs.size() >= 2);
  CHECK(found.jobs[0] == taken.unflagged.value().at(0));
  CHECK(found.jobs[1].end_ns == taken.batches.at(0).end_ns);
  CHECK(found.losses == 1);
  REQUIRE(found.traces.size() == 1);
  const one_shot_trace& stored = found.traces[0];
  CHECK(stored.frame == 2);
  CHECK(stored.polls.bytes().size() > 1 << 20);
  CHECK(detail::encode_one_shot(stored) == detail::encode_one_shot(taken));
  CHECK(stored.cost(stored.batches.at(0))["amdgpu/depth-busy"].value() == near(0.25));
}

}  // namespace
}  // namespace gputap::test
