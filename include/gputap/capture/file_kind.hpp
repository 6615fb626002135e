// Tells a capture from any other file, before it is replaced.
#pragma once

#include <gputap/capture/format.hpp>
#include <gputap/os/replaceable_file.hpp>

namespace gputap::inline v2::detail {

// A capture of any version counts, even one that was cut short inside its magic number.
inline bool starts_capture(std::string_view start) {
  const std::string_view magic{capture_magic.data(), capture_magic.size()};
  return !start.empty() && magic.starts_with(start.substr(0, magic.size()));
}

inline constexpr file_kind capture_kind{"a gputap capture", starts_capture};

}  // namespace gputap::inline v2::detail
