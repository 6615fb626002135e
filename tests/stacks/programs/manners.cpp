// Modes that would notice a sampler with bad manners, or that do to their process what it must
// survive.
#include "awkward.hpp"

#include <support/sandbox.hpp>

#include <dirent.h>
#include <dlfcn.h>
#include <poll.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <thread>

PLANTED void in_waits(int events, int pipe_end, sem_t& semaphore) {
  using namespace gputap::test;
  static const std::array<char, 1 << 20> block{};
  const timespec moment{0, 200'000};
  timeval select_moment{0, 200};
  epoll_event event{};
  const std::uint64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + 1'000'000;
  // Most of this is spent in the kernel, so that is where the timers expire.
  while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) expect(poll(nullptr, 0, 0) == 0, "poll ends");
  spin(1);
  expect(poll(nullptr, 0, 1) == 0, "poll times out");
  expect(epoll_wait(events, &event, 1, 1) == 0, "epoll_wait times out");
  expect(nanosleep(&moment, nullptr) == 0, "nanosleep is not cut short");
  expect(select(0, nullptr, nullptr, nullptr, &select_moment) == 0, "select times out");
  expect(write(pipe_end, block.data(), block.size()) == std::ssize(block), "a write is whole");
  expect(sem_wait(&semaphore) == 0, "sem_wait is not interrupted");
}

namespace gputap::test {
namespace {

void expect_success_of(pid_t child) {
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0, "its child succeeds");
}

MODE("waits") {
  std::array<int, 2> ends{};
  sem_t semaphore{};
  expect(pipe(ends.data()) == 0 && sem_init(&semaphore, 0, 0) == 0, "it gets a pipe");
  std::thread reader{[&] {
    static std::array<char, 1 << 20> block;
    for (ssize_t total = 0, got = 0; (got = read(ends[0], block.data(), block.size())) != 0;) {
      expect(got > 0, "a read is not interrupted");
      total += got;
      for (; total >= std::ssize(block); total -= std::ssize(block)) sem_post(&semaphore);
    }
  }};
  const int events = epoll_create1(0);
  hitch("waits", [&] {
    for (int i = 0; i < 100; ++i) in_waits(events, ends[1], semaphore);
  });
  close(ends[1]);
  reader.join();
}

std::atomic<int> signals_handled{0};

void count_signals(int number, int flags) {
  struct sigaction action{};
  action.sa_handler = [](int /*number*/) {
    spin(1);
    ++signals_handled;
  };
  action.sa_flags = flags;
  sigaction(number, &action, nullptr);
}

// All that an app can learn about its signals.
std::vector<std::uintptr_t> signal_state() {
  std::vector<std::uintptr_t> state;
  sigset_t blocked{};
  sigset_t pending{};
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  sigpending(&pending);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0) continue;
    state.insert(state.end(), {reinterpret_cast<std::uintptr_t>(action.sa_handler),
                               static_cast<std::uintptr_t>(action.sa_flags),
                               static_cast<std::uintptr_t>(sigismember(&blocked, number)),
                               static_cast<std::uintptr_t>(sigismember(&pending, number))});
  }
  return state;
}

// The driver sets handlers of its own, so the test compares this between two runs.
MODE("list-signals") {
  hitch("spin", in_spin);
  std::ofstream out{argument()};
  for (const std::uintptr_t value : signal_state()) out << (value > UINT32_MAX ? 2 : value) << ' ';
}

MODE("signals") {
  constexpr int count = 100;
  const auto send = [] {
    signals_handled = 0;
    std::thread sender{[target = pthread_self()] {
      for (int i = 0; i < count; ++i) pthread_sigqueue(target, SIGRTMIN, {});
    }};
    in_spin();
    sender.join();
    sched_yield();
    expect(signals_handled == count, "every signal arrives");
  };
  count_signals(SIGRTMIN, 0);
  hitch("signals", send);
  count_signals(SIGRTMIN, SA_ONSTACK);
  hitch("on-no-stack", send);

  static std::array<char, 32 << 10> memory;
  const stack_t own{memory.data(), 0, memory.size()};
  expect(sigaltstack(&own, nullptr) == 0, "it can set a signal stack");
  hitch("on-own-stack", send);
  stack_t now{};
  expect(sigaltstack(nullptr, &now) == 0 && now.ss_sp == own.ss_sp, "its signal stack stays");
}

// Of the size that SIGSTKSZ long had, with a guard below.
MODE("small-stack") {
  constexpr std::size_t size = 8192;
  auto* const memory =
      static_cast<char*>(mmap(nullptr, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const stack_t own{memory + size, 0, size};
  expect(mprotect(own.ss_sp, size, PROT_READ | PROT_WRITE) == 0 && sigaltstack(&own, nullptr) == 0,
         "it can set a signal stack");
  hitch("small-stack", in_spin);
}

MODE("reset") {
  draw_frames(1);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  hitch("reset", in_spin);
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const std::vector<std::uintptr_t> state = signal_state();
  hitch("blocked", in_spin);
  expect(signal_state() == state, "its signals are as it left them");
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// Each call has glibc signal every thread, and wait for them all.
MODE("ids") {
  hitch("ids", [] {
    std::atomic<bool> is_over{false};
    std::thread worker{[&] {
      in_spin();
      is_over = true;
    }};
    for (; !is_over; spin(1))
      expect(setgid(getgid()) == 0 && setuid(getuid()) == 0, "it can set its ids");
    worker.join();
  });
}

MODE("cancel") {
  hitch("cancel", [] {
    pthread_t thread{};
    const auto run = [](void* /*unused*/) -> void* {
      in_spin();
      pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
      for (;;) keep(nullptr);
    };
    pthread_create(&thread, nullptr, run, nullptr);
    spin(2 * hitch_ms);
    pthread_cancel(thread);
    void* result = nullptr;
    expect(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED, "it is cancelled");
  });
}

MODE("children") {
  hitch("children", [] {
    for (int i = 0; i < 20; ++i) {
      spin(3);
      std::array<char, 5> name{"true"};
      const std::array<char*, 2> words{name.data()};
      pid_t child = fork();
      if (child == 0) {
        spin(5);
        if (i % 2 == 0) execvp(words[0], words.data());
        _exit(0);
      }
      expect_success_of(child);
      expect(posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ) == 0,
             "it can spawn");
      expect_success_of(child);
    }
  });
}

// Mesa's threads are not inherited, so this needs LP_NUM_THREADS=0.
MODE("fork") {
  draw_frames(1);
  const pid_t child = fork();
  if (child != 0) return expect_success_of(child);
  forget_window();
  hitch("child", in_spin);
  std::exit(0);
}

MODE("exec") {
  hitch("before-exec", in_spin);
  execl("/proc/self/exe", "awkward", argument(), nullptr);
  expect(false, "exec succeeds");
}

// Nor do they end, so this needs the same, and no shader cache.
MODE("pthread-exit") {
  std::thread{[first = pthread_self()] {
    pthread_join(first, nullptr);
    hitch("orphan", in_spin);
    hitch("orphan-asleep", [] { nap(2 * hitch_ms); });
  }}.detach();
  pthread_exit(nullptr);
}

// It can draw no more after this.
MODE("close-all") {
  draw_frames(10);
  closefrom(STDERR_FILENO + 1);
  mark("closed", in_spin);
  _exit(0);
}

// More threads than CPUs, so that the sampler wants to know who has those.
MODE("seccomp") {
  hitch("starved", [] {
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    sched_setaffinity(0, sizeof one, &one);
    std::array<std::thread, 3> rivals;
    for (std::thread& rival : rivals) rival = std::thread{[] { spin(60); }};
    spin(40);
    expect(forbid_opening(/*on_all_threads=*/true), "it can install a filter");
    for (std::thread& rival : rivals) rival.join();
  });
  hitch("sandboxed", in_spin);
}

MODE("private") { prctl(PR_SET_DUMPABLE, 0); }

// Writes the names of its threads, whose handler the kernel has for signal 33, and its signal
// stack.
MODE("inspect") {
  hitch("spin", in_spin);
  std::ofstream out{argument()};
  DIR* const tasks = opendir("/proc/self/task");
  expect(tasks != nullptr, "it can list its threads");
  while (const dirent* const task = readdir(tasks)) {
    std::ifstream name{std::string{"/proc/self/task/"} + task->d_name + "/comm"};
    if (task->d_name[0] != '.') out << name.rdbuf();
  }
  closedir(tasks);
  std::array<void*, 4> action{};
  Dl_info owner{};
  syscall(SYS_rt_sigaction, 33, nullptr, action.data(), 8);
  if (dladdr(action[0], &owner) != 0) out << "handler in " << owner.dli_fname << '\n';
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  out << "signal stack of " << stack.ss_size << '\n';
}

}  // namespace
}  // namespace gputap::test
