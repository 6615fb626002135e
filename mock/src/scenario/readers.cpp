#include "readers.hpp"

#include <gputap/core/text.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace gputap::inline v2::mock::internal {
namespace {

using detail::concat;

// A number and a unit, in one string. Up to `highest`, a double holds every whole amount.
struct quantity {
  std::string_view noun;
  std::span<const named<double>> units;
  std::string_view advice;
  double highest;
  std::string_view highest_text;
};

constexpr auto time_units = std::to_array<named<double>>({{"ns", 1},
                                                          {"us", 1e3},
                                                          {"\xc2\xb5s", 1e3},  // The micro sign.
                                                          {"\xce\xbcs", 1e3},  // Greek mu.
                                                          {"ms", 1e6},
                                                          {"s", 1e9},
                                                          {"min", 60e9},
                                                          {"h", 3600e9}});
constexpr quantity durations{
    "a duration", time_units,
    R"(Write a number and one of ns, us, ms, s, min or h, in quotes, as in "16.6 ms")",
    720 * 3600e9, "720 h"};

// Not MB and GB, which people use for powers of both 1,000 and 1,024.
constexpr auto size_units = std::to_array<named<double>>(
    {{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}});
constexpr quantity sizes{
    "a size", size_units,
    R"(Write a number and one of B, KiB, MiB, GiB or TiB, in quotes, as in "256 MiB")", 0x1p50,
    "1024 TiB"};

gputap::error is_not(const json_value& in, std::string_view noun, std::string_view advice) {
  return in.fault(concat(in.describe(), " is not ", noun), std::string{advice});
}

gputap::error out_of_range(const json_value& in, int lowest, std::string_view highest) {
  return in.fault(concat(in.describe(), " is out of range"),
                  concat("Use ", std::to_string(lowest), " to ", highest));
}

// Also drops the no-break spaces that typeset text puts before a unit.
std::string_view trim_unit(std::string_view unit) {
  for (const std::string_view space : {"\xc2\xa0", "\xe2\x80\xaf"}) {
    if (unit.starts_with(space)) unit.remove_prefix(space.size());
  }
  return detail::trim(unit);
}

result<std::uint64_t> read_quantity(const json_value& in, const quantity& kind) {
  const std::string_view whole = detail::trim(in.text);
  double amount = 0;
  const auto [rest, failed] = std::from_chars(whole.data(), whole.data() + whole.size(), amount);
  if (failed != std::errc{} || !std::isfinite(amount)) return is_not(in, kind.noun, kind.advice);

  const std::string_view unit = trim_unit({rest, whole.data() + whole.size()});
  if (unit.empty()) {
    return in.fault(concat(in.describe(), " has no unit"), std::string{kind.advice});
  }
  for (const auto& [name, factor] : kind.units) {
    if (!equal_ignoring_case(unit, name)) continue;
    if (amount < 0 || amount * factor > kind.highest) return out_of_range(in, 0, kind.highest_text);
    return static_cast<std::uint64_t>(std::llround(amount * factor));
  }
  return is_not(in, kind.noun, kind.advice);
}

}  // namespace

result<> read_object(const json_value& in, std::initializer_list<field> fields) {
  if (in.type != json_type::object) {
    return is_not(in, "an object", concat("Write {\"", fields.begin()->key, "\": ...}"));
  }
  for (const json_value& member : in.items) {
    const field* const known = std::find_if(fields.begin(), fields.end(), [&](const field& each) {
      return equal_ignoring_case(each.key, member.key);
    });
    if (known == fields.end()) {
      std::vector<std::string> keys;
      for (const field& each : fields) keys.emplace_back(each.key);
      return member.fault("there is no such key", detail::suggest_names(member.key, keys));
    }
    if (const json_value* first = in.find(member.key); first != &member) {
      return member.fault(concat("the key was already given on line ", std::to_string(first->line)),
                          "Remove one of the two");
    }
    if (result<> status = known->read(member); !status) return status;
  }
  return {};
}

reader text(std::string& out) {
  return [&out](const json_value& in) -> result<> {
    if (in.type != json_type::string) return is_not(in, "text", "Write text in double quotes");
    out = in.text;
    return {};
  };
}

reader flag(bool& out) {
  return [&out](const json_value& in) -> result<> {
    if (in.type != json_type::boolean) {
      return is_not(in, "a boolean", "Write true or false, without quotes");
    }
    out = in.text == "true";
    return {};
  };
}

reader number(double& out, unsigned highest) {
  return [&out, highest](const json_value& in) -> result<> {
    const std::string limit = std::to_string(highest);
    if (in.type != json_type::number) {
      return is_not(in, "a number", concat("Write 0 to ", limit, ", without quotes"));
    }
    out = detail::parse_number<double>(in.text).value_or(-1);
    if (out < 0 || out > highest) return out_of_range(in, 0, limit);
    return {};
  };
}

reader duration(std::chrono::nanoseconds& out) {
  return [&out](const json_value& in) -> result<> {
    const auto ns = read_quantity(in, durations);
    if (!ns) return ns.error();
    out = std::chrono::nanoseconds{*ns};
    return {};
  };
}

reader byte_size(std::uint64_t& out) {
  return [&out](const json_value& in) -> result<> {
    const auto bytes = read_quantity(in, sizes);
    if (!bytes) return bytes.error();
    out = *bytes;
    return {};
  };
}

// A negative number comes back in two's complement.
result<std::uint64_t> read_integer(const json_value& in, int lowest, std::uint64_t highest) {
  const std::string limit = std::to_string(highest);
  const auto value = detail::parse_number<double>(in.text);
  if (in.type != json_type::number || !value || *value != std::floor(*value)) {
    return is_not(in, "a whole number",
                  concat("Write ", std::to_string(lowest), " to ", limit, ", without quotes"));
  }
  // 1200.0 and 1e3 are whole too, as far as a double is exact.
  auto exact = detail::parse_number<std::uint64_t>(in.text);
  if (!exact && std::abs(*value) < 0x1p53) {
    exact = static_cast<std::uint64_t>(static_cast<std::int64_t>(*value));
  }
  if (!exact || *value < lowest || (*value > 0 && *exact > highest)) {
    return out_of_range(in, lowest, limit);
  }
  return *exact;
}

result<> expect_list(const json_value& in, std::size_t most) {
  if (in.type != json_type::array) return is_not(in, "a list", "Put the items between [ and ]");
  if (in.items.size() <= most) return {};
  return in.fault(concat("it has ", std::to_string(in.items.size()), " items"),
                  concat("Use at most ", std::to_string(most)));
}

gputap::error not_one_of(const json_value& in, std::span<const std::string> names) {
  return is_not(in, "a known name", concat("Use one of ", detail::join(names, ", ")));
}

}  // namespace gputap::inline v2::mock::internal
