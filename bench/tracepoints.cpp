// Decoding ring pages, beside libtraceevent with its fields looked up beforehand. Both read every
// number of every record, from pages that the simulated kernel wrote.
#include <gputap/mock/machine.hpp>
#include <gputap/sources/tracefs/instance.hpp>
#include <gputap/sources/tracefs/merge.hpp>

extern "C" {
#include <traceevent/event-parse.h>
#include <traceevent/kbuffer.h>
}

#include "harness.hpp"

namespace gputap::bench {
namespace {

using namespace std::chrono_literals;
using page = std::vector<std::byte>;

struct recorded_trace {
  std::vector<std::string> formats;
  std::vector<std::vector<page>> cpus;
};

recorded_trace record_trace() {
  const mock::gpu gpu{{.driver = mock::driver::amdgpu}};
  const mock::kernel kernel = gpu.kernel();
  const auto instance = detail::trace_instance<mock::kernel>::create(kernel, "/sys/kernel/tracing");
  recorded_trace trace;
  bool ready = instance && instance->set("buffer_size_kb", "4096");
  for (const std::string event : {"gpu_scheduler/drm_sched_job", "gpu_scheduler/drm_run_job",
                                  "gpu_scheduler/drm_sched_process_job", "amdgpu/amdgpu_cs_ioctl",
                                  "amdgpu/amdgpu_sched_run_job", "dma_fence/dma_fence_signaled"}) {
    ready = ready && instance->set("events/" + event + "/enable", "1") &&
            detail::read_file(kernel, "/sys/kernel/tracing/events/" + event + "/format",
                              trace.formats.emplace_back()) >= 0;
  }
  if (!ready) throw std::runtime_error{"the simulated kernel would not trace"};
  for (int job = 0; job < 8000; ++job) {
    gpu.submit({.fixed = 100us});
    gpu.advance(job % 3 == 0 ? 300us : 1us);
  }
  for (const std::string& cpu : detail::directory_names(kernel, instance->path() + "/per_cpu")) {
    const std::string path = detail::concat(instance->path(), "/per_cpu/", cpu, "/trace_pipe_raw");
    detail::page_pipe pipe{
        kernel, {kernel, kernel.open(path.c_str(), O_RDONLY | O_NONBLOCK)}, 4096};
    std::vector<page>& pages = trace.cpus.emplace_back();
    for (auto bytes = pipe.next(); !bytes.empty(); bytes = pipe.next())
      pages.emplace_back(bytes.begin(), bytes.end());
  }
  return trace;
}

// The two decoders must agree on this. It depends on the order of the records.
struct digest {
  std::uint64_t records = 0;
  std::uint64_t hash = 0;

  void add(std::uint64_t sum) noexcept {
    ++records;
    hash = hash * 31 + sum;
  }
  bool operator==(const digest&) const = default;
};

using cpu_list = std::span<const std::vector<page>>;

class our_decoder {
 public:
  explicit our_decoder(const recorded_trace& trace) {
    for (const std::string& text : trace.formats) {
      std::vector<number_field>& numbers = numbers_.emplace_back();
      for (const event_field& field :
           formats_.emplace_back(*detail::parse_event_format(text, "")).fields) {
        if (field.is_number()) numbers.emplace_back(field);
      }
    }
  }

  void decode(cpu_list cpus, digest& out) {
    detail::page_merger<stored_pages> merger{{}};
    for (const detail::event_format& format : formats_) merger.add_type(format);
    std::int32_t number = 0;
    for (const std::vector<page>& pages : cpus) merger.add_cpu(number++, {pages});
    sink all{numbers_, out};
    merger.drain(all, UINT64_MAX);
    out = all.result;
  }

 private:
  struct stored_pages {
    std::span<const page> rest;
    std::span<const std::byte> next() {
      return rest.empty() ? std::span<const std::byte>{} : std::exchange(rest, rest.subspan(1))[0];
    }
  };

  struct sink {
    std::span<const std::vector<number_field>> numbers;
    digest result;

    void record(const trace_record& event) {
      std::uint64_t sum = event.time_ns + static_cast<std::uint64_t>(event.tid);
      for (const number_field& number : numbers[event.type]) sum += number(event).value_or(0);
      result.add(sum);
    }
    void gap(const trace_gap& /*lost*/) { result.add(0); }
  };

  std::vector<detail::event_format> formats_;
  std::vector<std::vector<number_field>> numbers_;
};

class their_decoder {
 public:
  explicit their_decoder(const recorded_trace& trace) {
    tep_set_long_size(tep_.get(), 8);
    for (const std::string& text : trace.formats) {
      tep_event* event = nullptr;
      tep_parse_format(tep_.get(), &event, text.data(), text.size(), "system");
      if (event == nullptr) throw std::runtime_error{"libtraceevent refused a format"};
      fields_.resize(std::max(fields_.size(), static_cast<std::size_t>(event->id) + 1));
      for (tep_format_field* field = event->format.fields; field != nullptr; field = field->next) {
        if ((field->flags & TEP_FIELD_IS_ARRAY) == 0)
          fields_[static_cast<std::size_t>(event->id)].push_back(field);
      }
    }
  }

  void decode(cpu_list cpus, digest& out) {
    std::vector<cursor> cursors;
    for (const std::vector<page>& pages : cpus) cursors.emplace_back(cursor{pages}).advance();
    for (;;) {
      cursor* first = nullptr;
      for (cursor& each : cursors) {
        if (each.record.data != nullptr && (first == nullptr || each.record.ts < first->record.ts))
          first = &each;
      }
      if (first == nullptr) return;
      tep_record& record = first->record;
      std::uint64_t sum = record.ts + static_cast<std::uint64_t>(tep_data_pid(tep_.get(), &record));
      for (tep_format_field* const field :
           fields_[static_cast<std::size_t>(tep_data_type(tep_.get(), &record))]) {
        unsigned long long value = 0;
        tep_read_number_field(field, record.data, &value);
        sum += value;
      }
      out.add(sum);
      first->advance();
    }
  }

 private:
  struct cursor {
    std::span<const page> rest;
    std::unique_ptr<kbuffer, void (*)(kbuffer*)> buffer{
        kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE), kbuffer_free};
    tep_record record{};

    void advance() {
      if (record.data != nullptr) record.data = kbuffer_next_event(buffer.get(), &record.ts);
      for (; record.data == nullptr && !rest.empty(); rest = rest.subspan(1)) {
        kbuffer_load_subbuffer(buffer.get(), const_cast<std::byte*>(rest[0].data()));
        record.data = kbuffer_read_event(buffer.get(), &record.ts);
      }
    }
  };

  std::unique_ptr<tep_handle, void (*)(tep_handle*)> tep_{tep_alloc(), tep_free};
  std::vector<std::vector<tep_format_field*>> fields_;  // By id.
};

// The figure is how many times faster gputap is.
outcome compare(bool merged) {
  static const recorded_trace trace = record_trace();
  const auto time = [&](auto decoder, digest& out) {
    return cpu_ns(CLOCK_THREAD_CPUTIME_ID, [&] {
      for (int round = 0; round < 10; ++round) {
        if (merged) decoder.decode(trace.cpus, out);
        for (std::size_t cpu = 0; !merged && cpu < trace.cpus.size(); ++cpu)
          decoder.decode({&trace.cpus[cpu], 1}, out);
      }
    });
  };
  digest ours;
  digest theirs;
  const double our_ns = time(our_decoder{trace}, ours);
  const double their_ns = time(their_decoder{trace}, theirs);
  if (ours != theirs || ours.records == 0) throw std::runtime_error{"the decoders disagree"};
  return {our_ns / static_cast<double>(ours.records), their_ns / our_ns};
}

[[maybe_unused]] const bool tracepoint_benchmarks[] = {
    add("decode/each_cpu", [] { return compare(false); }),
    add("decode/merged", [] { return compare(true); }),
};

}  // namespace
}  // namespace gputap::bench
