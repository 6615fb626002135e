// What other threads held on their stacks at a fork looks leaked in the child, which lacks them. So
// LeakSanitizer passes over such a child, and checks every other process.
#include <pthread.h>
#include <sys/stat.h>

namespace {

bool forked_among_threads = false;
bool lacks_threads = false;

[[maybe_unused]] const int watches_forks = pthread_atfork(
    [] {
      struct stat tasks{};  // It has two links, and one for each thread.
      forked_among_threads = stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;
    },
    nullptr, [] { lacks_threads = lacks_threads || forked_among_threads; });

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's hook.
extern "C" int __lsan_is_turned_off() { return lacks_threads ? 1 : 0; }

// By default ThreadSanitizer ends such a child as soon as it starts a profiler's thread.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): likewise.
extern "C" const char* __tsan_default_options() { return "die_after_fork=0"; }
