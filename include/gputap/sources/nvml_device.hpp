// NVIDIA GPUs and their processes, through the driver's NVML library.
#pragma once

#include <gputap/core/select.hpp>
#include <gputap/os/files.hpp>
#include <gputap/os/process.hpp>
#include <gputap/os/snapshot_kernel.hpp>
#include <gputap/sources/budget/paced_read.hpp>
#include <gputap/sources/nvml/counters.hpp>
#include <gputap/sources/nvml/sleep.hpp>
#include <gputap/sources/nvml/usage.hpp>
#include <gputap/sources/sysfs/polling.hpp>

namespace gputap::inline v2 {

// New members are only ever appended.
struct nvml_options {
  std::string library{};     // For dlopen. Empty means libnvidia-ml.so.1, on the real kernel only.
  std::optional<int> pid{};  // Whose "gpu.busy.self" and "gpu.memory.self". Empty: this process.
  bool with_descendants = false;  // Those counters add up its descendants too.
};

// Counters such as "nvml/temperature", and most universal ones, for every NVIDIA GPU. Starting
// NVML takes time and wakes every GPU, so they are passive, and the defaults, only where none may
// sleep. The kernel is used for sysfs and the clock; NVML makes its own system calls. For one
// thread at a time. A read blocks for as long as its calls to NVML take.
template <detail::kernel_policy Kernel = linux_kernel>
class nvml_device {
 public:
  explicit nvml_device(Kernel kernel = {}, nvml_options options = {})
      : kernel_{std::move(kernel)}, options_{std::move(options)} {}
  explicit nvml_device(nvml_options options) : options_{std::move(options)} {}

  nvml_device(nvml_device&&) noexcept = default;
  nvml_device& operator=(nvml_device&&) noexcept = default;
  ~nvml_device() = default;

  // gputap's own: the source as one of the defaults. Where a GPU may sleep, NVML runs only while
  // the sleep guard allows it, and the counters are unknown in between. With
  // `other_clients`, a profiler that paces it is also told who ran on the process's GPUs.
  static nvml_device detail_as_default(Kernel kernel, nvml_options options = {},
                                       bool other_clients = false) {
    nvml_device made{std::move(kernel), std::move(options)};
    made.is_default_ = true;
    made.tells_clients_ = other_clients;
    return made;
  }

  // Reads sysfs and does not load NVML, so a counter that is listed may still be refused.
  std::vector<counter_info> counters() const { return counters_of(bound_devices()); }

  // One lease at a time. With no library, driver or GPU, the error is std::errc::no_such_device.
  result<lease> enable(const selection& wanted) {
    if (active_ != nullptr && active_->is_leased) {
      return detail::lease_is_held("enable NVML's counters");
    }
    const result<detail::nvml::functions> api = load();
    if (!api) return api.error();
    if (result<> worthwhile = check_before_waking(wanted); !worthwhile) return worthwhile.error();
    auto made = std::make_shared<active>(*api, make_guard());
    std::vector<error> skipped;
    if (made->guard.all_awake(kernel_)) {
      const result<session_pointer> session = detail::nvml::session::start(*api);
      if (!session) return session.error();
      made->session = *session;
      for (const detail::nvml::gpu& gpu : (*session)->gpus) made->devices.push_back(gpu.device);
      skipped = (*session)->unreachable;
    } else {
      made->devices = bound_devices();
    }

    const std::vector<counter_info> all = counters_of(made->devices);
    std::vector<bool> asked = detail::match_or_passive(all, wanted, skipped);
    made->is_tried = made->session != nullptr;
    if (made->is_tried) drop_refused(*made->session, wanted, asked, skipped);
    detail::picked_counters picked = detail::pick_counters(all, asked);
    if (picked.counters.empty()) return detail::nothing_enabled(std::move(skipped));
    made->origins = std::move(picked.origins);
    made->split_into_parts();
    active_ = std::move(made);
    return lease{std::move(picked.counters), [held = active_] { held->release(); },
                 std::move(skipped)};
  }

  // A call that fails leaves its own counters unknown; the others are still read.
  result<> read(std::span<reading> out) {
    if (active_ == nullptr || !active_->is_leased) return {};
    if (out.size() < active_->origins.size()) return detail::span_is_short("read NVML's counters");
    if (!detail::exit_gate::is_closed()) read_gpus(out);
    result<> outcome = active_->failures.take();
    if (!detail::exit_gate::is_closed()) return outcome;
    // The process is exiting, which is no fault. The sample before this one stays the last.
    std::ranges::fill(out.first(active_->origins.size()), reading::later());
    return {};
  }

  // Every GPU that can be reached, with its processes. It needs no lease. The first call starts
  // NVML, which wakes the GPUs, and NVML then runs until the source is destroyed. A GPU that
  // could not be opened is among the first one's problems.
  result<std::vector<nvml_gpu>> processes() {
    if (listing_ == nullptr) {
      const result<detail::nvml::functions> api = load();
      if (!api) return api.error();
      const result<session_pointer> session = detail::nvml::session::start(*api);
      if (!session) return session.error();
      listing_ = *session;
    }
    std::vector<nvml_gpu> gpus;
    gpus.reserve(listing_->gpus.size());
    const auto now = detail::nvml::instant::of(kernel_);
    for (const auto& gpu : listing_->gpus) gpus.push_back(describe(listing_->api, gpu, now));
    for (const error& problem : listing_->unreachable) gpus.front().problems.push_back(problem);
    return gpus;
  }

  std::uint64_t now_ns() const { return kernel_.now_ns(); }

  // gputap's own: see any_source::detail_pace.
  void detail_pace(const std::shared_ptr<detail::read_budget>& budget,
                   std::span<const counter_info> enabled) {
    for (part& each : active_->parts) {
      each.pace.join(budget, enabled, each.positions);
      if (each.what == detail::nvml::quantity::own_memory) each.pace.read_unused_gpus_too();
    }
    active_->budget = budget;
    active_->knows_pid = has_host_pids();
  }

  // gputap's own: see detail::observe.
  bool observe(const std::weak_ptr<detail::device_observer>& observer) {
    if (tells_clients_ && active_ != nullptr && active_->budget != nullptr) {
      active_->usage = std::make_unique<detail::nvml::usage_reporter<Kernel>>(
          kernel_, observer, *active_->budget, has_host_pids());
    }
    return false;
  }

 private:
  using session_pointer = std::shared_ptr<const detail::nvml::session>;

  // The counters of one GPU that are read together.
  struct part {
    std::string device;
    detail::nvml::quantity what;
    detail::paced_read pace;
    std::vector<std::size_t> positions{};
  };

  struct active {
    active(const detail::nvml::functions& loaded, detail::nvml::sleep_guard<Kernel> sleep)
        : api{loaded}, guard{std::move(sleep)} {}

    detail::nvml::functions api;
    detail::nvml::sleep_guard<Kernel> guard;
    session_pointer session;  // Null while NVML does not run.
    bool is_leased = true;
    bool is_tried = false;    // The counters that the GPUs lack have been left out.
    bool has_failed = false;  // To start. It is not tried again until the GPUs have slept.
    std::vector<std::string> devices;
    std::set<std::string> holding;     // The devices that listed the process when last asked.
    std::vector<std::size_t> origins;  // Each GPU has one counter for each meaning.
    std::vector<part> parts{};
    detail::read_failures failures{};

    std::shared_ptr<detail::read_budget> budget{};
    bool knows_pid = false;  // NVML has the same number for the process as we do.
    std::unique_ptr<detail::nvml::usage_reporter<Kernel>> usage{};

    void release() noexcept {
      is_leased = false;
      session.reset();
    }

    void split_into_parts() {
      using detail::nvml::meanings;
      for (std::size_t at = 0; at < origins.size(); ++at) {
        const std::string& device = devices[origins[at] / meanings.size()];
        const detail::nvml::meaning& counter = meanings[origins[at] % meanings.size()];
        const detail::nvml::quantity what = read_with(counter.what);
        auto found = std::ranges::find_if(
            parts, [&](const part& each) { return each.device == device && each.what == what; });
        if (found == parts.end()) {
          detail::paced_read pace{detail::concat(counter.name, " of ", device)};
          found = parts.insert(found, {device, what, std::move(pace)});
        }
        found->positions.push_back(at);
      }
    }
  };

  int pid() const { return options_.pid.value_or(kernel_.getpid()); }

  // The kernel gives the host's namespace this number.
  bool has_host_pids() const {
    std::string space;
    return kernel_.readlink("/proc/self/ns/pid", space) == 0 && space == "pid:[4026531836]";
  }

  bool is_own(int process) const {
    constexpr int most_generations = 64;  // Pids are reused, so a walk up could go round.
    for (int i = 0;
         options_.with_descendants && process > 1 && process != pid() && i < most_generations;
         ++i) {
      const auto status = detail::read_process_status(kernel_, "/proc/" + std::to_string(process));
      if (!status) return false;
      process = status->parent.value_or(0);
    }
    return process == pid();
  }

  detail::nvml::query ask(const detail::nvml::functions& api, const detail::nvml::gpu& gpu) const {
    return {api, gpu.id, detail::nvml::instant::of(kernel_),
            [this](int process) { return is_own(process); }};
  }

  // Any source but a default one wakes the GPUs, so its guard has none to spare.
  detail::nvml::sleep_guard<Kernel> make_guard() const {
    return {is_default_ ? detail::nvml::sleepers(kernel_) : std::vector<std::string>{},
            options_.pid ? "/proc/" + std::to_string(*options_.pid) : "/proc/self"};
  }

  void start_or_stop() {
    if (!active_->guard.allows_read(kernel_)) {
      active_->session.reset();
      active_->holding.clear();
      active_->has_failed = false;
    } else if (active_->session == nullptr && !active_->has_failed) {
      const result<session_pointer> session = detail::nvml::session::start(active_->api);
      active_->has_failed = !session;
      if (!session) return active_->failures.add(session.error());
      active_->session = *session;
    }
  }

  void read_gpus(std::span<reading> out) {
    start_or_stop();
    if (active_->session == nullptr) return;
    if (active_->usage != nullptr) active_->usage->begin_look(kernel_);
    for (const detail::nvml::gpu& gpu : active_->session->gpus) read_gpu(gpu, out);
    if (!active_->holding.empty()) active_->guard.saw_work(kernel_.now_ns());
  }

  void read_gpu(const detail::nvml::gpu& gpu, std::span<reading> out) {
    detail::nvml::query now = ask(active_->api, gpu);
    for (part& each : active_->parts) {
      if (each.device != gpu.device) continue;
      const auto outcome = each.pace.attempt(kernel_, [&] { read_part(each, gpu, now, out); });
      if (const std::optional<error>& stall = each.pace.problem()) active_->failures.add(*stall);
      if (outcome != detail::read_outcome::put_off) continue;
      for (const std::size_t at : each.positions) out[at] = reading::later();
    }
    if (active_->usage != nullptr) {
      const bool is_listed = now.lists_process().value_or(active_->holding.contains(gpu.device));
      active_->usage->visit(kernel_, gpu.device, now, is_listed);
    }
    if (const std::optional<bool> is_listed = now.lists_process()) note_use(gpu.device, *is_listed);
    if (now.shows_work()) active_->guard.saw_work(kernel_.now_ns());
  }

  void read_part(const part& wanted, const detail::nvml::gpu& gpu, detail::nvml::query& now,
                 std::span<reading> out) {
    using namespace detail::nvml;
    for (const std::size_t at : wanted.positions) {
      const meaning& counter = meanings[active_->origins[at] % meanings.size()];
      const answer got = now[counter.what];
      if (got.value) out[at] = {*got.value, counter.sampled ? quality::estimated : quality::exact};
      if (got.code == status::success || (is_absent(got.code) && !active_->is_tried)) continue;
      active_->failures.add(failure(got.code, counter, gpu));
    }
  }

  // In a container, a GPU that does not list the process may know it by another pid.
  void note_use(const std::string& device, bool is_listed) {
    if (is_listed) {
      active_->holding.insert(device);
    } else {
      active_->holding.erase(device);
    }
    if (active_->budget == nullptr) return;
    active_->knows_pid |= is_listed;
    if (is_listed) {
      active_->budget->note_used(device);
    } else if (active_->knows_pid) {
      active_->budget->note_idle(device);
    }
  }

  result<detail::nvml::functions> load() const {
    if (!options_.library.empty()) return detail::nvml::load(options_.library);
    if (kernel_.simulated() || detail::is_replay(kernel_)) {
      return detail::make_error(std::errc::no_such_device, "load NVML",
                                "a simulated or replayed machine has none",
                                "Use the real kernel, or name a library in nvml_options");
    }
    return detail::nvml::load("libnvidia-ml.so.1");
  }

  std::vector<std::string> bound_devices() const { return detail::nvml::bound_devices(kernel_); }

  bool is_passive() const {
    return !bound_devices().empty() && (is_default_ || detail::nvml::sleepers(kernel_).empty());
  }

  std::vector<counter_info> counters_of(std::span<const std::string> devices) const {
    const auto disturbs = is_passive() ? disturbance::passive : disturbance::wakes_device;
    std::vector<counter_info> all;
    for (const std::string& device : devices) {
      detail::nvml::add_counters(
          all, {.device = device, .disturbs = disturbs, .simulated = kernel_.simulated()});
    }
    return all;
  }

  // Fails if the selection could enable nothing, whatever NVML would say.
  result<> check_before_waking(const selection& wanted) const {
    if (!wanted.empty()) {
      std::vector<counter_info> names;
      detail::nvml::add_counters(names, {});
      std::vector<error> unknown;
      detail::match_selection(names, wanted, unknown);
      return unknown.size() < wanted.names().size() ? result<>{} : unknown.front();
    }
    if (bound_devices().empty()) {
      return detail::make_error(std::errc::no_such_device, "find an NVIDIA GPU",
                                detail::concat(detail::nvml::driver_folder, " lists none"),
                                "Name counters, such as gpu.busy, to ask NVML all the same");
    }
    if (is_passive()) return {};
    return detail::make_error(std::errc::operation_not_permitted, "enable NVML's default counters",
                              "they would wake a GPU that may sleep",
                              "Name the counters that you want, such as gpu.busy or nvml/*",
                              error_kind::would_disturb);
  }

  // Tries each counter once. What a GPU lacks is an error only if it was asked for by name.
  void drop_refused(const detail::nvml::session& running, const selection& wanted,
                    std::vector<bool>& asked, std::vector<error>& skipped) const {
    using namespace detail::nvml;
    std::vector<error> lacking;
    std::size_t position = 0;
    for (const gpu& which : running.gpus) {
      query trial = ask(running.api, which);
      for (const meaning& counter : meanings) {
        const std::size_t at = position++;
        const status code = asked[at] ? trial[counter.what].code : status::success;
        if (!is_absent(code) && code != status::no_permission) continue;
        asked[at] = false;
        const bool named = std::ranges::count(wanted.names(), counter.name) != 0;
        (named || !is_absent(code) ? skipped : lacking)
            .push_back(detail::about_counter(counter.name, failure(code, counter, which)));
      }
    }
    if (skipped.empty() && std::count(asked.begin(), asked.end(), true) == 0) skipped = lacking;
  }

  // A lost GPU fails every call, and is one problem.
  static error failure(detail::nvml::status code, const detail::nvml::meaning& counter,
                       const detail::nvml::gpu& gpu) {
    error made = to_error(code, detail::concat("read ", counter.name, " of ", gpu.device));
    if (made.code == std::errc::no_such_device) made.operation = "read " + gpu.device;
    return made;
  }

  [[no_unique_address]] Kernel kernel_{};
  nvml_options options_;
  std::shared_ptr<active> active_;
  session_pointer listing_;
  bool is_default_ = false;
  bool tells_clients_ = false;
};

nvml_device(nvml_options) -> nvml_device<linux_kernel>;

}  // namespace gputap::inline v2
