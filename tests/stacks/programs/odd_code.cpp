// Modes whose code or stacks are hard to unwind.
#include "awkward.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

using gputap::test::expect;
using gputap::test::hitch_ms;
using gputap::test::keep;
using gputap::test::nap;
using gputap::test::spin;
using bare_loop = void (*)(const std::atomic<int>* is_over);

PLANTED void in_caller(void (*callee)()) { callee(); }

PLANTED void in_sleep() {
  std::array<char, 300> variables;
  keep(&variables);
  nap(2 * hitch_ms);
}

// For code that can call nothing. Another thread tells it when it has run for long enough.
PLANTED void in_bare_caller(bare_loop loop) {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  const std::uint64_t end_ns = gputap::test::now_ns(clock) + hitch_ms * 1'000'000;
  std::atomic<int> is_over{0};
  std::thread referee{[&] {
    while (gputap::test::now_ns(clock) < end_ns) nap(10);
    is_over = 1;
  }};
  loop(&is_over);
  referee.join();
}

extern "C" void in_lost_stack(const std::atomic<int>* is_over);
asm(R"(.pushsection .text
       .type in_lost_stack, @function
     in_lost_stack:
       .cfi_startproc
       mov %rsp, %rax
       mov $0x1234, %rsp
     1:cmpl $0, (%rdi)
       je 1b
       mov %rax, %rsp
       ret
       .cfi_endproc
       .size in_lost_stack, . - in_lost_stack
       .popsection)");

PLANTED void in_fiber() { spin(); }
PLANTED void in_bystander() { spin(1); }

PLANTED void in_recursion(int depth) {  // NOLINT(misc-no-recursion)
  depth == 0 ? in_spin() : in_recursion(depth - 1);
}

PLANTED void in_huge_frame() {
  std::array<char, 100'000> variables;
  keep(&variables);
  in_spin();
}

// Its return address points into a function that never ran.
PLANTED void in_smashed() {
  auto* const returns_to = static_cast<char* volatile*>(__builtin_frame_address(0)) + 1;
  char* const right = *returns_to;
  *returns_to = reinterpret_cast<char*>(&in_bystander) + 2;
  spin();
  *returns_to = right;
}

PLANTED void in_secret() {
  std::array<char, 4096> variables{};
  for (std::size_t at = 0; at + 64 < variables.size(); at += 64)
    std::strncpy(&variables[at], std::getenv("SECRET"), 63);
  keep(&variables);
  spin();
  nap(hitch_ms);
}

PLANTED void in_fifo_read(int fifo) {
  char byte = 0;
  expect(read(fifo, &byte, 1) == 1, "a read is not cut short");
}

PLANTED void in_lock(std::mutex& mutex) { const std::lock_guard lock{mutex}; }

namespace gputap::test {
namespace {

// 1: cmpl $0, (%rdi); je 1b; ret
constexpr std::array<unsigned char, 6> loop_code{0x83, 0x3f, 0x00, 0x74, 0xfb, 0xc3};
constexpr std::size_t page = 4096;

void run_fiber() {
  constexpr std::size_t size = 4 * page;
  auto* const memory = static_cast<char*>(
      mmap(nullptr, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(memory + page, size, PROT_READ | PROT_WRITE);
  ucontext_t thread{};
  ucontext_t fiber{};
  getcontext(&fiber);
  fiber.uc_stack = {memory + page, 0, size};
  fiber.uc_link = &thread;
  makecontext(&fiber, in_fiber, 0);
  swapcontext(&thread, &fiber);
  munmap(memory, size + 2 * page);
}

void spin_on_thread(const pthread_attr_t& settings) {
  pthread_t thread{};
  const auto run = [](void* /*unused*/) -> void* { return in_caller(in_spin), nullptr; };
  expect(pthread_create(&thread, &settings, run, nullptr) == 0, "a thread starts");
  pthread_join(thread, nullptr);
}

MODE("calls") {
  hitch("running", [] { in_caller(in_spin); });
  hitch("asleep", [] { in_caller(in_sleep); });
}

MODE("sleep") {
  hitch("asleep", [] { in_caller(in_sleep); });
}

MODE("jit") {
  void* const code =
      mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(code, loop_code.data(), loop_code.size());
  mprotect(code, page, PROT_READ | PROT_EXEC);
  hitch("jit", [&] { in_bare_caller(reinterpret_cast<bare_loop>(code)); });
}

MODE("foreign") {
  const int file = open("game.exe", O_RDWR | O_CREAT, 0700);
  expect(write(file, "MZ", 2) == 2 && pwrite(file, loop_code.data(), loop_code.size(), 0x100) > 0,
         "it can write a file");
  auto* const code =
      static_cast<char*>(mmap(nullptr, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0));
  hitch("foreign", [&] { in_bare_caller(reinterpret_cast<bare_loop>(code + 0x100)); });
}

MODE("fibers") {
  hitch("fiber", run_fiber);
  hitch("worker's-fiber", [] { std::thread{run_fiber}.join(); });
}

MODE("huge") {
  hitch("recursion", [] { in_recursion(20'000); });
  hitch("huge-frame", [] { in_caller(in_huge_frame); });
}

MODE("corrupt") {
  hitch("smashed", [] { in_caller(in_smashed); });
  hitch("lost-stack", [] { in_bare_caller(in_lost_stack); });
}

// From glibc 2.42 on, no thread's guard shows in the memory map.
MODE("workers") {
  pthread_attr_t settings{};
  pthread_attr_init(&settings);
  hitch("worker", [&] { spin_on_thread(settings); });
  pthread_attr_setguardsize(&settings, 0);
  pthread_attr_setstacksize(&settings, 100 * page);
  hitch("unguarded", [&] { spin_on_thread(settings); });
  alignas(page) static std::array<char, 100 * page> stack;
  pthread_attr_setstack(&settings, stack.data(), stack.size());
  hitch("given-stack", [&] { spin_on_thread(settings); });
}

MODE("crowd") {
  draw_frames(1);
  std::mutex gate;
  std::vector<std::thread> threads(500);
  gate.lock();
  for (std::thread& one : threads) one = std::thread{[&] { const std::lock_guard pass{gate}; }};
  hitch("crowd", [] { in_caller(in_spin); });
  hitch("crowd's-worker", [] {
    std::thread{[] {
      for (int i = 0; i < 3; ++i) in_spin();
    }}.join();
  });
  gate.unlock();
  for (std::thread& one : threads) one.join();
}

MODE("secret") { hitch("secret", in_secret); }

MODE("fifo") {
  const int fifo = open(argument(), O_RDWR);
  hitch("fifo", [&] {
    std::thread writer{[&] {
      nap(2 * hitch_ms);
      expect(write(fifo, "!", 1) == 1, "it can write to the FIFO");
    }};
    in_fifo_read(fifo);
    writer.join();
  });
}

MODE("hang") {
  std::mutex mutex;
  std::atomic<bool> is_held{false};
  std::atomic<bool> is_wanted{false};
  std::thread holder{[&] {
    pthread_setname_np(pthread_self(), "holder");
    mutex.lock();
    is_held = true;
    while (!is_wanted) nap(10);
    for (int i = 0; i < 9; ++i) in_sleep();
    mutex.unlock();
  }};
  while (!is_held) nap(1);
  draw_frames(20);
  is_wanted = true;
  in_lock(mutex);
  holder.join();
}

MODE("crash") {
  draw_frames(20);
  in_caller([] {
    in_spin();
    __builtin_trap();
  });
}

}  // namespace
}  // namespace gputap::test
