// Readers check one JSON value and store it. Each keeps a reference to where it stores.
#pragma once

#include <gputap/core/result.hpp>
#include <gputap/core/text.hpp>

#include "json.hpp"

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gputap::inline v2::mock::internal {

using reader = std::function<result<>(const json_value&)>;

struct field {
  std::string_view key;
  reader read;
};

// Refuses unknown and repeated keys. Any key may be left out.
result<> read_object(const json_value& in, std::initializer_list<field> fields);

reader text(std::string& out);
reader flag(bool& out);
reader number(double& out, unsigned highest);  // From 0.
reader duration(std::chrono::nanoseconds& out);
reader byte_size(std::uint64_t& out);

result<std::uint64_t> read_integer(const json_value& in, int lowest, std::uint64_t highest);
result<> expect_list(const json_value& in, std::size_t most);
gputap::error not_one_of(const json_value& in, std::span<const std::string> names);

template <class Integer>
reader integer(Integer& out, int lowest, std::uint64_t highest) {
  return [&out, lowest, highest](const json_value& in) -> result<> {
    const auto bits = read_integer(in, lowest, highest);
    if (!bits) return bits.error();
    out = static_cast<Integer>(*bits);
    return {};
  };
}

template <class Value>
struct named {
  std::string_view name;
  Value value;
};

// `names` holds named<Value>, and must outlive the reader.
template <class Value, class Names>
reader one_of(Value& out, const Names& names) {
  return [&out, &names](const json_value& in) -> result<> {
    std::vector<std::string> known;
    for (const named<Value>& each : names) {
      known.emplace_back(each.name);
      if (!equal_ignoring_case(detail::trim(in.text), each.name)) continue;
      out = each.value;
      return {};
    }
    return not_one_of(in, known);
  };
}

// In these two, `make(value)` gives the reader that fills `value`.
template <class Value, class Make>
reader nullable(std::optional<Value>& out, Make make) {
  return [&out, make](const json_value& in) {
    return in.type == json_type::null ? result<>{} : make(out.emplace())(in);
  };
}

template <class Value, class Make>
reader list(std::vector<Value>& out, std::size_t most, Make make) {
  return [&out, most, make](const json_value& in) {
    result<> status = expect_list(in, most);
    out.clear();
    for (auto item = in.items.begin(); status && item != in.items.end(); ++item) {
      status = make(out.emplace_back())(*item);
    }
    return status;
  };
}

}  // namespace gputap::inline v2::mock::internal
