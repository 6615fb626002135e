// Small helpers that any test may use.
#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <string_view>

namespace gputap::test {

// A folder that is removed, with its contents, when the test ends.
class scratch_folder {
 public:
  scratch_folder() : path_{std::filesystem::temp_directory_path() / "gputap-test-XXXXXX"} {
    REQUIRE(mkdtemp(path_.data()) != nullptr);
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string{name}; }

 private:
  std::string path_;
};

inline std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream{path, std::ios::binary}.rdbuf();
  return bytes.str();
}

inline void write_file(const std::string& path, std::string_view bytes) {
  std::filesystem::create_directories(std::filesystem::path{path}.parent_path());
  std::ofstream{path, std::ios::binary} << bytes;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// For a check that this machine cannot run: says why locally, and fails in CI.
inline void skip(const std::string& reason) {
  REQUIRE_MESSAGE(std::getenv("CI") == nullptr, "CI may not skip: ", reason);
  std::cout << "skipped: " << reason << '\n';
}

}  // namespace gputap::test

#define CHECK_CONTAINS(text, part)                                                            \
  do {                                                                                        \
    const std::string checked_text = std::string{}.append(text);                              \
    CHECK_MESSAGE(gputap::test::contains(checked_text, part), "the text is: ", checked_text); \
  } while (false)
