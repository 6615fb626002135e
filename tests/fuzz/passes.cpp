// The records of passes and of measured spans, encoded here from docs/reference/capture-format.md
// by other code than the recorder's.
#include "chunks.hpp"
#include "story.hpp"

namespace gputap::fuzz {
namespace {

using record_words = std::vector<std::uint64_t>;

constexpr std::uint64_t fixture_start_ns = 5'000'000'000;
constexpr std::uint32_t result_type = 8;
constexpr std::uint32_t passes_type = 11;

// The fixture's sites, by their names. Its one counter set has three counters.
constexpr std::uint64_t loop_site = 1, tick_site = 3, load_site = 4, shadows_site = 5, gl_site = 6;

// The fixture of version 2, with one more record on a stream of its own.
result<story> story_with(std::uint32_t type, const record_words& body) {
  const auto tag = [](std::uint32_t its_type, std::size_t length) -> std::uint64_t {
    return detail::word::long_tag(static_cast<detail::word::record_type>(its_type),
                                  static_cast<std::uint32_t>(length));
  };
  detail::field_writer words;
  words(tag(static_cast<std::uint32_t>(detail::word::record_type::thread), 1), std::uint64_t{0},
        tag(type, body.size()));
  for (const std::uint64_t word : body) words(word);
  loose_capture parts{fixture("capture/version-2.gputap")};
  parts.chunks.insert(parts.chunks.end() - 1, {detail::chunk_type::events, 9, words.bytes()});
  return story::of(parts.bytes());
}

// Of the span "loop" of frame 1, on the queue "GL".
record_words after_issue(const record_words& rest) {
  record_words body{77, gl_site << 32 | loop_site, 1, 0};
  body.insert(body.end(), rest.begin(), rest.end());
  return body;
}

constexpr std::uint64_t pass_bits(std::uint64_t flags, std::uint64_t depth, std::uint64_t known,
                                  std::uint64_t stored) {
  return flags | depth << 16 | known << 32 | stored << 48;
}

// The label "load" around "tick", which has a count that is stored and one that is 0.
record_words two_passes() {
  return after_issue({0,                                                            //
                      load_site, fixture_start_ns + 1000, fixture_start_ns + 9000,  //
                      pass_bits(32 | 64, 0, 0, 0),                                  //
                      load_site << 32 | tick_site, fixture_start_ns + 2000,         //
                      fixture_start_ns + 5000, pass_bits(1 | 4 | 16, 1, 0b101, 0b100), 42});
}

record_words measured_span() {
  return after_issue({fixture_start_ns + 1000, fixture_start_ns + 9000, 0, 0,
                      2 | std::uint64_t{1} << 40, std::bit_cast<std::uint64_t>(1.5), 0, 0, 0});
}

std::string events_with(std::uint32_t type, const record_words& body) {
  const result<story> told = story_with(type, body);
  REQUIRE(told);
  return told->events;
}

void check_refused_with(std::uint32_t type, record_words body, std::size_t at, std::uint64_t word) {
  CAPTURE(at);
  CAPTURE(word);
  body.at(at) = word;
  const result<story> told = story_with(type, body);
  REQUIRE_FALSE(told);
  CHECK_FALSE(told.error().remedy.empty());
}

TEST_CASE("passes read as the manual has them") {
  CHECK_CONTAINS(events_with(passes_type, two_passes()), R"(
pass|load|1|GL|1|9|frame|0|1|1|0|0|0
pass|tick|1|GL|2|5|load|1|0|0|1|1|1
counted|0|0|0|exact
counted|0|2|42|exact
)");
}

TEST_CASE("a pass that has the name of one of the app's GPU spans is left out") {
  record_words body = two_passes();
  body[5] = shadows_site;
  const std::string events = events_with(passes_type, body);
  CHECK_FALSE(test::contains(events, "pass|shadows|"));
  CHECK_CONTAINS(events, "pass|tick|");
}

TEST_CASE("a span's counters read as the manual has them") {
  CHECK_CONTAINS(events_with(result_type, measured_span()),
                 "|GL|1|9|0|0|0\ncounted|0|2|1.5|exact\n");
}

TEST_CASE("a record of passes that makes no sense is refused") {
  const auto refused = [](std::size_t at, std::uint64_t word) {
    check_refused_with(passes_type, two_passes(), at, word);
  };
  refused(0, std::uint64_t{9} << 32);          // The wrapper's thread,
  refused(1, gl_site << 32 | 99);              // its name,
  refused(4, 1);                               // and the counter set.
  refused(5, 0);                               // A name,
  refused(5, 99);                              //
  refused(9, 99ULL << 32 | tick_site);         // and a label.
  refused(7, fixture_start_ns);                // It ends before it begins,
  refused(7, UINT64_MAX);                      // or never.
  refused(12, pass_bits(0, 1, 0b1000, 0));     // A counter that the set lacks.
  refused(12, pass_bits(0, 1, 0b001, 0b100));  // A count that is stored and not known,
  refused(12, pass_bits(0, 1, 0, 0b100));      //
  refused(12, pass_bits(0, 1, 0b101, 0b101));  // or that the record has no room for.
  CHECK_FALSE(story_with(passes_type, after_issue({})));
}

TEST_CASE("a span's counters that make no sense are refused") {
  check_refused_with(result_type, measured_span(), 7, 1);  // The set,
  check_refused_with(result_type, measured_span(), 8, 3);  // and the counter.
}

TEST_CASE("the fuzzer has a seed in which a pass is blamed") {
  const command_outcome outcome =
      run_command("report", GPUTAP_DATA "/capture/slow-frames-with-passes.gputap");
  CHECK_CONTAINS(outcome.out, "`lighting` grew by 6.00 ms, with 3.1 times the fragments.");
  CHECK_CONTAINS(outcome.out, "Measured on GPU spans");
}

}  // namespace
}  // namespace gputap::fuzz
