// Real Mesa draws through the kernel's virtio-gpu driver, and gputap must see what trace-cmd does.
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/tracefs_stream.hpp>

#include <kernel/guest.hpp>

#include <map>
#include <set>

namespace gputap::test {
namespace {

using detail::concat;

struct traced {
  std::uint64_t time_ns = 0;
  std::int32_t cpu = 0;
  std::int32_t tid = 0;
  std::string name;
  std::map<std::string, std::string> fields;  // Numbers are in decimal.

  std::string untimed() const {
    std::string line = concat("cpu ", std::to_string(cpu), " tid ", std::to_string(tid), " ", name);
    for (const auto& [key, value] : fields) line += concat(" ", key, "=", value);
    return line;
  }
};

// The lines of `trace-cmd report -R -t` are "COMMAND-TID [CPU] S.NS: EVENT: KEY=VALUE...".
std::vector<traced> parse_report(const std::string& report) {
  std::vector<traced> events;
  std::istringstream lines{report};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("cpus=")) continue;
    const std::size_t bracket = line.find(" [");
    REQUIRE_MESSAGE(bracket != std::string::npos, line);
    traced& event = events.emplace_back();
    event.tid = std::stoi(line.substr(line.rfind('-', bracket) + 1));
    event.cpu = std::stoi(line.substr(bracket + 2));
    std::istringstream words{line.substr(line.find(']', bracket) + 1)};
    std::string word;
    words >> word >> event.name;
    std::erase(word, '.');
    event.time_ns = std::stoull(word);
    event.name.pop_back();
    while (words >> word) {
      const std::string value = word.substr(word.find('=') + 1);
      event.fields[word.substr(0, word.find('='))] =
          value.starts_with("0x") ? std::to_string(std::stoull(value, nullptr, 16)) : value;
    }
  }
  return events;
}

// What gputap makes of a stream's virtio-gpu and fence events.
template <class Kernel>
class decoded {
 public:
  std::vector<traced> events;
  std::vector<gpu_job> jobs;

  explicit decoded(Kernel kernel) : stream_{std::move(kernel)} {
    REQUIRE(enabled_);
    REQUIRE(joiner_.bind(enabled_->counters(), stream_.event_types()));
  }

  void drain() { REQUIRE(stream_.drain(*this)); }

  void record(const trace_record& record) {
    joiner_.record(record);
    const event_type& type = stream_.event_types()[record.type];
    traced& event = events.emplace_back(traced{
        record.time_ns, record.cpu, record.tid, type.name.substr(type.name.find('/') + 1), {}});
    for (const event_field& field : type.fields) {
      event.fields[field.name] = field.is_text ? std::string{field.text(record)}
                                               : std::to_string(field.number(record).value());
    }
  }

  static void gap(const trace_gap& /*lost*/) { FAIL("events were lost"); }

 private:
  tracefs_stream<Kernel> stream_;
  result<lease> enabled_ = stream_.enable({"virtio_gpu/*", "dma_fence/*"});
  gpu_jobs joiner_{[this](const gpu_job& job) { jobs.push_back(job); }};
};

// A job is a command and the response that has its number. Each queue is taken to work in order.
std::vector<gpu_job> join(const std::vector<traced>& events) {
  std::vector<gpu_job> jobs;
  std::map<std::string, const traced*> commands;
  std::map<std::string, std::uint64_t> free_from_ns;
  for (const traced& event : events) {
    if (!event.name.starts_with("virtio_gpu_cmd_")) continue;
    const std::string& queue = event.fields.at("name");
    const traced*& command = commands[queue + event.fields.at("seqno")];
    if (event.name == "virtio_gpu_cmd_queue") {
      command = &event;
    } else if (command != nullptr) {
      const std::uint64_t free_ns = std::exchange(free_from_ns[queue], event.time_ns);
      jobs.push_back({.device = "virtio" + event.fields.at("dev"),
                      .engine = queue,
                      .tid = command->tid,
                      .submit_ns = command->time_ns,
                      .start_ns = std::max(command->time_ns, free_ns),
                      .end_ns = event.time_ns,
                      .estimated = true});
    }
  }
  return jobs;
}

// Lays out the pages that trace-cmd recorded as a snapshot, so that both read the same bytes.
void make_snapshot(const scratch_folder& folder) {
  const outcome ran = shell(folder, R"sh(
    set -e
    copy=$PWD/sys/kernel/tracing
    mkdir -p "$copy"
    (cd /sys/kernel/tracing &&
      cp --parents events/header_page events/virtio_gpu/*/format events/dma_fence/*/format "$copy")
    trace-cmd dump --flyrecord |
      sed -nE 's/^\s*([0-9]+)\s+([0-9]+)\s+\[offset, size of cpu ([0-9]+)\]/\1 \2 \3/p' |
      while read -r offset size cpu; do
        mkdir -p "$copy/per_cpu/cpu$cpu"
        dd if=trace.dat of="$copy/per_cpu/cpu$cpu/trace_pipe_raw" status=none bs=64k \
          iflag=skip_bytes,count_bytes skip="$offset" count="$size"
      done)sh");
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
}

TEST_CASE("Mesa's jobs and fences on virtio-gpu decode and join as trace-cmd's do") {
  REQUIRE_MESSAGE(contains(read_file("/proc/cmdline"), "gputap_virgl"),
                  "this test traces the whole system: run it with ./dev test-kernel");
  constexpr int frames = 20;
  const scratch_folder folder;
  decoded live{linux_kernel{}};
  const outcome drawn =
      shell(folder, concat("trace-cmd record --file-version 6 -C mono -e virtio_gpu -e dma_fence "
                           "glmark2-es2-drm --off-screen -s 160x120 --visual-config alpha=0 "
                           "-b build:duration=1000:nframes=",
                           std::to_string(frames), " && trace-cmd report -R -t >report"));
  REQUIRE_MESSAGE(drawn.status == 0, drawn.out, drawn.err);
  CHECK_CONTAINS(drawn.out, "virgl");
  live.drain();

  const std::vector<traced> theirs = parse_report(read_file(folder / "report"));
  std::map<std::string, int> counts;
  for (const traced& event : theirs) ++counts[event.name];
  for (const char* name : {"virtio_gpu_cmd_queue", "virtio_gpu_cmd_response", "dma_fence_init",
                           "dma_fence_emit", "dma_fence_signaled", "dma_fence_destroy"}) {
    CHECK_MESSAGE(counts[name] >= frames, std::string{name});
  }

  make_snapshot(folder);
  decoded replayed{snapshot_kernel{folder.path()}};
  replayed.drain();
  REQUIRE(replayed.events.size() == theirs.size());
  for (std::size_t i = 0; i < theirs.size(); ++i) {
    REQUIRE(replayed.events[i].untimed() == theirs[i].untimed());
    REQUIRE(replayed.events[i].time_ns == theirs[i].time_ns);
  }
  const std::vector<gpu_job> their_jobs = join(theirs);
  CHECK(their_jobs.size() >= frames);
  CHECK(replayed.jobs == their_jobs);

  // gputap's own buffer was on for longer, and the kernel stamps each buffer's copy separately.
  std::multiset<std::string> seen;
  for (const traced& event : live.events) seen.insert(event.untimed());
  for (const traced& event : theirs) {
    REQUIRE_MESSAGE(!seen.extract(event.untimed()).empty(), event.untimed());
  }
  CHECK(live.jobs.size() >= their_jobs.size());
  CHECK(live.jobs == join(live.events));
  MESSAGE(theirs.size(), " events and ", their_jobs.size(), " jobs agree");
}

}  // namespace
}  // namespace gputap::test
