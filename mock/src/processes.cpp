#include "processes.hpp"

#include <gputap/core/text.hpp>

#include "drivers/drivers.hpp"
#include "machine_state.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;

constexpr std::size_t longest_comm = 15;
constexpr std::uint64_t ns_per_tick = 10'000'000;
constexpr unsigned standard_streams = 3;
constexpr unsigned most_plain_descriptors = 65'536;

// In the process under test, so that handles do not change the numbers that its own opens get.
constexpr int first_handle_descriptor = 100;

std::string stat_line(int pid, const process& of) {
  const std::string id = std::to_string(pid);
  return concat(
      id, " (", of.comm(), ") S ", std::to_string(of.options.parent), " ", id, " ", id,
      " 0 -1 4194304 0 0 0 0 0 0 0 0 20 0 1 0 ", std::to_string(of.start_ns / ns_per_tick),
      " 0 0 18446744073709551615 0 0 0 0 0 0 0 0 0 0 0 0 17 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n");
}

// A terminal on the standard streams, then sockets.
open_file plain_file(int pid, int fd) {
  open_file file;
  if (fd < static_cast<int>(standard_streams)) {
    file.opened_path = "/dev/pts/0";
    file.status = {.mode = S_IFCHR | 0620, .device_major = 136};
  } else {
    file.opened_path = concat("socket:[", std::to_string(std::int64_t{pid} * 100 + fd), "]");
    file.status.mode = S_IFSOCK | 0777;
  }
  return file;
}

// An open fdinfo file follows the descriptor's number, whatever it refers to by then.
text_source fdinfo_of(const std::weak_ptr<process>& weak, int fd) {
  return [weak, fd](std::string& text) {
    const auto holder = weak.lock();
    if (!holder || !holder->descriptors.contains(fd)) return -ENOENT;
    const auto& client = holder->descriptors[fd];
    text = client ? concat("pos:\t0\nflags:\t02100002\nmnt_id:\t26\nino:\t",
                           std::to_string(600 + client->minor), "\n", usage_stats(*client))
                  : "pos:\t0\nflags:\t02\nmnt_id:\t9\nino:\t3\n";
    return 0;
  };
}

}  // namespace

std::string process::comm() const { return name.substr(0, longest_comm); }

int process::free_descriptor(int from) const {
  for (auto used = descriptors.lower_bound(from); used != descriptors.end() && used->first == from;
       ++used) {
    ++from;
  }
  return from;
}

process_table::process_table(machine_state& host) : host_{&host} {
  ensure(host.options.pid, {}, {.plain_descriptors = standard_streams});
  host.files.add_link("/proc/self", std::to_string(host.options.pid));
}

int process_table::ensure(std::optional<int> pid, std::string_view name,
                          const process_options& options) {
  while (all_.contains(next_pid_)) ++next_pid_;
  const int id = pid ? *pid : next_pid_++;
  if (all_.contains(id)) return id;
  const auto added = all_[id] =
      std::make_shared<process>(process{.name = std::string{name.empty() ? "app" : name},
                                        .options = options,
                                        .start_ns = host_->time_ns});

  file_system& files = host_->files;
  const std::string folder = concat("/proc/", std::to_string(id));
  const std::weak_ptr weak{added};
  files.add_folder(folder)->status.owner = ::geteuid() + (options.other_user ? 1 : 0);
  files.add_file(concat(folder, "/comm"), concat(added->comm(), "\n"))->error_once_gone = ESRCH;
  files
      .add_attribute(concat(folder, "/stat"),
                     [weak, id](std::string& text) {
                       const auto live = weak.lock();
                       if (live) text = stat_line(id, *live);
                       return live ? 0 : -ESRCH;
                     })
      ->error_once_gone = ESRCH;
  added->fd_folder = files.add_folder(concat(folder, "/fd"));
  added->fdinfo_folder = files.add_folder(concat(folder, "/fdinfo"));
  if (options.other_user) {
    added->fd_folder->closed = [host = host_] { return !host->allowed.root; };
    added->fdinfo_folder->closed = added->fd_folder->closed;
  }
  const auto count = static_cast<int>(std::min(options.plain_descriptors, most_plain_descriptors));
  for (int fd = 0; fd < count; ++fd) add_descriptor(id, fd, plain_file(id, fd));
  return id;
}

void process_table::end(int pid) {
  if (pid == host_->options.pid || !all_.contains(pid)) return;
  const auto ended = all_.extract(pid);
  for (const auto& [id, other] : all_) {
    if (other->options.parent == pid) other->options.parent = 1;
  }
  for (const auto& [fd, client] : ended.mapped()->descriptors) {
    if (!client) continue;
    std::erase(client->holders, std::pair{pid, fd});
    if (client->holders.empty()) client->close();
  }
  host_->files.remove(concat("/proc/", std::to_string(pid)));
}

const process* process_table::find(int pid) const {
  const auto found = all_.find(pid);
  return found == all_.end() ? nullptr : found->second.get();
}

int process_table::hold(int pid, const std::shared_ptr<client_state>& client) {
  open_file file;
  file.client = client;
  const int fd =
      all_.at(pid)->free_descriptor(pid == host_->options.pid ? first_handle_descriptor : 0);
  add_descriptor(pid, fd, file);
  return fd;
}

void process_table::release(const client_state& client) {
  for (const auto& [pid, fd] : client.holders) remove_descriptor(*all_.at(pid), fd);
}

int process_table::opened(const open_file& file) {
  const int fd = all_.at(host_->options.pid)->free_descriptor();
  add_descriptor(host_->options.pid, fd, file);
  return fd;
}

void process_table::closed(int fd) { remove_descriptor(*all_.at(host_->options.pid), fd); }

void process_table::add_descriptor(int pid, int fd, const open_file& file) {
  const std::shared_ptr<process>& holder = all_.at(pid);
  holder->descriptors[fd] = file.client;

  const auto link = make_node(S_IFLNK | 0700);
  if (file.client) {
    file.client->holders.emplace_back(pid, fd);
    link->leads_to = file.client->gpu->nodes.at(file.client->minor);
  } else {
    link->leads_to = make_node(0);
    link->leads_to->status = file.status;
    link->leads_to->target =
        file.opened_path.empty() ? "anon_inode:[perf_event]" : file.opened_path;
  }
  holder->fd_folder->children[std::to_string(fd)] = link;

  const auto info = make_node(S_IFREG | 0444);
  info->open = [text = fdinfo_of(holder, fd)](int /*flags*/) { return open_text_of(text); };
  holder->fdinfo_folder->children[std::to_string(fd)] = info;
  update_size(*holder);
}

void process_table::remove_descriptor(process& holder, int fd) const {
  holder.descriptors.erase(fd);
  holder.fd_folder->children.erase(std::to_string(fd));
  holder.fdinfo_folder->children.erase(std::to_string(fd));
  update_size(holder);
}

void process_table::update_size(const process& holder) const {
  if (host_->options.counts_descriptors) holder.fd_folder->status.size = holder.descriptors.size();
}

}  // namespace gputap::inline v2::mock::internal
