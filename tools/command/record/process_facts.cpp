#include "process_facts.hpp"

#include "../symbols/module_file.hpp"

#include <gelf.h>
#include <unistd.h>

namespace gputap::command {
namespace {

std::filesystem::path target_of_link(const std::filesystem::path& link) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored);
}

// `name` is the file's own, where `path` may be a link to it.
void add_facts_of_file(const std::string& path, std::string_view name, process_facts& facts) {
  const std::unique_ptr<module_file> file = module_file::open_any(path);
  if (file == nullptr) return;
  facts.is_32_bit = sizeof(void*) == 8 && gelf_getclass(file->elf()) == ELFCLASS32;
  facts.is_static = !name.starts_with("ld-");  // The dynamic loader can be run as a program.
  GElf_Phdr header{};
  for (int i = 0; gelf_getphdr(file->elf(), i, &header) != nullptr; ++i) {
    if (header.p_type == PT_INTERP) facts.is_static = false;
  }
}

void add_privileges(std::string_view status, bool may_read_memory, process_facts& facts) {
  while (!status.empty()) {
    std::string_view values = detail::take_until(status, '\n');
    const std::string_view key = detail::take_until(values, '\t');
    const std::string_view first = detail::take_until(values, '\t');
    if (key == "Uid:" || key == "Gid:")
      facts.is_privileged |= first != detail::take_until(values, '\t');
    if (may_read_memory) continue;
    if (key == "Uid:") facts.is_other_users = first != std::to_string(::getuid());
    if (key == "CapPrm:" && !facts.is_other_users && ::getuid() != 0)
      facts.is_privileged |= first.find_first_not_of('0') != std::string_view::npos;
  }
}

void add_libraries(std::string_view maps, process_facts& facts) {
  while (!maps.empty()) {
    const std::string_view line = detail::take_until(maps, '\n');
    const std::string_view name = line.substr(line.rfind('/') + 1);
    const auto is = [&](auto... starts) { return (name.starts_with(starts) || ...); };
    facts.has_glibc |= is("libc.so", "libc-2.");
    facts.has_musl |= is("ld-musl-");
    facts.has_gl |= is("libGL.so", "libGLX.so", "libEGL.so", "libGLESv", "libOpenGL.so");
    facts.has_vulkan |= is("libvulkan.so");
    facts.has_layer |= is("libgputap_vulkan.so");
    if (is("libgputap_preload.so")) facts.preload = line.substr(line.find('/'));
  }
}

}  // namespace

std::optional<std::string_view> process_facts::variable(std::string_view wanted) const {
  for (std::string_view rest = environment; !rest.empty();) {
    std::string_view entry = detail::take_until(rest, '\0');
    if (detail::take_until(entry, '=') == wanted) return entry;
  }
  return std::nullopt;
}

std::optional<process_facts> facts_of_process(int pid) {
  constexpr std::size_t largest_file = 16 << 20;
  const std::filesystem::path folder = "/proc/" + std::to_string(pid);
  const auto read = [&](const char* file, std::string& text) {
    return detail::read_file(linux_kernel{}, folder / file, text, largest_file);
  };
  const std::filesystem::path program = target_of_link(folder / "exe");
  std::string status;
  std::string maps;
  std::string arguments;
  if (read("status", status) < 0) return std::nullopt;
  read("cmdline", arguments);
  process_facts facts{std::filesystem::path{arguments.c_str()}.filename(), folder / "root"};
  if (facts.name.empty())
    facts.name = detail::read_attribute(linux_kernel{}, folder / "comm").value_or("");
  add_privileges(status, read("maps", maps) != -EACCES, facts);
  add_libraries(maps, facts);
  read("environ", facts.environment);
  add_facts_of_file(folder / "exe", program.filename().native(), facts);
  facts.is_in_container = target_of_link(folder / "ns/mnt") != target_of_link("/proc/self/ns/mnt");
  if (program != target_of_link(folder / "exe")) return std::nullopt;
  return facts;
}

void add_facts_of_program(const std::string& program, process_facts& facts) {
  std::filesystem::path found = program;
  const char* const path = std::getenv("PATH");
  std::string_view folders = path == nullptr ? "/bin:/usr/bin" : path;
  while (program.find('/') == std::string::npos && !folders.empty()) {
    found = std::filesystem::path{detail::take_until(folders, ':')} / program;
    if (::access(found.c_str(), X_OK) == 0) break;
  }
  add_facts_of_file(found, found.filename().native(), facts);
}

}  // namespace gputap::command
