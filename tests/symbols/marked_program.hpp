// One of the programs in programs/, copied to a folder in which a test may strip or damage it.
#pragma once

#include <command/run_command.hpp>
#include <command/symbols/symbols.hpp>

namespace gputap::test {

// "inner file:line < outer file:line", with the files' names alone.
inline std::string text_of(const std::vector<detail::source_location>& locations) {
  std::string text;
  for (const detail::source_location& one : locations) {
    text += (text.empty() ? "" : " < ") + one.function;
    if (one.line != 0 || !one.file.empty())
      text += " " + one.file.substr(one.file.rfind('/') + 1) + ":" + std::to_string(one.line);
  }
  return text;
}

class marked_program {
 public:
  struct mark {
    std::uint32_t line = 0;
    std::uint64_t address = 0;
  };

  // The copy is `app`.
  explicit marked_program(const std::string& name) {
    std::filesystem::copy_file(GPUTAP_SYMBOL_PROGRAMS "/" + name, folder / "app");
    std::istringstream printed{run("./app")};
    for (std::string label; printed >> label;) printed >> marks[label].line >> marks[label].address;
    module = {folder / "app", command::build_id_of(open()->elf()), detail::module_owner::app};
  }

  // A script that must succeed. Gives its output.
  std::string run(const std::string& script) const {
    const outcome ran = shell(folder, "set -e; " + script);
    REQUIRE_MESSAGE(ran.status == 0, script, ": ", ran.err);
    return ran.out;
  }

  // Leaves `app` with .dynsym alone, and the rest at `path`.
  void move_symbols_to(const std::string& path) const {
    std::filesystem::create_directories(std::filesystem::path{folder / path}.parent_path());
    run("objcopy --only-keep-debug app " + path + "; objcopy --strip-all app");
  }

  std::unique_ptr<command::module_file> open() const {
    return command::module_file::open_any(folder / "app");
  }

  // By label.
  std::map<std::string, detail::code_place> places(const command::module_file* file,
                                                   const command::symbol_search& search) const {
    std::map<std::string, detail::code_place> all;
    std::vector<detail::code_place*> asked;
    asked.reserve(marks.size());
    for (const auto& [label, one] : marks)
      asked.push_back(&(all[label] = {.address = one.address}));
    command::name_places(module, file, asked, search);
    return all;
  }

  std::string text_at(const std::string& label, const command::symbol_search& search = {}) const {
    return text_of(places(open().get(), search).at(label).locations);
  }

  // The mark's line, or one that is some lines further on, as ":12".
  std::string line(const std::string& label, std::uint32_t further = 0) const {
    return ":" + std::to_string(marks.at(label).line + further);
  }

  scratch_folder folder;
  std::map<std::string, mark> marks;
  detail::code_module module;
};

// What debug information says of the mark "inlined" in plain.c.
inline std::string plain_inlined(const marked_program& app) {
  return "helper plain.c" + app.line("inlined") + " < hidden plain.c" + app.line("hidden", 1);
}

}  // namespace gputap::test
