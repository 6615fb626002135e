// Reading a capture as it arrives gives what reading the finished file does.
#include <gputap/capture/follow.hpp>

#include <support/crafted_capture.hpp>

#include <sys/stat.h>

#include <fstream>

namespace gputap::test {
namespace {

struct scope_log : capture_visitor {
  void scope_end(const captured_scope& scope) {
    text += detail::concat(std::to_string(scope.name), " ", std::to_string(scope.begin_ns), " ",
                           std::to_string(scope.end_ns), ";");
  }
  std::string text;
};

struct finished_capture {
  finished_capture() {
    crafted_capture crafted;
    crafted.thread(1, "main");
    for (std::uint64_t i = 0; i < 20; ++i) {
      crafted.scope(100 * i, 100 * i + 50, "scope " + std::to_string(i));
      crafted.add_chunk(detail::chunk_type{detail::four_letters("test")}, 0, {});
    }
    REQUIRE(crafted.finish().visit(whole));
    bytes = read_file(crafted.path());
  }

  // Writes it in pieces of 7 bytes, and polls after each.
  void check_followed(capture_follower<scope_log>& live, std::ostream& out) const {
    for (std::size_t at = 0; at < bytes.size(); at += 7) {
      REQUIRE_FALSE(live.is_complete());
      out << bytes.substr(at, 7) << std::flush;
      REQUIRE(live.poll());
      REQUIRE(whole.text.starts_with(seen.text));
      if (at >= bytes.size() / 2) REQUIRE_FALSE(seen.text.empty());
    }
    CHECK(live.is_complete());
    CHECK(live.finish().empty());
    CHECK(seen.text == whole.text);
    CHECK(live.info().names.back() == "scope 19");
  }

  scratch_folder folder;
  std::string path = folder / "live.gputap";
  std::string bytes;
  scope_log whole;
  scope_log seen;
};

TEST_CASE_FIXTURE(finished_capture, "a growing file is followed from when it is empty") {
  std::ofstream out{path, std::ios::binary};
  result<capture_follower<scope_log>> live = follow(path, seen);
  REQUIRE(live);
  REQUIRE(live->poll());
  check_followed(*live, out);
}

TEST_CASE_FIXTURE(finished_capture, "a file is followed while it overwrites an older one") {
  write_file(path, bytes.substr(0, 16) + std::string(bytes.size(), '\1'));
  std::fstream out{path, std::ios::in | std::ios::out | std::ios::binary};
  result<capture_follower<scope_log>> live = follow(path, seen);
  REQUIRE(live);
  check_followed(*live, out);
}

TEST_CASE_FIXTURE(finished_capture, "a pipe is followed without blocking") {
  REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
  result<capture_follower<scope_log>> live = follow(path, seen);
  REQUIRE(live);
  std::ofstream out{path, std::ios::binary};
  REQUIRE(live->poll());
  check_followed(*live, out);
}

TEST_CASE_FIXTURE(finished_capture, "following fails once the rest can never come") {
  bool is_pipe = false;
  SUBCASE("a file is replaced by another capture") {}
  SUBCASE("a pipe's writer goes away") { is_pipe = true; }
  if (is_pipe) {
    REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
  } else {
    write_file(path, "");
  }
  result<capture_follower<scope_log>> live = follow(path, seen);
  REQUIRE(live);
  std::ofstream out{path, std::ios::binary};
  out << bytes.substr(0, bytes.size() / 2) << std::flush;
  REQUIRE(live->poll());
  out.close();
  ++bytes[offsetof(detail::file_header, salt)];
  if (!is_pipe) write_file(path, bytes.substr(0, bytes.size() / 2));
  const result<> polled = live->poll();
  REQUIRE_FALSE(polled);
  CHECK(polled.error().code == (is_pipe ? std::errc::broken_pipe : std::errc::io_error));
}

TEST_CASE_FIXTURE(finished_capture, "following what is no capture fails, and keeps failing") {
  write_file(path, "This is a text file, and no capture.");
  result<capture_follower<scope_log>> live = follow(path, seen);
  REQUIRE(live);
  for (int attempt = 0; attempt < 2; ++attempt) {
    const result<> polled = live->poll();
    REQUIRE_FALSE(polled);
    CHECK(polled.error().cause == "the file is not a gputap capture");
  }
}

}  // namespace
}  // namespace gputap::test
