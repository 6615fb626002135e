// Names from a module's own file, as compilers and linkers make it.
#include "marked_program.hpp"

#include <dlfcn.h>

namespace gputap::test {
namespace {

const std::map<std::string, std::string> game_functions{
    {"constructor", "game::material::material"},
    {"destructor", "game::material::~material"},
    {"member", "game::material::load"},
    {"call", "game::material::operator()"},
    {"less", "game::material::operator<"},
    {"shift", "game::material::operator<< <int>"},
    {"conversion", "game::material::operator bool"},
    {"tagged", "game::material::tagged"},
    {"short-template", "game::pool<int>::take<char>"},
    {"long-template", "game::pool<...>::take<char>"},
    {"before-read", "game::level::stream"},
    {"lambda", "game::with_lambdas::{lambda}"},
    {"cold", "game::mostly_hot"},
    {"hot", "game::mostly_hot"},
    {"main", "main"}};

}  // namespace

TEST_CASE("debug information gives functions, inlined callers and lines") {
  for (const std::string name :
       {"game", "game-dwarf-4", "game-compressed", "game-type-units", "game-split"}) {
    // Without symbols, every name must come from the debug information.
    for (const std::string script : {"true", "objcopy --strip-all --keep-section='.debug*' app"}) {
      INFO(name, ", after ", script);
      const marked_program app{name};
      app.run(script);
      const auto places = app.places(app.open().get(), {});
      for (const auto& one : game_functions) {
        CHECK(text_of(places.at(one.first).locations) ==
              one.second + " game.cpp" + app.line(one.first));
      }
      CHECK(text_of(places.at("inlined").locations) ==
            "game::level::decode game.cpp" + app.line("inlined") + " < game::level::read game.cpp" +
                app.line("before-decode", 1) + " < game::level::stream game.cpp" +
                app.line("before-read", 1));
      CHECK(text_of(places.at("inlined-lambda").locations) ==
            "game::with_lambdas::{lambda} game.cpp" + app.line("inlined-lambda") +
                " < game::with_lambdas game.cpp" + app.line("inlined-lambda", 2));
      CHECK(places.at("main").locations.at(0).file ==
            command::without_home(GPUTAP_SYMBOL_SOURCES "/game.cpp"));
    }
  }
}

TEST_CASE("symbols alone give the same functions") {
  const marked_program app{"game-symbols"};
  for (const auto& one : game_functions) CHECK(app.text_at(one.first) == one.second);
  CHECK(app.text_at("inlined") == "game::level::stream");
}

TEST_CASE("a C function goes by its public name") {
  const marked_program app{"plain"};
  CHECK(app.text_at("aliased") == "fetch plain.c" + app.line("aliased"));
  CHECK(app.text_at("inlined") == plain_inlined(app));
}

TEST_CASE("a stripped function does not get the name of the exported one before it") {
  const marked_program app{"plain"};
  app.run("objcopy --strip-all app");
  CHECK(app.text_at("aliased") == "fetch");
  CHECK(app.text_at("hidden").empty());
}

TEST_CASE("a function that the linker discarded lends neither its name nor its lines") {
  const marked_program app{"plain-discarded"};
  const std::vector<detail::source_location> at_mark =
      app.places(app.open().get(), {}).at("inlined").locations;
  REQUIRE(at_mark.size() == 2);
  CHECK(at_mark[0].function == "helper");
  CHECK(text_of({at_mark[1]}) == "hidden plain.c" + app.line("hidden", 1));

  // `unused` is on the only line before the first mark's that has code.
  std::vector<detail::code_place> places(app.marks.at("inlined").address);
  std::vector<detail::code_place*> asked;
  for (detail::code_place& place : places) {
    place.address = asked.size();
    asked.push_back(&place);
  }
  command::name_places(app.module, app.open().get(), asked, {});
  CHECK(std::ranges::none_of(places, [&](const detail::code_place& place) {
    return std::ranges::any_of(place.locations, [&](const detail::source_location& one) {
      return one.function == "unused" ||
             (one.file.ends_with("plain.c") && one.line < app.marks.at("aliased").line);
    });
  }));
}

TEST_CASE("a place that cannot be named stays as it was") {
  const marked_program app{"plain"};
  detail::code_place outside{.address = ~std::uint64_t{0}, .locations = {{"earlier"}}};
  command::name_places(app.module, app.open().get(), std::array{&outside}, {});
  CHECK(text_of(outside.locations) == "earlier");
}

TEST_CASE("a long name keeps its ends, in whole characters") {
  const marked_program app{"plain"};
  std::string name = "firsts";
  for (int count = 0; count < 400; ++count) name += "é";
  app.run("objcopy --strip-debug --redefine-sym hidden=" + name + "_last app");
  const std::string text = app.text_at("hidden");
  CHECK(text.size() <= 256);
  CHECK(text.starts_with("firstsé"));
  CHECK_CONTAINS(text, "é...é");
  CHECK(text.ends_with("é_last"));
}

TEST_CASE("the C library's functions go by the names that programs call") {
  void* const library = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
  REQUIRE(library != nullptr);
  for (const std::string name : {"read", "free", "nanosleep", "pthread_mutex_lock"}) {
    Dl_info found{};
    REQUIRE(dladdr(dlsym(library, name.c_str()), &found) != 0);
    const auto file = command::module_file::open_any(found.dli_fname);
    detail::code_place place{.address = reinterpret_cast<std::uintptr_t>(found.dli_saddr) -
                                        reinterpret_cast<std::uintptr_t>(found.dli_fbase)};
    command::name_places({file->path(), command::build_id_of(file->elf())}, file.get(),
                         std::array{&place}, {});
    REQUIRE_FALSE(place.locations.empty());
    CHECK(place.locations.back().function == name);
  }
  dlclose(library);
}

}  // namespace gputap::test
