#include "debug_files.hpp"

#include "downloads.hpp"

#include <gputap/capture/chunk_reader.hpp>

#include <elfutils/libdwelf.h>
#include <boost/crc.hpp>

#include <filesystem>

namespace gputap::command {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view system_debug_folder = "/usr/lib/debug";

bool has_checksum(const std::string& path, std::uint32_t checksum) {
  const std::unique_ptr<module_file> file = module_file::open(path, "");
  if (file == nullptr) return false;
  boost::crc_32_type sum;
  std::vector<char> block(std::size_t{1} << 16);
  long got = 0;
  for (std::uint64_t at = 0;
       (got = detail::read_fully(file->fd(), at, block.data(), block.size())) > 0;
       at += static_cast<std::uint64_t>(got)) {
    sum.process_bytes(block.data(), static_cast<std::size_t>(got));
  }
  return sum.checksum() == checksum;
}

// Links to folders are not followed, since they may lead in a circle.
void list_elf_files(const fs::path& folder, std::multimap<std::string, std::string>& files) {
  std::error_code failure;
  for (fs::directory_iterator entry{folder, failure}; entry != fs::directory_iterator{};
       entry.increment(failure)) {
    if (entry->is_directory(failure) && !entry->is_symlink(failure)) {
      list_elf_files(entry->path(), files);
    } else if (const std::unique_ptr<module_file> file = module_file::open_any(entry->path())) {
      files.emplace(build_id_of(file->elf()), file->path());
    }
  }
}

}  // namespace

bool find_debug_files(const std::string& build_id, const std::vector<std::string>& paths,
                      const symbol_search& search, const debug_file_user& use) {
  std::vector<std::string> tried;
  const auto is_enough = [&](const std::string& path) {
    if (std::ranges::count(tried, path) != 0) return false;
    tried.push_back(path);
    const std::unique_ptr<module_file> file = module_file::open(path, build_id);
    return file != nullptr && use(*file);
  };
  if (std::ranges::any_of(paths, is_enough)) return true;
  // A capture may hold any text in its place.
  if (build_id.size() < 4 || build_id.find_first_not_of("0123456789abcdef") != std::string::npos)
    return false;

  const std::string by_id =
      detail::concat("/.build-id/", build_id.substr(0, 2), "/", build_id.substr(2), ".debug");
  if (is_enough(detail::concat(system_debug_folder, by_id))) return true;
  for (const std::string& folder : search.folders) {
    if (is_enough(folder + by_id)) return true;
  }
  if (!search.files) {
    search.files.emplace();
    for (const std::string& folder : search.folders) list_elf_files(folder, *search.files);
  }
  for (auto [one, end] = search.files->equal_range(build_id); one != end; ++one) {
    if (is_enough(one->second)) return true;
  }
  return search.may_download && (is_enough(download(build_id, served_file::debug_file)) ||
                                 is_enough(download(build_id, served_file::executable)));
}

std::vector<std::string> linked_debug_paths(const module_file& file, const symbol_search& search) {
  GElf_Word checksum = 0;
  const char* const name = dwelf_elf_gnu_debuglink(file.elf(), &checksum);
  if (name == nullptr) return {};
  const fs::path beside = fs::path{file.path()}.parent_path();
  std::vector<std::string> paths{beside / name, beside / ".debug" / name,
                                 system_debug_folder / beside.relative_path() / name};
  if (build_id_of(file.elf()).empty()) {
    for (const std::string& folder : search.folders) paths.push_back(fs::path{folder} / name);
    std::erase_if(paths, [&](const std::string& path) { return !has_checksum(path, checksum); });
  }
  return paths;
}

}  // namespace gputap::command
