// The targets for what the kernel writes, which a snapshot from a stranger may stand in for.
#include "commands.hpp"
#include "record_fields.hpp"

#include <gputap/sources/fdinfo/engine_meter.hpp>
#include <gputap/sources/gpu_jobs.hpp>
#include <gputap/sources/gpu_memory.hpp>
#include <gputap/sources/perf/event_meaning.hpp>
#include <gputap/sources/sysfs/gpu_metrics.hpp>
#include <gputap/sources/tracefs/merge.hpp>

#include <cmath>

namespace gputap::fuzz {
namespace {

// A copy of exactly that size, so that AddressSanitizer sees a read past its end.
std::vector<std::byte> fenced(std::string_view bytes) {
  const std::span<const std::byte> all = std::as_bytes(std::span{bytes});
  return {all.begin(), all.end()};
}

struct listed_pages {
  std::span<const std::byte> next() {
    return taken < pages.size() ? std::span<const std::byte>{pages[taken++]}
                                : std::span<const std::byte>{};
  }

  std::vector<std::vector<std::byte>> pages;
  std::size_t taken = 0;
};

// The DRM scheduler's three events have the ids 1 to 3, and `gpu_mem_total` has 4.
std::vector<event_type> gpu_event_types() {
  const auto number = [](const char* name, std::uint32_t offset, std::uint32_t size) {
    return event_field{name, offset, size};
  };
  const std::vector<event_field> done{number("fence_context", 8, 8), number("fence_seqno", 16, 8)};
  std::vector<event_field> job = done;
  job.push_back(number("hw_job_count", 24, 4));
  job.push_back({"name", 28, 4, false, true, false, 1, field_storage::located});
  return {{"gpu_scheduler/drm_sched_job_queue", job},
          {"gpu_scheduler/drm_sched_job_run", job},
          {"gpu_scheduler/drm_sched_job_done", done},
          {"gpu_mem/gpu_mem_total",
           {number("gpu_id", 8, 4), number("pid", 12, 4), number("size", 16, 8)}}};
}

struct reducing_sink {
  void record(const trace_record& event) {
    expect(event.type < types.size(), "a record's type is an enabled one");
    read_every_field(types[event.type].fields, event);
    jobs.record(event);
    memory.record(event);
    ++records;
  }
  void gap(const trace_gap& lost) {
    jobs.gap(lost);
    memory.gap(lost);
  }

  std::span<const event_type> types;
  gpu_jobs jobs{[](const gpu_job& job) {
    expect(job.end_ns >= job.start_ns && job.submit_ns <= job.start_ns,
           "a job's times are in the order that a capture needs");
  }};
  gpu_memory memory{{.pid = 7}};
  std::size_t records = 0;
};

}  // namespace

// Pages of 256 bytes, for two CPUs in turn. An odd size stands for a 32-bit kernel.
bool trace_page_target(std::string_view input) {
  constexpr std::size_t page_size = 256;
  static const std::vector<event_type> types = gpu_event_types();
  const bool is_narrow = input.size() % 2 != 0;
  detail::page_merger<listed_pages> merger{
      {8, is_narrow ? 4U : 8U, is_narrow ? 12U : 16U, page_size}};
  for (std::size_t i = 0; i < types.size(); ++i) {
    const event_field& last = types[i].fields.back();
    merger.add_type({static_cast<std::uint16_t>(i + 1), {}, last.offset + last.size});
  }
  std::array<listed_pages, 2> cpus;
  for (std::size_t at = 0; at < input.size(); at += page_size) {
    cpus[at / page_size % 2].pages.push_back(fenced(input.substr(at, page_size)));
  }
  merger.add_cpu(0, std::move(cpus[0]));
  merger.add_cpu(1, std::move(cpus[1]));

  reducing_sink sink{types};
  expect(sink.jobs.bind({}, types) && sink.memory.bind({}, types), "the reducers know the events");
  std::array<reading, 4> readings;
  for (const std::uint64_t until_ns : {std::uint64_t{1'000'000}, UINT64_MAX}) {
    merger.drain(sink, until_ns);
    sink.jobs.read(readings);
    sink.memory.read(readings);
  }
  return sink.records != 0;
}

// An event's `format`, or a `header_page`. The same bytes then serve as its record or its page.
bool event_format_target(std::string_view input) {
  const std::vector<std::byte> bytes = fenced(input);
  const result<detail::event_format> event = detail::parse_event_format(input, "format");
  if (event) {
    read_every_field(event->fields, {.payload = bytes});
    for (const event_field& field : event->fields) {
      expect(field.offset + field.size <= event->least_size, "the least size covers each field");
      expect(
          field.is_number() || (field.element_size <= 8 && std::has_single_bit(field.element_size)),
          "a field is a number, or a list of numbers");
    }
  } else {
    expect_clear(event.error());
  }
  const result<detail::page_format> page = detail::parse_page_format(input, "header_page");
  if (page) {
    expect(page->size <= 2 * detail::largest_trace_page, "a page has a bounded size");
    for (detail::page_cursor cursor{bytes, *page}; cursor.next();) {
      expect(cursor.payload().size() <= bytes.size(), "a record lies inside its page");
    }
  } else {
    expect_clear(page.error());
  }
  return event || page;
}

// Successive looks at one descriptor, with a null character between them.
bool fdinfo_target(std::string_view input) {
  std::map<std::string, detail::engine_meter> meters;
  bool is_client = false;
  while (!input.empty()) {
    const detail::fdinfo_fields fields =
        detail::fdinfo_parser::parse(detail::take_until(input, '\0'));
    is_client |= !fields.driver.empty();
    expect(fields.engines.size() <= 64 && fields.regions.size() <= 64, "the lists are bounded");
    for (const detail::engine_fields& engine : fields.engines) {
      expect(engine.capacity != 0U, "no capacity is 0, since it is a divisor");
      const double ns = meters[engine.name].step(engine, 1'000'000'000).ns.value_or(0);
      expect(std::isfinite(ns) && ns >= 0, "busy time is a length of time");
    }
  }
  return is_client;
}

// An event's name on the first line, then its PMU's files: `format/NAME TEXT` or `events/NAME
// TEXT`.
bool sysfs_event_target(std::string_view input) {
  const detail::event_name name = detail::split_event_name(detail::take_until(input, '\n'));
  detail::pmu_description pmu{.name = std::string{name.pmu}};
  while (!input.empty()) {
    std::string_view text = detail::take_until(input, '\n');
    std::string_view file = detail::take_until(text, ' ');
    const std::string_view folder = detail::take_until(file, '/');
    if (folder == "events") {
      detail::add_event_file(pmu, file, text);
    } else if (folder != "format") {
      pmu.cpu = detail::parse_first_cpu(text);
    } else if (const std::optional<detail::format_term> term = detail::parse_format_term(text)) {
      expect(term->word < 3 && term->mask != 0, "a term has bits in one of the three words");
      pmu.formats.emplace(file, *term);
    }
  }
  const result<detail::encoded_event> event = detail::event_encoder{pmu}.encode(name.terms);
  if (!event) {
    expect_clear(event.error());
    return false;
  }
  expect(std::isfinite(event->scale) && event->scale > 0, "a scale is a positive number");
  expect(detail::meaning_of(pmu, *event).info.scale > 0, "so is that of its counter");
  return true;
}

// Successive reads of one device's file, each as long as its header says.
bool gpu_metrics_target(std::string_view input) {
  detail::amdgpu::throttle_meter meter;
  for (std::uint64_t reads = 0;; ++reads) {
    const std::vector<std::byte> bytes = fenced(input);
    const auto metrics = detail::amdgpu::parse_gpu_metrics(
        {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, "gpu_metrics");
    if (!metrics) {
      expect_clear(metrics.error());
      return reads != 0;
    }
    meter.add(*metrics, reads * detail::ns_per_second);
    const detail::throttle_state& state = meter.state();
    expect(state[detail::throttle_reason::any] == true ||
               std::ranges::count(state.all, std::optional{true}) == 0,
           "a limit with a name is a limit");
    std::uint16_t size = 0;
    input.copy(reinterpret_cast<char*>(&size), sizeof size);
    expect(size != 0 && size <= input.size(), "a struct lies inside its file");
    input.remove_prefix(size);
  }
}

}  // namespace gputap::fuzz
