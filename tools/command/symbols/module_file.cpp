#include "module_file.hpp"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <link.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <filesystem>

namespace gputap::command {
namespace {

// Its section headers come last.
int copy_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* const image = reinterpret_cast<const ElfW(Ehdr)*>(::getauxval(AT_SYSINFO_EHDR));
  const int fd = image == nullptr ? -1 : ::memfd_create("vdso", MFD_CLOEXEC);
  if (fd >= 0) {
    std::ignore =
        ::write(fd, image, image->e_shoff + std::size_t{image->e_shnum} * image->e_shentsize);
  }
  return fd;
}

// As HOME gives it, as it really is, and as the user's account does. None ends in a slash.
const std::vector<std::string>& home_folders() {
  static const std::vector<std::string> folders = [] {
    std::vector<std::string> found;
    const passwd* const user = ::getpwuid(::getuid());
    for (const char* const given :
         {std::getenv("HOME"), user == nullptr ? nullptr : user->pw_dir}) {
      if (given == nullptr || given[0] != '/') continue;
      std::error_code failure;
      for (std::string name :
           {std::string{given}, std::filesystem::canonical(given, failure).native()}) {
        name.erase(name.find_last_not_of('/') + 1);
        if (!name.empty()) found.push_back(std::move(name));
      }
    }
    return found;
  }();
  return folders;
}

}  // namespace

module_file::module_file(std::string path, int fd) : path_{std::move(path)}, fd_{{}, fd} {
  elf_version(EV_CURRENT);
  if (fd >= 0 && ::fstat64(fd, &status_) == 0 && S_ISREG(status_.st_mode))
    elf_ = elf_begin(fd, ELF_C_READ, nullptr);
}

std::unique_ptr<module_file> module_file::open(const std::string& path, std::string_view build_id) {
  std::unique_ptr<module_file> file = open_any(path);
  if (file == nullptr || build_id_of(file->elf_) != build_id) return nullptr;
  return file;
}

std::unique_ptr<module_file> module_file::open_any(const std::string& path) {
  // Merely to open a device or a pipe may have an effect.
  std::error_code failure;
  if (path != vdso_path && !std::filesystem::is_regular_file(path, failure)) return nullptr;
  const int fd =
      path == vdso_path ? copy_vdso() : linux_kernel::open(path.c_str(), O_RDONLY | O_NONBLOCK);
  std::unique_ptr<module_file> file{new module_file{path, fd}};
  if (elf_kind(file->elf_) != ELF_K_ELF) return nullptr;
  return file;
}

std::uint64_t module_file::changed_unix_ns() const {
  return static_cast<std::uint64_t>(status_.st_ctim.tv_sec) * detail::ns_per_second +
         static_cast<std::uint64_t>(status_.st_ctim.tv_nsec);
}

bool module_file::is_unchanged() const {
  struct stat64 now{};
  return ::fstat64(fd(), &now) == 0 && now.st_size == status_.st_size &&
         now.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
}

std::string hexadecimal(const void* bytes, std::size_t size) {
  const std::span all{static_cast<const unsigned char*>(bytes), size};
  return fmt::format("{:02x}", fmt::join(all, ""));
}

std::string build_id_of(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t size = std::max<ssize_t>(dwelf_elf_gnu_build_id(elf, &bytes), 0);
  return hexadecimal(bytes, static_cast<std::size_t>(size));
}

std::string without_home(std::string_view path) {
  for (const std::string& home : home_folders()) {
    if (path == home || path.starts_with(home + "/"))
      return detail::concat("~", path.substr(home.size()));
  }
  return std::string{path};
}

std::string with_home(std::string_view path) {
  if (!path.starts_with("~/") || home_folders().empty()) return std::string{path};
  return detail::concat(home_folders().front(), path.substr(1));
}

}  // namespace gputap::command
