// A refresh of the GPU's clients beside a full scan, on the real /proc with 300 more processes of
// 50 descriptors each.
#include <gputap/sources/drm_clients.hpp>

#include <sys/wait.h>

#include "harness.hpp"

namespace gputap::bench {
namespace {

// The children wait on a pipe, so they end with this object or this process.
class crowd {
 public:
  crowd() {
    std::array<int, 2> stay{};
    std::array<int, 2> ready{};
    if (pipe(stay.data()) != 0 || pipe(ready.data()) != 0) throw std::runtime_error{"no pipe"};
    for (int i = 0; i < 300; ++i) {
      const pid_t child = fork();
      if (child == 0) wait_with_descriptors(stay[0]);
      if (child > 0) children_.push_back(child);
    }
    close(stay[0]);
    close(ready[1]);
    char none = 0;
    const bool all_ready = read(ready[0], &none, 1) == 0;  // Each child closes its copy.
    close(ready[0]);
    release_ = stay[1];
    is_whole_ = all_ready && children_.size() == 300;
  }
  crowd(const crowd&) = delete;
  crowd& operator=(const crowd&) = delete;
  ~crowd() {
    close(release_);
    for (const pid_t child : children_) waitpid(child, nullptr, 0);
  }

  bool is_whole() const noexcept { return is_whole_; }

 private:
  [[noreturn]] static void wait_with_descriptors(int stay) {
    dup2(stay, 0);
    for (int fd = 1; fd < 50; ++fd) dup2(0, fd);
    closefrom(50);
    char none = 0;
    _exit(static_cast<int>(read(0, &none, 1)));
  }

  std::vector<pid_t> children_;
  int release_ = -1;
  bool is_whole_ = false;
};

// The real kernel, on which a second passes between refreshes, as in `top`.
struct ticking_kernel : linux_kernel {
  std::uint64_t* now;
  std::uint64_t now_ns() const noexcept { return *now; }
};

// Two whole rescan periods, so that the slices are paid for. The figure is how many times cheaper.
outcome refresh_against_full_scan() {
  constexpr int refreshes = 60;
  constexpr int scans = 5;
  const crowd others;
  if (!others.is_whole()) throw std::runtime_error{"could not start 300 processes"};
  std::uint64_t now_ns = 0;
  const ticking_kernel kernel{{}, &now_ns};
  const fdinfo_options everyone{.scope = client_scope::everyone};
  drm_clients clients{kernel, everyone};
  clients.refresh();
  const double refresh_ns = cpu_ns(CLOCK_THREAD_CPUTIME_ID,
                                   [&] {
                                     for (int i = 0; i < refreshes; ++i) {
                                       now_ns += detail::ns_per_second;
                                       clients.refresh();
                                     }
                                   }) /
                            refreshes;
  const double scan_ns = cpu_ns(CLOCK_THREAD_CPUTIME_ID,
                                [&] {
                                  for (int i = 0; i < scans; ++i)
                                    drm_clients{kernel, everyone}.refresh();
                                }) /
                         scans;
  return {refresh_ns, scan_ns / refresh_ns};
}

[[maybe_unused]] const bool client_benchmarks =
    add("clients/refresh", refresh_against_full_scan, 3);

}  // namespace
}  // namespace gputap::bench
