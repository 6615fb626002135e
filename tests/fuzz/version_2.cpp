// Every later gputap must read the capture of version 2 as these tests say. It is the capture of
// version 1, encoded again from docs/reference/capture-format.md by other code than reads it, with
// what version 2 adds: sites, a frame stream, spans that may hold idle time, a snapshot of threads,
// driver calls and stacks.
#include "chunks.hpp"
#include "story.hpp"

#include <analysis/run_ending.hpp>
#include <gputap/capture/driver_calls.hpp>
#include <gputap/capture/history.hpp>
#include <gputap/capture/stacks.hpp>
#include <gputap/capture/thread_snapshot.hpp>
#include <injected/frame_candidate.hpp>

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

TEST_CASE("with its events packed, it reads the same") {
  const story plain = told_by(fixture("capture/version-2.gputap"));
  CHECK(told_by(fixture("capture/version-2-packed.gputap")).events == plain.events);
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

// This is a real recording, from which the fuzzer reaches what the small captures lack.
TEST_CASE("a recording's speed probes and its time outside snapshots read as they always have") {
  struct : detail::skimming_visitor {
    void speed_probe(std::uint64_t begin_ns, std::uint64_t end_ns) {
      ns.push_back(end_ns - begin_ns);
    }
    std::vector<std::uint64_t> ns;
  } probes;
  last_snapshot threads;
  const result<capture> opened = capture::open(GPUTAP_DATA "/capture/stutter-with-stacks.gputap");
  REQUIRE((opened && opened->visit(probes) && opened->visit(threads)));
  REQUIRE(probes.ns.size() == 120);
  CHECK(probes.ns[0] == 1'632);
  CHECK(threads.seen.unlisted_ns == 27'728'011);
}

// Keeps the first record of each kind.
template <class... Records>
struct first_records : capture_visitor {
  using detail_records = detail::record_list<Records...>;
  template <class Record>
  bool stacks(const Record& record) {
    std::get<std::vector<Record>>(seen).push_back(record);
    return true;
  }
  void called(const auto& record) { stacks(record); }
  void ended(const auto& record) { stacks(record); }
  void candidate(const auto& record) { stacks(record); }
  template <class Record>
  const Record& first() const {
    return std::get<std::vector<Record>>(seen).at(0);
  }

  std::tuple<std::vector<Records>...> seen;
};

TEST_CASE("its driver calls and stacks read as they always have") {
  using namespace detail;
  constexpr std::uint64_t start_ns = 5'000'000'000;
  first_records<driver_call, call_totals, sampled_span, code_module, code_place, call_stack,
                stack_sample>
      all;
  REQUIRE(capture::open(GPUTAP_DATA "/capture/version-2.gputap")->visit(all));
  const auto& call = all.first<driver_call>();
  CHECK(std::tie(call.tid, call.name, call.kind, call.begin_ns, call.end_ns, call.bytes,
                 call.object) == std::tuple{101, "glLinkProgram", call_kind::compile,
                                            start_ns + 1000, start_ns + 9000, std::nullopt, "sky"});
  CHECK(all.first<call_totals>().time_ns == start_ns + 10'000);
  const call_total& total = all.first<call_totals>().totals.at(0);
  CHECK(std::tie(total.tid, total.name, total.kind, total.count, total.ns, total.bytes) ==
        std::tuple{101, "glBufferSubData", call_kind::upload, 3U, 900U, 4096U});
  const auto& span = all.first<sampled_span>();
  CHECK(std::tie(span.begin_ns, span.end_ns, span.watched_from_ns, span.cpu_hz) ==
        std::tuple{start_ns, start_ns + 30'000, start_ns + 12'000, 3'000'000'000U});
  const cpu_user& user = span.cpu_users.at(0);
  CHECK(std::tie(user.pid, user.name, user.cpus) == std::tuple{55, "make", 1.5});
  const auto& module = all.first<code_module>();
  CHECK(std::tie(module.path, module.build_id, module.owner) ==
        std::tuple{"~/game", "c0ffee", module_owner::app});
  const auto& place = all.first<code_place>();
  const source_location& outer = place.locations.at(1);
  CHECK(std::tie(place.module, place.address, place.function_address, outer.function, outer.file,
                 outer.line) == std::tuple{0U, 0x1234U, 0x1200U, "get", "~/cache.cpp", 31U});
  CHECK(all.first<call_stack>().places == std::vector<std::uint32_t>{0, 1});
  const auto& one = all.first<stack_sample>();
  CHECK(std::tie(one.tid, one.thread, one.kind, one.begin_ns, one.end_ns, one.call, one.activity,
                 one.path, one.holder) == std::tuple{101, "main", sample_kind::asleep,
                                                     start_ns + 12'000, start_ns + 20'000, "futex",
                                                     "lock", "~/a", 102});
}

TEST_CASE("its candidate for frames and its ending read as they always have") {
  first_records<detail::frame_candidate, detail::run_ending> all;
  REQUIRE(capture::open(GPUTAP_DATA "/capture/version-2-packed.gputap")->visit(all));
  const auto& seen = all.first<detail::frame_candidate>();
  CHECK(std::tie(seen.name, seen.is_label, seen.count) == std::tuple{"glFinish", false, 120U});
  CHECK(all.first<detail::run_ending>().how == detail::run_ending::kind::unknown);
}

TEST_CASE("the code, the manual and the fixtures have the same types of chunk") {
  const auto in_code = [](std::string_view header) {
    return types_in(detail::concat("include/gputap/capture/", header), "four_letters(\"", '"');
  };
  std::set<std::string> in_capture;
  for (const char* const name : {"capture/version-2.gputap", "capture/version-2-packed.gputap"}) {
    for (const loose_chunk& chunk : loose_capture{fixture(name)}.chunks)
      in_capture.emplace(detail::bytes_of(chunk.type));
  }
  CHECK(in_capture.erase("test") == 1);
  std::set<std::string> defined = in_code("format.hpp");
  defined.merge(in_code("records.hpp"));
  for (const char* const header : {"thread_snapshot.hpp", "driver_calls.hpp", "stacks.hpp"})
    defined.merge(in_code(header));
  defined.merge(in_code("../../../tools/injected/frame_candidate.hpp"));
  defined.merge(in_code("../../../tools/analysis/run_ending.hpp"));
  CHECK(in_capture == defined);

  const std::set<std::string> in_history = in_code("history.hpp");
  CHECK(in_history.size() == 4);
  for (const std::string& type : in_history) {
    CHECK_MESSAGE(test::contains(fixture("crash_ring/version-1.pieces"), type), type);
  }
  in_capture.insert(in_history.begin(), in_history.end());
  in_capture.merge(in_code("session_log.hpp"));  // A log lasts no longer than its `record`.
  CHECK(in_capture == types_in("docs/reference/capture-format.md", "\n| `", '`'));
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
