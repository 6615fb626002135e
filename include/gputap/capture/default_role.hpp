// The role of a scope whose author stated none. It is chosen when the capture is read, so a better
// list of words also applies to old recordings.
#pragma once

#include <gputap/core/scope_role.hpp>

#include <string>
#include <string_view>

namespace gputap::inline v2::detail {

// "waitForGPU" gives " wait for gpu ".
inline std::string spaced_words(std::string_view name) {
  std::string words = " ";
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_upper = name[i] >= 'A' && name[i] <= 'Z';
    const bool is_lower = name[i] >= 'a' && name[i] <= 'z';
    if (is_upper && i != 0 && name[i - 1] >= 'a' && name[i - 1] <= 'z') words += ' ';
    words += is_upper ? static_cast<char>(name[i] - 'A' + 'a') : is_lower ? name[i] : ' ';
  }
  return words += ' ';
}

inline scope_role default_role(std::string_view name) {
  const std::string words = spaced_words(name);
  const auto has = [&](std::string_view phrase) { return words.find(phrase) != std::string::npos; };
  if (has(" present ") || has(" swap buffers ") || has(" vsync ") || has(" acquire next image ") ||
      words == " swap " || words == " acquire ") {
    return scope_role::present;
  }
  const bool awaits_gpu = has(" gl finish ") || (has(" wait ") && (has(" gpu ") || has(" fence")));
  return awaits_gpu ? scope_role::gpu_wait : scope_role::work;
}

}  // namespace gputap::inline v2::detail
