// The reader on files that are cut, damaged, newer, or no captures at all.
#include <gputap/capture/writer.hpp>
#include <gputap/measured_scope.hpp>
#include <gputap/sources/perf_pmu.hpp>

#include "record/rig.hpp"

#include <support/crafted_capture.hpp>

#include <filesystem>

namespace gputap::test {
namespace {

using detail::chunk_type;

// Records three frames, with every kind of chunk and record, and returns the file's bytes.
std::string record_sample(const rig& bench) {
  const shared_source counters = share(select(perf_pmu{bench.gpu.kernel()}, {"gpu.power", "typo"}));
  recording run{bench.in_virtual_time, counters};
  measurement cost;
  for (int frame = 0; frame < 3; ++frame) {
    GPUTAP_FRAME();
    GPUTAP_MARK("mark");
    GPUTAP_PLOT("plot", frame);
    GPUTAP_MEASURED_SCOPE("draw", counters, cost);
    bench.gpu.advance(60ms);
  }
  REQUIRE(run.stop());
  return read_file(bench.path);
}

std::string open_error(const std::string& path) {
  const result<capture> opened = capture::open(path);
  REQUIRE_FALSE(opened);
  return opened.error().message();
}

// Returns how many scopes survived. Each must be just as it was in the whole capture.
std::size_t check_intact_part(const std::string& path, const played& whole) {
  if (!capture::open(path)) return 0;
  const played part{path};
  REQUIRE(part.info.damage);
  std::size_t ended = 0;
  for (; ended < part.scopes.size() && part.scopes[ended].ending == scope_ending::ended; ++ended) {
    REQUIRE(part.scopes[ended].begin_ns == whole.scopes.at(ended).begin_ns);
    REQUIRE(part.scopes[ended].end_ns == whole.scopes.at(ended).end_ns);
  }
  return ended;
}

// Writes a capture that has one name and one thread, then the given chunk.
void write_capture_with(const std::string& path, chunk_type type, std::uint32_t subject,
                        std::string_view payload) {
  crafted_capture crafted;
  crafted.define({"name"});
  crafted.add(captured_thread{7, "thread"});
  crafted.add_chunk(type, subject, payload);
  crafted.close();
  std::filesystem::copy_file(crafted.path(), path,
                             std::filesystem::copy_options::overwrite_existing);
}

std::string words(std::initializer_list<std::uint64_t> list) {
  detail::field_writer fields;
  for (const std::uint64_t word : list) fields(word);
  return fields.bytes();
}

TEST_CASE("the checksum is CRC-32C, on every path") {
  CHECK(detail::crc32c("123456789") == 0xe306'9283);
  CHECK(detail::crc32c("6789", detail::crc32c("12345")) == 0xe306'9283);
  std::string bytes(100'003, '\0');
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i * i >> 3);
  for (const std::size_t size : {0U, 7U, 8U, 24'575U, 24'576U, 24'585U, 100'002U}) {
    const std::string_view part = std::string_view{bytes}.substr(1, size);
    CHECK(detail::crc32c(part) == ~detail::crc::advance_portably(~0U, part));
  }
}

TEST_CASE_FIXTURE(rig, "a capture cut at any byte gives its intact part, or an error") {
  const std::string bytes = record_sample(*this);
  const played whole{path};
  std::size_t survivors = whole.scopes.size();
  for (std::size_t size = bytes.size(); size-- != 0;) {
    std::filesystem::resize_file(path, size);
    const std::size_t now = check_intact_part(path, whole);
    REQUIRE(now <= survivors);
    if (size == bytes.size() - 1) CHECK(now == 6);
    survivors = now;
  }
  CHECK(survivors == 0);
}

TEST_CASE_FIXTURE(rig, "a change to any byte is noticed") {
  const std::string bytes = record_sample(*this);
  const played whole{path};
  std::fstream file{path, std::ios::in | std::ios::out | std::ios::binary};
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    file.seekp(static_cast<std::streamoff>(at)).put(static_cast<char>(bytes[at] ^ 0x10)).flush();
    check_intact_part(path, whole);
    file.seekp(static_cast<std::streamoff>(at)).put(bytes[at]).flush();
  }
}

TEST_CASE_FIXTURE(rig, "what is no capture gets a cause and a remedy") {
  CHECK_CONTAINS(open_error(path), "No such file or directory. Give the path of a capture");
  CHECK_CONTAINS(open_error(folder.path()), "Is a directory");
  write_file(path, "");
  CHECK_CONTAINS(open_error(path), "the file is empty");
  write_file(path, "{\"traceEvents\": []}");
  CHECK_CONTAINS(open_error(path), "the file is not a gputap capture. Give the file that was");
  write_file(path, detail::bytes_of(detail::file_header{.version = 3}));
  CHECK_CONTAINS(open_error(path), "version 3, and this gputap reads up to 2. Update gputap");
}

TEST_CASE_FIXTURE(rig, "chunks and records of a later version are skipped") {
  using detail::word::long_tag;
  using detail::word::record_type;
  write_capture_with(path, chunk_type{detail::four_letters("NEWS")}, 9, "anything");
  CHECK_FALSE(played{path}.info.damage);
  write_capture_with(
      path, chunk_type::events, 0,
      words({long_tag(record_type::thread, 1), 0, 4, long_tag(record_type{63}, 2), 5, 5, 16 + 1}));
  CHECK(played{path}.outline() == "name 0-0\n");
}

TEST_CASE_FIXTURE(rig, "a chunk that a reader must understand is refused, and not skipped") {
  write_capture_with(path, chunk_type{detail::four_letters("ZIP!")}, 0, "anything");
  const result<capture> opened = capture::open(path);
  REQUIRE_FALSE(opened);
  CHECK(opened.error().code == std::errc::not_supported);
  CHECK_CONTAINS(opened.error().message(), "type ZIP!");
  CHECK(opened.error().remedy == "Update gputap");
}

TEST_CASE_FIXTURE(rig, "references to what was never defined are errors") {
  using detail::word::long_tag;
  using enum detail::word::record_type;
  const std::uint64_t switch_to = long_tag(thread, 1);
  for (const std::string& events :
       {words({4}), words({switch_to, 1}), words({switch_to, 0, 8}), words({switch_to, 0, 0}),
        words({switch_to, 0, long_tag(plot, 2), 2, 0}), words({switch_to, 0, long_tag(gap, 1), 0}),
        words({switch_to, 0, long_tag(measurement, 1), 0}), words({long_tag(thread, 0)})}) {
    write_capture_with(path, chunk_type::events, 0, events);
    capture_visitor nothing;
    const result<std::vector<loss>> visited = capture::open(path)->visit(nothing);
    REQUIRE_FALSE(visited);
    CHECK_CONTAINS(visited.error().cause, "the EVNT chunk at byte");
  }
  write_capture_with(path, chunk_type::names, 5, "");
  CHECK_CONTAINS(open_error(path), "the NAME chunk");
  write_capture_with(path, chunk_type::counter_set, 0, "short");
  CHECK_CONTAINS(open_error(path), "the CNTR chunk");
}

}  // namespace
}  // namespace gputap::test
