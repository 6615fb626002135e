// An app for `gputap record` that needs no display, and does what its words say, in order.
//
//   frames N MS   N frames, each of which sleeps that long.
//   burst N       A frame with N empty scopes in a scope `load`, which then sleeps for 100 ms.
//   close         Closes every descriptor but the standard three, and opens `own` on many.
//   freeze        Begins a frame, sleeps for over a second, and sends its process group SIGINT.
//   interrupt     Sends its process group SIGINT, as Ctrl-C does.
//   _exit, abort  End as they say, inside a scope `last`.
//   pthread_exit  Ends its only thread.
//   exec          Runs itself again, with the words that follow.
//   start TEXT    Starts a shell with that command, as a launcher does, and goes on.
#include <gputap/scope.hpp>

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdlib>
#include <string_view>

namespace {

void sleep_ms(long ms) { usleep(static_cast<useconds_t>(ms * 1000)); }

void burst(long scopes) {
  GPUTAP_FRAME();
  GPUTAP_SCOPE("load");
  for (long i = 0; i < scopes; ++i) {
    GPUTAP_SCOPE("item");
  }
  sleep_ms(100);
}

void interrupt() {
  kill(0, SIGINT);
  for (;;) pause();
}

void start_shell(const char* command) {
  if (fork() != 0) return;
  execl("/bin/sh", "sh", "-c", command, static_cast<char*>(nullptr));
  _exit(127);
}

}  // namespace

int main(int /*count*/, char** words) {
  char* const program = *words++;
  const auto number = [&] { return std::strtol(*words++, nullptr, 10); };
  while (*words != nullptr) {
    const std::string_view word = *words++;
    if (word == "frames") {
      const long count = number();
      const long ms = number();
      for (long i = 0; i < count; ++i) {
        GPUTAP_FRAME();
        sleep_ms(ms);
      }
    } else if (word == "burst") {
      burst(number());
    } else if (word == "close") {
      close_range(3, UINT_MAX, 0);
      for (int i = 0; i < 200; ++i) open("own", O_WRONLY | O_CREAT | O_APPEND, 0600);
    } else if (word == "freeze") {
      GPUTAP_FRAME();
      GPUTAP_SCOPE("stuck");
      sleep_ms(1100);
      interrupt();
    } else if (word == "interrupt") {
      interrupt();
    } else if (word == "pthread_exit") {
      pthread_exit(nullptr);
    } else if (word == "start") {
      start_shell(*words++);
    } else if (word == "exec") {
      *--words = program;
      execvp(program, words);
    } else {
      GPUTAP_SCOPE("last");
      if (word == "abort") std::abort();
      _exit(word == "_exit" ? 0 : 1);
    }
  }
}
