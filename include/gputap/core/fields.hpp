// Numbers and text as bytes, for captures and for the broker's messages.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace gputap::inline v2::detail {

static_assert(std::endian::native == std::endian::little,
              "gputap: only little-endian CPUs are supported");

consteval std::uint32_t four_letters(std::string_view text) {
  return std::bit_cast<std::uint32_t>(std::array{text[0], text[1], text[2], text[3]});
}

template <class Value>
  requires std::is_trivially_copyable_v<Value>
std::string_view bytes_of(const Value& value) noexcept {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Value>
std::string_view bytes_in(std::span<Value> values) noexcept {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <class Value>
concept plain_field = std::is_arithmetic_v<Value> || std::is_enum_v<Value>;

// Specialised for each struct that is stored as a record: its fields, after their total length.
// The length lets a later version append fields, which an earlier reader then passes over.
template <class Record>
struct record_kind;

// Appends fields: numbers as they are; text, records and lists after their 32-bit length.
class field_writer {
 public:
  template <class... Fields>
  field_writer& operator()(const Fields&... fields) {
    (put(fields), ...);
    return *this;
  }

  // Fields that the record did not have at first.
  template <class... Fields>
  void appended(const Fields&... fields) {
    (put(fields), ...);
  }

  template <class Record>
  field_writer& record(const Record& value) {
    const std::size_t start = bytes_.size();
    put(std::uint32_t{0});
    record_kind<Record>::fields(*this, value);
    const auto size = static_cast<std::uint32_t>(bytes_.size() - start - sizeof(std::uint32_t));
    std::memcpy(&bytes_[start], &size, sizeof size);
    return *this;
  }

  // With enough room reserved, a record that has no list allocates nothing.
  void reserve(std::size_t size) { bytes_.reserve(size); }
  void clear() noexcept { bytes_.clear(); }

  const std::string& bytes() const noexcept { return bytes_; }

 private:
  void put(const plain_field auto& value) { bytes_ += bytes_of(value); }
  template <class Value>
  void put(const std::optional<Value>& maybe) {
    (*this)(maybe.has_value(), maybe.value_or(Value{}));
  }
  template <class Item>
  void put(const std::vector<Item>& items) {
    field_writer list;
    for (const Item& item : items) {
      if constexpr (plain_field<Item>) {
        list(item);
      } else {
        list.record(item);
      }
    }
    put(list.bytes_);
  }
  void put(std::string_view text) {
    put(static_cast<std::uint32_t>(text.size()));
    bytes_ += text;
  }

  std::string bytes_;
};

// Takes fields from the front of some bytes. Running out leaves them as they were, and fails.
class field_reader {
 public:
  explicit field_reader(std::string_view bytes) noexcept : rest_{bytes} {}

  // False once any field has been missing.
  template <class... Fields>
  bool operator()(Fields&... fields) {
    (get(fields), ...);
    return whole_;
  }

  // Fields that an earlier writer did not have. Those that are absent stay as they were.
  template <class... Fields>
  void appended(Fields&... fields) {
    ((has_more() ? get(fields) : void()), ...);
  }

  // False, as all later calls are, if the record is cut short or not valid.
  template <class Record>
  bool record(Record& value) {
    std::string_view bytes;
    get(bytes);
    field_reader fields{bytes};
    record_kind<Record>::fields(fields, value);
    whole_ = whole_ && fields.whole_;
    if constexpr (requires { record_kind<Record>::is_valid(value); }) {
      whole_ = whole_ && record_kind<Record>::is_valid(value);
    }
    return whole_;
  }

  std::string_view rest() const noexcept { return rest_; }
  bool has_more() const noexcept { return whole_ && !rest_.empty(); }

 private:
  std::string_view take(std::size_t size) noexcept {
    whole_ = whole_ && size <= rest_.size();
    if (!whole_) return {};
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  void get(plain_field auto& value) noexcept {
    const std::string_view bytes = take(sizeof value);
    if (whole_) std::memcpy(&value, bytes.data(), bytes.size());
  }
  void get(bool& value) noexcept {
    std::uint8_t byte = 0;
    get(byte);
    value = byte != 0;
  }
  template <class Value>
  void get(std::optional<Value>& maybe) {
    bool present = false;
    Value value{};
    get(present);
    get(value);
    maybe = present ? std::optional<Value>{std::move(value)} : std::nullopt;
  }
  template <class Item>
  void get(std::vector<Item>& items) {
    std::string_view bytes;
    get(bytes);
    items.clear();
    field_reader list{bytes};
    while (list.has_more()) {
      if constexpr (plain_field<Item>) {
        list(items.emplace_back());
      } else {
        list.record(items.emplace_back());
      }
    }
    whole_ = whole_ && list.whole_;
  }
  void get(std::string_view& text) noexcept {
    std::uint32_t size = 0;
    get(size);
    text = take(size);
  }
  void get(std::string& text) {
    std::string_view view;
    get(view);
    text = view;
  }

  std::string_view rest_;
  bool whole_ = true;
};

// Records that are joined end to end make a list.
template <class Record>
std::string encode_record(const Record& record) {
  return field_writer{}.record(record).bytes();
}

// Calls `take(record)` for each of a list. False if any is malformed, or `take` refuses it.
template <class Record, class Take>
bool decode_records(std::string_view list, Take take) {
  for (field_reader records{list}; records.has_more();) {
    if (Record one{}; !records.record(one) || !take(std::as_const(one))) return false;
  }
  return true;
}

// Calls `decode(field_reader&)` for each wrapped entry of a list. False if any is short, or
// refused.
template <class Decode>
bool decode_list(std::string_view list, Decode decode) {
  for (field_reader all{list}; all.has_more();) {
    std::string_view wrapped;
    all(wrapped);
    if (field_reader one{wrapped}; !decode(one) || !one()) return false;
  }
  return true;
}

}  // namespace gputap::inline v2::detail
