// Data from real machines, which is no part of the project. GPUTAP_TEST_DATA names its folder.
#pragma once

#include <command/run_command.hpp>

#include <optional>

namespace gputap::test {

// The path of that file or folder. Both of these skip the test if there is no data.
inline std::optional<std::string> outside_data(const std::string& name) {
  const char* const data = std::getenv("GPUTAP_TEST_DATA");
  if (data != nullptr && *data != '\0') return data + ("/" + name);
  skip("set GPUTAP_TEST_DATA to the absolute path of the folder that holds " + name);
  return std::nullopt;
}

inline bool unpack(const scratch_folder& folder, const std::string& archive) {
  if (!outside_data(archive)) return false;
  const outcome ran = shell(folder, "tar -xf \"$GPUTAP_TEST_DATA\"/" + archive);
  REQUIRE_MESSAGE(ran.status == 0, ran.err);
  return true;
}

}  // namespace gputap::test
