// Every later gputap must read the two files of version 1 as these tests say. Neither the files nor
// what is expected of them may change. They were written from docs/reference/capture-format.md, and
// not by the code that reads them. Their figures are made up.
#include "capture_targets.hpp"
#include "chunks.hpp"
#include "story.hpp"

#include <set>

namespace gputap::fuzz {
namespace {

using detail::chunk_type;

constexpr std::string_view fixture_counters =
    R"(counter|card0|busy|ns|Time at work|total|activated|device|wakes the device|0|1|3|2|0.5|1000|inf|9
counter|card0|gpu.memory|bytes||gauge|free-running|client|passive|0|1|0|1|0|0|inf|inf
counter|card0|gpu.busy|||ratio|free-running|device|passive|0|1|0|1|0|0|1|inf
term|1e-09|0|0
problem|Cannot open perf event typo: no event has that name. Check its spelling.
)";

TEST_CASE("the capture of version 1 reads as it always has") {
  const story told = told_by(fixture("capture/version-1.gputap"));
  CHECK(told.definitions() ==
        detail::concat(R"(info|1|100|game|1|1700000000000000000|Some CPU|Some GPU|0|200000|2
names|frame loop draw tick load shadows GL fiber
thread|100|main
thread|101|worker
)",
                       fixture_counters, "trigger|counter|2|100000|0.75|0.5|gpu.busy\n"));
  CHECK(told.events == R"(sample|0|0|1|1000|0|0|0|0|0
sample|0|0|1|4096|1|4096|0|0|0
sample|0|0|0|0|0|0|0|0|0
sample|0|100000|1|9000|0|0|1|2|3
sample|0|100000|1|2048|1|8192|0|0|0
sample|0|100000|0|0|0|0|0|0|0
frame|1|1000|1000|10
mark|tick|3000
plot|load|4000|0.5
measured|draw|0|1|4096|estimated|2|1024|8192
scope|draw|0|2|2000|6000|ended|4000000
scope|frame|0|1|1000|8000|ended|3000000
scope|loop|0|0|0|9000|begun earlier|-
frame|2|17000|-|-
scope|draw|0|1|18000|20000|lost|-
gap|19000|20000|3
span|shadows|1|5000|GL|6000|9000|1|1|1
span|shadows|2|22000|disjoint
scope|frame|0|0|17000|25000|ended|-
scope|fiber|0|0|26000|26000|lost|-
job|card0|gfx|100|7|5000|5500|6000|9000|0|1
job|card0|gfx|200|-|-|-|9000|11000|1|0
jobs lost|12000
client|0|1|amdgpu|card0|0000:03:00.0|7|100|game|ctx|2|100
client|150000|0|amdgpu|card0|0000:03:00.0|7|100|game|ctx|2|100
usage|0|100000|1|card0|gfx|game|100|7|1|3000000
one-shot|0|4|2|30000|36000|timeout|4
batch|sky|100|31000|32000|34000|0|gfx|500|1000|30|45
job|card0|gfx|200|-|-|-|35000|-|1|0
scope|draw|1|0|2000|2000|unfinished|-
span|shadows|2|24000|not collected
lost|3|mark|ring full
lost|4|name|too many names
lost|1|scope|ring full
lost|1|scope|not nested
)");
  CHECK(told.streams == "named frame;named frame;");
  CHECK(told.span_kinds == "wrapper idle;pass;pass;");
}

TEST_CASE("the crash ring of version 1 is recovered as it always was") {
  const memory_file ring;
  unpack_ring(fixture("crash_ring/version-1.pieces"), ring);
  const result<std::string> recovered = recover_ring(ring);
  REQUIRE(recovered);
  const story told = told_by(*recovered);
  CHECK(told.definitions() ==
        detail::concat(R"(info|1|100|game|1|1700000000010000000|Some CPU|Some GPU|10000|28000|6
names|frame loop draw
thread|100|main
)",
                       fixture_counters, "trigger|crash|6|28000|0|0|\n"));
  CHECK(told.events == R"(client|0|1|amdgpu|card0|0000:03:00.0|7|100|game|ctx|2|100
frame|5|11000|-|-
scope|draw|0|2|12000|13000|ended|1000000
scope|frame|0|1|11000|14000|ended|2000000
frame|6|27000|-|-
scope|draw|0|2|28000|28000|unfinished|-
scope|frame|0|1|27000|28000|unfinished|-
scope|loop|0|0|10000|28000|unfinished|-
lost|1|scope|ring full
)");
}

TEST_CASE("the capture of version 1 has every kind of word and record") {
  std::string words_of_ring;
  for (const loose_chunk& chunk : loose_capture{fixture("capture/version-1.gputap")}.chunks) {
    if (chunk.type == chunk_type::events && chunk.subject == 0) words_of_ring += chunk.payload;
  }
  namespace word = detail::word;
  std::set<std::uint64_t> kinds;
  std::set<word::record_type> types;
  detail::field_reader words{words_of_ring};
  for (std::uint64_t next = 0, skipped = 0; words(next);) {
    kinds.insert(next & word::kind_mask);
    if ((next & word::kind_mask) != word::long_record) continue;
    types.insert(word::type_of(next));
    for (std::uint32_t i = 0; i < word::length_of(next); ++i) words(skipped);
  }
  CHECK(kinds.size() == 4);
  using enum word::record_type;
  CHECK(types == std::set{sync, thread, frame, plot, gap, measurement, ring_offset, gpu_issue,
                          gpu_result, resumed, word::record_type{63}});
}

TEST_CASE("fields that a later version appends change nothing") {
  using enum chunk_type;
  const std::string bytes = fixture("capture/version-1.gputap");
  loose_capture grown{bytes};
  for (loose_chunk& chunk : grown.chunks) {
    if (test::contains("CNTR JOBS CLNT USED", detail::bytes_of(chunk.type))) {
      detail::field_writer longer;
      detail::decode_list(chunk.payload, [&](const detail::field_reader& entry) {
        longer(detail::concat(entry.rest(), "later"));
        return true;
      });
      chunk.payload = longer.bytes();
    } else if (!std::set{names, events, ended_elsewhere, one_shot_part, losses}.contains(
                   chunk.type)) {
      chunk.payload += "later";
    }
  }
  CHECK(told_by(grown.bytes()).events == told_by(bytes).events);
  CHECK(told_by(grown.bytes()).definitions() == told_by(bytes).definitions());
}

}  // namespace
}  // namespace gputap::fuzz
