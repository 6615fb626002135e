// The records that a stream delivers, and the layouts that describe them.
#pragma once

#include <gputap/core/result.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2 {

// The payload is valid only during the call that delivers it.
struct trace_record {
  std::uint64_t time_ns = 0;
  std::uint32_t type = 0;  // A position among the enabled events.
  std::int32_t cpu = -1;
  std::int32_t tid = 0;
  std::span<const std::byte> payload{};
};

namespace detail {

// Payloads are aligned to four bytes at best.
template <class Number>
[[gnu::always_inline]] inline Number load(const std::byte* from) noexcept {
  Number value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// `size` is 1, 2, 4 or 8. A signed number is extended to 64 bits.
[[gnu::always_inline]] inline std::uint64_t load_number(const std::byte* from, std::size_t size,
                                                        bool is_signed) noexcept {
  const auto widen = [&]<class Signed>(Signed value) {
    return is_signed ? static_cast<std::uint64_t>(value)
                     : std::uint64_t{static_cast<std::make_unsigned_t<Signed>>(value)};
  };
  if (size == 4) return widen(load<std::int32_t>(from));
  if (size == 8) return load<std::uint64_t>(from);
  return size == 2 ? widen(load<std::int16_t>(from)) : widen(load<std::int8_t>(from));
}

}  // namespace detail

enum class field_storage : std::uint8_t {
  in_place,           // At `offset`; a size of 0 runs to the record's end.
  located,            // A u32 at `offset` holds length << 16 | the position in the record.
  located_relatively  // The same, with the position counted from the end of that u32.
};

// Where a field lies in a record. Reading one neither allocates nor blocks, on any thread; bytes
// and text point into the record's payload.
struct event_field {
  std::string name{};
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  bool is_signed = false;
  bool is_text = false;
  bool is_pointer = false;
  std::uint32_t element_size = 0;  // Arrays only.
  field_storage storage = field_storage::in_place;

  bool is_number() const noexcept {
    return element_size == 0 && storage == field_storage::in_place && size <= 8 &&
           std::has_single_bit(size);
  }

  // A signed one is extended to 64 bits. Empty if it is no number, or lies outside the record.
  [[gnu::always_inline]] std::optional<std::uint64_t> number(
      const trace_record& record) const noexcept {
    if (!is_number() || std::size_t{offset} + size > record.payload.size()) return std::nullopt;
    return detail::load_number(record.payload.data() + offset, size, is_signed);
  }

  // Empty if it lies outside the record.
  std::span<const std::byte> bytes(const trace_record& record) const noexcept {
    const std::span<const std::byte> all = record.payload;
    std::size_t start = offset;
    std::size_t length = size;
    if (start + length > all.size()) return {};
    if (storage != field_storage::in_place) {
      if (size != 4) return {};
      const auto location = detail::load<std::uint32_t>(all.data() + offset);
      start = (location & 0xffff) + (storage == field_storage::located ? 0 : start + 4);
      length = location >> 16;
    } else if (size == 0) {
      length = all.size() - start;
    }
    return start + length > all.size() ? std::span<const std::byte>{} : all.subspan(start, length);
  }

  // Up to its first null character.
  std::string_view text(const trace_record& record) const noexcept {
    const std::span<const std::byte> raw = bytes(record);
    const std::string_view all{reinterpret_cast<const char*>(raw.data()), raw.size()};
    return all.substr(0, all.find('\0'));
  }
};

// A number field, prepared for reading from many records: one test, one load, and no branch on its
// size. It loads the eight bytes that end with the field, which the kernel's common fields allow.
class number_field {
 public:
  number_field() = default;  // Never has a value.
  explicit number_field(const event_field& field) noexcept {
    if (!field.is_number()) return;
    end_ = std::size_t{field.offset} + field.size;
    shift_ = 64 - 8 * field.size;
    mask_ = field.is_signed ? UINT64_MAX : UINT64_MAX >> shift_;
  }

  // As `event_field::number`.
  [[gnu::always_inline]] std::optional<std::uint64_t> operator()(
      const trace_record& record) const noexcept {
    if (end_ > record.payload.size()) [[unlikely]] {
      return std::nullopt;
    }
    const std::byte* const end = record.payload.data() + end_;
    if (end_ < 8) [[unlikely]] {
      const std::size_t size = 8 - shift_ / 8;
      return detail::load_number(end - size, size, mask_ == UINT64_MAX);
    }
    return static_cast<std::uint64_t>(detail::load<std::int64_t>(end - 8) >> shift_) & mask_;
  }

 private:
  std::size_t end_ = SIZE_MAX;
  std::uint64_t mask_ = 0;
  std::uint32_t shift_ = 0;
};

// One kind of event, and the fields of its records.
struct event_type {
  std::string name{};  // "gpu_mem/gpu_mem_total"
  std::vector<event_field> fields{};

  // Null when the event has no such field. Look fields up once, not for each record.
  const event_field* find(std::string_view field_name) const noexcept {
    for (const event_field& field : fields) {
      if (field.name == field_name) return &field;
    }
    return nullptr;
  }
};

// Records were lost at some time up to `time_ns`.
struct trace_gap {
  std::uint64_t time_ns = 0;
  std::int32_t cpu = -1;
  std::uint64_t count = 0;
  bool count_known = false;
};

namespace detail {

// Looks up the fields that a reducer needs, and remembers the first that is missing.
class field_binder {
 public:
  explicit field_binder(const event_type& type) noexcept : type_{type} {}

  number_field number(std::string_view name) {
    return number_field{require(name, /*is_text=*/false)};
  }
  event_field text(std::string_view name) { return require(name, /*is_text=*/true); }
  std::optional<event_field> optional(std::string_view name) const {
    const event_field* const found = type_.find(name);
    return found == nullptr ? std::nullopt : std::optional{*found};
  }

  const result<>& status() const noexcept { return status_; }

 private:
  event_field require(std::string_view name, bool is_text) {
    const event_field* const found = type_.find(name);
    if (found != nullptr && (is_text ? found->is_text : found->is_number())) return *found;
    std::vector<std::string> names(type_.fields.size());
    std::ranges::transform(type_.fields, names.begin(), &event_field::name);
    if (status_) {
      status_ =
          make_error(std::errc::not_supported, "bind the fields of " + type_.name,
                     concat("it has no ", is_text ? "text" : "number", " named ", name, ", only ",
                            join(names, ", ")),
                     "This kernel's layout is new to gputap: update it, or report the format file");
    }
    return {};
  }

  const event_type& type_;
  result<> status_;
};

}  // namespace detail
}  // namespace gputap::inline v2
