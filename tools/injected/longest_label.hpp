// How much is kept of the texts with which an app labels its objects and commands.
#pragma once

#include <cstddef>

namespace gputap::injected {

// Longer labels are cut.
inline constexpr std::size_t longest_label = 255;

}  // namespace gputap::injected
