// Names from separate debug files, and from files that are wrong, damaged or changed.
#include "marked_program.hpp"

#include <command/symbols/open_dwarf.hpp>

#include <random>

namespace gputap::test {
namespace {

std::string path_by_id(const marked_program& app) {
  const std::string& id = app.module.build_id;
  return "debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
}

command::symbol_search in_debug_folder(const marked_program& app) {
  return {.folders = {app.folder / "missing", app.folder / "debug"}};
}

GElf_Shdr section_header(const std::string& path, std::string_view name) {
  const auto file = command::module_file::open_any(path);
  for (const command::elf_section& section : command::sections_of(file->elf())) {
    if (section.name == name) return section.header;
  }
  FAIL("there is no ", name);
  return {};
}

// The file then differs from the module's in that alone.
void change_build_id(const std::string& path) {
  const GElf_Shdr note = section_header(path, ".note.gnu.build-id");
  std::string bytes = read_file(path);
  bytes[note.sh_offset + note.sh_size - 1] ^= 1;
  write_file(path, bytes);
}

// Its last string then has no end.
void change_last_byte(const std::string& path, std::string_view name) {
  const GElf_Shdr section = section_header(path, name);
  std::string bytes = read_file(path);
  bytes[section.sh_offset + section.sh_size - 1] = 'x';
  write_file(path, bytes);
}

}  // namespace

TEST_CASE("a debug file is found by its build id, anywhere in a folder") {
  const marked_program app{"plain"};
  SUBCASE("in the system's layout") { app.move_symbols_to(path_by_id(app)); }
  SUBCASE("under any name") { app.move_symbols_to("debug/some/where"); }
  SUBCASE("as an unstripped copy") { app.run("mkdir debug; cp app debug; objcopy -S app"); }
  SUBCASE("among pipes, loops and a stripped copy") {
    app.move_symbols_to("debug/real");
    app.run("mkdir -p $(dirname " + path_by_id(app) + "); mkfifo debug/pipe " + path_by_id(app) +
            "; ln -s . debug/loop; ln -s self debug/self; cp app debug/a; cp app debug/z");
  }
  SUBCASE("after a copy that is cut short") {
    app.move_symbols_to(path_by_id(app));
    app.run("cp " + path_by_id(app) + " debug/whole; truncate -s -900 " + path_by_id(app));
  }
  CHECK(app.text_at("inlined").empty());
  CHECK(app.text_at("inlined", in_debug_folder(app)) == plain_inlined(app));
  CHECK(text_of(app.places(nullptr, in_debug_folder(app)).at("inlined").locations) ==
        plain_inlined(app));
}

TEST_CASE("a debug file of another build is refused") {
  const marked_program app{"plain"};
  app.move_symbols_to("app.debug");
  change_build_id(app.folder / "app.debug");
  app.run("objcopy --add-gnu-debuglink=app.debug app; install -D app.debug " + path_by_id(app));
  CHECK(app.text_at("inlined", in_debug_folder(app)).empty());
}

TEST_CASE("a debug link is followed") {
  for (const std::string name : {"plain", "plain-no-id"}) {
    INFO(name);
    const marked_program app{name};
    app.move_symbols_to("app.debug");
    app.run("objcopy --add-gnu-debuglink=app.debug app");
    CHECK(app.text_at("inlined") == plain_inlined(app));
    app.run("mkdir .debug; mv app.debug .debug; mkfifo app.debug");
    CHECK(app.text_at("inlined") == plain_inlined(app));
    app.run("mv .debug debug");
    CHECK(app.text_at("inlined").empty());
    CHECK(app.text_at("inlined", in_debug_folder(app)) == plain_inlined(app));
    // Only the link's checksum ties a file to a module that has no build id.
    app.run("echo >>debug/app.debug");
    CHECK(app.text_at("inlined", in_debug_folder(app)).empty() == app.module.build_id.empty());
  }
}

TEST_CASE("packed symbols in .gnu_debugdata are read") {
  const marked_program app{"plain"};
  app.move_symbols_to("mini");
  app.run("objcopy -S -K hidden mini; xz mini; objcopy --add-section .gnu_debugdata=mini.xz app");
  CHECK(app.text_at("hidden") == "hidden");
  CHECK(app.text_at("aliased") == "fetch");
  app.run("truncate -s 100 mini.xz; objcopy --update-section .gnu_debugdata=mini.xz app");
  CHECK(app.text_at("hidden").empty());
}

TEST_CASE("the part that dwz shares is used only if its build id matches") {
  // dwz cannot read Clang's DWARF 5.
  const marked_program game{"game-dwarf-4"};
  const std::string whole = game.text_at("inlined");
  if (shell(game.folder, "command -v dwz").status != 0) return skip("dwz is not installed");
  game.run("cp app twin; dwz -m shared -M shared app twin");
  CHECK(game.text_at("inlined") == whole);
  game.run("mkdir debug; cp shared debug/moved");
  change_build_id(game.folder / "shared");
  CHECK(game.text_at("inlined") == "game::level::stream");
  game.run("rm shared; mkfifo shared");
  CHECK(game.text_at("inlined") == "game::level::stream");
  CHECK(game.text_at("inlined", in_debug_folder(game)) == whole);
}

TEST_CASE(
    "a module that is replaced still reads as it did, and one that is overwritten not at all") {
  const marked_program app{"plain"};
  const auto file = app.open();
  app.run("mkdir debug; cp app debug");
  const auto text = [&](const command::symbol_search& search) {
    return text_of(app.places(file.get(), search).at("inlined").locations);
  };
  SUBCASE("replaced") {
    app.run("rm app; cp " GPUTAP_SYMBOL_PROGRAMS "/game app");
    CHECK(text({}) == plain_inlined(app));
  }
  SUBCASE("overwritten") {
    app.run("cat " GPUTAP_SYMBOL_PROGRAMS "/plain-discarded >app");
    CHECK(text({}).empty());
  }
  SUBCASE("emptied") {
    app.run(": >app");
    CHECK(text({}).empty());
  }
  CHECK(text(in_debug_folder(app)) == plain_inlined(app));
}

TEST_CASE("a debug file that is cut short or has a hole gives fewer names, and no wrong one") {
  const marked_program app{"fixed-game-compressed"};
  const auto truth = app.places(app.open().get(), {});
  app.move_symbols_to("debug/file");
  const std::string whole = read_file(app.folder / "debug/file");
  int with_symbols_alone = 0;
  const auto check = [&](const std::string& bytes) {
    write_file(app.folder / "debug/file", bytes);
    for (const auto& one : app.places(nullptr, in_debug_folder(app))) {
      const std::vector<detail::source_location>& known = truth.at(one.first).locations;
      for (const detail::source_location& found : one.second.locations) {
        with_symbols_alone += found.line == 0;
        CHECK_MESSAGE(std::ranges::any_of(known,
                                          [&](const detail::source_location& right) {
                                            return right.function == found.function &&
                                                   (found.line == 0 || found.line == right.line);
                                          }),
                      text_of({found}), " is not in ", text_of(known));
      }
    }
  };
  constexpr std::size_t hole = 61;
  for (std::size_t at = 0; at + hole < whole.size(); at += hole) {
    check(whole.substr(0, at));
    check(std::string{whole}.replace(at, hole, hole, '\0'));
  }
  CHECK(with_symbols_alone > 0);
}

TEST_CASE("a name that a hole has cut short is not given") {
  const marked_program app{"fixed-plain"};
  std::string bytes = read_file(app.folder / "app");
  std::string expected;
  SUBCASE("in the debug information") {
    bytes.replace(bytes.find("lper", section_header(app.folder / "app", ".debug_str").sh_offset), 8,
                  8, '\0');
    expected = "hidden";
  }
  SUBCASE("among the symbols") {
    bytes.replace(bytes.find("dden", section_header(app.folder / "app", ".strtab").sh_offset), 8, 8,
                  '\0');
    expected = plain_inlined(app);
  }
  write_file(app.folder / "app", bytes);
  CHECK(app.text_at("inlined") == expected);
}

TEST_CASE("debug information whose last string has no end is refused") {
  for (const std::string section : {".debug_str", ".debug_line_str"}) {
    INFO(section);
    const marked_program app{"fixed-plain"};
    REQUIRE(app.text_at("inlined") == plain_inlined(app));
    change_last_byte(app.folder / "app", section);
    CHECK(app.text_at("inlined") == "hidden");
  }
}

TEST_CASE("a .dwo file whose last string has no end is refused") {
  for (const std::string section : {".debug_str.dwo", ".debug_info.dwo"}) {
    INFO(section);
    const marked_program app{"fixed-plain-split"};
    std::string split = app.run("mkdir programs; cp " GPUTAP_SYMBOL_PROGRAMS
                                "/fixed-plain-split*.dwo programs; ls programs/*");
    split.pop_back();
    REQUIRE(app.text_at("inlined") == plain_inlined(app));
    change_last_byte(app.folder / split, section);
    CHECK(app.text_at("inlined") == "hidden");
  }
}

TEST_CASE("zeros follow each section that libdw reads") {
  for (const std::string name : {"game", "game-compressed"}) {
    const marked_program app{name};
    const auto file = app.open();
    const command::open_dwarf opened{*file};
    int padded = 0;
    for (const command::elf_section& section : command::sections_of(opened.elf())) {
      if (!section.name.starts_with(".debug_") || section.header.sh_type == SHT_NOBITS) continue;
      INFO(name, " ", section.name);
      const Elf_Data& data = *elf_getdata(section.handle, nullptr);
      const std::string zeros(command::open_dwarf::padding, '\0');
      CHECK(std::string(static_cast<const char*>(data.d_buf) + data.d_size, zeros.size()) == zeros);
      ++padded;
    }
    CHECK(padded >= 4);
  }
}

TEST_CASE("no changed byte of a debug file is a crash or a hang") {
  const marked_program app{"fixed-game"};
  app.move_symbols_to("debug/file");
  const std::string whole = read_file(app.folder / "debug/file");
  std::mt19937 random{1};
  int named = 0;
  for (int round = 0; round < 300; ++round) {
    std::string bytes = whole;
    for (int count = 0; count < 8; ++count)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    write_file(app.folder / "debug/file", bytes);
    named += !app.places(nullptr, in_debug_folder(app)).at("inlined").locations.empty();
  }
  CHECK(named > 100);  // So most of the files were read, and not simply refused.
}

}  // namespace gputap::test
