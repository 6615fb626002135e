// A page of the kernel's ring buffer, taken apart without gputap's own reader.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <string>
#include <vector>

namespace gputap::test::system_calls {

struct ring_page {
  static constexpr std::size_t data_size = 4080;

  std::uint64_t flags = 0;  // The bits of `commit` above the length.
  std::size_t length = 0;
  std::uint64_t word_after = 0;  // The count of lost events, if there is one.
  std::vector<std::uint64_t> times;
  std::vector<std::string> records;

  template <class Number>
  static Number number_at(const std::string& bytes, std::size_t offset) {
    Number value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
    return value;
  }

  explicit ring_page(const std::string& bytes) {
    auto time = number_at<std::uint64_t>(bytes, 0);
    const auto commit = number_at<std::uint64_t>(bytes, 8);
    length = commit & 0x3fffffff;
    flags = commit - length;
    word_after = number_at<std::uint64_t>(bytes, 16 + length);
    for (std::size_t at = 16; at < 16 + length;) {
      const auto header = number_at<std::uint32_t>(bytes, at);
      const std::size_t kind = header & 31;
      REQUIRE((kind != 0 && kind != 29));
      const std::uint64_t wide =
          (std::uint64_t{number_at<std::uint32_t>(bytes, at + 4)} << 27) + (header >> 5);
      time = kind == 31 ? wide : time + (kind == 30 ? wide : header >> 5);
      if (kind < 30) {
        times.push_back(time);
        records.push_back(bytes.substr(at + 4, kind * 4));
      }
      at += kind < 30 ? 4 + kind * 4 : 8;
    }
  }
};

}  // namespace gputap::test::system_calls
