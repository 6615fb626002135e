// The JSON form of a scenario.
#include <gputap/core/text.hpp>
#include <gputap/mock/scenario.hpp>

#include "../drivers/drivers.hpp"
#include "../limits.hpp"
#include "readers.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>

namespace gputap::inline v2::mock {
namespace internal {
namespace {

using detail::concat;

constexpr std::uint64_t any_count = std::numeric_limits<std::uint64_t>::max();
constexpr std::uint64_t highest_pid = std::uint64_t{1} << 22;
constexpr std::size_t most_items = 1000;

constexpr auto engine_names =
    std::to_array<named<engine_class>>({{"render", engine_class::render},
                                        {"copy", engine_class::copy},
                                        {"video", engine_class::video},
                                        {"video_enhance", engine_class::video_enhance},
                                        {"compute", engine_class::compute}});

constexpr auto call_names = std::to_array<named<call>>({{"open", call::open},
                                                        {"close", call::close},
                                                        {"read", call::read},
                                                        {"write", call::write},
                                                        {"ioctl", call::ioctl},
                                                        {"perf_event_open", call::perf_event_open},
                                                        {"list_directory", call::list_directory},
                                                        {"readlink", call::readlink},
                                                        {"stat", call::stat},
                                                        {"mkdir", call::mkdir},
                                                        {"rmdir", call::rmdir}});

constexpr auto errno_names = std::to_array<named<int>>({{"EACCES", EACCES},
                                                        {"EAGAIN", EAGAIN},
                                                        {"EBADF", EBADF},
                                                        {"EBUSY", EBUSY},
                                                        {"EINTR", EINTR},
                                                        {"EINVAL", EINVAL},
                                                        {"EIO", EIO},
                                                        {"EMFILE", EMFILE},
                                                        {"ENODEV", ENODEV},
                                                        {"ENOENT", ENOENT},
                                                        {"ENOMEM", ENOMEM},
                                                        {"ENOSPC", ENOSPC},
                                                        {"ENOSYS", ENOSYS},
                                                        {"EOPNOTSUPP", EOPNOTSUPP},
                                                        {"EPERM", EPERM},
                                                        {"ESRCH", ESRCH},
                                                        {"ETIMEDOUT", ETIMEDOUT}});

// The keys that a kind of fault takes besides `kind` and `at`.
struct fault_form {
  fault_kind kind = fault_kind::reset;
  std::string_view needed{};
  std::array<std::string_view, 4> optional{};
};

constexpr auto fault_forms = std::to_array<named<fault_form>>(
    {{"hang", {fault_kind::hang, {}, {"lasting"}}},
     {"reset", {fault_kind::reset}},
     {"unbind", {fault_kind::unbind}},
     {"throttle", {fault_kind::throttle, "mhz", {"lasting", "limit"}}},
     {"pin", {fault_kind::pin, "mhz", {"lasting"}}},
     {"dip", {fault_kind::dip, "amount", {"lasting"}}},
     {"multiplex", {fault_kind::multiplex, "share", {"lasting"}}},
     {"fail", {fault_kind::fail, "call", {"lasting", "error", "count", "target"}}}});

constexpr auto limit_names = std::to_array<named<clock_limit>>({{"heat", clock_limit::heat},
                                                                {"power", clock_limit::power},
                                                                {"current", clock_limit::current}});

std::vector<named<driver>> driver_names() {
  std::vector<named<driver>> names;
  for (const personality* each : all_personalities()) names.push_back({each->name, each->id});
  return names;
}

// The member to blame, or the object when the member was left to its default.
const json_value& member_or_self(const json_value& in, std::string_view key) {
  const json_value* const member = in.find(key);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): either is part of `in`.
  return member != nullptr ? *member : in;
}

gputap::error missing(const json_value& in, std::string_view key) {
  return in.fault(concat("\"", key, "\" is missing"), "Add it");
}

reader engine_name(engine_class& out) { return one_of(out, engine_names); }
reader process_id(int& out) { return integer(out, 1, highest_pid); }
reader turns(std::uint64_t& out) { return integer(out, 0, any_count); }
reader megahertz(unsigned& out) { return integer(out, 1, highest_mhz); }

// The analyser misses the destructors of the readers in an initializer list.
// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks)
reader permissions_object(permissions& out) {
  return [&out](const json_value& in) {
    return read_object(in, {{"paranoid", integer(out.paranoid, -1, 4)},
                            {"cap_perfmon", flag(out.cap_perfmon)},
                            {"root", flag(out.root)}});
  };
}

reader machine_object(machine_options& out) {
  return [&out](const json_value& in) {
    return read_object(in, {{"real_time", flag(out.real_time)},
                            {"permissions", permissions_object(out.permissions)},
                            {"pid", process_id(out.pid)},
                            {"cpus", integer(out.cpus, 1, 8192)}});
  };
}

reader gpu_object(gpu_options& out) {
  return [&out](const json_value& in) -> result<> {
    const auto drivers = driver_names();
    result<> status = read_object(in, {{"driver", one_of(out.driver, drivers)},
                                       {"discrete", flag(out.discrete)},
                                       {"engines", list(out.engines, most_engines, engine_name)},
                                       {"media_gt", flag(out.media_gt)},
                                       {"min_mhz", megahertz(out.min_mhz)},
                                       {"max_mhz", megahertz(out.max_mhz)},
                                       {"sleep_after", duration(out.sleep_after)},
                                       {"idle_watts", number(out.idle_watts, highest_watts)},
                                       {"max_watts", number(out.max_watts, highest_watts)},
                                       {"job_history", integer(out.job_history, 0, 1'000'000)}});
    if (!status) return status;
    if (out.min_mhz > out.max_mhz) {
      return member_or_self(in, "min_mhz")
          .fault(concat("min_mhz (", std::to_string(out.min_mhz), ") is above max_mhz (",
                        std::to_string(out.max_mhz), ")"),
                 "Lower min_mhz or raise max_mhz");
    }
    if (out.idle_watts > out.max_watts) {
      return member_or_self(in, "idle_watts")
          .fault("idle_watts is above max_watts", "Lower idle_watts or raise max_watts");
    }
    return {};
  };
}

reader job_length(std::chrono::nanoseconds& out) {
  return [&out](const json_value& in) -> result<> {
    result<> status = duration(out)(in);
    if (!status || to_ns(out) <= longest_job_ns) return status;
    return in.fault(concat(in.describe(), " is out of range"), "Use 0 to 24 h");
  };
}

reader job_object(periodic_job& out) {
  return [&out](const json_value& in) -> result<> {
    result<> status = read_object(in, {{"name", text(out.name)},
                                       {"engine", engine_name(out.engine)},
                                       {"work", job_length(out.work)},
                                       {"fixed", job_length(out.fixed)},
                                       {"period", duration(out.period)},
                                       {"offset", duration(out.offset)},
                                       {"jitter", number(out.jitter, 1)},
                                       {"count", nullable(out.count, turns)}});
    if (!status) return status;
    if (in.find("work") == nullptr && in.find("fixed") == nullptr) {
      return in.fault("the job has no length", R"(Add "work" or "fixed")");
    }
    if (out.period < shortest_period) {
      const json_value& period = member_or_self(in, "period");
      return period.fault(concat(period.describe(), " is out of range"), "Use 100 us or more");
    }
    return {};
  };
}

reader holder_object(descriptor_holder& out) {
  return [&out](const json_value& in) {
    return read_object(in, {{"name", text(out.name)}, {"pid", nullable(out.pid, process_id)}});
  };
}

reader client_object(background_client& out) {
  return [&out](const json_value& in) -> result<> {
    result<> status =
        read_object(in, {{"name", text(out.name)},
                         {"pid", nullable(out.pid, process_id)},
                         {"memory", byte_size(out.memory_bytes)},
                         {"jobs", list(out.jobs, most_items, job_object)},
                         {"start", duration(out.start)},
                         {"stop", nullable(out.stop, duration)},
                         {"shared_with", list(out.shared_with, most_items, holder_object)}});
    if (!status || !out.stop || *out.stop > out.start) return status;
    return member_or_self(in, "stop")
        .fault("the client stops no later than it starts",
               "Count both times from the start of the simulation");
  };
}

result<> check_fault_keys(const json_value& in, const fault_form& form) {
  const json_value* const kind = in.find("kind");
  if (kind == nullptr) return missing(in, "kind");
  for (const json_value& member : in.items) {
    const auto is_it = [&](std::string_view key) { return equal_ignoring_case(member.key, key); };
    if (!is_it("kind") && !is_it("at") && !is_it(form.needed) &&
        std::none_of(form.optional.begin(), form.optional.end(), is_it)) {
      return member.fault(concat("a fault of kind ", kind->describe(), " does not use this key"),
                          "Remove it, or change the kind");
    }
  }
  if (!form.needed.empty() && in.find(form.needed) == nullptr) return missing(in, form.needed);
  return {};
}

reader fault_object(timed_fault& out) {
  return [&out](const json_value& in) {
    fault_form form;
    result<> status = read_object(in, {{"kind", one_of(form, fault_forms)},
                                       {"at", duration(out.at)},
                                       {"lasting", nullable(out.lasting, duration)},
                                       {"mhz", megahertz(out.mhz)},
                                       {"limit", one_of(out.limit, limit_names)},
                                       {"amount", duration(out.amount)},
                                       {"share", number(out.share, 1)},
                                       {"call", one_of(out.failure.call, call_names)},
                                       {"error", one_of(out.failure.error, errno_names)},
                                       {"count", integer(out.failure.count, 1, any_count)},
                                       {"target", text(out.failure.target)}});
    if (!status) return status;
    out.kind = form.kind;
    if (out.kind == fault_kind::fail && in.find("count") == nullptr) out.failure.count = any_count;
    return check_fault_keys(in, form);
  };
}

// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

// Comes last, because the GPU may be described after its clients. A driver with fixed engines runs
// any class; the list then gains it, so that the scenario also runs on the other drivers.
result<> check_engines(const json_value& in, scenario& plan) {
  std::vector<engine_class>& present = plan.gpu.engines;
  const json_value* const clients = in.find("clients");
  if (clients == nullptr) return {};
  for (const json_value& user : clients->items) {
    const json_value* const jobs = user.find("jobs");
    if (jobs == nullptr) continue;
    for (const json_value& job : jobs->items) {
      const engine_class kind = plan.clients[user.index].jobs[job.index].engine;
      if (std::find(present.begin(), present.end(), kind) != present.end()) continue;
      if (is_platform_driver(plan.gpu.driver)) {
        present.push_back(kind);
        continue;
      }
      const std::string_view name = engine_names[static_cast<std::size_t>(kind)].name;
      return member_or_self(job, "engine")
          .fault(concat("the GPU has no ", name, " engine"),
                 "Add one to gpu.engines, or choose another");
    }
  }
  return {};
}

result<> read_scenario(std::string_view json, scenario& out) {
  const auto document = parse_json(json);
  if (!document) return document.error();
  const json_value& in = **document;
  const result<> status =
      read_object(in, {{"name", text(out.name)},
                       {"description", text(out.description)},
                       {"seed", integer(out.seed, 0, any_count)},
                       {"machine", machine_object(out.machine)},
                       {"gpu", gpu_object(out.gpu)},
                       {"clients", list(out.clients, most_items, client_object)},
                       {"faults", list(out.faults, most_items, fault_object)}});
  return status ? check_engines(in, out) : status;
}

}  // namespace
}  // namespace internal

result<scenario> parse_scenario(std::string_view text, std::string_view origin) {
  scenario plan;
  const result<> status = internal::read_scenario(text, plan);
  if (status) return plan;
  error failure = status.error();
  failure.operation = detail::concat("read scenario ", origin);
  return failure;
}

result<driver> parse_driver(std::string_view name) {
  std::vector<std::string> known;
  for (const auto& each : internal::driver_names()) {
    if (internal::equal_ignoring_case(detail::trim(name), each.name)) return each.value;
    known.emplace_back(each.name);
  }
  return detail::make_error(
      std::errc::invalid_argument, detail::concat("choose the simulated driver \"", name, "\""),
      "there is no such driver", detail::concat("Use one of ", detail::join(known, ", ")));
}

}  // namespace gputap::inline v2::mock
