// A capture may reach each limit of docs/reference/capture-format.md, and is refused beyond it.
#include "chunks.hpp"
#include "story.hpp"

namespace gputap::fuzz {
namespace {

using detail::field_writer;

// The fixture, with `more` before its end. It has 7 names, 2 threads and a counter set.
std::string fixture_with(std::vector<loose_chunk> more) {
  loose_capture parts{fixture("capture/version-1.gputap")};
  parts.chunks.insert(parts.chunks.end() - 1, more.begin(), more.end());
  return parts.bytes();
}

// Empty if it opens.
std::string refusal_of(std::vector<loose_chunk> more) {
  const result<capture> opened = capture::open(memory_file{fixture_with(std::move(more))}.path());
  return opened ? "" : opened.error().message();
}

void check_limit(std::size_t most, const std::string& what,
                 const std::function<std::vector<loose_chunk>(std::size_t)>& chunks_with) {
  CHECK(refusal_of(chunks_with(most)) == "");
  CHECK_CONTAINS(refusal_of(chunks_with(most + 1)),
                 detail::concat("it has more than ", std::to_string(most), " ", what,
                                ", which is the limit. Record fewer"));
}

std::vector<loose_chunk> set_of(const std::vector<counter_info>& counters) {
  return {{detail::chunk_type::counter_set, 1, detail::encode_counters(counters)}};
}

TEST_CASE("each limit can be reached, and not passed") {
  using enum detail::chunk_type;
  using chunks = std::vector<loose_chunk>;
  check_limit(65'536, "bytes in a name", [](std::size_t size) {
    return chunks{{names, 8, field_writer{}(std::string(size, 'n')).bytes()}};
  });
  check_limit(65'536, "bytes in a name", [](std::size_t size) {
    return chunks{{thread, 2, field_writer{}(7, std::string(size, 'n')).bytes()}};
  });
  check_limit(65'536, "bytes in a name",
              [](std::size_t size) { return set_of({{.unit = std::string(size, 'n')}}); });
  for (const detail::chunk_type type : {events, ended_elsewhere}) {
    check_limit(65'536, "threads that record at once", [&](std::size_t count) {
      return chunks{{type, static_cast<std::uint32_t>(count - 1)}};
    });
  }
  check_limit(65'536, "counter sets", [](std::size_t count) {
    chunks sets;
    for (std::uint32_t set = 1; set < count; ++set) sets.push_back({counter_set, set});
    return sets;
  });
  check_limit(16'384, "counters in a set",
              [](std::size_t count) { return set_of(std::vector<counter_info>(count)); });
  check_limit(4096, "terms and inputs in a ratio", [](std::size_t count) {
    return set_of({{.terms = {{std::vector<std::uint32_t>(count - 1)}}}});
  });
  check_limit(1024, "kinds of loss", [](std::size_t count) {
    return chunks{{losses, 0, std::string(8 + 10 * count, '\0')}};
  });
  CHECK_CONTAINS(refusal_of({{thread, 1 << 24}}), "more than 16777216 threads");
}

TEST_CASE("what comes before a limit can be read as its refusal says") {
  const std::string bytes = fixture_with({{detail::chunk_type::events, 1 << 16}});
  const result<story> refused = story::of(bytes);
  REQUIRE_FALSE(refused);
  const std::string& remedy = refused.error().remedy;
  const result<story> part =
      story::of(bytes.substr(0, std::stoul(remedy.substr(remedy.find("head -c ") + 8))));
  REQUIRE(part);
  CHECK(part->events == story::of(fixture_with({}))->events);
}

// A scope on a new stream, with that many measurements of that many values.
std::string measured_often(std::size_t times, std::uint32_t values) {
  namespace word = detail::word;
  field_writer words;
  words(std::uint64_t{word::long_tag(word::record_type::thread, 1)}, std::uint64_t{0},
        std::uint64_t{1 << word::site_shift});
  for (std::size_t i = 0; i < times; ++i) {
    words(std::uint64_t{word::long_tag(word::record_type::measurement, 1 + 5 * values)},
          word::from_halves(16, 0));
    for (std::uint32_t j = 0; j < 5 * values; ++j) words(std::uint64_t{0});
  }
  words(std::uint64_t{16 + word::end});
  return fixture_with({{detail::chunk_type::events, 2, words.bytes()}});
}

TEST_CASE("a trace counts the measurements that one scope has no room for") {
  const std::string trace =
      run_command("export --output=- --format=json", memory_file{measured_often(1500, 1)}.path())
          .out;
  CHECK(test::contains(trace, R"("busy ns #1000":)"));
  CHECK_FALSE(test::contains(trace, R"("busy ns #1001":)"));
  CHECK(test::contains(trace, R"x(left out (too many on one scope)","args":{"count":500})x"));
}

TEST_CASE("a measurement has no more values than its set has counters") {
  CHECK(story::of(measured_often(1, 3)));
  CHECK_FALSE(story::of(measured_often(1, 4)));
}

}  // namespace
}  // namespace gputap::fuzz
