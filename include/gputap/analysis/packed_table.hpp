// Rows of numbers in a few bytes each, for figures that are kept for every frame of a long capture.
#pragma once

#include <gputap/version.h>

#include <array>
#include <bitset>
#include <cstdint>
#include <cstring>
#include <vector>

namespace gputap::inline v2::detail {

// Neighbouring rows tend to be alike, so each page of rows stores a column as distances from a
// base of its own, in as many bytes as the farthest needs. A column that does not vary takes none,
// and neither does a page in which no row was set. Any row can still be read or set in constant
// time. Arithmetic wraps, so a difference that is negative is as small as one that is positive.
template <std::size_t Columns>
class packed_table {
 public:
  using row = std::array<std::uint64_t, Columns>;
  static constexpr std::size_t page_rows = 256;

  // One more than the highest row that was set.
  std::size_t size() const noexcept { return size_; }

  bool has(std::size_t index) const noexcept {
    return index < size_ && pages_[index / page_rows].is_set[index % page_rows];
  }

  // A row that was never set holds zeros.
  std::uint64_t get(std::size_t index, std::size_t column) const noexcept {
    return has(index) ? pages_[index / page_rows].get(index % page_rows, column) : 0;
  }
  row get(std::size_t index) const noexcept {
    return has(index) ? pages_[index / page_rows].get(index % page_rows) : row{};
  }

  void set(std::size_t index, const row& values) {
    if (index / page_rows >= pages_.size()) pages_.resize(index / page_rows + 1);
    page& its = pages_[index / page_rows];
    if (index % page_rows >= its.capacity || !its.can_hold(values)) [[unlikely]] {
      its.make_room(index % page_rows, values);
    }
    its.put(index % page_rows, values);
    if (index >= size_) size_ = index + 1;
  }
  void push_back(const row& values) { set(size_, values); }

  // Frees the page that holds that row, whose rows are then as if they had never been set.
  void clear_page(std::size_t index) { pages_[index / page_rows] = {}; }

 private:
  static constexpr std::size_t word_size = sizeof(std::uint64_t);

  static constexpr std::uint64_t largest_in(std::uint8_t bytes) noexcept {
    return bytes == word_size ? UINT64_MAX : (std::uint64_t{1} << 8 * bytes) - 1;
  }

  struct page {
    row base{};
    std::array<std::uint8_t, Columns> width{};
    std::array<std::uint8_t, Columns> start{};  // Of each column, within a row.
    std::uint8_t row_size = 0;
    std::uint16_t capacity = 0;  // In rows.
    std::bitset<page_rows> is_set;
    std::vector<char> bytes;  // With a spare word, so that any field can be loaded as a whole one.

    std::uint64_t get(std::size_t index, std::size_t column) const noexcept {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[index * row_size + start[column]], word_size);
      return base[column] + (word & largest_in(width[column]));
    }

    row get(std::size_t index) const noexcept {
      row values{};
      for (std::size_t column = 0; column < Columns; ++column) values[column] = get(index, column);
      return values;
    }

    bool can_hold(const row& values) const noexcept {
      bool fits = true;
      for (std::size_t column = 0; column < Columns; ++column) {
        fits &= values[column] - base[column] <= largest_in(width[column]);
      }
      return fits;
    }

    void put(std::size_t index, const row& values) noexcept {
      std::array<char, (Columns + 1) * word_size> packed{};
      for (std::size_t column = 0; column < Columns; ++column) {
        const std::uint64_t distance = values[column] - base[column];
        std::memcpy(&packed[start[column]], &distance, word_size);
      }
      std::memcpy(&bytes[index * row_size], packed.data(), row_size);
      is_set[index] = true;
    }

    // A column's range grows equally on both sides, so it still holds all that it held. Many tables
    // never get beyond their first few rows, so room for the rest is made only once one is set.
    [[gnu::noinline]] void make_room(std::size_t at, const row& values) {
      constexpr std::size_t first_rows = 4;
      const std::size_t rows = at < first_rows && capacity <= first_rows ? first_rows : page_rows;
      page wider{capacity == 0 ? values : base,    width, {}, 0,
                 static_cast<std::uint16_t>(rows), {},    {}};
      for (std::size_t column = 0; column < Columns; ++column) {
        std::uint8_t& its_width = wider.width[column];
        for (; values[column] - wider.base[column] > largest_in(its_width); ++its_width) {
          const std::uint64_t next = largest_in(static_cast<std::uint8_t>(its_width + 1));
          wider.base[column] -= (next - largest_in(its_width)) / 2;
        }
        wider.start[column] = wider.row_size;
        wider.row_size = static_cast<std::uint8_t>(wider.row_size + its_width);
      }
      wider.bytes.resize(rows * wider.row_size + word_size);
      for (std::size_t index = 0, left = is_set.count(); left != 0; ++index) {
        if (!is_set[index]) continue;
        wider.put(index, get(index));
        --left;
      }
      *this = std::move(wider);
    }
  };
  static_assert(Columns * word_size <= UINT8_MAX);

  std::vector<page> pages_;
  std::size_t size_ = 0;
};

}  // namespace gputap::inline v2::detail
