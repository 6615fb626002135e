// gputap symbolize, run as a process.
#include "marked_program.hpp"

#include <support/crafted_capture.hpp>

namespace gputap::test {
namespace {

constexpr detail::chunk_type place_chunk = detail::record_kind<detail::code_place>::type;
constexpr std::string_view later_field = "a later version's field";

// plain.c, stripped to `debug/file`, and `run.gputap` as it would have been recorded from that.
struct stripped_run : marked_program {
  explicit stripped_run(const std::string& name = "plain") : marked_program{name} {
    move_symbols_to("debug/file");
    crafted_capture made;
    made.thread(1, "main");
    made.scope(10, 20, "draw");
    made.add(module);
    made.add(detail::code_module{"/gone/libgone.so", "00ff00ff", detail::module_owner::system});
    made.add(detail::code_module{});
    made.add(detail::code_place{0, marks.at("aliased").address, 0, {{"fetch"}}});
    made.add_chunk(detail::chunk_type{detail::four_letters("next")}, 7, "a later version's chunk");
    const std::string known =
        detail::encode_record(detail::code_place{0, marks.at("inlined").address}).substr(4);
    made.add_chunk(
        place_chunk, 0,
        detail::field_writer{}(detail::concat(known, later_field))
            .record(detail::code_place{0, marks.at("hidden").address, 0, {{"kept", "a.c", 1}}})
            .record(detail::code_place{1, 16})
            .record(detail::code_place{2, 16})
            .bytes());
    made.add(detail::call_stack{{0, 1}, true});
    made.close();
    recorded = read_file(made.path());
    write_file(folder / "run.gputap", recorded);
  }

  std::vector<std::string> named() const {
    return {"fetch plain.c" + line("aliased"), plain_inlined(*this), "kept a.c:1", "", ""};
  }
  bool is_as_recorded() const { return read_file(folder / "run.gputap") == recorded; }

  std::string recorded;
};

struct capture_parts {
  explicit capture_parts(const std::string& path) {
    const result<detail::capture_file> file = detail::capture_file::open(path);
    REQUIRE(file);
    detail::chunk_reader chunks{*file};
    REQUIRE(chunks.read_file_header());
    const std::string bytes = read_file(path);
    while (chunks.next()) {
      if (chunks.type() != place_chunk) {
        others += bytes.substr(chunks.offset(), chunks.next_offset() - chunks.offset());
        continue;
      }
      CHECK(detail::decode_records<detail::code_place>(chunks.payload(), [&](const auto& one) {
        places.push_back(text_of(one.locations));
        return true;
      }));
    }
    others += bytes.substr(chunks.next_offset());
  }

  std::vector<std::string> places;
  std::string others;
};

}  // namespace

TEST_CASE("symbolize names what is missing, and keeps all else") {
  const stripped_run app;
  const std::string path = app.folder / "run.gputap";
  const capture_parts before{path};
  const std::string gone = "  libgone.so: 1 of 1 place, build id 00ff00ff\n";
  CHECK(app.run("gputap symbolize run.gputap") ==
        "Named 0 places. Still without names:\n  app: 1 of 3 places, build id " +
            app.module.build_id + "\n" + gone);
  CHECK(app.is_as_recorded());

  CHECK(app.run("mkdir empty; rm app; chmod 640 run.gputap;"
                "gputap symbolize run.gputap --debug-dir empty --debug-dir debug") ==
        "Named 1 place, and found the lines of 1 more. Still without names:\n" + gone);
  const capture_parts after{path};
  CHECK(after.places == app.named());
  CHECK(after.others == before.others);
  CHECK(contains(read_file(path), later_field));
  CHECK(app.run("stat -c %a run.gputap") == "640\n");
  CHECK_CONTAINS(app.run("gputap report run.gputap"), "draw");
}

TEST_CASE("symbolize reads a module's own path only while its build id matches") {
  const stripped_run app;
  app.run("cp " GPUTAP_SYMBOL_PROGRAMS "/plain-discarded app; gputap symbolize run.gputap");
  CHECK(app.is_as_recorded());
  app.run("cp " GPUTAP_SYMBOL_PROGRAMS "/plain app; gputap symbolize run.gputap");
  CHECK(capture_parts{app.folder / "run.gputap"}.places == app.named());
}

TEST_CASE("symbolize leaves alone a module that has no build id") {
  const stripped_run app{"plain-no-id"};
  CHECK_CONTAINS(app.run("cp " GPUTAP_SYMBOL_PROGRAMS "/plain-no-id app;"
                         "gputap symbolize run.gputap --debug-dir debug"),
                 "app: 1 of 3 places, no build id");
  CHECK(app.is_as_recorded());
}

TEST_CASE("symbolize writes to another file or a pipe, with ~ for the home folder") {
  const stripped_run app;
  app.run("export HOME='" GPUTAP_SYMBOL_SOURCES
          "';"
          "gputap symbolize run.gputap --debug-dir debug -o new.gputap;"
          "gputap symbolize run.gputap --debug-dir debug -o - | cmp - new.gputap");
  CHECK(app.is_as_recorded());
  CHECK(capture_parts{app.folder / "new.gputap"}.places == app.named());
  CHECK(contains(read_file(app.folder / "new.gputap"), "~/plain.c"));
  CHECK_FALSE(contains(read_file(app.folder / "new.gputap"), GPUTAP_SYMBOL_SOURCES));
}

TEST_CASE("symbolize keeps a damaged capture's intact part, and its damage") {
  const stripped_run app;
  const std::string path = app.folder / "run.gputap";
  app.run("truncate -s -20 run.gputap");
  const capture_parts before{path};
  const outcome ran = shell(app.folder, "gputap symbolize run.gputap --debug-dir debug");
  CHECK(ran.status == 0);
  CHECK_CONTAINS(ran.err, "the capture ends unfinished");
  CHECK(capture_parts{path}.places == app.named());
  CHECK(capture_parts{path}.others == before.others);
  CHECK(capture::open(path)->info().damage);
}

TEST_CASE("symbolize asks a server only with --download") {
  const stripped_run app;
  const std::string server =
      "export DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache;";
  app.run("install -D debug/file server/buildid/" + app.module.build_id + "/debuginfo");
  app.run(server + "gputap symbolize run.gputap; test ! -e cache");
  CHECK(app.is_as_recorded());
  const outcome ran = shell(app.folder, server + "gputap symbolize run.gputap --download");
  if (contains(ran.err, "libdebuginfod1")) return skip("libdebuginfod1 is not installed");
  CHECK(ran.status == 0);
  CHECK(capture_parts{app.folder / "run.gputap"}.places == app.named());
}

TEST_CASE("symbolize refuses what it cannot do, and changes nothing") {
  const stripped_run app;
  crafted_capture no_stacks;
  no_stacks.close();
  crafted_capture no_module;
  no_module.add(detail::code_place{3, 16});
  no_module.close();
  app.run("cp '" GPUTAP_VERSION_1_CAPTURE "' old.gputap; echo text >notes");
  const std::string symbolize = "gputap symbolize run.gputap --debug-dir debug";
  check_refused(app.folder, "gputap symbolize old.gputap", "version 1, which has no stacks");
  check_refused(app.folder, "gputap symbolize " + no_stacks.path(), "it has no stacks");
  check_refused(app.folder, "gputap symbolize " + no_module.path(), "PLCE chunk");
  check_refused(app.folder, "gputap symbolize notes", "not a gputap capture");
  check_refused(app.folder, symbolize + " --debug-dir missing", "Give --debug-dir a folder");
  check_refused(app.folder, "DEBUGINFOD_URLS= " + symbolize + " --download", "names no server");
  check_refused(app.folder, symbolize + " -o notes", "is not a gputap capture");
  check_refused(app.folder, symbolize + " -o /dev/full", "Free some space");
  CHECK_CONTAINS(app.run("(ulimit -f 0; " + symbolize + " 2>&1 || true) | cat"), "ulimit -f");
  CHECK(app.is_as_recorded());
  CHECK(app.run("cmp old.gputap '" GPUTAP_VERSION_1_CAPTURE "'; cat notes; ls -A") ==
        "text\napp\ndebug\nnotes\nold.gputap\nrun.gputap\n");
}

}  // namespace gputap::test
