// Runs another program to its end.
#pragma once

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

namespace game::check {

inline constexpr int not_started_status = 127;

struct finished {
  int status = not_started_status;
  std::string out, err;
};

// Reads a file from its start, and closes it.
inline std::string take_text(int file) {
  std::string text;
  std::array<char, 4096> bytes{};
  lseek(file, 0, SEEK_SET);
  for (ssize_t got = 0; (got = read(file, bytes.data(), bytes.size())) > 0;) {
    text.append(bytes.data(), static_cast<std::size_t>(got));
  }
  close(file);
  while (text.ends_with('\n')) text.pop_back();
  return text;
}

inline finished run_program(std::vector<std::string> words) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const int out = memfd_create("out", MFD_CLOEXEC), err = memfd_create("err", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  pid_t pid = 0;
  const int error =
      posix_spawnp(&pid, words.at(0).c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  finished ran;
  if (int status = 0; error == 0 && waitpid(pid, &status, 0) == pid) {
    ran.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  ran.out = take_text(out);
  ran.err = take_text(err);
  if (error != 0) ran.err = words[0] + ": " + std::strerror(error);
  return ran;
}

// Gives its output, and throws if it fails.
inline std::string output_of(const std::vector<std::string>& words) {
  const finished ran = run_program(words);
  if (ran.status == 0) return ran.out;
  std::string command;
  for (const std::string& word : words) command.append(word).append(" ");
  throw std::runtime_error{command + "ended with " + std::to_string(ran.status) + ": " + ran.err};
}

}  // namespace game::check
