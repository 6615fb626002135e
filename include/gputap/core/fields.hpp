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

// Appends fields: numbers as they are, text after its 32-bit length.
class field_writer {
 public:
  template <class... Fields>
  field_writer& operator()(const Fields&... fields) {
    (put(fields), ...);
    return *this;
  }
  const std::string& bytes() const noexcept { return bytes_; }

 private:
  void put(const plain_field auto& value) { bytes_ += bytes_of(value); }
  template <plain_field Value>
  void put(const std::optional<Value>& maybe) {
    (*this)(maybe.has_value(), maybe.value_or(0));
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
  template <plain_field Value>
  void get(std::optional<Value>& maybe) noexcept {
    bool present = false;
    Value value{};
    get(present);
    get(value);
    maybe = present ? std::optional{value} : std::nullopt;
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
