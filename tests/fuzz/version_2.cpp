// Every later gputap must read the capture of version 2 as these tests say. It is the capture of
// version 1, encoded again from docs/capture-format.md by other code than reads it, with what
// version 2 adds: sites, a frame stream, spans that may hold idle time and a snapshot of threads.
#include "chunks.hpp"
#include "story.hpp"

#include <gputap/capture/history.hpp>
#include <gputap/capture/thread_snapshot.hpp>

#include <set>

namespace gputap::fuzz {
namespace {

// What the file has between each `before` and an `after` that is four characters later.
std::set<std::string> types_in(std::string_view file, std::string_view before, char after) {
  const std::string text = fixture(detail::concat("../../", file));
  std::set<std::string> types;
  for (std::size_t at = text.find(before); at != std::string::npos; at = text.find(before, at)) {
    at += before.size();
    if (text.at(at + 4) == after) types.insert(text.substr(at, 4));
  }
  return types;
}

TEST_CASE("the capture of version 2 reads as it always has") {
  const story first = told_by(fixture("capture/version-1.gputap"));
  const story told = told_by(fixture("capture/version-2.gputap"));
  CHECK(told.info.version == 2);
  CHECK(told.definitions().substr(6) == first.definitions().substr(6));
  CHECK(told.events == first.events);
  CHECK(told.sites() == R"(site|frame|work||0
site|loop|work||0
site|draw|compile|src/draw.cpp|42
site|tick|work||0
site|load|work||0
site|shadows|work||0
site|GL|work||0
site|fiber|work||0
site|draw|gpu_wait|src/other.cpp|7
)");
  CHECK(told.streams == "thread frame;window GL;");
  CHECK(told.span_kinds == "wrapper idle;pass idle;pass;");
}

struct last_snapshot : capture_visitor {
  using detail_records = detail::record_list<detail::thread_snapshot>;
  void threads(const detail::thread_snapshot& snapshot) { seen = snapshot; }
  detail::thread_snapshot seen;
};

TEST_CASE("its snapshot of threads reads as it always has") {
  last_snapshot visitor;
  REQUIRE(capture::open(GPUTAP_DATA "/capture/version-2.gputap")->visit(visitor));
  CHECK(visitor.seen.time_ns == 5'000'020'000);
  REQUIRE(visitor.seen.threads.size() == 1);
  const thread_status& thread = visitor.seen.threads[0];
  CHECK(thread.tid == 102);
  CHECK(thread.name == "loader");
  CHECK(thread.times.running_ns == 7000);
  CHECK_FALSE(thread.times.run_queue_ns);
  CHECK(thread.activity == thread_activity::file);
}

TEST_CASE("the code, the manual and the fixtures have the same types of chunk") {
  const auto in_code = [](std::string_view header) {
    return types_in(detail::concat("include/gputap/capture/", header), "four_letters(\"", '"');
  };
  std::set<std::string> in_capture;
  for (const loose_chunk& chunk : loose_capture{fixture("capture/version-2.gputap")}.chunks) {
    in_capture.emplace(detail::bytes_of(chunk.type));
  }
  CHECK(in_capture.erase("test") == 1);
  std::set<std::string> defined = in_code("format.hpp");
  defined.merge(in_code("records.hpp"));
  defined.merge(in_code("thread_snapshot.hpp"));
  CHECK(in_capture == defined);

  const std::set<std::string> in_history = in_code("history.hpp");
  CHECK(in_history.size() == 4);
  for (const std::string& type : in_history) {
    CHECK_MESSAGE(test::contains(fixture("crash_ring/version-1.pieces"), type), type);
  }
  in_capture.insert(in_history.begin(), in_history.end());
  in_capture.merge(in_code("session_log.hpp"));  // A log lasts no longer than its `record`.
  CHECK(in_capture == types_in("docs/capture-format.md", "\n| `", '`'));
}

TEST_CASE("every record of version 2 may have fields appended") {
  const std::string bytes = fixture("capture/version-2.gputap");
  loose_capture grown{bytes};
  for (loose_chunk& chunk : grown.chunks) {
    if (test::contains("EVNT AWAY PART SHOT DONE test", detail::bytes_of(chunk.type))) continue;
    detail::field_writer longer;
    REQUIRE(detail::decode_list(chunk.payload, [&](const detail::field_reader& record) {
      longer(detail::concat(record.rest(), "later"));
      return true;
    }));
    chunk.payload = longer.bytes();
  }
  const story before = told_by(bytes);
  const story after = told_by(grown.bytes());
  CHECK(after.events == before.events);
  CHECK(after.definitions() == before.definitions());
  CHECK(after.sites() == before.sites());
}

TEST_CASE("in version 1, no chunk has to be understood") {
  loose_capture parts{fixture("capture/version-1.gputap")};
  parts.chunks.insert(parts.chunks.begin(), {detail::chunk_type{detail::four_letters("NEW!")}});
  CHECK(told_by(parts.bytes()).events == told_by(fixture("capture/version-1.gputap")).events);
}

}  // namespace
}  // namespace gputap::fuzz
