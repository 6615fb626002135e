// Finds the throttle reasons in amdgpu's `gpu_metrics`, which is one binary struct.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/core/throttle.hpp>

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

namespace gputap::inline v2::detail::amdgpu {

// For how long each limit has held, in a unit that depends on the chip.
using residencies = std::array<std::optional<std::uint32_t>, 7>;

// A version has either the reasons of the moment, or totals.
struct gpu_metrics {
  throttle_state reasons{};
  std::optional<residencies> totals{};
};

constexpr std::uint64_t bit_range(unsigned first, unsigned last) {
  return (std::uint64_t{2} << last) - (std::uint64_t{1} << first);
}

// The driver translates the firmware's bits to these, which are the same on every chip.
inline constexpr throttle_bits common_bits{
    .heat = bit_range(32, 47), .current = bit_range(16, 23), .power = bit_range(0, 7)};

// The firmware's own bits differ from card to card. APUs agree on the first nine.
inline constexpr throttle_bits card_bits{.vague = bit_range(0, 31)};
inline constexpr throttle_bits apu_bits{.heat = bit_range(4, 6),
                                        .current = bit_range(7, 8),
                                        .power = bit_range(0, 3),
                                        .vague = bit_range(9, 31)};

// Offsets are in bytes, and 0 where the version has no such field.
struct metrics_layout {
  std::uint8_t format;
  std::uint8_t content;
  std::uint16_t size;
  std::size_t own_bits = 0;
  std::size_t common_bits = 0;
  std::size_t hotspot = 0;
  std::size_t totals = 0;
};

inline constexpr std::array<metrics_layout, 9> metrics_layouts{{
    {1, 0, 80, 68},
    {1, 1, 96, 68},
    {1, 2, 104, 68},
    {1, 3, 120, 68, 112, 6},
    {2, 1, 120, 108},
    {2, 2, 128, 108, 120},
    {2, 3, 152, 108, 120},
    {2, 4, 168, 108, 120},
    {.format = 3, .content = 0, .size = 264, .totals = 228},
}};

// Empty if the field is absent, which the driver shows as all ones. It must lie within `blob`.
template <class Number>
std::optional<Number> metrics_field(std::string_view blob, std::size_t offset) {
  Number value = 0;
  std::memcpy(&value, &blob[offset], sizeof value);
  if (offset == 0 || value == std::numeric_limits<Number>::max()) return std::nullopt;
  return value;
}

inline throttle_state reasons_in(std::string_view blob, const metrics_layout& layout) {
  const std::optional<std::uint64_t> common =
      metrics_field<std::uint64_t>(blob, layout.common_bits);
  if (!common) {
    const std::optional<std::uint32_t> own = metrics_field<std::uint32_t>(blob, layout.own_bits);
    return own ? (layout.format == 1 ? card_bits : apu_bits).decode(*own) : throttle_state{};
  }
  if (layout.hotspot == 0) return common_bits.decode(*common);

  // RDNA 3 sets the hotspot's bit nearly always, even when cold. It counts only near the limit,
  // which is 100 to 110 degrees.
  constexpr std::uint64_t hotspot_bit = bit_range(36, 36);
  constexpr std::uint16_t hot_celsius = 95;
  const std::optional<std::uint16_t> celsius = metrics_field<std::uint16_t>(blob, layout.hotspot);
  const throttle_state with_it = common_bits.decode(*common);
  throttle_state state = common_bits.decode(*common & ~hotspot_bit);
  if (celsius) return *celsius >= hot_celsius ? with_it : state;
  for (const throttle_counter& each : throttle_counters) {
    if (state[each.reason] != with_it[each.reason]) state[each.reason].reset();
  }
  return state;
}

// `blob` may be longer than the struct. `path` is for the error.
inline result<gpu_metrics> parse_gpu_metrics(std::string_view blob, std::string_view path) {
  const auto refuse = [&](std::errc code, std::string_view cause) {
    return make_error(code, concat("read ", path), cause,
                      "Leave out gpu.throttle, and report it with `gputap snapshot`");
  };
  struct {
    std::uint16_t size;
    std::uint8_t format, content;
  } header{};
  if (blob.copy(reinterpret_cast<char*>(&header), sizeof header) < sizeof header) {
    return refuse(std::errc::bad_message, "it is cut short");
  }
  const auto* const layout = std::ranges::find_if(metrics_layouts, [&](const metrics_layout& each) {
    return each.format == header.format && each.content == header.content;
  });
  const auto version = [&] {
    return concat("version ", std::to_string(header.format), ".", std::to_string(header.content));
  };
  if (layout == metrics_layouts.end()) {
    return refuse(std::errc::not_supported, concat("the layout of ", version(), " is not known"));
  }
  if (header.size != layout->size) {
    return refuse(std::errc::bad_message,
                  concat("the size that it states is not that of ", version()));
  }
  if (blob.size() < layout->size) return refuse(std::errc::bad_message, "it is cut short");
  if (layout->totals == 0) return gpu_metrics{reasons_in(blob, *layout)};
  residencies totals;
  for (std::size_t i = 0; i < totals.size(); ++i) {
    totals[i] = metrics_field<std::uint32_t>(blob, layout->totals + i * sizeof(std::uint32_t));
  }
  return gpu_metrics{.totals = totals};
}

// The reasons whose totals grew. There is none for current.
inline throttle_state reasons_between(const residencies& before, const residencies& after) {
  using enum throttle_reason;
  // PROCHOT; the sustained, fast and slow power limits; the heat of the cores, graphics and SoC.
  constexpr std::array reasons{heat, power, power, power, heat, heat, heat};
  throttle_state state{{false, false, std::nullopt, false}};
  for (std::size_t i = 0; i < reasons.size(); ++i) {
    const bool is_known = before[i] && after[i] >= before[i];
    for (const throttle_reason reason : {any, reasons[i]}) {
      if (is_known && after[i] != before[i]) state[reason] = true;
      if (!is_known && state[reason] != true) state[reason].reset();
    }
  }
  return state;
}

// Follows one device's successive metrics.
class throttle_meter {
 public:
  void add(const gpu_metrics& metrics, std::uint64_t now_ns) {
    if (!metrics.totals) {
      state_ = metrics.reasons;
    } else if (!since_ns_ || now_ns - *since_ns_ >= shortest_step_ns) {
      state_ = reasons_between(std::exchange(totals_, *metrics.totals), *metrics.totals);
      since_ns_ = now_ns;
    }
  }

  const throttle_state& state() const noexcept { return state_; }

 private:
  // The driver caches the firmware's answer, so totals that stand still for less prove nothing.
  static constexpr std::uint64_t shortest_step_ns = 10'000'000;

  throttle_state state_;
  residencies totals_;
  std::optional<std::uint64_t> since_ns_;
};

}  // namespace gputap::inline v2::detail::amdgpu
