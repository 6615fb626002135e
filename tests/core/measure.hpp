// Helpers for tests that measure regions.
#pragma once

#include <gputap/region.hpp>

#include <doctest/doctest.h>

namespace gputap::test {

template <class Source, class Work>
measurement measure(Source& source, Work work) {
  measurement cost;
  region open{source, cost};
  work();
  open.end();
  return cost;
}

// The counter must be enabled.
inline counter_value value_of(const measurement& cost, std::string_view name,
                              std::string_view device = {}) {
  const result<counter_value> found = cost.find(name, device);
  REQUIRE_MESSAGE(found, (found ? std::string{} : found.error().message()));
  return *found;
}

// The lookup must fail.
inline std::string lookup_error(const measurement& cost, std::string_view name,
                                std::string_view device = {}) {
  const result<counter_value> found = cost.find(name, device);
  REQUIRE_FALSE(found);
  return found.error().message();
}

}  // namespace gputap::test

template <>
struct doctest::StringMaker<std::optional<double>> {
  static String convert(const std::optional<double>& value) {
    return value ? toString(*value) : "unknown";
  }
};
