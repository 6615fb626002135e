// tracefs_stream and its reducers, against the simulated kernel's ground truth.
#include <gputap/mock/mock.hpp>
#include <gputap/region.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/gpu_memory.hpp>
#include <gputap/sources/tracefs/description.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <rapidcheck.h>

#include <set>

#include "core/measure.hpp"
#include "support/support.hpp"

namespace gputap::test {
namespace {

using namespace std::chrono_literals;
using mock::driver;

constexpr int own_pid = mock::machine_options{}.pid;

std::string only_problem(any_source source) {
  const std::vector<error> problems = source.problems();
  REQUIRE(problems.size() == 1);
  return problems[0].message();
}

any_source jobs_of(const mock::gpu& gpu, std::vector<gpu_job>* seen = nullptr,
                   tracefs_options options = {}) {
  const auto keep = [seen](const gpu_job& job) {
    if (seen != nullptr) seen->push_back(job);
  };
  return reduce(tracefs_stream{gpu.kernel(), options}, gpu_jobs{keep});
}

TEST_CASE("a stream has an instance of its own, for as long as its lease") {
  const mock::gpu gpu{{.driver = driver::amdgpu}};
  const mock::tracefs tracefs{gpu.machine()};
  {
    any_source first = tracefs_stream{gpu.kernel()};
    any_source second = select(tracefs_stream{gpu.kernel()}, {"dma_fence/dma_fence_signaled"});
    CHECK(tracefs.instances().size() == 2);
    const auto one_job = [&] { gpu.submit({.fixed = 1ms}).wait(); };
    CHECK(measure(first, one_job)["gpu_scheduler/drm_run_job"] == 1);
    CHECK(measure(second, one_job)["dma_fence/dma_fence_signaled"] == 2);
  }
  CHECK(tracefs.instances().empty());
  CHECK(tracefs.global_buffer_touches() == 0);
  CHECK(gpu.machine().open_descriptors() == 0);
}

TEST_CASE("the instance of a dead gputap process is removed, and nobody else's") {
  const mock::gpu gpu{{.driver = driver::amdgpu}};
  gpu.machine().add_process(77);
  const std::vector<std::string> kept{"gputap-77-0", "gputap-notes", "perfetto"};
  for (const std::string& name : {kept[0], kept[1], kept[2], std::string{"gputap-78-3"},
                                  "gputap-" + std::to_string(own_pid) + "-999999"}) {
    REQUIRE(gpu.kernel().mkdir(("/sys/kernel/tracing/instances/" + name).c_str()) == 0);
  }
  CHECK(jobs_of(gpu).problems().empty());
  CHECK(mock::tracefs{gpu.machine()}.instances() == kept);
}

TEST_CASE("what keeps tracing from working is named, with its remedy") {
  const auto with = [](mock::tracefs_access access) {
    return jobs_of(mock::gpu{{.driver = driver::amdgpu}, {.tracefs = {.access = access}}});
  };
  CHECK_CONTAINS(only_problem(with(mock::tracefs_access::unmounted)),
                 "tracefs is not mounted. As root, run `mount -t tracefs");
  CHECK_CONTAINS(only_problem(with(mock::tracefs_access::forbidden)),
                 "Permission denied. Run as root, or");

  const mock::gpu gpu{{.driver = driver::amdgpu}};
  CHECK_CONTAINS(only_problem(select(tracefs_stream{gpu.kernel()}, {"gpu_scheduler/drm_run_jbo"})),
                 "is not loaded. The nearest names are gpu_scheduler/drm_run_job");
  gpu.machine().fail({.call = mock::call::write, .error = ENOMEM});
  CHECK_CONTAINS(only_problem(jobs_of(gpu)), "Cannot allocate memory");
  CHECK(mock::tracefs{gpu.machine()}.instances().empty());
}

TEST_CASE("a missing event or field, or a bad format, leaves the other reducers working") {
  const mock::gpu gpu{{.driver = driver::amdgpu}};
  const char* const path = "/sys/kernel/tracing/events/gpu_mem/gpu_mem_total/format";
  std::string cause;
  SUBCASE("event") {
    gpu.machine().remove("/sys/kernel/tracing/events/gpu_mem");
    cause = "enable gpu_mem/gpu_mem_total: the kernel has no such event";
  }
  SUBCASE("field") {
    mock::tracefs{gpu.machine()}.add_event("gpu_mem", "gpu_mem_total", "");
    gpu.machine().add_file(path, "ID: 9\n\tfield:u32 gpu_id;\toffset:8;\tsize:4;\tsigned:0;\n");
    cause = "it has no number named pid, only gpu_id";
  }
  SUBCASE("format") {
    gpu.machine().add_file(path, "ID: 9\n\tfield:u32");
    cause = "gpu_mem_total/format: line 2";
  }
  any_source both = reduce(tracefs_stream{gpu.kernel()}, gpu_memory{}, gpu_jobs{});
  const measurement cost = measure(both, [&] { gpu.submit({.fixed = 1ms}).wait(); });
  CHECK(cost["gpu.job_time"] == 1e6);
  CHECK_FALSE(cost["gpu.memory"]);
  CHECK_CONTAINS(only_problem(std::move(both)), cause);
}

TEST_CASE("an overrun or a corrupt page makes that window unknown, and no other") {
  const mock::gpu gpu{{.driver = driver::amdgpu}};
  any_source source = jobs_of(gpu, nullptr, {.buffer_bytes = 8 << 10});
  const auto jobs = [&](int count) {
    return measure(source, [&] {
      for (int i = 0; i < count; ++i) gpu.submit({.fixed = 1ms}).wait();
    })["gpu.jobs"];
  };
  CHECK(jobs(10) == 10);
  CHECK_FALSE(jobs(3000));
  CHECK(mock::tracefs{gpu.machine()}.overwritten_events() > 0);
  CHECK(jobs(10) == 10);
  for (const auto fault : {mock::page_fault::long_commit, mock::page_fault::long_record}) {
    mock::tracefs{gpu.machine()}.corrupt_next_page(fault);
    CHECK_FALSE(jobs(10));
    CHECK(jobs(10) == 10);
  }
  CHECK_CONTAINS(source.problems().at(0).message(), "a page is corrupt");
}

TEST_CASE("job spans equal the ground truth, in every driver's dialect") {
  struct dialect {
    mock::driver driver;
    mock::tracefs_options tracefs{};
    bool without_scheduler_events = false;
  };
  for (const dialect& each :
       {dialect{driver::amdgpu}, dialect{driver::amdgpu, {.new_scheduler_events = true}},
        dialect{driver::amdgpu, {}, true}, dialect{driver::msm}, dialect{driver::panfrost},
        dialect{driver::panfrost, {.new_scheduler_events = true}}, dialect{driver::xe},
        dialect{driver::i915}, dialect{driver::i915, {.i915_low_level_events = true}}}) {
    CAPTURE(static_cast<int>(each.driver));
    CHECK(rc::check([&] {
      const mock::gpu gpu{{.driver = each.driver}, {.tracefs = each.tracefs}};
      if (each.without_scheduler_events)
        gpu.machine().remove("/sys/kernel/tracing/events/gpu_scheduler");
      const mock::client other = gpu.add_client({.pid = 555});
      std::vector<gpu_job> seen;
      any_source source = jobs_of(gpu, &seen);
      const measurement cost = measure(source, [&] {
        for (int count = *rc::gen::inRange(1, 40); count != 0; --count) {
          const auto length =
              std::chrono::microseconds{*rc::gen::resize(100, rc::gen::inRange(1, 3000))};
          (*rc::gen::arbitrary<bool>() ? other : gpu.self()).submit({.fixed = length});
          gpu.advance(*rc::gen::element(1us, 500us, 2000us, 300'000us));
        }
        gpu.advance(1s);
      });

      const std::vector<mock::job_record> truth = gpu.finished_jobs();
      RC_ASSERT(seen.size() == truth.size());
      double busy_ns = 0;
      double wait_ns = 0;
      for (std::size_t i = 0; i < truth.size(); ++i) {
        RC_ASSERT(seen[i].submit_ns.value() == truth[i].submit_ns);
        RC_ASSERT(seen[i].start_ns == truth[i].start_ns);
        RC_ASSERT(seen[i].end_ns.value() == truth[i].end_ns);
        RC_ASSERT(seen[i].tid == (truth[i].client_id == other.truth().id ? 555 : gettid()));
        RC_ASSERT(seen[i].client_id.value_or(truth[i].client_id) == truth[i].client_id);
        busy_ns += static_cast<double>(truth[i].end_ns - truth[i].start_ns);
        wait_ns += static_cast<double>(truth[i].start_ns - truth[i].submit_ns);
      }
      RC_ASSERT(cost["gpu.job_time"].value() == busy_ns);
      RC_ASSERT(cost["gpu.queue_wait"].value() == wait_ns);
      RC_ASSERT(cost["gpu.queue_depth"].value() == 0);
    }));
  }
}

TEST_CASE("queue depth has a peak, and a job from before the trace makes totals lower bounds") {
  const mock::gpu gpu{{.driver = driver::amdgpu}};
  gpu.submit({.fixed = 1ms});
  std::vector<gpu_job> seen;
  any_source source = jobs_of(gpu, &seen);
  const measurement cost = measure(source, [&] {
    for (int i = 0; i < 3; ++i) gpu.submit({.fixed = 1ms});
    gpu.advance(2500us);
  });
  CHECK(cost["gpu.queue_depth"] == 2);
  CHECK(cost.find("gpu.queue_depth")->peak == 3);
  CHECK(cost.find("gpu.jobs")->quality == quality::saturated);
  CHECK(cost.find("gpu.jobs")->value == 1);
}

TEST_CASE("jobs side by side on rings of one name each get their own exact times") {
  mock::driver kind = driver::amdgpu;
  SUBCASE("two GPUs") {}
  SUBCASE("two Malis") { kind = driver::panfrost; }
  CHECK(rc::check([&] {
    const mock::machine machine;
    const std::array gpus{machine.add_gpu({.driver = kind}), machine.add_gpu({.driver = kind})};
    std::vector<gpu_job> seen;
    any_source source = jobs_of(gpus[0], &seen);
    measure(source, [&] {
      for (int count = *rc::gen::inRange(1, 40); count != 0; --count) {
        gpus[*rc::gen::element(0U, 1U)].submit({.fixed = *rc::gen::element(100us, 1100us, 2700us)});
        machine.advance(*rc::gen::element(100us, 500us, 2000us));
      }
      machine.advance(1s);
    });
    std::multiset<std::pair<std::uint64_t, std::uint64_t>> truth;
    std::multiset<std::pair<std::uint64_t, std::uint64_t>> spans;
    for (const mock::gpu& gpu : gpus) {
      for (const mock::job_record& job : gpu.finished_jobs())
        truth.emplace(job.start_ns, job.end_ns);
    }
    for (const gpu_job& job : seen) {
      RC_ASSERT(!job.estimated);
      spans.emplace(job.start_ns, job.end_ns.value());
    }
    RC_ASSERT(spans == truth);
  }));
}

TEST_CASE("a job that waits on one of two rings of one name has an estimated start") {
  const mock::machine machine;
  const mock::tracefs tracefs{machine};
  const char* const format =
      "\tfield:u32 fence;\toffset:8;\tsize:4;\tsigned:0;\n"
      "\tfield:int hw_job_count;\toffset:12;\tsize:4;\tsigned:1;\n"
      "\tfield:char name[4];\toffset:16;\tsize:4;\tsigned:0;\n";
  tracefs.add_event("gpu_scheduler", "drm_sched_job", format);
  const std::uint16_t run = tracefs.add_event("gpu_scheduler", "drm_run_job", format);
  const std::uint16_t done = tracefs.add_event("gpu_scheduler", "drm_sched_process_job", format);
  const auto emit = [&](std::uint16_t id, std::uint32_t fence, std::uint32_t on_ring = 0,
                        std::chrono::nanoseconds then = 1ms) {
    const std::array fields{fence, on_ring};
    REQUIRE(
        tracefs.emit(id, std::string{reinterpret_cast<const char*>(&fields), 8} + "ring", 0, 9));
    machine.advance(then);
  };
  std::string seen;  // Each job's length in ms, in the order of their ends.
  any_source source = reduce(tracefs_stream{machine.kernel()}, gpu_jobs{[&](const gpu_job& job) {
                               seen += (job.estimated ? " ~" : " ") +
                                       std::to_string((*job.end_ns - job.start_ns) / 1'000'000);
                             }});
  measure(source, [&] {
    emit(run, 1, 1);
    emit(run, 2, 2);
    emit(run, 3, 1);  // On the other GPU.
    for (const std::uint32_t fence : {1U, 3U, 2U}) emit(done, fence);
  });
  CHECK(std::exchange(seen, "") == " 3 2 ~1");

  // One ring, though the first job's end is traced just after it has left the count.
  measure(source, [&] {
    emit(run, 1, 1);
    emit(run, 2, 1, 2us);
    emit(done, 1);
    emit(run, 3, 2);
    for (const std::uint32_t fence : {2U, 3U}) emit(done, fence);
  });
  CHECK(seen == " 1 2 1");
}

TEST_CASE("virtio's commands") {
  const mock::machine machine;
  const mock::tracefs tracefs{machine};
  const char* const format =
      "\tfield:int dev;\toffset:8;\tsize:4;\tsigned:1;\n"
      "\tfield:unsigned int vq;\toffset:12;\tsize:4;\tsigned:0;\n"
      "\tfield:u32 seqno;\toffset:16;\tsize:4;\tsigned:0;\n"
      "\tfield:__data_loc char[] name;\toffset:20;\tsize:4;\tsigned:0;\n";
  const std::uint16_t queue = tracefs.add_event("virtio_gpu", "virtio_gpu_cmd_queue", format);
  const std::uint16_t response = tracefs.add_event("virtio_gpu", "virtio_gpu_cmd_response", format);
  const auto emit = [&](std::uint16_t id, std::uint32_t vq, std::uint32_t seqno) {
    const std::array<std::uint32_t, 4> fields{0, vq, seqno, 4 << 16 | 24};
    REQUIRE(tracefs.emit(
        id, std::string{reinterpret_cast<const char*>(&fields), 16} + (vq == 0 ? "ctrl" : "curs"),
        0, 9));
    machine.advance(1ms);
  };
  std::vector<gpu_job> seen;
  any_source source = reduce(tracefs_stream{machine.kernel()},
                             gpu_jobs{[&](const gpu_job& job) { seen.push_back(job); }});
  const std::uint64_t start_ns = machine.now_ns();
  const measurement cost = measure(source, [&] {
    emit(queue, 0, 5);
    emit(queue, 1, 5);
    emit(response, 0, 5);
  });
  CHECK(seen == std::vector<gpu_job>{{.device = "virtio0",
                                      .engine = "ctrl",
                                      .tid = 9,
                                      .submit_ns = start_ns,
                                      .start_ns = start_ns,
                                      .end_ns = start_ns + 2'000'000,
                                      .estimated = true}});
  CHECK(cost["gpu.queue_depth"] == 1);
  CHECK(cost.find("gpu.job_time")->quality == quality::estimated);
}

TEST_CASE("memory by process: unknown until an event, then begin, end and peak") {
  const mock::gpu gpu{{.driver = driver::msm}};
  gpu.self().allocate(100);
  any_source source = reduce(tracefs_stream{gpu.kernel()}, gpu_memory{{.pid = own_pid}});
  CHECK_FALSE(measure(source, [] {})["gpu.memory"]);

  const measurement first = measure(source, [&] { gpu.add_client().allocate(4000); });
  CHECK(first["gpu.memory"] == 4100);
  CHECK_FALSE(first.find("gpu.memory")->begin);
  CHECK_FALSE(first.find("gpu.memory")->peak);
  CHECK_FALSE(first["gpu.memory.self"]);
  CHECK(first.find("gpu.memory.clients")->value == 4000);
  CHECK(first.find("gpu.memory.clients")->quality == quality::saturated);

  gpu.self().allocate(20);
  const measurement second = measure(source, [&] {
    gpu.self().allocate(50'000).free();
    measure(source, [] {});  // Another reader takes nothing from this one.
    gpu.self().allocate(3);
  });
  CHECK(second["gpu.memory.self"] == 123);
  CHECK(second.find("gpu.memory.self")->begin == 120);
  CHECK(second.find("gpu.memory.self")->peak == 50'120);
  CHECK(second["gpu.memory"] == gpu.truth().memory_bytes);
  CHECK(second.find("gpu.memory")->peak == gpu.truth().peak_memory_bytes);
}

TEST_CASE("memory by context, with imports") {
  const mock::gpu gpu{{.driver = driver::msm}, {.tracefs = {.memory_per_context = true}}};
  const auto context = static_cast<std::uint32_t>(gpu.self().truth().id);
  any_source source = reduce(tracefs_stream{gpu.kernel()}, gpu_memory{{.context = context}});
  const measurement cost = measure(source, [&] {
    gpu.self().allocate(100);
    gpu.self().import(gpu.add_client().allocate(4000));
  });
  CHECK(cost["gpu.memory"] == 4100);
  CHECK(cost["gpu.memory.self.imported"] == 4000);
  CHECK(cost["gpu.memory.self"] == gpu.self().truth().memory_bytes + 4000);
}

TEST_CASE("after a loss a level is unknown until its next event, and another GPU's is ignored") {
  const mock::gpu gpu{{.driver = driver::msm}};
  any_source source = reduce(tracefs_stream{gpu.kernel()}, gpu_memory{{.pid = own_pid}});
  any_source other = reduce(tracefs_stream{gpu.kernel()}, gpu_memory{{.gpu_id = 1}});
  CHECK(measure(source, [&] { gpu.self().allocate(1); })["gpu.memory.self"] == 1);
  CHECK_FALSE(measure(other, [&] { gpu.self().allocate(1); })["gpu.memory"]);
  mock::tracefs{gpu.machine()}.corrupt_next_page();
  CHECK_FALSE(measure(source, [] {})["gpu.memory.self"]);
  CHECK_FALSE(measure(source, [] {})["gpu.memory.self"]);
  CHECK(measure(source, [&] { gpu.self().allocate(1); })["gpu.memory.self"] == 3);
}

// Plays the scheduler's events of Linux 6.12, a millisecond apart.
struct scripted_scheduler {
  scripted_scheduler() {
    const char* const format =
        "\tfield:u32 fence;\toffset:8;\tsize:4;\tsigned:0;\n"
        "\tfield:int hw_job_count;\toffset:12;\tsize:4;\tsigned:1;\n"
        "\tfield:char name[4];\toffset:16;\tsize:4;\tsigned:0;\n";
    tracefs.add_event("gpu_scheduler", "drm_sched_job", format);
    run = tracefs.add_event("gpu_scheduler", "drm_run_job", format);
    done = tracefs.add_event("gpu_scheduler", "drm_sched_process_job", format);
  }

  struct event {
    std::uint32_t fence;
    const char* ring = nullptr;  // Of four letters. Null for a job's end.
    std::uint32_t on_ring = 1;
  };

  // Each job's length in ms, in the order of their ends.
  std::string lengths(std::initializer_list<event> events) const {
    std::string seen;
    const auto note = [&](const gpu_job& job) {
      seen += job.estimated ? " ~" : " ";
      seen += std::to_string((job.end_ns.value_or(0) - job.start_ns) / 1'000'000);
    };
    any_source source = reduce(tracefs_stream{machine.kernel()}, gpu_jobs{note});
    measure(source, [&] {
      for (const event& each : events) {
        const std::array numbers{each.fence, each.on_ring};
        std::string fields{reinterpret_cast<const char*>(&numbers), sizeof numbers};
        fields += each.ring != nullptr ? each.ring : "none";
        REQUIRE(tracefs.emit(each.ring != nullptr ? run : done, fields, 0, 9));
        machine.advance(1ms);
      }
    });
    return seen;
  }

  mock::machine machine;
  mock::tracefs tracefs{machine};
  std::uint16_t run = 0;
  std::uint16_t done = 0;
};

TEST_CASE_FIXTURE(scripted_scheduler, "xe's jobs that take turns add up to their engine's time") {
  CHECK(lengths({{1, "rcs0"}, {2, "rcs7"}, {1}, {2}}) == " ~2 ~1");
  CHECK(lengths({{1, "rcs0"}, {2, "rcs7"}, {2}, {3, "rcs7"}, {3}, {1}}) == " ~1 ~1 ~3");
  CHECK(lengths({{1, "vcs2"}, {2, "vcs3"}, {1}, {2}}) == " ~2 ~2");
  CHECK(lengths({{1, "rcs0"}, {2, "bcs1"}, {1}, {2}, {3, "rcs7"}, {3}}) == " 2 2 1");
}

TEST_CASE_FIXTURE(scripted_scheduler, "a job that may be a second GPU's has an estimated start") {
  CHECK(lengths({{1, "ring", 1}, {2, "ring", 2}, {1}, {2}}) == " 2 1");
  CHECK(lengths({{1, "ring", 0}, {2, "ring", 0}, {1}, {2}}) == " 2 ~1");  // No count.
  CHECK(lengths({{1, "ring", 4}, {2, "ring", 4}, {1}, {2}}) == " 2 ~1");  // Four credits each.
}

TEST_CASE("on msm a process's memory is a lower bound, since the event is of one open file") {
  const mock::gpu gpu{{.driver = driver::msm}};
  gpu.add_client({.pid = own_pid}).allocate(4000);
  gpu_memory reducer{{.pid = own_pid}};
  SUBCASE("the driver is known") { reducer = detail::memory_reducer(gpu.kernel(), own_pid); }
  SUBCASE("its events are there") {
    mock::tracefs{gpu.machine()}.add_event("drm_msm_gpu", "msm_gpu_submit", "");
  }
  any_source source = reduce(tracefs_stream{gpu.kernel()}, reducer);
  const counter_value own =
      value_of(measure(source, [&] { gpu.self().allocate(100); }), "gpu.memory.self");
  CHECK(own.value == 100);
  CHECK(own.quality == quality::saturated);
}

// The simulated tracefs lacks these two files, so others of the instance stand in for them.
struct kernel_with_free_buffer : mock::kernel {
  int open(const char* path, int flags) const {
    std::string name = path;
    for (const std::string_view file : {"options/disable_on_free", "free_buffer"}) {
      if (!name.ends_with(file)) continue;
      name.replace(name.size() - file.size(), file.size(), "buffer_percent");
      const int fd = mock::kernel::open(name.c_str(), flags);
      (*held)[fd] = file;
      return fd;
    }
    return mock::kernel::open(path, flags);
  }
  long write(int fd, const void* text, std::size_t size) const {
    if (held->contains(fd))
      *written += held->at(fd) + "=" + std::string{static_cast<const char*>(text), size};
    return mock::kernel::write(fd, text, size);
  }
  int close(int fd) const {
    held->erase(fd);
    return mock::kernel::close(fd);
  }

  std::shared_ptr<std::map<int, std::string>> held = std::make_shared<std::map<int, std::string>>();
  std::shared_ptr<std::string> written = std::make_shared<std::string>();
};

TEST_CASE("an instance holds the file whose closing stops it, in case the process is killed") {
  const mock::gpu gpu{{.driver = driver::amdgpu}};
  const kernel_with_free_buffer kernel{gpu.kernel()};
  {
    const any_source source = tracefs_stream{kernel};
    CHECK(*kernel.written == "options/disable_on_free=1");
    REQUIRE(kernel.held->size() == 1);
    CHECK(kernel.held->begin()->second == "free_buffer");
  }
  CHECK(mock::tracefs{gpu.machine()}.instances().empty());
}

}  // namespace
}  // namespace gputap::test
