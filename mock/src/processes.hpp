// The machine's processes, their descriptors, and what /proc shows of both.
#pragma once

#include <gputap/mock/options.hpp>

#include "file_system.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace gputap::inline v2::mock::internal {

struct client_state;
struct machine_state;

struct process {
  std::string name;
  process_options options{};
  std::uint64_t start_ns = 0;
  std::map<int, std::shared_ptr<client_state>> descriptors{};  // Null where it is no GPU.
  std::shared_ptr<file_node> fd_folder{}, fdinfo_folder{};

  std::string comm() const;
  int uid() const { return options.other_user ? 1001 : 1000; }
  int free_descriptor(int from = 0) const;
};

class process_table {
 public:
  explicit process_table(machine_state& host);

  // Adds the process unless it exists, and returns its pid.
  int ensure(std::optional<int> pid, std::string_view name, const process_options& options = {});
  void end(int pid);
  const process* find(int pid) const;

  // Gives a process a descriptor of an open client, and returns its number.
  int hold(int pid, const std::shared_ptr<client_state>& client);
  void release(const client_state& client);  // In every process.

  // For the system calls of the process under test. `opened` returns the lowest free descriptor.
  int opened(const open_file& file);
  void closed(int fd);

 private:
  void add_descriptor(int pid, int fd, const open_file& file);
  void remove_descriptor(process& holder, int fd) const;
  void update_size(const process& holder) const;

  machine_state* host_;
  std::map<int, std::shared_ptr<process>> all_;
  int next_pid_ = 2000;
};

}  // namespace gputap::inline v2::mock::internal
