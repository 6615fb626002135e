// Gives this process, and all that it starts, no more rights than a user has on Debian.
#pragma once

#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace game::check {

// Makes perf_event_open give EACCES from now on, and says whether it does.
inline bool forbid_perf() {
  std::array<sock_filter, 4> steps{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_perf_event_open},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EACCES},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog filter{steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 &&
         syscall(SYS_perf_event_open, nullptr, 0, -1, -1, 0) == -1 && errno == EACCES;
}

// While it lives, a process of root's is the user nobody, if that user can run `program` and write
// in `home`. Root stays its saved user, which exec discards, so only this process can go back.
class ordinary_user {
 public:
  ordinary_user(const std::filesystem::path& program, const std::filesystem::path& home) {
    if (geteuid() != 0) return;
    const std::filesystem::path key = home / ".Xauthority";
    std::error_code no_key;
    std::filesystem::copy_file(display_key(), key, no_key);
    const std::vector<gid_t> groups = gpu_groups();
    if (chown(home.c_str(), nobody, nobody) != 0 ||
        (!no_key && chown(key.c_str(), nobody, nobody) != 0) ||
        setgroups(groups.size(), groups.data()) != 0 || setresgid(nobody, nobody, group_) != 0 ||
        setresuid(nobody, nobody, 0) != 0) {
      why_root_ = "this system does not let it become another user";
    } else if (access(program.c_str(), X_OK) != 0) {
      why_root_ = "no other user can run " + program.string();
    } else if (access(home.c_str(), W_OK) != 0) {
      why_root_ = "no other user can reach " + home.string();
    }
    has_changed_ = true;
    if (!why_root_.empty()) {
      go_back();
      return;
    }
    setenv("HOME", home.c_str(), 1);
    if (!no_key) setenv("XAUTHORITY", key.c_str(), 1);
    for (const char* name : {"XDG_CACHE_HOME", "XDG_RUNTIME_DIR"}) unsetenv(name);
  }
  ordinary_user(const ordinary_user&) = delete;
  ordinary_user& operator=(const ordinary_user&) = delete;
  ~ordinary_user() { go_back(); }

  // Empty unless the process is still root's.
  const std::string& why_root() const { return why_root_; }

 private:
  static constexpr unsigned nobody = 65534;

  static std::string display_key() {
    if (const char* path = std::getenv("XAUTHORITY")) return path;
    const char* home = std::getenv("HOME");
    return home != nullptr ? std::string{home} + "/.Xauthority" : "";
  }

  // A desktop's user can open the GPU.
  static std::vector<gid_t> gpu_groups() {
    std::vector<gid_t> groups;
    std::error_code none;
    for (const auto& entry : std::filesystem::directory_iterator{"/dev/dri", none}) {
      struct stat node{};
      if (stat(entry.path().c_str(), &node) == 0 && node.st_gid != 0) groups.push_back(node.st_gid);
    }
    return groups;
  }

  void go_back() {
    if (!has_changed_) return;
    has_changed_ = setresuid(0, 0, 0) != 0 || setresgid(group_, group_, group_) != 0;
  }

  gid_t group_ = getegid();
  bool has_changed_ = false;
  std::string why_root_;
};

}  // namespace game::check
