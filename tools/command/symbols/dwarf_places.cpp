#include "dwarf_places.hpp"

#include "dwarf_names.hpp"
#include "open_dwarf.hpp"

#include <dwarf.h>

#include <map>
#include <ranges>

namespace gputap::command {
namespace {

constexpr int deepest_entry = 256;

void for_each_range(Dwarf_Die entry, const auto& use) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &begin, &end)) > 0;)
    use(begin, end);
}

void for_each_child(Dwarf_Die entry, const auto& use) {
  Dwarf_Die child;
  if (dwarf_child(&entry, &child) != 0) return;
  do use(child);
  while (dwarf_siblingof(&child, &child) == 0);
}

std::optional<Dwarf_Word> number_of(Dwarf_Die entry, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&entry, attribute, &value), &number) != 0) return std::nullopt;
  return number;
}

// With -gsplit-dwarf a unit keeps its lines, and leaves its functions to a .dwo file. libdw checks
// that file's id, but would wait for ever on a pipe.
Dwarf_Die with_functions(Dwarf_Die unit, const std::filesystem::path& folder) {
  std::string_view name = text_of(unit, DW_AT_dwo_name);
  if (name.empty()) name = text_of(unit, DW_AT_GNU_dwo_name);
  if (name.empty()) return unit;
  for (const auto& path : {folder / name, folder / text_of(unit, DW_AT_comp_dir) / name}) {
    std::error_code failure;
    if (std::filesystem::is_other(path, failure)) return unit;
  }
  Dwarf_Die split{};
  dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  return split.addr != nullptr && has_whole_strings(dwarf_cu_getdwarf(split.cu)) ? split : unit;
}

// Describes the addresses in one compilation unit.
class unit_search {
 public:
  unit_search(Dwarf_Die unit, const wanted_addresses& wanted) : unit_{unit}, wanted_{wanted} {}

  // Leaves alone what an earlier unit has described.
  void describe(const std::filesystem::path& folder, std::vector<described_place>& places) {
    for_each_range(unit_, [&](std::uint64_t begin, std::uint64_t end) {
      if (!wanted_.is_code(begin) && begin < end) discarded_end_ = std::max(discarded_end_, end);
      const position_range held = wanted_.within(begin, end);
      for (std::size_t at = held.begin; at < held.end; ++at) {
        if (places[at].locations.empty()) calls_.try_emplace(at);
      }
    });
    if (calls_.empty()) return;
    const Dwarf_Die top = with_functions(unit_, folder);
    // Types are most of a unit, and few functions are defined inside them.
    for (const bool is_thorough : {false, true}) {
      if (std::ranges::any_of(calls_, [](const auto& one) { return one.second.empty(); }))
        find_functions(top, is_thorough, 0);
    }
    for (const auto& [at, calls] : calls_) places[at] = place_of(wanted_[at], calls);
  }

 private:
  // Adds `entry` to the calls of the addresses that it holds, if `caller` is their last so far.
  bool add_call(Dwarf_Die entry, const void* caller) {
    bool holds_any = false;
    for_each_range(entry, [&](std::uint64_t begin, std::uint64_t end) {
      const position_range held = wanted_.within(begin, end);
      for (auto one = calls_.lower_bound(held.begin); one != calls_.end() && one->first < held.end;
           ++one) {
        std::vector<Dwarf_Die>& calls = one->second;
        if ((calls.empty() ? nullptr : calls.back().addr) != caller) continue;
        calls.push_back(entry);
        holds_any = true;
      }
    });
    return holds_any;
  }

  void find_functions(Dwarf_Die scope, bool is_thorough, int depth) {
    if (depth == deepest_entry) return;
    for_each_child(scope, [&](Dwarf_Die entry) {
      const int tag = dwarf_tag(&entry);
      if (tag == DW_TAG_subprogram && add_call(entry, nullptr))
        find_inlined(entry, entry.addr, depth + 1);
      if (is_thorough || tag == DW_TAG_namespace || tag == DW_TAG_module)
        find_functions(entry, is_thorough, depth + 1);
    });
  }

  void find_inlined(Dwarf_Die scope, const void* caller, int depth) {
    if (depth == deepest_entry) return;
    for_each_child(scope, [&](Dwarf_Die entry) {
      const int tag = dwarf_tag(&entry);
      if (tag == DW_TAG_inlined_subroutine && add_call(entry, caller))
        find_inlined(entry, entry.addr, depth + 1);
      if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
        find_inlined(entry, caller, depth + 1);
    });
  }

  // The line table gives the innermost line, and each inlined call the line in its caller.
  described_place place_of(std::uint64_t address, const std::vector<Dwarf_Die>& calls) {
    described_place place;
    detail::source_location next = line_at(address);
    for (const Dwarf_Die& call : calls | std::views::reverse) {
      next.function = names_.name_of(call);
      place.locations.push_back(std::exchange(next, line_of_call(call)));
    }
    if (!calls.empty()) {
      place.symbol = symbol_of(calls.front());
    } else if (next.line != 0 && dwarf_srclang(&unit_) == DW_LANG_Mips_Assembler) {
      // In any other language the line might be that of some function that was inlined.
      place.locations.push_back(next);
    }
    return place;
  }

  // libdw sorts a unit's lines by address, which mixes those of discarded code with the others.
  detail::source_location line_at(std::uint64_t address) {
    Dwarf_Line* const row = address < discarded_end_ ? nullptr : dwarf_getsrc_die(&unit_, address);
    int line = 0;
    if (dwarf_lineno(row, &line) != 0) return {};
    return location(dwarf_linesrc(row, nullptr, nullptr), static_cast<Dwarf_Word>(line));
  }

  detail::source_location line_of_call(Dwarf_Die call) {
    const std::optional<Dwarf_Word> file = number_of(call, DW_AT_call_file);
    Dwarf_Files* files = nullptr;
    if (!file || dwarf_getsrcfiles(&unit_, &files, nullptr) != 0) return {};
    return location(dwarf_filesrc(files, *file, nullptr, nullptr),
                    number_of(call, DW_AT_call_line).value_or(0));
  }

  // Line 0 marks code that belongs to no one line. A folder that is itself relative, as in a
  // reproducible build, may be in the file's name already.
  detail::source_location location(const char* file, Dwarf_Word line) const {
    if (file == nullptr || line == 0) return {};
    const std::filesystem::path folder = text_of(unit_, DW_AT_comp_dir);
    const std::filesystem::path path = folder.is_absolute() ? folder / file : file;
    return {.file = path.lexically_normal(), .line = static_cast<std::uint32_t>(line)};
  }

  Dwarf_Die unit_;
  const wanted_addresses& wanted_;
  dwarf_names names_;
  std::uint64_t discarded_end_ = 0;
  // By an address's position: its function, and then each call that is inlined in the one before.
  std::map<std::size_t, std::vector<Dwarf_Die>> calls_;
};

}  // namespace

// Clang writes no table of the units' addresses, so each unit is asked for its own.
std::vector<described_place> describe_places(std::span<const std::uint64_t> addresses, Dwarf* dwarf,
                                             const std::filesystem::path& folder) {
  const wanted_addresses wanted{addresses, dwarf_getelf(dwarf)};
  std::vector<described_place> places(addresses.size());
  std::uint8_t type = 0;
  Dwarf_Die unit;
  for (Dwarf_CU* at = nullptr;
       dwarf_get_units(dwarf, at, &at, nullptr, &type, &unit, nullptr) == 0;) {
    if (type == DW_UT_compile || type == DW_UT_skeleton)
      unit_search{unit, wanted}.describe(folder, places);
  }
  return places;
}

}  // namespace gputap::command
