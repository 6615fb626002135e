// Passes a value from one writer to any number of readers, none of whom ever waits.
#pragma once

#include <gputap/version.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <list>

namespace gputap::inline v2::detail {

// The writer fills a page that nobody is reading, and then makes it the current one. So there are
// two pages, and one more for each older value that a reader still holds.
template <class Value>
class board {
 public:
  board() : current_{&pages_.emplace_back()} {}

  // For one thread at a time. `fill(value)` is given an older value, whose memory it can reuse.
  template <class Fill>
  void write(Fill fill) {
    const auto spare = std::ranges::find_if(
        pages_, [&](const page& one) { return &one != current_ && one.readers == 0; });
    page& next = spare == pages_.end() ? pages_.emplace_back() : *spare;
    fill(static_cast<Value&>(next));
    current_ = &next;
  }

  // The value does not change until it is released.
  const Value* acquire() const noexcept {
    for (;;) {
      const page* const seen = current_;
      ++seen->readers;
      if (current_ == seen) return seen;
      --seen->readers;
    }
  }

  static void release(const Value* value) noexcept { --static_cast<const page*>(value)->readers; }

 private:
  struct page : Value {
    mutable std::atomic<std::uint32_t> readers{0};
  };

  std::list<page> pages_;
  std::atomic<const page*> current_;
};

}  // namespace gputap::inline v2::detail
