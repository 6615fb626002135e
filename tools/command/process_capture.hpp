// What record and recover say of a capture that they have written.
#pragma once

#include <gputap/capture/contents.hpp>
#include <injected/frame_candidate.hpp>

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <map>

namespace gputap::command {

struct process_capture {
  std::filesystem::path path;
  capture_info info;
  std::uint64_t frames = 0;
  std::uint64_t timed_frames = 0;    // Those with a GPU time.
  std::uint64_t bounded_frames = 0;  // Those of them for which that is only an upper bound.
  std::uint64_t scopes = 0;          // With marks, plots and GPU spans, and without frames.
  std::uint64_t one_shots = 0;
  std::uint64_t first_frame_ns = 0;  // When those frames began. 0 if it has none.
  std::uint64_t last_frame_ns = 0;

  // By thread, outermost first.
  std::map<std::uint32_t, std::vector<std::string>> open_scopes{};
  std::vector<detail::frame_candidate> candidates{};  // Each once, with its last count.

  bool is_empty() const { return frames == 0 && scopes == 0; }
  bool is_recovered() const {
    return !info.triggers.empty() && detail::is_ending(info.triggers[0].kind);
  }
};

result<process_capture> read_capture(const std::filesystem::path& path);

std::string describe(const captured_trigger& why);  // "over budget, at frame 7 (31.0 ms)"
std::vector<std::string> lines_about(const process_capture& capture);

// Keys are only ever added; docs/reference/command.md lists them.
nlohmann::ordered_json capture_row(const process_capture& capture);

}  // namespace gputap::command
