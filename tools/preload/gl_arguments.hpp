// What the arguments of a call in `gl_calls` say of its work, its size and its object.
#pragma once

#include "gl_calls.hpp"
#include "gl_sizes.hpp"

#include <gputap/capture/driver_calls.hpp>

namespace gputap::preload {

// An object as a call gives it. `letter` is as in `gl_call`, or 0 if the call has none.
struct gl_object {
  char letter = 0;
  std::uint32_t name_or_target = 0;
};

// What a call may turn out to be: the first, unless it is given data or maps for reading.
constexpr std::array<detail::call_kind, 2> kinds_of(gl_work work) {
  using enum detail::call_kind;
  switch (work) {
    case gl_work::compile: return {compile, compile};
    case gl_work::upload: return {upload, upload};
    case gl_work::allocate: return {allocate, allocate};
    case gl_work::fill: return {allocate, upload};
    case gl_work::map: return {upload, readback};
    case gl_work::readback: break;
  }
  return {readback, readback};
}

// Each function has its own code, in which only the arguments that it has are looked at.
template <std::size_t Index>
class gl_arguments {
 public:
  explicit gl_arguments(const gl_word* words) : words_{words} {}

  detail::call_kind kind() const {
    constexpr std::uint32_t write_only = 0x88b9;
    constexpr std::uint32_t read_bit = 1;
    const bool reads = has<'A'> ? number<'A'>() != write_only : (number<'a'>() & read_bit) != 0;
    return kinds_of(call.work)[reads || word<'*'>() != 0 ? 1 : 0];
  }

  // A negative size is an error, and moves nothing.
  std::optional<std::uint64_t> bytes() const {
    if (kind() == detail::call_kind::allocate && has<'T'> && is_proxy(number<'T'>())) return 0;
    const image_extent size{count<'w'>(), count<'h'>(), count<'d'>()};
    if constexpr (has<'S'>) {
      return std::max<std::intptr_t>(static_cast<std::intptr_t>(word<'S'>()), 0);
    } else if constexpr (has<'s'>) {
      return count<'s'>();
    } else if constexpr (has<'f'>) {
      const std::uint32_t each = pixel_bytes(number<'f'>(), number<'y'>());
      if (each != 0) return size.width * size.height * size.depth * each;
    } else if constexpr (has<'i'>) {
      const auto each = storage_bytes(number<'T'>(), number<'i'>(), size, count<'l'>());
      if (each) return *each * std::max<std::uint64_t>(count<'n'>(), 1);
    }
    return std::nullopt;
  }

  gl_object object() const {
    constexpr char first = call.arguments[0];
    constexpr bool is_object = std::string_view{"pbtrBTR"}.find(first) != std::string_view::npos;
    return is_object ? gl_object{first, number<first>()} : gl_object{};
  }

 private:
  static constexpr gl_call call = gl_calls[Index];
  template <char Letter>
  static constexpr std::size_t place = call.arguments.find(Letter);
  template <char Letter>
  static constexpr bool has = place<Letter> != std::string_view::npos;

  template <char Letter>
  gl_word word() const {
    if constexpr (has<Letter>) return words_[place<Letter>];
    return 0;
  }
  // The upper half of its word may hold anything.
  template <char Letter>
  std::uint32_t number() const {
    return static_cast<std::uint32_t>(word<Letter>());
  }
  template <char Letter>
  std::uint64_t count() const {
    const auto given = static_cast<std::int32_t>(number<Letter>());
    return has<Letter> ? static_cast<std::uint64_t>(std::max(given, 0)) : 1;
  }

  const gl_word* words_;
};

}  // namespace gputap::preload
