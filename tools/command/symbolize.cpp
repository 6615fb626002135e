// gputap symbolize: names the places in a capture's stacks that had no symbols when it was made.
#include "output.hpp"
#include "subcommands.hpp"
#include "symbolize/place_table.hpp"
#include "symbols/downloads.hpp"
#include "symbols/symbols.hpp"
#include "units.hpp"

#include <gputap/capture/file_kind.hpp>
#include <gputap/capture/reader.hpp>

#include <filesystem>

namespace gputap::command {
namespace {

struct naming_outcome {
  std::uint64_t named = 0;        // Places that had no name.
  std::uint64_t given_lines = 0;  // Places that had only a symbol's name.
  std::string still_unnamed{};    // A line for each module.
};

bool has_line(const detail::code_place& place) {
  return std::ranges::any_of(place.locations, [](const auto& one) { return one.line != 0; });
}

// A place's locations are replaced only by ones that say more.
void improve_places(const detail::code_module& module, std::span<detail::code_place* const> places,
                    const symbol_search& search, naming_outcome& outcome) {
  std::vector<detail::code_place> fresh(places.size());
  std::vector<detail::code_place*> asked;
  for (std::size_t at = 0; at < places.size(); ++at) {
    fresh[at].address = places[at]->address;
    if (!has_line(*places[at])) asked.push_back(&fresh[at]);
  }
  name_places(module, module_file::open(with_home(module.path), module.build_id).get(), asked,
              search);
  for (std::size_t at = 0; at < places.size(); ++at) {
    const bool had_name = !places[at]->locations.empty();
    if (had_name ? !has_line(fresh[at]) : fresh[at].locations.empty()) continue;
    places[at]->locations = std::move(fresh[at].locations);
    ++(had_name ? outcome.given_lines : outcome.named);
  }
}

naming_outcome name_what_is_missing(place_table& table, const symbol_search& search) {
  std::vector<std::vector<detail::code_place*>> by_module(table.modules.size());
  for (detail::code_place& place : table.places) by_module[place.module].push_back(&place);
  naming_outcome outcome;
  for (std::size_t number = 0; number < by_module.size(); ++number) {
    const detail::code_module& module = table.modules[number];
    const std::vector<detail::code_place*>& places = by_module[number];
    if (module.owner == detail::module_owner::nobody) continue;
    // Without a build id, nothing shows that a file is still the one that ran.
    if (!module.build_id.empty()) improve_places(module, places, search, outcome);
    const auto unnamed = static_cast<std::uint64_t>(
        std::ranges::count_if(places, [](const auto* one) { return one->locations.empty(); }));
    if (unnamed == 0) continue;
    outcome.still_unnamed +=
        detail::concat("  ", detail::printable(module.name()), ": ", format_count(unnamed), " of ",
                       format_count(places.size(), "place"), ", ",
                       module.build_id.empty() ? "no build id to match a file by" : "build id ",
                       detail::printable(module.build_id), "\n");
  }
  return outcome;
}

class symbolize_command final : public subcommand {
 public:
  description describe() override {
    return {
        "symbolize",
        "Add function names from debug files to the capture of a stripped build",
        {{"CAPTURE", &path_, "The capture file, which is updated in place unless you give -o", "",
          true},
         {"--debug-dir", &search_.folders,
          "Also look for debug files in this folder and its subfolders. May be repeated", "DIR"},
         {"--download", &search_.may_download,
          "Also download debug files from the debuginfod servers in DEBUGINFOD_URLS"},
         {"-o,--output", &output_path_, "Write a new capture, and leave CAPTURE as it is", "FILE"}},
        {{"Name the functions in a player's capture, from your build's debug files",
          "gputap symbolize run.gputap --debug-dir build/symbols"}}};
  }

  result<int> run() override {
    if (const result<> usable = check_search(); !usable) return usable.error();
    const result<capture> checked = capture::open(path_);
    if (!checked) return checked.error();
    // The output comes first, so that it notices any change to the capture after that was read.
    const std::string target = output_path_.value_or(path_ == "-" ? "./-" : path_);
    result<output> out = output::open(target, detail::capture_kind);
    const result<detail::capture_file> file = detail::capture_file::open(path_);
    if (!file) return file.error();
    result<place_table> table = read_places(*file);
    if (!table) return table.error();
    if (!out) return out.error();
    if (out->is_terminal())
      return argument_error("-o is a terminal, and a capture is not text", "Give a file or a pipe");

    const naming_outcome outcome = name_what_is_missing(*table, search_);
    const bool goes_to_standard_output = target == "-" || would_overwrite("-", target);
    if (output_path_ || outcome.named + outcome.given_lines != 0) {
      if (const result<> copied = copy_with_places(*file, table->places, out->stream()); !copied)
        return copied.error();
      if (const result<> committed = out->commit(); !committed) return committed.error();
    }
    if (const std::optional<error>& damage = checked->info().damage) print_warning(*damage);
    return print(outcome, goes_to_standard_output ? output::standard_error() : output::standard());
  }

 private:
  result<> check_search() const {
    for (const std::string& folder : search_.folders) {
      std::error_code failure;
      const std::filesystem::directory_iterator listing{folder, failure};
      if (failure) {
        return detail::errno_error(failure.value(), "read " + folder,
                                   "Give --debug-dir a folder that you may read");
      }
    }
    return search_.may_download ? check_downloads() : result<>{};
  }

  static result<int> print(const naming_outcome& outcome, output to) {
    to.stream() << "Named " << format_count(outcome.named, "place");
    if (outcome.given_lines != 0)
      to.stream() << ", and found the lines of " << format_count(outcome.given_lines) << " more";
    to.stream() << (outcome.still_unnamed.empty()
                        ? ". Every address in an executable or a library has a name.\n"
                        : ". Still without names:\n")
                << outcome.still_unnamed;
    if (const result<> written = to.commit(); !written) return written.error();
    return exit_success;
  }

  std::string path_;
  std::optional<std::string> output_path_;
  symbol_search search_;
};

}  // namespace

std::unique_ptr<subcommand> make_symbolize() { return std::make_unique<symbolize_command>(); }

}  // namespace gputap::command
