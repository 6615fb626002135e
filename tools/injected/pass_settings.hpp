// How much `gputap record` has asked to know of the app's passes.
#pragma once

#include <cstdlib>
#include <string_view>

namespace gputap::injected {

enum class pass_detail : unsigned char { none, times, statistics };

inline pass_detail wanted_pass_detail() noexcept {
  static const pass_detail wanted = [] {
    const char* const text = ::secure_getenv("GPUTAP_PASSES");
    const std::string_view word = text == nullptr ? "" : text;
    return word == "off"     ? pass_detail::none
           : word == "times" ? pass_detail::times
                             : pass_detail::statistics;
  }();
  return wanted;
}

}  // namespace gputap::injected
