// --frame-call and --frame-label, which make the frames of an app that does not present, and the
// advice for a capture that has no frames.
#pragma once

#include "../process_capture.hpp"

#include <gputap/core/result.hpp>

namespace gputap::command {

struct frame_options {
  std::optional<std::string> call{};
  std::optional<std::string> label{};

  result<> check() const;

  // `captures` have the most frames first. If the first of `process`, which may be empty for any,
  // has none, this says why, and what its process did that could make them.
  std::optional<error> explain_none(const std::vector<process_capture>& captures,
                                    std::string_view process) const;
};

}  // namespace gputap::command
