// Runs the subcommands that read captures, in this process, on files in memory.
#pragma once

#include <gputap/core/result.hpp>

#include <span>

namespace gputap::fuzz {

class memory_file {
 public:
  explicit memory_file(std::string_view bytes = {});
  memory_file(const memory_file&) = delete;
  memory_file& operator=(const memory_file&) = delete;
  ~memory_file();

  void write_at(std::uint64_t offset, std::string_view bytes) const;
  void resize(std::uint64_t size) const;
  std::string bytes() const;
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd_); }
  int descriptor() const { return fd_; }

 private:
  int fd_;
};

struct command_outcome {
  std::optional<error> failure{};
  std::string out{};
  std::string warnings{};
};

// The forms of report, export and compare, as command lines without their captures.
std::span<const std::string_view> command_lines();

// Throws if an error lacks its remedy, JSON is malformed, or text could steer a terminal.
command_outcome run_command(std::string_view line, const std::string& capture_path);

void expect_clear(const error& failure);

}  // namespace gputap::fuzz
