// Packs a ring's words for a file, without loss, and unpacks them. docs/reference/capture-format.md
// gives the bytes. Each chunk stands by itself, so a capture may still be cut, resumed or copied at
// any chunk.
#pragma once

#include <gputap/capture/format.hpp>
#include <gputap/capture/ring_records.hpp>

#include <vector>

namespace gputap::inline v2::detail {

// What the packer and the unpacker both expect of the next word, from those before it.
struct word_forecast {
  // An item starts with a number, whose lowest two bits say which of these it is.
  enum item : std::uint8_t { begin, end, leaves, other };

  // A scope with none inside it, whose ticks fit. Most scopes are such, and come in runs, which
  // have this fixed layout so that neither side branches on their numbers.
  struct leaf {
    std::uint16_t site;
    std::uint16_t gap;  // Since the word before.
    std::uint16_t length;
  };

  struct body {
    std::size_t at = 0;
    std::size_t length = 0;
  };

  // The earlier words that a record's are stored as differences from.
  struct model {
    body same_type{};
    body head{};  // It comes first, as far as it goes.

    std::uint64_t word_at(std::size_t i, const auto& words) const noexcept {
      if (i < head.length) return words[head.at + i];
      return i < same_type.length ? words[same_type.at + i] : 0;
    }
  };

  static constexpr std::size_t words_in_mask = 8;

  // A span's passes and its result come together, and both begin with the words of its issue. The
  // item of a record that repeats them has a kind that is otherwise spare.
  static constexpr std::size_t head_words = word_count<span_issue_body>;
  static constexpr std::uint32_t repeating_record = word::end;

  // Ends tend to lie as far from their begins as the last one did.
  std::uint32_t end_tag_at(std::size_t at) const noexcept { return end_base + offset_at(at); }
  void note_end(std::size_t at, std::uint32_t tag) noexcept { end_base = tag - offset_at(at); }

  // A record's words tend to be near those of the last record of its type.
  model exchange_body(std::uint32_t tag, body latest, bool repeats_head) noexcept {
    const body head = std::exchange(latest_head, {latest.at, std::min(latest.length, head_words)});
    return {std::exchange(bodies[static_cast<std::size_t>(word::type_of(tag))], latest),
            repeats_head ? head : body{}};
  }

  // Two types of record hold something else where the time would be.
  void note_time(std::uint64_t next) noexcept {
    using enum word::record_type;
    const bool is_record = (next & word::kind_mask) == word::long_record;
    if (!is_record || (word::type_of(next) != sync && word::type_of(next) != ring_offset))
      time = word::high_half(next);
  }

  static constexpr std::uint32_t offset_at(std::size_t at) noexcept {
    return static_cast<std::uint32_t>(at * sizeof(std::uint64_t));
  }

  std::uint32_t time = 0;
  std::uint32_t end_base = word::end;
  std::array<body, 64> bodies{};
  body latest_head{};
};

// Zigzag coding: numbers near 0, of either sign, become small ones.
constexpr std::uint64_t folded(std::int64_t number) noexcept {
  return static_cast<std::uint64_t>(number) << 1 ^ static_cast<std::uint64_t>(number >> 63);
}
constexpr std::uint64_t unfolded(std::uint64_t number) noexcept {
  return number >> 1 ^ (0 - (number & 1));
}

// Empty if that many bytes cannot hold as many words as they say, or no chunk may.
inline std::optional<std::uint32_t> count_packed_words(std::string_view packed) noexcept {
  std::uint32_t count = 0;
  const bool is_sound = field_reader{packed}(count) &&
                        count <= largest_chunk / sizeof(std::uint64_t) &&
                        count <= packed.size() * word_forecast::words_in_mask;
  return is_sound ? std::optional{count} : std::nullopt;
}

class event_packer {
 public:
  // `continued` says how many of the ring's next words belong to a record that has begun, and is
  // moved on. A wrong count costs only bytes. The result holds until the next call.
  std::string_view pack(word_view words, std::uint32_t& continued) {
    constexpr std::size_t most_for_word = 12;
    if (const std::size_t most = most_for_word * (words.size() + 2); bytes_.size() < most)
      bytes_.resize(most);
    next_ = bytes_.data();
    expected_ = {};
    const auto count = static_cast<std::uint32_t>(words.size());
    next_ += bytes_of(count).copy(next_, sizeof count);
    std::size_t at = std::min<std::size_t>(continued, words.size());
    continued -= static_cast<std::uint32_t>(at);
    if (at != 0) {
      put_item(word_forecast::other, at << 2);
      put_body(words, {0, at}, {});
    }
    while (at < words.size()) {
      const std::size_t leaves = put_leaves(words, at);
      at = leaves != 0 ? at + 2 * leaves : put_word(words, at, continued);
    }
    return {bytes_.data(), static_cast<std::size_t>(next_ - bytes_.data())};
  }

 private:
  void put(std::uint64_t number) noexcept {
    for (; number >= 0x80; number >>= 7) *next_++ = static_cast<char>(number | 0x80);
    *next_++ = static_cast<char>(number);
  }
  void put_item(word_forecast::item item, std::uint64_t number) noexcept {
    put(number << 2 | item);
  }

  std::uint64_t surprise_of_end(std::size_t at, std::uint32_t tag) const noexcept {
    return folded(static_cast<std::int32_t>(tag - expected_.end_tag_at(at)) / 4);
  }

  // Returns how many there are from `first` on.
  std::size_t put_leaves(word_view words, std::size_t first) noexcept {
    constexpr std::size_t most = 4095;
    constexpr std::uint32_t beyond_site = ~(std::uint32_t{UINT16_MAX} << word::site_shift);
    const std::size_t room = std::min((words.size() - first) / 2, most);
    if (room == 0 || (words[first + 1] & word::kind_mask) != word::end) return 0;
    const std::uint32_t first_tag = word::low_half(words[first + 1]);
    // The count is known last, so it always takes two bytes.
    char* const head = std::exchange(next_, next_ + 2);
    put(surprise_of_end(first + 1, first_tag));
    char* out = next_;
    std::uint32_t time = expected_.time;
    std::uint32_t tag = first_tag;
    std::size_t count = 0;
    for (; count < room; ++count, tag += word_forecast::offset_at(2)) {
      const std::uint64_t begin = words[first + 2 * count];
      const std::uint64_t end = words[first + 2 * count + 1];
      const std::uint32_t gap = word::high_half(begin) - time;
      const std::uint32_t length = word::high_half(end) - word::high_half(begin);
      if (((word::low_half(begin) & beyond_site) | (word::low_half(end) ^ tag) |
           (gap | length) >> 16) != 0)
        break;
      // One store is several times quicker than three. The next overwrites its spare bytes.
      const std::uint64_t packed = word::from_halves(length, gap << 16 | word::site_of(begin));
      std::memcpy(out, &packed, sizeof packed);
      out += sizeof(word_forecast::leaf);
      time = word::high_half(end);
    }
    next_ = count == 0 ? head : out;
    if (count == 0) return 0;
    head[0] = static_cast<char>(count << 2 | word_forecast::leaves | 0x80);
    head[1] = static_cast<char>(count >> 5);
    expected_.time = time;
    expected_.note_end(first + 1, first_tag);
    return count;
  }

  // Whether the record at `at` begins as the one before it does.
  bool repeats_head(word_view words, std::size_t at) const noexcept {
    constexpr std::size_t count = word_forecast::head_words;
    const word_forecast::body head = expected_.latest_head;
    return head.length == count && word::length_of(words[at]) >= count &&
           at + count < words.size() &&
           words.part(head.at, count).bytes() == words.part(at + 1, count).bytes();
  }

  // Returns where the next begins.
  std::size_t put_word(word_view words, std::size_t at, std::uint32_t& continued) noexcept {
    const std::uint64_t next = words[at];
    const std::uint32_t tag = word::low_half(next);
    const std::uint32_t kind = tag & word::kind_mask;
    const bool repeats = kind == word::long_record && repeats_head(words, at);
    if (kind == word::end) {
      put_item(word_forecast::end, surprise_of_end(at, tag));
      expected_.note_end(at, tag);
    } else if (kind == word::begin) {
      put_item(word_forecast::begin, word::site_of(tag));
    } else {
      put_item(word_forecast::other, repeats ? tag - kind + word_forecast::repeating_record : tag);
    }
    put(word::high_half(next) - expected_.time);
    expected_.note_time(next);
    if (kind != word::long_record) return at + 1;
    const word_forecast::body body{
        at + 1, std::min<std::size_t>(word::length_of(tag), words.size() - at - 1)};
    continued = word::length_of(tag) - static_cast<std::uint32_t>(body.length);
    put_body(words, body, expected_.exchange_body(tag, body, repeats));
    return body.at + body.length;
  }

  // A mask says which of eight words differ from the earlier body's, and their differences follow.
  void put_body(word_view words, word_forecast::body body, word_forecast::model earlier) noexcept {
    char* mask = nullptr;
    for (std::size_t i = 0; i < body.length; ++i) {
      const std::size_t bit = i % word_forecast::words_in_mask;
      if (bit == 0) *(mask = next_++) = 0;
      const std::uint64_t change = words[body.at + i] - earlier.word_at(i, words);
      if (change == 0) continue;
      *mask = static_cast<char>(*mask | 1 << bit);
      put(folded(static_cast<std::int64_t>(change)));
    }
  }

  std::vector<char> bytes_;
  char* next_ = nullptr;
  word_forecast expected_;
};

class event_unpacker {
 public:
  // Empty if it makes no sense. The words hold until the next call.
  std::optional<word_view> unpack(std::string_view packed) {
    const std::optional<std::uint32_t> count = count_packed_words(packed);
    if (!count) return std::nullopt;
    count_ = *count;
    rest_ = packed.substr(sizeof *count);
    is_sound_ = true;
    expected_ = {};
    if (words_.size() < count_) words_.resize(count_);
    for (at_ = 0; at_ < count_ && is_sound_;) take_item();
    if (!is_sound_ || !rest_.empty()) return std::nullopt;
    return word_view{bytes_in(std::span{words_}.first(count_))};
  }

 private:
  std::uint8_t take_byte() noexcept {
    if (rest_.empty()) [[unlikely]] {
      is_sound_ = false;
      return 0;
    }
    const auto byte = static_cast<std::uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }

  std::uint64_t take() noexcept {
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = take_byte();
      number |= (byte & 0x7f) << shift;
      if (byte < 0x80) return number;
    }
    is_sound_ = false;
    return 0;
  }

  std::uint32_t end_tag(std::size_t at, std::uint64_t surprise) noexcept {
    const std::uint32_t tag = expected_.end_tag_at(at) + 4 * word::low_half(unfolded(surprise));
    expected_.note_end(at, tag);
    return tag;
  }

  void take_item() noexcept {
    const std::uint64_t head = take();
    const std::uint64_t number = head >> 2;
    switch (head & 3) {
      case word_forecast::begin: return take_word(word::low_half(number << word::site_shift));
      case word_forecast::end: return take_word(end_tag(at_, number));
      case word_forecast::leaves: return take_leaves(number);
      default: break;
    }
    std::uint32_t tag = word::low_half(number);
    if ((tag & word::kind_mask) == 0) return take_body(tag >> 2, {});
    const bool repeats = (tag & word::kind_mask) == word_forecast::repeating_record;
    if (repeats) tag |= word::long_record;
    take_word(tag);
    if ((tag & word::kind_mask) != word::long_record) return;
    const std::size_t length = std::min<std::size_t>(word::length_of(tag), count_ - at_);
    take_body(length, expected_.exchange_body(tag, {at_, length}, repeats));
  }

  void take_word(std::uint32_t tag) noexcept {
    words_[at_] = word::from_halves(expected_.time + word::low_half(take()), tag);
    expected_.note_time(words_[at_++]);
  }

  void take_leaves(std::uint64_t count) noexcept {
    std::uint32_t tag = end_tag(at_ + 1, take());
    is_sound_ &= count <= (count_ - at_) / 2 && count <= rest_.size() / sizeof(word_forecast::leaf);
    if (!is_sound_) return;
    const std::size_t size = static_cast<std::size_t>(count) * sizeof(word_forecast::leaf);
    std::uint64_t* out = words_.data() + at_;
    std::uint32_t time = expected_.time;
    for (const char* in = rest_.data(), * const end = in + size; in != end;
         in += sizeof(word_forecast::leaf)) {
      word_forecast::leaf one;
      std::memcpy(&one, in, sizeof one);
      *out++ = word::from_halves(time += one.gap, std::uint32_t{one.site} << word::site_shift);
      *out++ = word::from_halves(time += one.length, tag);
      tag += word_forecast::offset_at(2);
    }
    expected_.time = time;
    at_ += 2 * static_cast<std::size_t>(count);
    rest_.remove_prefix(size);
  }

  void take_body(std::size_t length, word_forecast::model earlier) noexcept {
    is_sound_ &= length <= count_ - at_;
    unsigned mask = 0;
    for (std::size_t i = 0; i < length && is_sound_; ++i, mask >>= 1) {
      if (i % word_forecast::words_in_mask == 0) mask = take_byte();
      words_[at_++] = earlier.word_at(i, words_) + ((mask & 1) != 0 ? unfolded(take()) : 0);
    }
  }

  std::vector<std::uint64_t> words_;
  std::size_t count_ = 0;
  std::size_t at_ = 0;
  std::string_view rest_;
  bool is_sound_ = true;
  word_forecast expected_;
};

}  // namespace gputap::inline v2::detail
