// Other processes, for tests that may not depend on how fast things run.
#pragma once

#include <support/support.hpp>

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <functional>
#include <thread>
#include <utility>

namespace gputap::test {

using namespace std::chrono_literals;

inline constexpr std::chrono::milliseconds patience = 60s;

inline void wait_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("it never happened");
    std::this_thread::sleep_for(2ms);
  }
}

// A child whose standard input and output are one Unix socket. Its errors go to the test's.
class child_process {
 public:
  explicit child_process(const std::function<void()>& body) {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    std::cout.flush();
    pid_ = fork();
    REQUIRE(pid_ >= 0);
    if (pid_ == 0) run_in_child(ends[1], body);
    close(ends[1]);
    socket_ = ends[0];
  }
  explicit child_process(const std::string& command)
      : child_process{[&] {
          const std::string script = "PATH=\"$0:$PATH\"; exec " + command;
          execl("/bin/sh", "sh", "-c", script.c_str(), GPUTAP_COMMAND_FOLDER, nullptr);
          _exit(127);
        }} {}
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process() {
    close(socket_);
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  }

  int pid() const { return pid_; }
  int socket() const { return socket_; }
  void tell(const std::string& word = {}) const {
    const std::string line = word + "\n";
    REQUIRE(send(socket_, line.data(), line.size(), MSG_NOSIGNAL) == std::ssize(line));
  }

  // Its output up to the next `end`, which is dropped.
  std::string read_until(std::string_view end = "\n") {
    while (!contains(unread_, end)) REQUIRE_MESSAGE(read_more(), "it ended after: ", unread_);
    std::string text = unread_.substr(0, unread_.find(end));
    unread_.erase(0, text.size() + end.size());
    return text;
  }

  // Ends its input, or sends it a signal, and gives the rest of its output.
  std::string finish(int signal = 0) {
    REQUIRE((signal == 0 ? shutdown(socket_, SHUT_WR) : kill(pid_, signal)) == 0);
    while (read_more()) {
    }
    int status = -1;
    REQUIRE(waitpid(std::exchange(pid_, 0), &status, 0) > 0);
    CHECK_MESSAGE(status == (signal == SIGKILL ? SIGKILL : 0), unread_);
    return std::exchange(unread_, {});
  }

 private:
  [[noreturn]] static void run_in_child(int socket, const std::function<void()>& body) {
    dup2(socket, STDIN_FILENO);
    dup2(socket, STDOUT_FILENO);
    close_range(3, UINT_MAX, 0);
    try {
      body();
    } catch (...) {
      _exit(1);
    }
    std::cout.flush();
    _exit(0);
  }

  bool read_more() {
    pollfd ready{socket_, POLLIN, 0};
    REQUIRE(poll(&ready, 1, static_cast<int>(patience.count())) == 1);
    std::array<char, 4096> bytes{};
    const long got = std::max(read(socket_, bytes.data(), bytes.size()), 0L);
    unread_.append(bytes.data(), static_cast<std::size_t>(got));
    return got != 0;
  }

  int pid_ = 0;
  int socket_ = -1;
  std::string unread_;
};

// For a tool to run as its command: it says "ready", and lasts until its input ends.
inline const std::string held_open = " sh -c 'echo ready; read -r line; true'";

}  // namespace gputap::test
