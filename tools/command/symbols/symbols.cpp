// This uses libdw without libdwfl, which maps its files, so that one that shrinks is a crash, and
// which opens files and asks servers by itself.
#include "symbols.hpp"

#include "debug_files.hpp"
#include "dwarf_places.hpp"
#include "function_names.hpp"
#include "open_dwarf.hpp"
#include "symbol_tables.hpp"

#include <elfutils/libdwelf.h>

#include <filesystem>

namespace gputap::command {
namespace {

constexpr std::size_t longest_function_name = 256;
constexpr std::size_t longest_file_name = 1024;

// dwz moves what several debug files share into one more. libdw would take any file of its name.
std::vector<described_place> describe_with_shared_part(std::span<const std::uint64_t> addresses,
                                                       const module_file& file, Dwarf* dwarf,
                                                       const symbol_search& search) {
  std::error_code failure;
  const auto folder = std::filesystem::canonical(file.path(), failure).parent_path();
  const char* name = nullptr;
  const void* id = nullptr;
  const ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id);
  if (id_size == 0) return describe_places(addresses, dwarf, folder);
  if (id_size < 0) return {};
  std::vector<described_place> places;
  find_debug_files(hexadecimal(id, static_cast<std::size_t>(id_size)), {folder / name}, search,
                   [&](const module_file& shared_file) {
                     const open_dwarf shared{shared_file};
                     if (shared.dwarf() == nullptr || !shared_file.is_unchanged()) return false;
                     dwarf_setalt(dwarf, shared.dwarf());
                     places = describe_places(addresses, dwarf, folder);
                     return true;
                   });
  return places;
}

// Keeps both ends, and cuts no character of UTF-8 in two.
std::string shortened(std::string text, std::size_t most) {
  if (text.size() <= most) return text;
  const auto is_inside = [&](std::size_t at) { return (text[at] & 0xc0) == 0x80; };
  std::size_t begin = most / 2 - 3;
  std::size_t end = text.size() - most / 2;
  while (begin > 0 && is_inside(begin)) --begin;
  while (end < text.size() && is_inside(end)) ++end;
  return text.replace(begin, end - begin, "...");
}

// What a module's files have said so far about some addresses.
class findings {
 public:
  explicit findings(std::span<detail::code_place* const> places) {
    for (const detail::code_place* const place : places) addresses_.push_back(place->address);
    std::ranges::sort(addresses_);
    addresses_.erase(std::unique(addresses_.begin(), addresses_.end()), addresses_.end());
    symbols_.resize(addresses_.size());
    described_.resize(addresses_.size());
  }

  // True if the file has debug information for any of the addresses.
  bool read(const module_file& file, const symbol_search& search, bool wants_lines) {
    std::optional<open_dwarf> opened;
    if (wants_lines) opened.emplace(file);
    const auto symbols = symbols_at(addresses_, opened ? opened->elf() : file.elf());
    std::vector<described_place> described;
    if (opened && opened->dwarf() != nullptr)
      described = describe_with_shared_part(addresses_, file, opened->dwarf(), search);
    if (!file.is_unchanged()) return false;
    for (std::size_t at = 0; at < symbols.size(); ++at)
      symbols_[at].insert(symbols_[at].end(), symbols[at].begin(), symbols[at].end());
    if (std::ranges::all_of(described, [](const auto& one) { return one.locations.empty(); }))
      return false;
    described_ = std::move(described);
    return true;
  }

  std::vector<detail::source_location> locations_at(std::uint64_t address) const {
    const auto at = static_cast<std::size_t>(std::ranges::lower_bound(addresses_, address) -
                                             addresses_.begin());
    std::vector<detail::source_location> locations = described_[at].locations;
    if (locations.empty()) locations.emplace_back();
    // A symbol has the public name, and is qualified even where debug information is brief. But
    // it is no use in a mangling that cannot be read.
    std::string& outermost = locations.back().function;
    const std::string_view symbol = best_name(symbols_[at], described_[at].symbol);
    if (std::optional<std::string> name = demangled_name(symbol)) {
      outermost = *std::move(name);
    } else if (outermost.empty() || (!symbol.empty() && !symbol.starts_with("_Z") &&
                                     outermost.find("::") == std::string::npos)) {
      outermost = symbol;
    }
    if (outermost.empty()) return {};
    std::erase_if(locations, [](const auto& one) { return one.function.empty(); });
    for (detail::source_location& one : locations) {
      one.function = shortened(std::move(one.function), longest_function_name);
      one.file = shortened(without_home(one.file), longest_file_name);
    }
    return locations;
  }

 private:
  std::vector<std::uint64_t> addresses_;  // Rising. The others go by position in it.
  std::vector<std::vector<function_symbol>> symbols_;
  std::vector<described_place> described_;
};

}  // namespace

void name_places(const detail::code_module& module, const module_file* file,
                 std::span<detail::code_place* const> places, const symbol_search& search) {
  if (places.empty()) return;
  findings found{places};
  const bool wants_lines =
      search.wants_system_lines || module.owner != detail::module_owner::system;
  const auto read = [&](const module_file& one) { return found.read(one, search, wants_lines); };
  if (file != nullptr && (!file->is_unchanged() || build_id_of(file->elf()) != module.build_id))
    file = nullptr;
  if (file == nullptr) {
    find_debug_files(module.build_id, {}, search, read);
  } else if (!found.read(*file, search, /*wants_lines=*/true)) {
    find_debug_files(module.build_id, linked_debug_paths(*file, search), search, read);
  }
  for (detail::code_place* const place : places) {
    std::vector<detail::source_location> locations = found.locations_at(place->address);
    if (!locations.empty()) place->locations = std::move(locations);
  }
}

}  // namespace gputap::command
