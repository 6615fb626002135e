// Which file a capture from the environment gets, and which files it may replace.
#include <gputap/hosted/output_files.hpp>

#include "c_api/environment_rig.hpp"

namespace gputap::test {
namespace {

// The test runs itself again, and the folder is that of its first run.
TEST_CASE("a program that runs itself again keeps its earlier captures") {
  if (!in_own_process()) return;
  const char* const inherited = std::getenv("TEST_FOLDER");
  if (inherited == nullptr) {
    const environment_rig rig;
    set_variable("TEST_FOLDER", rig.folder.path());
    REQUIRE((record_frames(1) && record_frames(2)));
    const std::string only = only_this_test();
    execl("/proc/self/exe", "test-c-api", only.c_str(), nullptr);
    FAIL("exec failed");
    return;
  }
  const std::string folder = inherited;
  REQUIRE((record_frames(3) && record_frames(4)));
  CHECK(frames_in(folder + "/run.gputap") == 1);
  CHECK(frames_in(folder + "/run-2.gputap") == 2);
  CHECK(frames_in(folder + "/run-3.gputap") == 3);
  CHECK(frames_in(folder + "/run-4.gputap") == 4);
  std::filesystem::remove_all(folder);
}

TEST_CASE("a capture is this process's only by both its id and its time") {
  const std::uint64_t now_ns = detail::clock_ns(CLOCK_REALTIME);
  const std::uint64_t day_ns = 86'400 * detail::ns_per_second;
  CHECK(detail::capture_origin{getpid(), now_ns}.is_this_process());
  CHECK_FALSE(detail::capture_origin{getpid(), now_ns - day_ns}.is_this_process());
  CHECK_FALSE(detail::capture_origin{getpid() + 1, now_ns}.is_this_process());
}

TEST_CASE_FIXTURE(environment_rig,
                  "a capture stays this process's if the wall clock is set forward") {
  if (!in_own_process()) return;
  REQUIRE(record_frames(1));
  detail::capture_origin origin =
      detail::capture_origin::of(path).value_or(detail::capture_origin{});
  origin.started_unix_ns -= 86'400 * detail::ns_per_second;
  CHECK(origin.is_this_process());
  origin.started_ns = 1;
  CHECK_FALSE(origin.is_this_process());
}

TEST_CASE_FIXTURE(environment_rig, "an earlier process's captures are replaced, in their modes") {
  if (!in_own_process()) return;
  constexpr auto mode = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
  REQUIRE(holds_in_child([] { return record_frames(1) && record_frames(2); }));
  std::filesystem::permissions(path, mode);
  REQUIRE((record_frames(3) && record_frames(4)));
  CHECK(files() == file_names{"run-2.gputap", "run.gputap"});
  CHECK(frames_in(path) == 3);
  CHECK(frames_in(folder / "run-2.gputap") == 4);
  CHECK(std::filesystem::status(path).permissions() == mode);
}

TEST_CASE_FIXTURE(environment_rig, "with GPUTAP_NO_CLOBBER no capture is replaced") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_NO_CLOBBER", "1");
  REQUIRE(holds_in_child([] { return record_frames(1); }));
  REQUIRE(record_frames(2));
  CHECK(frames_in(path) == 1);
  CHECK(frames_in(folder / "run-2.gputap") == 2);
}

TEST_CASE_FIXTURE(environment_rig, "processes that overlap with one name lose no capture") {
  if (!in_own_process()) return;
  REQUIRE(gputap_start());
  c_calls.swap();
  REQUIRE(holds_in_child([] { return record_frames(2); }));
  gputap_stop();
  REQUIRE(holds_in_child([] { return record_frames(3); }));  // Between two of its parent's.
  REQUIRE(record_frames(4));
  CHECK(frames_in(path) == 1);
  CHECK(frames_in(folder / "run-2.gputap") == 2);
  CHECK(frames_in(folder / "run-3.gputap") == 3);
  CHECK(frames_in(folder / "run-4.gputap") == 4);
}

TEST_CASE_FIXTURE(environment_rig, "a process that exits frees its name, though its child lives") {
  if (!in_own_process()) return;
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  REQUIRE(holds_in_child([&] {
    const bool started = gputap_start();
    if (fork() != 0) return started;
    close(ends[1]);
    char nothing = 0;
    _exit(static_cast<int>(read(ends[0], &nothing, 1)));
  }));
  CHECK(record_frames(2));
  for (const int end : ends) close(end);
  CHECK(files() == file_names{"run.gputap"});
  CHECK(frames_in(path) == 2);
}

TEST_CASE_FIXTURE(environment_rig, "a file of another kind is never replaced") {
  if (!in_own_process()) return;
  write_file(path, "a game");
  const auto refused = environment_profiler::start();
  REQUIRE_FALSE(refused);
  CHECK(refused.error().code == std::errc::file_exists);
  CHECK(read_file(path) == "a game");

  std::filesystem::rename(path, folder / "run-2.gputap");
  REQUIRE((record_frames(1) && record_frames(2)));
  CHECK(read_file(folder / "run-2.gputap") == "a game");
  CHECK(frames_in(folder / "run-3.gputap") == 2);
}

TEST_CASE_FIXTURE(environment_rig,
                  "a failed start leaves no file, and starts hold one descriptor") {
  if (!in_own_process()) return;
  set_variable("GPUTAP_CRASH_RING", folder / "missing/ring");
  CHECK_FALSE(record_frames(1));
  CHECK(files().empty());

  unsetenv("GPUTAP_CRASH_RING");
  const auto open_captures = [] {
    return std::ranges::count_if(
        std::filesystem::directory_iterator{"/proc/self/fd"},
        [](const auto& fd) { return std::filesystem::read_symlink(fd).extension() == ".gputap"; });
  };
  for (int start = 0; start < 5; ++start) REQUIRE(record_frames(1));
  CHECK(std::filesystem::exists(path));
  CHECK(open_captures() == 1);
}

}  // namespace
}  // namespace gputap::test
