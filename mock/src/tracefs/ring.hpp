// One CPU's ring of trace pages, as kernel/trace/ring_buffer.c keeps it on a 64-bit machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>

namespace gputap::inline v2::mock::internal {

class ring {
 public:
  static constexpr std::size_t header_size = 16;
  static constexpr std::size_t commit_offset = 8;

  // Room is kept for a time extend and the longer record header.
  static constexpr std::size_t largest_payload(std::size_t page_size) {
    return page_size - header_size - 16;
  }

  explicit ring(std::size_t page_size) : page_size_{page_size} {}

  // Returns how many events were overwritten to keep within `most_pages`.
  std::uint64_t write(std::uint64_t stamp, std::string_view payload, std::size_t most_pages);

  // A whole page, or nothing when there is no event.
  std::string read();

 private:
  struct page {
    std::uint64_t stamp = 0;  // What the first delta in `data` counts from.
    std::size_t room = 0;
    std::uint64_t events = 0;
    std::string data{};
  };

  std::size_t page_size_;
  std::list<page> pages_;  // Oldest first.

  // The page last taken out of the ring. It is never overwritten, and if the writer was on it, the
  // writer goes on filling it.
  page reader_;
  std::uint64_t last_stamp_ = 0;
  std::uint64_t lost_ = 0;
};

}  // namespace gputap::inline v2::mock::internal
