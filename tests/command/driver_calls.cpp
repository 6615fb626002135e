// The report's table of driver calls.
#include <gputap/capture/driver_calls.hpp>

#include <nlohmann/json.hpp>

#include <regex>

#include "run_command.hpp"
#include "support/crafted_capture.hpp"

namespace gputap::test {
namespace {

TEST_CASE("the report adds up each function's long and short calls, over all threads") {
  using enum detail::call_kind;
  crafted_capture made;
  made.add(detail::driver_call{1, "glLinkProgram", compile, 0, 2'000'000, {}, "sky"});
  made.add(detail::driver_call{2, "glLinkProgram", compile, 0, 9'000'000, {}, "water"});
  made.add(detail::driver_call{1, "glLinkProgram", compile, 0, 3'000'000, {}, "grass"});
  made.add(detail::call_totals{5,
                               {{1, "glLinkProgram", compile, 4, 1'000'000, {}},
                                {1, "glTexImage2D", upload, 10, 3'000'000, 1024},
                                {2, "glTexImage2D", upload, 5, 1'000'000, 1024},
                                {2, "glTexImage2D", upload, 2, 1'000'000, {}},
                                {2, "glTexImage2D", allocate, 1, 7'000, 512}}});
  made.close();
  const std::string path = made.path();
  const scratch_folder folder;

  const nlohmann::json report =
      nlohmann::json::parse(shell(folder, "gputap report --json " + path).out);
  CHECK(report.at("driver_calls").dump() == nlohmann::json::parse(R"([
    {"name": "glLinkProgram", "kind": "compile", "count": 7, "long": 3, "total_ns": 15000000,
     "max_ns": 9000000, "max_object": "water", "bytes": null, "unknown_bytes": 7},
    {"name": "glTexImage2D", "kind": "upload", "count": 17, "long": 0, "total_ns": 5000000,
     "max_ns": null, "max_object": null, "bytes": 2048, "unknown_bytes": 2},
    {"name": "glTexImage2D", "kind": "allocate", "count": 1, "long": 0, "total_ns": 7000,
     "max_ns": null, "max_object": null, "bytes": 512, "unknown_bytes": 0}])")
                                                .dump());

  const std::string text =
      std::regex_replace(shell(folder, "gputap report " + path).out, std::regex{" +"}, " ");
  CHECK_CONTAINS(text, "glLinkProgram compile 7 15.0 ms 9.00 ms - water\n");
  CHECK_CONTAINS(text, "glTexImage2D upload 17 5.00 ms <=1.00 ms >=2.00 KiB");
  CHECK_CONTAINS(text, "glTexImage2D allocate 1 7.00 us 7.00 us 512 B");
}

}  // namespace
}  // namespace gputap::test
