// Which of the processes that hold a client is the one that uses it.
#pragma once

#include <gputap/core/clients.hpp>
#include <gputap/os/files.hpp>

#include <map>
#include <set>

namespace gputap::inline v2::detail {

// Service managers open devices for other processes, and keep a descriptor.
inline bool is_service_manager(std::string_view process) {
  constexpr std::array<std::string_view, 9> managers{"systemd",     "systemd-logind", "(sd-pam)",
                                                     "elogind",     "elogind-daemon", "seatd",
                                                     "dbus-daemon", "dbus-broker",    "init"};
  return std::ranges::find(managers, process) != managers.end();
}

// The kernel takes a client's user to be the last process that made an ioctl on it.
struct kernel_users {
  std::set<std::int32_t> pids;
  std::map<std::uint64_t, std::int32_t> by_client_id;  // Only newer kernels print the id.

  // The text of debugfs's dri/N/clients. Its first column is 20 wide, and may hold blanks.
  void add(std::string_view text) {
    const bool has_ids = trim(take_until(text, '\n')).ends_with(" id");
    while (!text.empty()) {
      std::string_view line = take_until(text, '\n');
      line = trim(line.substr(std::min<std::size_t>(20, line.size())));
      const auto id = parse_number<std::uint64_t>(line.substr(line.rfind(' ') + 1));
      const auto pid = parse_number<std::int32_t>(take_until(line, ' '));
      if (!pid) continue;
      pids.insert(*pid);
      if (has_ids && id) by_client_id[*id] = *pid;
    }
  }
};

// It caches what it reads, so make a new one for each refresh.
template <kernel_policy Kernel>
class user_finder {
 public:
  explicit user_finder(const Kernel& kernel) : kernel_{kernel} {}

  void name(gpu_client& client) {
    std::vector<std::int32_t> holders = client.pids;
    std::erase_if(holders, [&](std::int32_t pid) { return is_service_manager(process_name(pid)); });
    if (holders.empty()) return;
    client.user_pid = holders.size() == 1 ? holders[0] : choose(client, holders);
    client.process = process_name(*client.user_pid);
  }

 private:
  std::int32_t choose(const gpu_client& client, const std::vector<std::int32_t>& holders) {
    const kernel_users& told = users();
    const auto exact = client.id ? told.by_client_id.find(*client.id) : told.by_client_id.end();
    if (exact != told.by_client_id.end() && std::ranges::binary_search(holders, exact->second)) {
      return exact->second;
    }
    const auto uses_any =
        std::ranges::find_if(holders, [&](std::int32_t pid) { return told.pids.contains(pid); });
    return uses_any == holders.end() ? holders[0] : *uses_any;
  }

  const kernel_users& users() {
    if (users_) return *users_;
    kernel_users& all = users_.emplace();
    std::string text;
    for (const std::string& device : directory_names(kernel_, "/sys/kernel/debug/dri")) {
      if (read_file(kernel_, concat("/sys/kernel/debug/dri/", device, "/clients"), text) >= 0)
        all.add(text);
    }
    return all;
  }

  const std::string& process_name(std::int32_t pid) {
    const auto [entry, is_new] = names_.try_emplace(pid);
    std::string& name = entry->second;
    if (!is_new) return name;
    if (read_file(kernel_, concat("/proc/", std::to_string(pid), "/comm"), name, 256) < 0)
      name.clear();
    if (name.ends_with('\n')) name.pop_back();
    return name;
  }

  const Kernel& kernel_;
  std::optional<kernel_users> users_;
  std::map<std::int32_t, std::string> names_;
};

}  // namespace gputap::inline v2::detail
