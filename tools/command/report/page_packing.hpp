// How the page's data is kept small. `Unpacker` in page/data.js reads it.
#pragma once

#include "page.hpp"

#include <map>

namespace gputap::command {

class packed_bytes {
 public:
  void byte(unsigned value) { bytes_.push_back(static_cast<std::uint8_t>(value)); }

  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) byte(static_cast<unsigned>(value & 0x7f) | 0x80);
    byte(static_cast<unsigned>(value));
  }

  void difference(std::uint64_t value, std::uint64_t from) {
    number(value >= from ? 2 * (value - from) : 2 * (from - value) - 1);
  }

  // To a hundredth of a millisecond, as the text gives it. Unknown, 0 and nearly 0 stay apart.
  void time(std::optional<double> ns) {
    if (!ns || !std::isfinite(*ns)) return number(0);
    number(*ns <= 0 ? 1 : 2 + static_cast<std::uint64_t>(std::round(std::min(*ns, 1e19) / 1e4)));
  }

  void real(double value) {
    constexpr double most = std::numeric_limits<float>::max();
    const auto bits =
        std::bit_cast<std::uint32_t>(static_cast<float>(std::clamp(value, -most, most)));
    for (unsigned shift = 0; shift < 32; shift += 8) byte(bits >> shift & 0xff);
  }

  std::string base64() const {
    constexpr std::string_view digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text((bytes_.size() + 2) / 3 * 4, '=');
    for (std::size_t at = 0; at < bytes_.size(); at += 3) {
      const std::size_t count = std::min<std::size_t>(3, bytes_.size() - at);
      unsigned group = 0;
      for (std::size_t i = 0; i < count; ++i) group |= unsigned{bytes_[at + i]} << (16 - 8 * i);
      for (std::size_t i = 0; i <= count; ++i)
        text[at / 3 * 4 + i] = digits[group >> (18 - 6 * i) & 63];
    }
    return text;
  }

 private:
  std::vector<std::uint8_t> bytes_;
};

// Holds each name once. Packed data refers to it by its position in `list`.
class page_names {
 public:
  std::size_t number_of(std::string_view bytes) {
    auto found = numbers_.find(bytes);
    if (found == numbers_.end()) {
      found = numbers_.emplace(bytes, list.size()).first;
      list.push_back(page_text(bytes));
    }
    return found->second;
  }

  std::vector<std::string> list;

 private:
  std::map<std::string, std::size_t, std::less<>> numbers_;
};

}  // namespace gputap::command
