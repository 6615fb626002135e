// Finds processes' DRM descriptors, and remembers them, so that a refresh need not look at all.
#pragma once

#include <gputap/os/process.hpp>

#include <sys/stat.h>

#include <chrono>
#include <map>
#include <utility>

namespace gputap::inline v2 {

enum class client_scope : std::uint8_t {
  process,       // `pid`'s.
  descriptor,    // The one behind `pid`'s descriptor `fd`.
  process_tree,  // `pid`'s and its descendants'.
  everyone,      // All that this user may see.
};

// Members are only ever appended.
struct fdinfo_options {
  client_scope scope = client_scope::process;
  std::optional<int> pid{};  // Empty: this process.
  int fd = -1;

  // A new process, or a change in one's number of descriptors, is noticed at the next look. Any
  // other new descriptor is found within this time. Empty: 30 s for other processes under
  // `everyone`, or else 1 s.
  std::optional<std::chrono::nanoseconds> rescan_period{};
};

namespace detail {

inline constexpr std::uint32_t drm_major = 226;
inline constexpr std::uint32_t accel_major = 261;

struct drm_descriptor {
  int fd = -1;
  file_status node{};  // All 0 in a snapshot, which has no links to follow.
};

struct scanned_process {
  std::vector<drm_descriptor> descriptors{};
  bool watched = true;  // False for one outside the tree.
  bool hidden = false;
  bool holds_kfd = false;   // ROCm's queues go through /dev/kfd, and fdinfo leaves out their work.
  bool unreadable = false;  // For a reason that may pass, such as no descriptor to spare.
  bool just_changed = false;  // What the latest scan found was opened since the look before.
  std::optional<std::uint64_t> descriptor_count{};  // Empty: scan it at the next look.
  std::optional<std::uint64_t> children_faults{};   // In a tree, at the latest scan.
  std::uint64_t first_seen_ns = 0;
  std::uint64_t rescan_ns = 0;
};

template <kernel_policy Kernel>
class descriptor_scanner {
 public:
  descriptor_scanner(Kernel kernel, const fdinfo_options& options)
      : kernel_{std::move(kernel)},
        options_{options},
        root_{options.pid.value_or(kernel_.getpid())} {}

  std::map<int, scanned_process>& refresh(std::uint64_t now_ns) {
    scan_others(now_ns);
    return scan_root(now_ns);
  }

  // The two halves of `refresh`. The first is by far the dearer, and may be made less often. The
  // root is `pid`, or this process.
  void scan_others(std::uint64_t now_ns) {
    update_processes(now_ns);
    for (auto& [pid, process] : processes_) {
      if (process.watched && pid != root_) look_at(pid, process, now_ns);
      if (process.watched && options_.scope == client_scope::process_tree) {
        count_children(pid, process);
      }
    }
    has_scanned_ = true;
  }
  std::map<int, scanned_process>& scan_root(std::uint64_t now_ns) {
    if (const auto root = processes_.find(root_); root != processes_.end()) {
      look_at(root_, root->second, now_ns);
    }
    return processes_;
  }

  // Whether a process of the tree has ended since the last call, even one that no scan saw.
  bool take_ended_process() noexcept { return std::exchange(has_ended_process_, false); }

  int root() const noexcept { return root_; }

  // In a pid namespace, /proc may number this process otherwise than getpid does.
  std::string folder_of(int pid) const {
    return !options_.pid && pid == root_ && has_self_ ? "/proc/self"
                                                      : "/proc/" + std::to_string(pid);
  }

 private:
  void update_processes(std::uint64_t now_ns) {
    std::vector<int> pids;
    if (options_.scope == client_scope::process || options_.scope == client_scope::descriptor) {
      pids.push_back(root_);
    } else {
      kernel_.list_directory("/proc", names_);
      for (const std::string& name : names_) {
        if (const std::optional<int> pid = parse_number<int>(name)) pids.push_back(*pid);
      }
      if (!options_.pid && has_self_) pids.push_back(root_);  // See `folder_of`.
      std::sort(pids.begin(), pids.end());
    }
    std::erase_if(processes_,
                  [&](const auto& each) { return !std::ranges::binary_search(pids, each.first); });
    std::multimap<int, int> new_by_parent;
    for (const int pid : pids) {
      const auto [entry, is_new] =
          processes_.try_emplace(pid, scanned_process{.first_seen_ns = now_ns});
      if (!is_new || options_.scope != client_scope::process_tree || pid == root_) continue;
      entry->second.watched = false;
      if (const std::optional<int> parent = parent_of(pid)) {
        new_by_parent.emplace(*parent, pid);
      } else {
        processes_.erase(entry);  // To be asked again at the next look.
      }
    }
    // A member stays one when its parent dies.
    std::vector<int> parents;
    for (const auto& [parent, child] : new_by_parent) {
      const auto known = processes_.find(parent);
      if (known != processes_.end() && known->second.watched) parents.push_back(parent);
    }
    while (!parents.empty()) {
      auto child = new_by_parent.extract(parents.back());
      if (!child) {
        parents.pop_back();
        continue;
      }
      processes_[child.mapped()].watched = true;
      parents.push_back(child.mapped());
    }
  }

  std::optional<int> parent_of(int pid) const {
    return read_process_status(kernel_, folder_of(pid)).value_or(process_status{}).parent;
  }

  // Every process faults some pages, and its parent is given the count when it waits for it.
  void count_children(int pid, scanned_process& process) {
    const std::optional<std::uint64_t> faults =
        read_process_status(kernel_, folder_of(pid)).value_or(process_status{}).children_faults;
    if (!faults) return;
    has_ended_process_ |= has_scanned_ && *faults != process.children_faults.value_or(0);
    process.children_faults = faults;
  }

  void look_at(int pid, scanned_process& process, std::uint64_t now_ns) {
    const std::string folder = folder_of(pid);
    // From Linux 6.2 the folder's size is its number of descriptors. Before, it is 0.
    file_status status;
    const bool has_links = kernel_.stat((folder + "/fd").c_str(), status) >= 0;
    const bool is_of_crowd = options_.scope == client_scope::everyone && pid != root_;
    // With no count to go by, a few processes are scanned every time, rather than show a false 0.
    const bool is_blind = !has_links || options_.scope == client_scope::descriptor ||
                          (status.size == 0 && !is_of_crowd);
    process.just_changed =
        is_blind || process.unreadable || process.descriptor_count != status.size;
    if (!process.just_changed && now_ns < process.rescan_ns) return;
    process.descriptor_count = status.size;
    scan(folder, has_links, process);

    // Spread over the period, so that each look rescans a slice. Where the count tells nothing, a
    // young process is rescanned sooner, since that is when it opens its GPU.
    const std::chrono::seconds usual{is_of_crowd ? 30 : 1};
    const auto period_ns = static_cast<std::uint64_t>(
        std::max<std::int64_t>(options_.rescan_period.value_or(usual).count(), 1));
    const std::uint64_t phase_ns =
        static_cast<std::uint64_t>(pid) * 0x9e37'79b9'7f4a'7c15 % period_ns;
    process.rescan_ns = now_ns + period_ns - (now_ns + phase_ns) % period_ns;
    if (status.size == 0)
      process.rescan_ns = std::min(process.rescan_ns, now_ns + (now_ns - process.first_seen_ns));
  }

  void scan(const std::string& folder, bool has_links, scanned_process& process) {
    process.descriptors.clear();
    process.holds_kfd = false;
    int listed = 0;
    if (options_.scope == client_scope::descriptor) {
      names_ = {std::to_string(options_.fd)};
    } else {
      listed = kernel_.list_directory((folder + (has_links ? "/fd" : "/fdinfo")).c_str(), names_);
    }
    process.hidden = listed == -EACCES || listed == -EPERM;
    process.unreadable = listed < 0 && !process.hidden && listed != -ENOENT && listed != -ESRCH;
    if (listed < 0) return;
    for (const std::string& name : names_) {
      drm_descriptor found{parse_number<int>(name).value_or(-1)};
      if (found.fd < 0) continue;
      if (has_links) {
        const int seen = kernel_.stat(concat(folder, "/fd/", name).c_str(), found.node);
        process.hidden |= seen == -EACCES;
        const std::uint32_t major = found.node.device_major;
        if (seen < 0 || !S_ISCHR(found.node.mode)) continue;
        process.holds_kfd |= major == kfd_major_;
        if (major != drm_major && major != accel_major) continue;
      }
      process.descriptors.push_back(found);
    }
  }

  bool proc_has_self() const {
    file_status status;
    return kernel_.stat("/proc/self", status) >= 0;
  }

  // The kernel chooses the number when it loads the driver.
  std::optional<std::uint32_t> find_kfd_major() const {
    file_status status;
    if (kernel_.stat("/dev/kfd", status) < 0) return std::nullopt;
    return status.device_major;
  }

  [[no_unique_address]] Kernel kernel_;
  fdinfo_options options_;
  int root_;
  bool has_scanned_ = false;
  bool has_ended_process_ = false;
  bool has_self_ = proc_has_self();
  std::optional<std::uint32_t> kfd_major_ = find_kfd_major();
  std::map<int, scanned_process> processes_;
  std::vector<std::string> names_;
};

}  // namespace detail
}  // namespace gputap::inline v2
