#include "units.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <span>

namespace gputap::command {
namespace {

// Three significant digits, and more rather than an exponent.
std::string three_digits(double value) {
  const double size = std::abs(value);
  if (size == 0) return "0";
  if (size < 0.001 || size >= 1e9) return fmt::format("{:.3g}", value);
  if (size < 0.9995) return fmt::format("{:#.3g}", value);
  return fmt::format("{:.{}f}", value, size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

// Each of `units` is `step` times the one before it, and `value` is in the first.
std::string scaled(double value, double step, std::span<const std::string_view> units) {
  std::size_t at = 0;
  for (; at + 1 < units.size() && std::abs(value) >= step - 0.5; ++at) value /= step;
  if (at == 0 && value == std::round(value)) return fmt::format("{:.0f} {}", value, units[0]);
  return fmt::format("{} {}", three_digits(value), units[at]);
}

std::string with_si_prefix(double value, std::string_view unit) {
  if (value == 0) return fmt::format("0 {}", unit);
  constexpr std::array<std::string_view, 7> prefixes{"u", "m", "", "k", "M", "G", "T"};
  return scaled(value * 1e6, 1000, prefixes).append(unit);
}

std::string plain(double value) {
  const double size = std::abs(value);
  if (size >= 1e12 || size < 0.001) return fmt::format("{:.4g}", value + 0.0);
  if (size < 1000) return fmt::format("{:.4g}", value);
  return (value < 0 ? "-" : "") + format_count(static_cast<std::uint64_t>(std::round(size)));
}

}  // namespace

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_count(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_duration(std::optional<double> ns) { return format_quantity(ns, "ns"); }

std::string format_share(std::optional<double> share) {
  if (!share || !std::isfinite(*share)) return unknown_text;
  if (*share > 0 && *share < 0.0005) return "<0.1%";
  return fmt::format("{:.1f}%", *share * 100);
}

std::string format_quantity(std::optional<double> value, std::string_view unit) {
  constexpr std::array<std::string_view, 4> times{"ns", "us", "ms", "s"};
  constexpr std::array<std::string_view, 5> sizes{"B", "KiB", "MiB", "GiB", "TiB"};
  if (!value || !std::isfinite(*value)) return unknown_text;
  if (unit.empty()) return plain(*value);
  if (unit == "ns") return scaled(*value, 1000, times);
  if (unit == "bytes") return scaled(*value, 1024, sizes);
  if (unit == "Hz" || unit == "W" || unit == "J") return with_si_prefix(*value, unit);
  return fmt::format("{} {}", plain(*value), unit);
}

}  // namespace gputap::command
