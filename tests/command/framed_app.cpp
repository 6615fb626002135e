// An app for `gputap record` that needs no display.
//
//   framed-app N             Marks N frames.
//   framed-app N wait        Then prints its parent's pid, and waits for the end of its input.
//   framed-app exec WORD...  Runs a command with every signal at its default action. `env` cannot
//                            do that for the two that the C library reserves.
#include <gputap/scope.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

int main(int argc, char** argv) {
  if (argc < 2) return 1;
  if (std::string_view{argv[1]} == "exec") {
    const std::array<std::uint64_t, 5> by_default{};
    for (int number = 1; number < NSIG; ++number) {
      syscall(SYS_rt_sigaction, number, by_default.data(), nullptr, std::size_t{NSIG / 8});
    }
    execvp(argv[2], argv + 2);
    return 1;
  }
  for (long left = std::strtol(argv[1], nullptr, 10); left > 0; --left) {
    GPUTAP_FRAME();
  }
  if (argc == 2) return 0;
  std::printf("%d\n", getppid());
  std::fflush(stdout);
  while (std::getchar() != EOF) continue;
}
