// Another process, which competes with the game for a CPU or the GPU when it is told to.
#pragma once

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <iostream>
#include <system_error>

#include "clock.hpp"
#include "renderer.hpp"

namespace game {

// To spin on a CPU until a time, or to run a pass.
struct order {
  std::int64_t until_ns = 0;
  int cpu = 0;
  pass_load load;
};

// It forks, so make it before any thread or any use of a driver.
class neighbour {
 public:
  neighbour(const char* name, const std::function<void(const order&)>& obey) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0) pid_ = fork();
    if (pid_ < 0) throw std::system_error{errno, std::generic_category(), "start a neighbour"};
    socket_ = ends[pid_ == 0 ? 1 : 0];
    close(ends[pid_ == 0 ? 0 : 1]);
    if (pid_ == 0) serve(name, obey);
  }
  neighbour(const neighbour&) = delete;
  neighbour& operator=(const neighbour&) = delete;
  ~neighbour() {
    shutdown(socket_, SHUT_RDWR);
    waitpid(pid_, nullptr, 0);
    close(socket_);
  }

  void tell(const order& next) const {
    if (send(socket_, &next, sizeof next, MSG_NOSIGNAL) < 0) throw std::runtime_error{gone};
  }

  // Waits until it has obeyed its first order.
  void wait_until_ready() const {
    char word = 0;
    if (recv(socket_, &word, 1, 0) != 1) throw std::runtime_error{gone};
  }

 private:
  static constexpr const char* gone = "a neighbour process has ended";

  [[noreturn]] void serve(const char* name, const std::function<void(const order&)>& obey) const {
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      order next;
      for (bool first = true; recv(socket_, &next, sizeof next, 0) > 0; first = false) {
        obey(next);
        if (first) send(socket_, "", 1, MSG_NOSIGNAL);
      }
    } catch (const std::exception& error) {
      std::cerr << name << ": " << error.what() << '\n';
    }
    _exit(0);
  }

  int pid_ = -1, socket_ = -1;
};

inline void pin_to(int cpu) {
  cpu_set_t one{};
  CPU_SET(static_cast<std::size_t>(cpu), &one);
  sched_setaffinity(0, sizeof one, &one);
}

inline neighbour cpu_neighbour() {
  return {"cpu-neighbour", [](const order& next) {
            pin_to(next.cpu);
            while (now_ns() < next.until_ns) {
            }
          }};
}

// It opens the GPU at its first order.
inline neighbour gpu_neighbour() {
  std::unique_ptr<renderer> gpu;  // Only the child uses it, which never leaves this call.
  return {"gpu-neighbour", [&gpu](const order& next) {
            if (!gpu) gpu = make_renderer({}, 0);
            gpu->run_alone(0, next.load);
          }};
}

}  // namespace game
