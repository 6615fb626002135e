// tracefs's instances, control files, formats and pages. See host.hpp.
#pragma once

#include "host.hpp"
#include "ring_page.hpp"

#include <map>

namespace gputap::test::system_calls {

template <class Host>
class tracefs_checks {
 public:
  explicit tracefs_checks(const host_options& options = {}) : host_{options} {
    REQUIRE(kernel_.mkdir(instance.c_str()) == 0);
  }
  tracefs_checks(const tracefs_checks&) = delete;
  tracefs_checks& operator=(const tracefs_checks&) = delete;
  ~tracefs_checks() { kernel_.rmdir(instance.c_str()); }

  void instances() {
    CHECK(detail::directory_names(kernel_, root + "/instances") == names{"checks"});
    CHECK(detail::directory_names(kernel_, instance + "/per_cpu") == names{"cpu0", "cpu1"});
    CHECK(kernel_.mkdir(instance.c_str()) == -EEXIST);
    CHECK(kernel_.mkdir((instance + "/inner").c_str()) == -EPERM);
    CHECK(kernel_.mkdir((root + "/outside").c_str()) == -EPERM);
    CHECK(kernel_.rmdir((root + "/instances/absent").c_str()) == -ENOENT);
    CHECK(kernel_.rmdir((instance + "/tracing_on").c_str()) == -ENOTDIR);

    for (const char* held :
         {"per_cpu/cpu1/trace_pipe_raw", "tracing_on", "trace_clock", "buffer_size_kb",
          "events/enable", "events/gpu_mem/enable", "events/gpu_mem/gpu_mem_total/enable"}) {
      INFO(std::string{held});
      const auto file = open_file(kernel_, path(held), O_RDONLY | O_NONBLOCK);
      CHECK(kernel_.rmdir(instance.c_str()) == -EBUSY);
    }
    CHECK(kernel_.rmdir((instance + "/events").c_str()) == -EPERM);
    const auto format = open_file(kernel_, path(memory_event + "/format"), O_RDONLY);
    CHECK(format);                                   // It does not hold the instance.
    CHECK(set(memory_event + "/enable", "1") == 0);  // Nor does an enabled event.
    CHECK(kernel_.rmdir(instance.c_str()) == 0);
    CHECK(stat_of(kernel_, instance) == -ENOENT);
  }

  void forbidden() {
    host_.permit({});
    names found;
    CHECK(kernel_.list_directory(root.c_str(), found) == -EACCES);
    CHECK(kernel_.list_directory((root + "/events").c_str(), found) == -EACCES);
    CHECK(kernel_.list_directory("/sys/kernel/debug/tracing/events", found) == -EACCES);
    CHECK(kernel_.mkdir((root + "/instances/other").c_str()) == -EACCES);
    CHECK(kernel_.rmdir(instance.c_str()) == -EACCES);
    CHECK(set("tracing_on", "0") == -EACCES);
    CHECK(stat_of(kernel_, root) == 0);
    host_.permit(as_root);
  }

  void controls() {
    CHECK(get("tracing_on") == "1\n");
    CHECK(get("buffer_percent") == "50\n");
    CHECK(get("buffer_subbuf_size_kb") == "4\n");
    CHECK(get("buffer_size_kb") == "1410\n");
    CHECK(get("trace_clock") ==
          "[local] global counter uptime perf mono mono_raw boot tai x86-tsc\n");

    CHECK(after("tracing_on", "0\n") == "0\n");
    CHECK(after("tracing_on", "5") == "1\n");
    CHECK(after("trace_clock", "mono\n") ==
          "local global counter uptime perf [mono] mono_raw boot tai x86-tsc\n");
    CHECK(after("buffer_percent", "100") == "100\n");
    CHECK(after("buffer_size_kb", "1") == "7\n");
    CHECK(after("buffer_size_kb", "1024") == "1027\n");
    CHECK(after("buffer_subbuf_size_kb", "5") == "8\n");
    CHECK_CONTAINS(get("events/header_page"), "offset:16;\tsize:8176;");

    CHECK(after("tracing_on", "+0") == "0\n");
    CHECK(set("tracing_on", " 1") == -EINVAL);
    CHECK(set("tracing_on", "on") == -EINVAL);
    CHECK(set("trace_clock", "sundial") == -EINVAL);
    CHECK(set("buffer_percent", "101") == -EINVAL);
    CHECK(set("buffer_size_kb", "0") == -EINVAL);
    CHECK(set("buffer_size_kb", "-1") == -EINVAL);
    CHECK(set("buffer_size_kb", "99999999999999999999") == -ERANGE);
    CHECK(set("buffer_size_kb", "100000000") == -ENOMEM);
    CHECK(set("buffer_subbuf_size_kb", "1024") == -EINVAL);

    const std::string run = "events/gpu_scheduler/drm_run_job/enable";
    CHECK(get(run) == "0\n");
    CHECK(set(run, "2") == -EINVAL);
    CHECK(after(run, "1") == "1\n");
    CHECK(get("events/gpu_scheduler/enable") == "X\n");
    CHECK(get("events/enable") == "X\n");
    CHECK(text_of(kernel_, concat(root, "/", run)) == "0\n");
    CHECK(after("events/gpu_scheduler/enable", "1") == "1\n");
    CHECK(after("events/enable", "0") == "0\n");
    CHECK(get(run) == "0\n");
    CHECK(set("events/gpu_scheduler/absent/enable", "1") == -ENOENT);
  }

  void formats() {
    CHECK(get("events/header_page") ==
          "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
          "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
          "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
          "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n");
    CHECK(get("events/header_event") ==
          "# compressed entry header\n\ttype_len    :    5 bits\n\ttime_delta  :   27 bits\n"
          "\tarray       :   32 bits\n\n\tpadding     : type == 29\n\ttime_extend : type == 30\n"
          "\ttime_stamp : type == 31\n\tdata max type_len  == 28\n");

    const std::string string = "__data_loc char[] ";
    const std::string job = field("struct drm_sched_entity * entity", 8, 8) +
                            field("struct dma_fence * fence", 16, 8) +
                            field(string + "name", 24, 4) + field("uint64_t id", 32, 8) +
                            field("u32 job_count", 40, 4) + field("int hw_job_count", 44, 4, true);
    check_format("gpu_scheduler", "drm_sched_job", job);
    check_format("gpu_scheduler", "drm_run_job", job);
    check_format("gpu_scheduler", "drm_sched_process_job", field("struct dma_fence * fence", 8, 8));
    check_format("dma_fence", "dma_fence_signaled",
                 field(string + "driver", 8, 4) + field(string + "timeline", 12, 4) +
                     field("unsigned int context", 16, 4) + field("unsigned int seqno", 20, 4));
    check_format("gpu_mem", "gpu_mem_total",
                 field("uint32_t gpu_id", 8, 4) + field("uint32_t pid", 12, 4) +
                     field("uint64_t size", 16, 8));
  }

  void pages() {
    REQUIRE(set("trace_clock", "mono") == 0);
    REQUIRE(set(memory_event + "/enable", "1") == 0);
    CHECK(drain().empty());
    REQUIRE(set("tracing_on", "0") == 0);
    host_.allocate(panfrost, 4096);
    CHECK(drain().empty());

    REQUIRE(set("tracing_on", "1") == 0);
    const std::uint64_t before_ns = kernel_.now_ns();
    host_.allocate(panfrost, 8192);
    const std::vector<ring_page> found = drain();
    REQUIRE(found.size() == 1);
    const ring_page& page = found[0];
    CHECK(page.flags == 0);
    REQUIRE(page.records.size() == 2);
    CHECK(page.times[0] >= before_ns);
    CHECK(page.times[1] <= kernel_.now_ns());
    const auto pid = static_cast<std::uint32_t>(kernel_.getpid());
    for (const std::string& record : page.records) {
      REQUIRE(record.size() == 24);
      CHECK(std::to_string(ring_page::number_at<std::uint16_t>(record, 0)) + "\n" ==
            get(memory_event + "/id"));
      CHECK(ring_page::number_at<std::uint32_t>(record, 8) == panfrost);
      CHECK(ring_page::number_at<std::uint32_t>(record, 12) ==
            (&record == page.records.data() ? 0 : pid));
      CHECK(ring_page::number_at<std::uint64_t>(record, 16) == 12288);
    }

    // Changing the clock empties the buffer.
    host_.allocate(panfrost, 4096);
    REQUIRE(set("trace_clock", "boot") == 0);
    CHECK(drain().empty());
  }

  void overrun() {
    REQUIRE(set("buffer_size_kb", "4") == 0);
    REQUIRE(set(memory_event + "/enable", "1") == 0);
    constexpr std::size_t allocations = 500;
    for (std::size_t i = 0; i < allocations; ++i) host_.allocate(panfrost, 4096);

    // Two pages are left, and the older tells of the loss.
    const std::vector<ring_page> found = drain();
    REQUIRE(found.size() == 2);
    CHECK(found[1].flags == 0);
    CHECK(ring_page::number_at<std::uint64_t>(found[1].records.back(), 16) == allocations * 4096);
    const bool has_room_for_count = found[0].length + 8 <= ring_page::data_size;
    CHECK(found[0].flags == (has_room_for_count ? 0xc0000000 : 0x80000000));
    if (has_room_for_count) {
      CHECK(found[0].word_after + found[0].records.size() + found[1].records.size() ==
            2 * allocations);
    }
  }

  void short_reads() {
    REQUIRE(set(memory_event + "/enable", "1") == 0);
    host_.allocate(panfrost, 4096);
    long total = 0;
    for (const char* cpu : {"0", "1"}) {
      const auto pipe = open_pipe(cpu);
      std::array<char, 4096> room{};
      CHECK(kernel_.pread(pipe.get(), room.data(), room.size(), 0) == -ESPIPE);
      CHECK(kernel_.write(pipe.get(), room.data(), 1) == -EBADF);
      CHECK(kernel_.read(pipe.get(), room.data(), 0) == 0);
      if (kernel_.read(pipe.get(), room.data(), 100) == -EAGAIN) continue;
      total += kernel_.read(pipe.get(), room.data(), room.size());
      CHECK(kernel_.read(pipe.get(), room.data(), room.size()) == -EAGAIN);
    }
    CHECK(total == 4096 - 100);
  }

  void job_events() {
    REQUIRE(set("events/gpu_scheduler/enable", "1") == 0);
    host_.run(amdgpu, {});
    std::map<std::string, std::string> by_id;
    for (const ring_page& page : drain()) {
      for (const std::string& record : page.records) {
        const std::string id = std::to_string(ring_page::number_at<std::uint16_t>(record, 0));
        CHECK(by_id.emplace(id + "\n", record).second);
      }
    }
    REQUIRE(by_id.size() == 3);
    const std::string done = by_id[get("events/gpu_scheduler/drm_sched_process_job/id")];
    REQUIRE(done.size() == 16);
    for (const char* name : {"drm_sched_job", "drm_run_job"}) {
      const std::string record = by_id[get(concat("events/gpu_scheduler/", name, "/id"))];
      REQUIRE(record.size() == 60);
      CHECK(record.substr(16, 8) == done.substr(8));  // The fence's address.
      CHECK(ring_page::number_at<std::uint32_t>(record, 24) == (10 << 16 | 48));
      CHECK(record.substr(48, 10) == std::string{"gfx_0.0.0"} + '\0');
    }
  }

  void proposed_format() {
    check_format("gpu_mem", "gpu_mem_total",
                 field("u32 gpu_id", 8, 4) + field("u32 ctx_id", 12, 4) +
                     field("u64 mem_total", 16, 8) + field("u64 import_mem_total", 24, 8));
  }

 private:
  using names = std::vector<std::string>;

  static inline const std::string root = "/sys/kernel/tracing";
  static inline const std::string instance = "/sys/kernel/tracing/instances/checks";
  static inline const std::string memory_event = "events/gpu_mem/gpu_mem_total";

  static std::string path(std::string_view file) { return concat(instance, "/", file); }
  std::string get(std::string_view file) const { return text_of(kernel_, path(file)); }
  int set(std::string_view file, std::string_view text) const {
    return write_text(kernel_, path(file), text);
  }
  std::string after(std::string_view file, std::string_view text) const {
    CHECK(set(file, text) == 0);
    return get(file);
  }

  static std::string field(std::string_view declared, int offset, int size, bool sign = false) {
    return concat("\tfield:", declared, ";\toffset:", std::to_string(offset),
                  ";\tsize:", std::to_string(size), ";\tsigned:", sign ? "1" : "0", ";\n");
  }

  // All but the print format, which gputap does not read.
  void check_format(std::string_view system, std::string_view name, std::string_view fields) const {
    const std::string folder = concat("events/", system, "/", name);
    const std::string text = get(folder + "/format");
    CHECK(text.substr(0, text.find("print fmt: ")) ==
          concat("name: ", name, "\nID: ", get(folder + "/id"), "format:\n",
                 field("unsigned short common_type", 0, 2),
                 field("unsigned char common_flags", 2, 1),
                 field("unsigned char common_preempt_count", 3, 1),
                 field("int common_pid", 4, 4, true), "\n", fields, "\n"));
  }

  detail::descriptor<decltype(Host::kernel)> open_pipe(const char* cpu) const {
    return open_file(kernel_, path(concat("per_cpu/cpu", cpu, "/trace_pipe_raw")),
                     O_RDONLY | O_NONBLOCK);
  }

  std::vector<ring_page> drain() const {
    std::vector<ring_page> found;
    for (const char* cpu : {"0", "1"}) {
      const auto pipe = open_pipe(cpu);
      std::string bytes(4096, '\0');
      long got = 0;
      while ((got = kernel_.read(pipe.get(), bytes.data(), bytes.size())) == 4096) {
        found.emplace_back(bytes);
      }
      CHECK(got == -EAGAIN);
    }
    return found;
  }

  Host host_;
  decltype(Host::kernel) kernel_ = host_.kernel;
};

TEST_CASE_TEMPLATE_DEFINE("tracefs's system calls", Host, tracefs_calls) {
  using checks = tracefs_checks<Host>;
  SUBCASE("instances") { checks{}.instances(); }
  SUBCASE("forbidden") { checks{}.forbidden(); }
  SUBCASE("controls") { checks{}.controls(); }
  SUBCASE("formats") { checks{}.formats(); }
  SUBCASE("the proposed format") { checks{{.memory_per_context = true}}.proposed_format(); }
  SUBCASE("pages") { checks{}.pages(); }
  SUBCASE("an overrun") { checks{}.overrun(); }
  SUBCASE("short reads") { checks{}.short_reads(); }
  SUBCASE("a job's events") { checks{}.job_events(); }
}

}  // namespace gputap::test::system_calls
