// The kernel's tracepoints, from every CPU, in time order.
#pragma once

#include <gputap/core/concepts.hpp>
#include <gputap/os/snapshot_kernel.hpp>
#include <gputap/sources/tracefs/instance.hpp>
#include <gputap/sources/tracefs/merge.hpp>

namespace gputap::inline v2 {

// Members are only ever appended.
struct tracefs_options {
  // For each CPU. It must hold what happens between two reads.
  std::size_t buffer_bytes = std::size_t{1} << 20;
};

// Events are named "system/event". The defaults are all of `gpu_scheduler` and `gpu_mem`. They are
// system-wide, and need the right to make a tracefs instance, which goes when the lease does. Over
// a `snapshot_kernel` it reads the snapshot's own pages. For one thread at a time. Enabling and
// releasing block while the kernel makes and frees the buffers. A drain never waits for events, and
// costs in proportion to those that it finds.
template <detail::kernel_policy Kernel = linux_kernel>
class tracefs_stream {
 public:
  explicit tracefs_stream(Kernel kernel = {}, tracefs_options options = {})
      : kernel_{std::move(kernel)}, options_{options} {}
  explicit tracefs_stream(tracefs_options options) : options_{options} {}

  tracefs_stream(tracefs_stream&&) noexcept = default;
  tracefs_stream& operator=(tracefs_stream&&) noexcept = default;
  ~tracefs_stream() = default;

  // Empty where tracefs cannot be read; `enable` says why.
  std::vector<counter_info> counters() const {
    const result<std::string> root = detail::find_tracefs(kernel_);
    return root ? list_events(*root) : std::vector<counter_info>{};
  }

  // One lease at a time.
  result<lease> enable(const selection& wanted) {
    if (state_ != nullptr && state_->merger) {
      return detail::lease_is_held("enable trace events");
    }
    const result<std::string> root = detail::find_tracefs(kernel_);
    if (!root) return root.error();
    std::vector<error> skipped;
    std::vector<counter_info> chosen = choose(list_events(*root), wanted, skipped);
    if (chosen.empty()) return detail::nothing_enabled(std::move(skipped));

    auto opened = std::make_shared<state>();
    if (const result<> ready = open(*root, *opened); !ready) return ready.error();
    std::erase_if(chosen, [&](const counter_info& event) {
      const result<> started = start_event(*root, event.name, *opened);
      if (!started) skipped.push_back(detail::about_counter(event.name, started.error()));
      return !started;
    });
    if (chosen.empty()) return detail::nothing_enabled(std::move(skipped));
    if (const auto& instance = opened->instance) {
      if (const result<> on = instance->set("tracing_on", "1"); !on) return on.error();
    }
    state_ = opened;
    return lease{std::move(chosen), [opened] { opened->close(); }, std::move(skipped)};
  }

  // In the order of the lease's counters.
  std::span<const event_type> event_types() const noexcept {
    return state_ == nullptr ? std::span<const event_type>{} : state_->types;
  }

  // A CPU that fails, or has a corrupt page, gives a gap and the error. The rest is delivered.
  template <class Sink>
  result<> drain(Sink& sink) {
    if (state_ == nullptr || !state_->merger || state_->pid != kernel_.getpid()) return {};
    auto& merger = *state_->merger;  // NOLINT(bugprone-unchecked-optional-access): just above.
    merger.drain(sink, detail::is_replay(kernel_) ? UINT64_MAX : now_ns());
    result<> outcome;
    if (const std::optional<std::int32_t> cpu = merger.take_corruption()) {
      outcome =
          detail::make_error(std::errc::illegal_byte_sequence, reading(*cpu),
                             "a page is corrupt, so the rest of it was skipped",
                             "Check that the pages and the format files come from the same kernel");
    }
    merger.for_each_cpu([&](std::int32_t cpu, pipe& pages) {
      const int failure = pages.take_failure();
      if (failure == 0) return;
      sink.gap(trace_gap{.time_ns = now_ns(), .cpu = cpu});
      outcome = detail::errno_error(failure, reading(cpu), "Check `dmesg`");
    });
    return outcome;
  }

  std::uint64_t now_ns() const { return kernel_.now_ns(); }

 private:
  using pipe = detail::page_pipe<Kernel>;

  struct state {
    std::optional<detail::trace_instance<Kernel>> instance;
    std::optional<detail::page_merger<pipe>> merger;  // After it, so that its files close first.
    std::vector<event_type> types;
    int pid = 0;  // A forked child must not take the parent's pages.

    void close() noexcept {
      merger.reset();
      instance.reset();
    }
  };

  static std::string reading(std::int32_t cpu) {
    return "read the trace of CPU " + std::to_string(cpu);
  }

  std::vector<counter_info> list_events(const std::string& root) const {
    std::vector<counter_info> events;
    for (const std::string& system : detail::directory_names(kernel_, root + "/events")) {
      for (const std::string& event :
           detail::directory_names(kernel_, detail::concat(root, "/events/", system))) {
        if (event == "enable" || event == "filter") continue;
        events.push_back({.name = detail::concat(system, "/", event),
                          .counting = counter_class::activated,
                          .owner = counter_owner::device,
                          .description = "How often the kernel's tracepoint fired",
                          .simulated = kernel_.simulated()});
      }
    }
    return events;
  }

  static std::vector<counter_info> choose(const std::vector<counter_info>& all,
                                          const selection& wanted, std::vector<error>& skipped) {
    std::vector<error> unmatched;
    const std::vector<bool> asked = detail::match_selection(
        all, wanted.empty() ? selection{"gpu_scheduler/*", "gpu_mem/*"} : wanted, unmatched);
    std::vector<counter_info> chosen = detail::pick_counters(all, asked).counters;
    if (wanted.empty() && !chosen.empty()) return chosen;
    for (error& missing : unmatched) {
      missing.cause = "the kernel has no such event, or its driver is not loaded";
      skipped.push_back(std::move(missing));
    }
    return chosen;
  }

  result<std::string> read_text(const std::string& path) const {
    std::string text;
    const int failure = -detail::read_file(kernel_, path, text);
    if (failure == 0) return text;
    return detail::errno_error(failure, "read " + path,
                               detail::is_replay(kernel_) ? "Copy it into the snapshot"
                                                          : detail::tracefs_access_remedy(kernel_));
  }

  result<> open(const std::string& root, state& into) const {
    into.pid = kernel_.getpid();
    const std::string header_path = root + "/events/header_page";
    const result<std::string> header = read_text(header_path);
    if (!header) return header.error();
    result<detail::page_format> format = detail::parse_page_format(*header, header_path);
    if (!format) return format.error();

    if (!detail::is_replay(kernel_)) {
      result<detail::trace_instance<Kernel>> made =
          detail::trace_instance<Kernel>::create(kernel_, root);
      if (!made) return made.error();
      auto& instance = into.instance.emplace(*std::move(made));
      // Off until every event is enabled, or a job could be seen to begin and never to end.
      result<> set = instance.set("tracing_on", "0");
      if (set) set = instance.set("trace_clock", "mono");
      if (set)
        set = instance.set("buffer_size_kb",
                           std::to_string(std::max<std::size_t>(options_.buffer_bytes / 1024, 4)));
      if (!set) return set;
      instance.end_with_process();
    }
    const std::string& buffer = into.instance ? into.instance->path() : root;
    const auto kib = detail::read_number<std::uint32_t>(kernel_, buffer + "/buffer_subbuf_size_kb");
    if (kib && *kib != 0 && *kib <= detail::largest_trace_page / 1024) format->size = *kib * 1024;
    return open_cpus(buffer + "/per_cpu", format->size, into.merger.emplace(*format));
  }

  result<> open_cpus(const std::string& folder, std::size_t page_size,
                     detail::page_merger<pipe>& merger) const {
    std::vector<std::int32_t> cpus;
    for (const std::string_view name : detail::directory_names(kernel_, folder)) {
      if (!name.starts_with("cpu")) continue;
      if (const auto cpu = detail::parse_number<std::uint16_t>(name.substr(3)))
        cpus.push_back(*cpu);
    }
    if (cpus.empty()) {
      return detail::make_error(std::errc::no_such_file_or_directory, "read " + folder,
                                "it lists no CPU", "It must hold cpuN/trace_pipe_raw");
    }
    std::sort(cpus.begin(), cpus.end());
    for (const std::int32_t cpu : cpus) {
      const std::string path =
          detail::concat(folder, "/cpu", std::to_string(cpu), "/trace_pipe_raw");
      detail::descriptor fd{kernel_, kernel_.open(path.c_str(), O_RDONLY | O_NONBLOCK)};
      if (!fd && fd.error_number() == ENODEV) continue;
      if (!fd) {
        return detail::errno_error(fd.error_number(), "open " + path,
                                   detail::tracefs_access_remedy(kernel_));
      }
      merger.add_cpu(cpu, pipe{kernel_, std::move(fd), page_size});
    }
    return {};
  }

  result<> start_event(const std::string& root, const std::string& name, state& into) const {
    const std::string path = detail::concat(root, "/events/", name, "/format");
    const result<std::string> text = read_text(path);
    if (!text) return text.error();
    result<detail::event_format> format = detail::parse_event_format(*text, path);
    if (!format) return format.error();
    // The kernel's own `ftrace` events, such as markers, have no switch.
    if (into.instance && !name.starts_with("ftrace/")) {
      result<> enabled = into.instance->set(detail::concat("events/", name, "/enable"), "1");
      if (!enabled) return enabled;
    }
    if (into.merger) into.merger->add_type(*format);
    into.types.push_back({name, std::move(format->fields)});
    return {};
  }

  [[no_unique_address]] Kernel kernel_{};
  tracefs_options options_;
  std::shared_ptr<state> state_;
};

tracefs_stream(tracefs_options) -> tracefs_stream<linux_kernel>;

}  // namespace gputap::inline v2
