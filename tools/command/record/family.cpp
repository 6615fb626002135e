#include "family.hpp"

#include <gputap/os/linux_kernel.hpp>
#include <gputap/os/process.hpp>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace gputap::command {
namespace {

std::multimap<int, int> children_by_parent() {
  const linux_kernel kernel;
  std::multimap<int, int> all;
  for (const std::string& name : detail::directory_names(kernel, "/proc")) {
    const std::optional<int> pid = detail::parse_number<int>(name);
    if (!pid) continue;
    const auto status = detail::read_process_status(kernel, "/proc/" + name);
    if (status && status->parent) all.emplace(*status->parent, *pid);
  }
  return all;
}

std::vector<int> descendants(bool only_children, int ancestor = ::getpid()) {
  std::multimap<int, int> unvisited = children_by_parent();
  std::vector<int> found{ancestor};
  for (std::size_t i = 0; i < (only_children ? 1 : found.size()); ++i) {
    while (const auto child = unvisited.extract(found[i])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

}  // namespace

bool has_profiler_thread(int pid) {
  const linux_kernel kernel;
  const std::string process = std::to_string(pid);
  const std::string threads = detail::concat("/proc/", process, "/task/");
  return std::ranges::any_of(detail::directory_names(kernel, threads), [&](const std::string& tid) {
    const std::string name =
        detail::read_attribute(kernel, detail::concat(threads, tid, "/comm")).value_or("");
    return tid != process && detail::trim(name) == "gputap";
  });
}

result<> process_family::start(const std::vector<std::string>& command) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const result<> held = command_.prepare(command, signals_);
  return held ? command_.exec() : held;
}

std::optional<signal_queue::request> process_family::wait(std::chrono::nanoseconds longest) {
  const std::optional<signal_queue::request> request = signals_.take(longest);
  reap();
  return request;
}

std::optional<process_end> process_family::end_of(int pid) const {
  const auto found = ends_.find(pid);
  return found == ends_.end() ? std::nullopt : std::optional{found->second};
}

std::vector<int> process_family::started_after(int pid, std::uint64_t time_ns) const {
  const std::vector<int> its_own = descendants(/*only_children=*/false, pid);
  const std::uint64_t tick_ns =
      detail::ns_per_second / static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK));
  const std::uint64_t age_ns = detail::monotonic_ns() - time_ns;
  const std::uint64_t since_boot_ns = detail::clock_ns(CLOCK_BOOTTIME) - age_ns;
  std::vector<int> found = descendants(/*only_children=*/false);
  std::erase_if(found, [&](int each) {
    const auto status =
        detail::read_process_status(linux_kernel{}, "/proc/" + std::to_string(each));
    if (!status || status->state == 'Z') return true;
    return status->start_ticks.value_or(0) * tick_ns <= since_boot_ns &&
           std::ranges::count(its_own, each) == 0;
  });
  return found;
}

std::vector<int> process_family::members() const { return descendants(/*only_children=*/false); }

bool process_family::has_profiler() const {
  return std::ranges::any_of(members(), has_profiler_thread);
}

void process_family::send_to_all(int signal) const {
  for (const int pid : descendants(/*only_children=*/false)) ::kill(pid, signal);
}

void process_family::terminate_orphans() {
  for (const int pid : descendants(/*only_children=*/true)) {
    if (terminated_.insert(pid).second) ::kill(pid, SIGTERM);
  }
}

void process_family::reap() {
  for (;;) {
    siginfo_t ended{};
    is_empty_ = ::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0;
    if (is_empty_ || ended.si_pid == 0) return;
    ends_[ended.si_pid] = {ended.si_code == CLD_EXITED ? 0 : ended.si_status,
                           detail::monotonic_ns()};
    if (status_ || ended.si_pid != command_.pid()) {
      ::waitpid(ended.si_pid, nullptr, 0);
      terminated_.erase(ended.si_pid);
      continue;
    }
    status_ = command_.exit_status();
    if (ended.si_code != CLD_EXITED) killed_by_ = ended.si_status;
  }
}

}  // namespace gputap::command
