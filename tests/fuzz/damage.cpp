// Files that are cut or changed give their intact part and a warning, or a clear error.
#include "capture_targets.hpp"
#include "chunks.hpp"
#include "story.hpp"

#include <gputap/capture/history.hpp>

namespace gputap::fuzz {
namespace {

// All that the reader tells, or nothing if it refuses.
std::string reading_of(std::string_view bytes, bool is_damaged) {
  const result<story> told = story::of(bytes);
  if (!told) {
    expect_clear(told.error());
    return {};
  }
  REQUIRE(told->info.damage.has_value() == is_damaged);
  if (told->info.damage) expect_clear(*told->info.damage);
  return told->definitions() + told->events;
}

TEST_CASE("a cut or a change at any byte gives just what the chunks before it hold") {
  const std::string whole = fixture("capture/version-1.gputap");
  loose_capture before{whole};
  const std::vector<loose_chunk> chunks = std::exchange(before.chunks, {});
  std::size_t at = 0;
  std::size_t readable = 0;
  for (const loose_chunk& chunk : chunks) {
    loose_capture finished = before;
    finished.chunks.push_back({detail::chunk_type::done});
    const std::string intact = reading_of(finished.bytes(), /*is_damaged=*/false);
    readable += intact.empty() ? 0U : 1U;
    before.chunks.push_back(chunk);
    for (const std::size_t end = before.bytes().size(); at < end; ++at) {
      CAPTURE(at);
      std::string changed = whole;
      changed[at] = static_cast<char>(changed[at] ^ (1 << at % 8));
      REQUIRE(reading_of(changed, /*is_damaged=*/true) == intact);
      REQUIRE(reading_of(whole.substr(0, at), /*is_damaged=*/true) == intact);
    }
  }
  CHECK(at == whole.size());
  CHECK(readable == chunks.size() - 2);  // Once there is a clock.
}

TEST_CASE("report and export warn of a cut, wherever it is") {
  loose_capture part{fixture("capture/version-1.gputap")};
  for (part.chunks.pop_back(); part.chunks.size() >= 2; part.chunks.pop_back()) {
    const memory_file file{part.bytes()};
    for (const char* line : {"report", "report --json", "export --output=- --format=json",
                             "export --output=- --format=csv"}) {
      const command_outcome outcome = run_command(line, file.path());
      CHECK_FALSE(outcome.failure);
      CHECK_CONTAINS(outcome.warnings,
                     "the capture ends unfinished at byte " + std::to_string(part.bytes().size()));
    }
  }
}

TEST_CASE("a capture says what its crash ring lacked") {
  const memory_file ring;
  unpack_ring(fixture("crash_ring/version-1.pieces"), ring);
  const char* expected = "its history is damaged, so the later part of that is missing";
  SUBCASE("a chunk reaches past the history's end") {
    ring.write_at(ring.bytes().find("TAIL") + 8, "\xff");
  }
  SUBCASE("a thread's ring is cut off") {
    ring.resize(3 * detail::history_alignment + 1);
    expected = "it is cut short, so some threads' last events are missing";
  }
  const result<std::string> recovered = recover_ring(ring);
  REQUIRE(recovered);
  const std::string told = reading_of(*recovered, /*is_damaged=*/false);
  CHECK_CONTAINS(told, expected);
  CHECK_CONTAINS(told, "scope|draw|0|2|12000|13000|ended");
}

TEST_CASE("a small crash ring cannot claim millions of names") {
  const memory_file ring;
  unpack_ring(fixture("crash_ring/version-1.pieces"), ring);
  ring.write_at(offsetof(detail::history_header, names), detail::bytes_of(std::uint64_t{1} << 24));
  const result<std::string> recovered = recover_ring(ring);
  REQUIRE_FALSE(recovered);
  CHECK(recovered.error().cause == "the crash ring is damaged");
}

}  // namespace
}  // namespace gputap::fuzz
