// The ELF file of a module that a process had loaded.
#pragma once

#include <gputap/os/files.hpp>
#include <gputap/os/linux_kernel.hpp>

#include <libelf.h>
#include <sys/stat.h>

#include <memory>

namespace gputap::command {

// How the kernel's own module is named. It has no file, but is the same in every process.
inline constexpr std::string_view vdso_path = "[vdso]";

// It stays open, so a file that is replaced or removed afterwards still reads as it did.
class module_file {
 public:
  // Null unless it is an ELF file with that build id, which is in hexadecimal and may be empty.
  static std::unique_ptr<module_file> open(const std::string& path, std::string_view build_id);
  static std::unique_ptr<module_file> open_any(const std::string& path);  // Whatever its build id.

  module_file(const module_file&) = delete;
  module_file& operator=(const module_file&) = delete;
  ~module_file() { elf_end(elf_); }

  const std::string& path() const { return path_; }
  int fd() const { return fd_.get(); }
  Elf* elf() const { return elf_; }  // It reads on demand, and maps nothing.

  std::uint64_t changed_unix_ns() const;
  bool is_unchanged() const;  // False once it has been written to in place.

 private:
  module_file(std::string path, int fd);

  std::string path_;
  detail::descriptor<linux_kernel> fd_;
  struct stat64 status_{};
  Elf* elf_ = nullptr;
};

std::string hexadecimal(const void* bytes, std::size_t size);
std::string build_id_of(Elf* elf);  // In hexadecimal. Empty if it has none.

// The path with "~" for the home folder, as captures store it, and the other way round.
std::string without_home(std::string_view path);
std::string with_home(std::string_view path);

}  // namespace gputap::command
