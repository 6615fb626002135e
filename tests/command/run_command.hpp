// Runs the gputap command as a process, from a shell.
#pragma once

#include <support/support.hpp>

#include <sys/wait.h>

namespace gputap::test {

struct outcome {
  int status = 0;
  std::string out;
  std::string err;
};

// Runs a shell script in `folder`, with the built command first on the path.
inline outcome shell(const scratch_folder& folder, const std::string& script) {
  const scratch_folder streams;
  REQUIRE(setenv("TEST_FOLDER", folder.path().c_str(), 1) == 0);
  REQUIRE(setenv("TEST_STREAMS", streams.path().c_str(), 1) == 0);
  REQUIRE(setenv("TEST_BIN", GPUTAP_COMMAND_FOLDER, 1) == 0);
  const std::string whole = R"(exec </dev/null >"$TEST_STREAMS/out" 2>"$TEST_STREAMS/err"
                               PATH="$TEST_BIN:$PATH"; cd "$TEST_FOLDER" || exit 99; )" +
                            script;
  const int status = std::system(whole.c_str());
  REQUIRE(WIFEXITED(status));
  return {WEXITSTATUS(status), read_file(streams / "out"), read_file(streams / "err")};
}

// Exit status 2, no output, and one line of error that holds `cause`.
inline void check_refused(const scratch_folder& folder, const std::string& script,
                          std::string_view cause) {
  INFO(script);
  const outcome ran = shell(folder, script);
  CHECK(ran.status == 2);
  CHECK(ran.out.empty());
  CHECK(ran.err.starts_with("gputap: "));
  CHECK(ran.err.find('\n') == ran.err.size() - 1);
  CHECK_CONTAINS(ran.err, cause);
}

}  // namespace gputap::test
