// tracefs at the system call. Offsets and sizes are those of a real kernel's format files.
#include <gputap/mock/mock.hpp>

#include "support/support.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

using namespace gputap;
using namespace std::chrono_literals;
using mock::driver;

namespace {

using names = std::vector<std::string>;
using numbers = std::vector<std::uint64_t>;

constexpr const char* instance = "/sys/kernel/tracing/instances/mine/";

std::uint64_t number_at(const std::string& bytes, std::size_t offset, std::size_t size) {
  REQUIRE(offset + size <= bytes.size());
  std::uint64_t value = 0;
  std::memcpy(&value, &bytes[offset], size);
  return value;
}

struct record {
  std::uint64_t time_ns = 0;
  int cpu = 0;
  std::string bytes;

  std::uint64_t u32(std::size_t offset) const { return number_at(bytes, offset, 4); }
  std::uint64_t u64(std::size_t offset) const { return number_at(bytes, offset, 8); }
  std::string text(std::size_t offset) const {
    return bytes.substr(u32(offset) & 0xffff, (u32(offset) >> 16) - 1);
  }
};

std::vector<record> decode(const std::string& page, int cpu = 0) {
  std::vector<record> all;
  std::uint64_t time_ns = number_at(page, 0, 8);
  const std::size_t end = 16 + (number_at(page, 8, 8) & 0x3fffffff);
  for (std::size_t at = 16; at < end;) {
    const std::uint64_t header = number_at(page, at, 4);
    const std::uint64_t next = number_at(page, at + 4, 4);
    const std::uint64_t type = header & 31;
    time_ns += (header >> 5) + (type == 30 ? next << 27 : 0);
    at += type == 0 || type == 30 ? 8 : 4;
    if (type == 30) continue;
    all.push_back({time_ns, cpu, page.substr(at, type == 0 ? next - 4 : type * 4)});
    at += all.back().bytes.size();
  }
  return all;
}

// A GPU, and an instance that records every event on the monotonic clock.
struct traced : mock::gpu {
  explicit traced(const mock::gpu_options& options = {}, const mock::tracefs_options& kind = {})
      : mock::gpu{options, {.tracefs = kind}} {
    REQUIRE(sys.mkdir(instance) == 0);
    REQUIRE(put("trace_clock", "mono\n") == 5);
    REQUIRE(put("events/enable", "1") == 1);
  }

  const mock::kernel sys = kernel();
  const mock::tracefs trace{machine()};
  std::vector<record> seen;

  int open(const std::string& name, int flags) const {
    return sys.open((instance + name).c_str(), flags);
  }

  long put(const std::string& name, std::string_view text) const {
    const int fd = open(name, O_WRONLY | O_TRUNC);
    const long count = sys.write(fd, text.data(), text.size());
    sys.close(fd);
    return count;
  }

  std::string get(const std::string& name) const {
    const int fd = open(name, O_RDONLY | O_NONBLOCK);
    REQUIRE_MESSAGE(fd >= 0, name);
    std::string bytes(16384, '\0');
    const long count = sys.read(fd, bytes.data(), bytes.size());
    sys.close(fd);
    REQUIRE((count > 0 || count == -EAGAIN));
    return bytes.substr(0, static_cast<std::size_t>(std::max(count, 0L)));
  }

  std::string page(int cpu = 0) const {
    return get("per_cpu/cpu" + std::to_string(cpu) + "/trace_pipe_raw");
  }

  // All so far, in time order.
  std::vector<record> all(const std::string& event) {
    for (int cpu = 0; cpu < 4; ++cpu) {
      for (std::string bytes = page(cpu); !bytes.empty(); bytes = page(cpu)) {
        for (const record& each : decode(bytes, cpu)) {
          seen.insert(std::ranges::upper_bound(seen, each.time_ns, {}, &record::time_ns), each);
        }
      }
    }
    const std::uint64_t id = std::stoul(get("events/" + event + "/id"));
    std::vector<record> found = seen;
    std::erase_if(found, [&](const record& each) { return number_at(each.bytes, 0, 2) != id; });
    return found;
  }

  mock::job_record draw() const {
    submit({.fixed = 1ms}).wait();
    return finished_jobs().back();
  }
};

}  // namespace

TEST_CASE("an instance has its own controls, and stays while a file is open") {
  const traced gpu;
  CHECK(gpu.sys.mkdir(instance) == -EEXIST);
  CHECK_CONTAINS(gpu.get("trace_clock"), "perf [mono] mono_raw");
  CHECK_CONTAINS(gpu.get("events/header_page"), "char data;\toffset:16;\tsize:4080;");
  CHECK(gpu.get("buffer_size_kb") == "1410\n");
  CHECK(gpu.get("buffer_percent") == "50\n");
  CHECK(gpu.put("trace_clock", "sundial") == -EINVAL);
  CHECK(gpu.put("buffer_size_kb", "0") == -EINVAL);
  CHECK(gpu.put("buffer_percent", "101") == -EINVAL);
  CHECK(gpu.put("events/i915/i915_request_add/enable", "0\n") == 2);
  CHECK(gpu.get("events/enable") == "X\n");
  CHECK(gpu.put("tracing_on", "0") == 1);
  gpu.draw();
  CHECK(gpu.trace.written_events() == 0);

  const int fd = gpu.open("per_cpu/cpu3/trace_pipe_raw", O_RDONLY);
  CHECK(gpu.sys.rmdir(instance) == -EBUSY);
  gpu.sys.close(fd);
  CHECK(gpu.trace.instances() == names{"mine"});
  CHECK(gpu.sys.rmdir(instance) == 0);
  CHECK(gpu.open("tracing_on", O_RDONLY) == -ENOENT);
  CHECK(gpu.trace.global_buffer_touches() == 0);
  CHECK(gpu.sys.open("/sys/kernel/tracing/tracing_on", O_WRONLY) >= 0);
  CHECK(gpu.trace.global_buffer_touches() == 1);
}

TEST_CASE("tracefs may be unmounted or forbidden") {
  const mock::machine bare{{.tracefs = {.access = mock::tracefs_access::unmounted}}};
  names found;
  bare.add_gpu();
  CHECK(bare.kernel().list_directory("/sys/kernel/tracing", found) == 0);
  CHECK(found.empty());
  CHECK(bare.kernel().mkdir(instance) == -ENOENT);

  const mock::machine locked{{.tracefs = {.access = mock::tracefs_access::forbidden}}};
  CHECK(locked.kernel().list_directory("/sys/kernel/tracing", found) == -EACCES);
  CHECK(locked.kernel().mkdir(instance) == -EACCES);
  locked.set_permissions({.root = true});
  CHECK(locked.kernel().mkdir(instance) == 0);
}

TEST_CASE("a process that has ended leaves /proc") {
  const mock::gpu gpu;
  gpu.add_client({.pid = 77});
  detail::file_status status;
  CHECK(gpu.kernel().stat("/proc/77", status) == 0);
  gpu.machine().end_process(77);
  CHECK(gpu.kernel().stat("/proc/77", status) == -ENOENT);
  CHECK(gpu.truth().clients.empty());
}

TEST_CASE("pages hold short, long and time-extend records, on the chosen clock") {
  const traced gpu;
  const std::uint16_t id = gpu.trace.add_event("test", "blob", "");
  gpu.put("events/test/enable", "1");
  const std::uint64_t start_ns = gpu.now_ns();
  gpu.trace.emit(id, std::string(104, 'a'));
  gpu.advance((1U << 27) * 1ns + 5ns);
  gpu.trace.emit(id, std::string(105, 'b'));
  const std::string page = gpu.page();
  REQUIRE(page.size() == 4096);
  CHECK(numbers{number_at(page, 0, 8), number_at(page, 8, 8), number_at(page, 16, 4),
                number_at(page, 132, 4), number_at(page, 136, 4), number_at(page, 140, 4),
                number_at(page, 144, 4)} == numbers{start_ns, 248, 28, 5 << 5 | 30, 1, 0, 120});
  CHECK(gpu.page().empty());

  gpu.advance(1s);
  gpu.trace.emit(id, "");
  CHECK(decode(gpu.page()).at(0).time_ns == gpu.now_ns());

  gpu.trace.emit(id, "");
  gpu.put("trace_clock", "local");
  CHECK(gpu.page().empty());
  gpu.trace.emit(id, "");
  CHECK(decode(gpu.page()).at(0).time_ns > gpu.now_ns() + 1'000'000'000);

  gpu.put("buffer_subbuf_size_kb", "7");
  gpu.trace.emit(id, "");
  gpu.trace.corrupt_next_page();
  const std::string spoiled = gpu.page();
  CHECK(spoiled.size() == 8192);
  CHECK((number_at(spoiled, 8, 8) & 0x3fffffff) > 8192);
}

TEST_CASE("an overrun drops the oldest pages, and the count is stored where it fits") {
  for (const std::size_t record_size : {100U, 40U}) {  // 4,080 is a multiple of the second.
    const traced gpu;
    const std::uint16_t id = gpu.trace.add_event("test", "blob", "");
    gpu.put("events/test/blob/enable", "1");
    gpu.put("buffer_size_kb", "1");
    const std::size_t per_page = 4080 / record_size;
    for (std::size_t i = 0; i < 5 * per_page; ++i) {
      gpu.trace.emit(id, std::string(record_size - 12, 'x'), 0, static_cast<int>(i));
    }
    CHECK(gpu.trace.overwritten_events() == 3 * per_page);
    const std::string page = gpu.page();
    CHECK(decode(page).at(0).u32(4) == 3 * per_page);
    CHECK(number_at(page, 8, 8) == (record_size == 40 ? 0x80000ff0 : 0xc0000fa0));
    if (record_size == 100) CHECK(number_at(page, 4016, 8) == 3 * per_page);
    CHECK(number_at(gpu.page(), 8, 8) == per_page * record_size);
  }
}

TEST_CASE("the old scheduler events follow a job, and its fence's address is used again") {
  const std::array<std::pair<driver, std::string>, 4> rings{{{driver::amdgpu, "gfx_0.0.0"},
                                                             {driver::panfrost, "pan_js"},
                                                             {driver::msm, "ring0"},
                                                             {driver::xe, "rcs0"}}};
  for (const auto& [id, ring] : rings) {
    traced gpu{{.driver = id}};
    CHECK_CONTAINS(gpu.get("events/gpu_scheduler/drm_run_job/format"),
                   "\tfield:uint64_t id;\toffset:32;\tsize:8;\tsigned:0;\n");
    gpu.add_client({.pid = 55}).submit({.fixed = 2ms});
    gpu.advance(1ms);
    const mock::job_record job = gpu.draw();
    gpu.draw();
    const auto queued = gpu.all("gpu_scheduler/drm_sched_job");
    const record run = gpu.all("gpu_scheduler/drm_run_job").at(1);
    const record done = gpu.all("gpu_scheduler/drm_sched_process_job").at(1);
    REQUIRE(queued.size() == 3);
    CHECK(numbers{queued[1].time_ns, run.time_ns, done.time_ns} ==
          numbers{job.submit_ns, job.start_ns, job.end_ns});
    CHECK(queued[0].text(24) == ring);
    CHECK(queued[0].u32(4) == 55);
    CHECK(queued[1].u32(4) == gettid());
    CHECK(done.u64(8) == queued[1].u64(16));
    CHECK(done.cpu != queued[1].cpu);
    CHECK(queued[2].u64(16) == queued[0].u64(16));
  }
}

TEST_CASE("amdgpu's events name the finished fence, whose context follows the scheduled one") {
  traced gpu{{.driver = driver::amdgpu}};
  const mock::job_record job = gpu.draw();
  const record submit = gpu.all("amdgpu/amdgpu_cs_ioctl").at(0);
  const record run = gpu.all("amdgpu/amdgpu_sched_run_job").at(0);
  const auto fences = gpu.all("dma_fence/dma_fence_signaled");
  REQUIRE(fences.size() == 2);
  CHECK(numbers{run.u32(20), fences[0].u32(16) + 1, fences[1].u32(16)} ==
        numbers(3, submit.u32(20)));
  CHECK(fences[1].u32(20) == submit.u32(24));
  CHECK(fences[1].time_ns == job.end_ns);
  CHECK(names{submit.text(40), run.text(28), fences[1].text(12)} == names(3, "gfx_0.0.0"));
}

TEST_CASE("the new scheduler events carry the device, the fence and the client") {
  traced gpu{{.driver = driver::amdgpu}, {.new_scheduler_events = true}};
  const mock::job_record job = gpu.draw();
  const record queued = gpu.all("gpu_scheduler/drm_sched_job_queue").at(0);
  const record done = gpu.all("gpu_scheduler/drm_sched_job_done").at(0);
  CHECK(queued.text(20) == gpu.pci_address());
  CHECK(numbers{queued.u64(24), queued.u64(32), queued.u64(40)} ==
        numbers{done.u64(8), done.u64(16), job.client_id});
  CHECK(gpu.open("events/gpu_scheduler/drm_run_job/id", O_RDONLY) == -ENOENT);
}

TEST_CASE("i915 traces requests, and with its low-level events their start too") {
  CHECK(traced{}.open("events/i915/i915_request_in/id", O_RDONLY) == -ENOENT);
  traced gpu{{}, {.i915_low_level_events = true}};
  gpu.submit({.engine = mock::engine_class::video, .fixed = 1ms, .instance = 1}).wait();
  const mock::job_record job = gpu.finished_jobs().at(0);
  const record added = gpu.all("i915/i915_request_add").at(0);
  const record fence = gpu.all("dma_fence/dma_fence_signaled").at(0);
  CHECK(added.u32(24) == 0x0001'0002);
  CHECK(numbers{added.u64(16), added.u32(28)} == numbers{fence.u32(16), fence.u32(20)});
  CHECK(gpu.all("i915/i915_request_in").at(0).time_ns == job.start_ns);
  CHECK(gpu.all("i915/i915_request_out").at(0).time_ns == job.end_ns);
}

TEST_CASE("gpu_mem_total gives absolute totals on each change, in either layout") {
  const auto totals = [](const mock::gpu_options& options, bool per_context) {
    traced gpu{options, {.memory_per_context = per_context}};
    const mock::buffer shared = gpu.add_client({.pid = 55}).allocate(100);
    gpu.add_client({.pid = 55}).import(shared);
    shared.free();
    numbers listed;
    for (const record& each : gpu.all("gpu_mem/gpu_mem_total")) {
      listed.insert(listed.end(), {each.u32(12), each.u64(16)});
      if (per_context) listed.push_back(each.u64(24));
    }
    return listed;
  };
  CHECK(totals({.driver = driver::xe}, false) == numbers{0, 100});
  CHECK(totals({.driver = driver::msm}, false) == numbers{0, 100, 55, 100, 55, 100, 55, 0});
  CHECK(totals({.traces_memory = true}, false) == numbers{0, 100, 55, 100, 55, 200, 55, 100});
  CHECK(totals({.traces_memory = true}, true) ==
        numbers{0, 100, 0, 1, 100, 0, 2, 100, 100, 1, 0, 0});
  CHECK(traced{}.open("events/gpu_mem", O_RDONLY) == -ENOENT);
}
